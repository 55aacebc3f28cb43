"""Personal's network access switch: an nftables include file, which survives a reload."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from box.errors import Conflict
from box.linux.fs.durability import sync_directory, write_atomically
from box.linux.processes import run_program
from box.models.network import Network

# Installed machines keep this line, so every later firewall/personal.nft must have the set.
_OPEN_RULE = b"add element inet inbound opened { 7700 }\n"
_CLOSE_RULE = b"flush set inet inbound opened\n"


class NetworkSwitch:
    def __init__(self, directory: Path) -> None:
        self._file = directory / "open.nft"
        self._lock = asyncio.Lock()
        self.on_close: Callable[[], None] = lambda: None

    def read(self) -> Network:
        """Blocks. `supported` is true only on Personal, which creates the directory."""
        return Network(supported=self._file.parent.is_dir(), open=self._file.exists())

    async def is_closed(self) -> bool:
        network = await asyncio.to_thread(self.read)
        return network.supported and not network.open

    async def set_open(self, is_open: bool) -> bool:
        """Open or close the API port, and return True if its state changed."""
        async with self._lock:
            before = await asyncio.to_thread(self.read)
            if not before.supported:
                message = "Only GurtOS Personal has this switch. Elsewhere, BOX_LISTEN decides."
                raise Conflict("not_personal", message)
            await asyncio.to_thread(self._open_port if is_open else self._close_port)
            if not is_open:
                self.on_close()
            return before.open != is_open

    def _open_port(self) -> None:
        _apply_rule(_OPEN_RULE)
        try:
            write_atomically(self._file, _OPEN_RULE)
        except OSError:
            if not self._file.exists():
                _apply_rule(_CLOSE_RULE)
            raise

    def _close_port(self) -> None:
        self._file.unlink(missing_ok=True)
        sync_directory(self._file.parent)
        with suppress(Conflict):  # Without a firewall, the service itself rejects remote callers.
            _apply_rule(_CLOSE_RULE)


def _apply_rule(rule: bytes) -> None:
    try:
        run_program("nft", "--file", "-", stdin=rule)
    except OSError:
        message = "The firewall is not running. Start it with `sudo systemctl restart nftables`."
        raise Conflict("no_firewall", message) from None
