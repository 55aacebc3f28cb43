"""The vault: the owner's API keys, in a file that only root can read."""

import logging
from pathlib import Path

from box.errors import CannotStart, Conflict
from box.linux.fs.durability import write_atomically
from box.vault import parser

logger = logging.getLogger(__name__)


class Vault:
    """Every method blocks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reported_lines: list[int] = []
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, b"")
        require_private(path, "vault")

    def read(self) -> dict[str, str]:
        """Parse the file on every call, so that a manual edit needs no restart."""
        text = self._read_text()
        invalid_lines = parser.find_invalid_lines(text)
        if invalid_lines and invalid_lines != self._reported_lines:
            logger.warning("Ignored: %s", self._format_parse_error(invalid_lines))
        self._reported_lines = invalid_lines
        return parser.parse_values(text)

    def write(self, name: str, value: str | None) -> None:
        """Set `name` to `value`, or remove it if `value` is None. Not thread-safe."""
        old = self._read_text()
        new = parser.set_value(old, name, value)
        expected = {k: v for k, v in (parser.parse_values(old) | {name: value}).items() if v}
        # An unclosed quote on an earlier line can absorb the new assignment.
        if parser.parse_values(new) != expected:
            problem = self._format_parse_error(parser.find_invalid_lines(old))
            raise Conflict("damaged_vault", f"{problem} Fix that first. Nothing was changed.")
        write_atomically(self.path, new.encode(errors="surrogateescape"))

    def _read_text(self) -> str:
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            return ""
        if b"\0" in data:
            raise Conflict("damaged_vault", f"{self.path} is not UTF-8 text. Save it as UTF-8.")
        return data.decode(errors="surrogateescape")

    def _format_parse_error(self, invalid_lines: list[int]) -> str:
        line_numbers = ", ".join(map(str, invalid_lines[:10]))
        return (
            f"{self.path} has no valid KEY=value on line {line_numbers}. "
            "Each quote must be closed, and a value that contains spaces and # must be in quotes."
        )


def require_private(path: Path, kind: str) -> None:
    status = path.stat()
    if status.st_uid != 0 or status.st_mode & 0o077:
        raise CannotStart(
            f"{kind}_exposed",
            f"The {kind} {path} can be read by someone other than root. "
            f"Run: chown root {path} && chmod 600 {path}",
        )
