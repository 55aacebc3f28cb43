"""Parsing a git configuration file, to find the entries that name a command.

The syntax and the keys are those of git-config(1).
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    [ \t\r\n]++ | [#;][^\n]*+
    | \[ (?P<section>[A-Za-z0-9.-]*+) (?:[ \t\r]++ "(?P<subsection>(?:[^"\\\n]|\\[^\n])*+)")? \]
    | (?P<name>[A-Za-z][A-Za-z0-9-]*+) [ \t]*+
      (?: = (?P<value>(?: [^"\\\n#;] | \\. | "(?:[^"\\\n]|\\.)*+" )*+) | (?=\n|\Z) )
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTING = re.compile(r'\\(.)|"', re.DOTALL)
_ESCAPES = {"\n": "", "n": "\n", "t": "\t", "b": "\b"}
_BOOLEANS = frozenset(("", "true", "false", "yes", "no", "on", "off", "0", "1"))
_COMMAND_KEY = re.compile(
    r"""
    .*\.(?: \w*command | \w*cmd | \w*hook | askpass | browser | clean | difffilter | driver | editor
      | external | fsmonitor | gitproxy | helper | hookspath | httpd | pager | path | process
      | program | receivepack | smtpserver | smudge | templatedir | textconv | tunnel | uploadpack
      | vcs )
    | pager\..* | protocol\.(?:ext\.)?allow
    """,
    re.VERBOSE | re.DOTALL,
)
# git passes the first to a shell. The options set another key, or run their argument.
_COMMAND_ALIAS = re.compile(r"\A\s*!|(?:\A|\s)(?:-c\s|-x|--exec|--config-env|run\s|foreach\s)")


class ConfigEntry(NamedTuple):
    key: str
    """`section.name` or `section.subsection.name`, in lower case."""
    value: str

    @property
    def names_command(self) -> bool:
        if self.key.startswith("alias."):
            return bool(_COMMAND_ALIAS.search(self.value))
        if self.key.startswith("submodule.") and self.key.endswith(".update"):
            return self.value.startswith("!")
        if self.value.startswith("ext::") or self.key.startswith("url.ext::"):
            return True
        return bool(_COMMAND_KEY.fullmatch(self.key)) and self.value.lower() not in _BOOLEANS


def parse_git_config(data: bytes) -> Iterator[ConfigEntry]:
    """Raise ValueError at the first syntax error."""
    text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    offset, prefix = 0, ""
    while offset < len(text):
        token = _TOKEN.match(text, offset)
        if token is None:
            raise ValueError(f"Invalid git configuration at offset {offset}")
        offset = token.end()
        if token["section"] is not None:
            subsection = token["subsection"]
            prefix = token["section"] + (
                "." if subsection is None else f".{_unquote_value(subsection)}."
            )
        elif token["name"]:
            value = _unquote_value((token["value"] or "").strip(" \t\r"))
            yield ConfigEntry((prefix + token["name"]).lower(), value)


def _unquote_value(text: str) -> str:
    return _QUOTING.sub(lambda match: _ESCAPES.get(match[1], match[1] or ""), text)
