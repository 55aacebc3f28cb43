"""The manual as data. docs/testing.md says what a block's marks mean."""

import re
import shlex
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from tools.cache import CHECKOUT


@dataclass(frozen=True)
class Block:
    where: str
    language: str
    marks: dict[str, str]
    text: str

    def words(self, mark):
        return self.marks.get(mark, "").split()

    @property
    def is_followed(self):
        """A reader runs or saves it, and the tests can too."""
        is_step = self.language in ("sh", "console", "python") or "file" in self.marks
        return is_step and "needs" not in self.marks


class Page:
    def __init__(self, path: Path):
        self.path = path
        self.name = str(path.relative_to(CHECKOUT))
        self._tokens = MarkdownIt().enable("table").parse(path.read_text())
        self._inline = [child for token in self._tokens for child in token.children or ()]

    def __str__(self):
        return self.name

    @property
    def blocks(self):
        pairs = pairwise(self._tokens)
        return [self._block(*pair) for pair in pairs if pair[1].type in ("fence", "code_block")]

    @property
    def code_spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        targets = (token.attrs.get("href") or token.attrs.get("src") for token in self._inline)
        return list(filter(None, targets))

    @property
    def anchors(self):
        """As GitHub makes them."""
        pairs = pairwise(self._tokens)
        headings = (text.content for token, text in pairs if token.type == "heading_open")
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def _block(self, above, token):
        comment = re.fullmatch(r"<!--(.*)-->\n", above.content)
        words = shlex.split(comment[1]) if comment else []
        marks = dict(word.partition("=")[::2] for word in words)
        return Block(f"{self.name}:{token.map[0] + 1}", token.info, marks, token.content)


README = Page(CHECKOUT / "README.md")
PAGES = [README, *map(Page, sorted(CHECKOUT.glob("docs/*.md")))]
