"""Every code block is executable, has a `needs` mark, or contains no command."""

import json
import re
import subprocess

import pytest

from appliance.installer.seed import parse_seed
from box.models.changes import UndoPreview
from box.models.events import Event
from box.vault import parser as vault_parser
from tests.guides.pages import PAGES
from tests.guides.terminal import would_modify_host

BLOCKS = [block for page in PAGES for block in page.blocks]
MARKS_BY_LANGUAGE = {
    "sh": {"given", "types", "fills", "in", "needs"},
    "console": {"given", "types", "fills", "varies", "needs"},
    "python": {"given", "file"},
    "jinja": {"file"},
    "ini": {"is"},
    "json": {"is"},
    "mermaid": set(),
    "text": set(),
}
VALID_NEEDS = ("build", "device", "image", "install")
VALIDATORS_BY_FORMAT = {
    "event": Event.model_validate_json,
    "seed": lambda text: parse_seed(text.encode()),
    "undo-preview": lambda text: UndoPreview.model_validate(json.loads(text), extra="forbid"),
    "vault": lambda text: (
        vault_parser.parse_values(text) and not vault_parser.find_invalid_lines(text)
    ),
}


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.location)
def test_code_block_has_a_valid_language_marks_and_content(block):
    assert block.language in MARKS_BY_LANGUAGE, "Unknown block language; see docs/testing.md"
    assert block.marks.keys() <= MARKS_BY_LANGUAGE[block.language]
    assert block.language != "console" or block.text.startswith("$ ")
    if block.is_executable:
        assert not would_modify_host(block.text), (
            "The block modifies the host but has no `needs` mark"
        )
    elif "needs" in block.marks:
        assert block.marks["needs"] in VALID_NEEDS
        if block.language == "sh":
            subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
    elif block.language in ("mermaid", "text"):
        assert not re.search(r"(?m)^(\$|box|curl|sudo|\./just) ", block.text), (
            "A non-executable block contains a command"
        )
    else:
        assert VALIDATORS_BY_FORMAT[block.marks["is"]](block.text)
