"""Installs a peer and runs it as the owner, since no peer needs root."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.cache import compute_digest, get_or_create
from tools.commands import Command, ToolError, run
from tools.scratch.machine import get_owner_account
from tools.wheels import PIP

type Timer = Callable[[str, str], float]
"""Takes a mode of the timing program and a script, and returns the duration in seconds."""

_HERE = Path(__file__).parent


@dataclass
class Peer:
    interpreter: str
    program: str
    """A persistent timing program, like the box's service. It reads one JSON line per request."""
    locks: tuple[str, ...]
    installer: Callable[[Path], Command]
    _installed: Path | ToolError | None = None

    def install(self) -> None:
        """Install the peer, which needs the network. An error is deferred until `start`."""
        files = [_HERE / name for name in (self.program, *self.locks)]

        def install_into(directory: Path) -> None:
            for file in files:
                shutil.copy(file, directory)
            run(self.installer(directory))

        try:
            self._installed = get_or_create("peer", compute_digest(*files), install_into)
        except (ToolError, OSError) as error:
            self._installed = ToolError(f"Installation failed: {error}")

    @contextmanager
    def start(self, directory: Path) -> Iterator[Timer]:
        if not isinstance(self._installed, Path):
            raise self._installed or ToolError("The peer is not installed.")
        owner, pipe = get_owner_account(), subprocess.PIPE
        with subprocess.Popen(
            [self.interpreter, self._installed / self.program],
            stdin=pipe,
            stdout=pipe,
            cwd=directory,
            env={"PATH": os.environ["PATH"], "HOME": owner.home},
            user=owner.uid,
            group=owner.gid,
            extra_groups=[],
            text=True,
        ) as process:

            def time_script(mode: str, script: str) -> float:
                assert process.stdout
                print(json.dumps([mode, script]), file=process.stdin, flush=True)
                response = json.loads(
                    process.stdout.readline() or '{"error": "The timing program exited."}'
                )
                if "error" in response:
                    raise ToolError(response["error"])
                return float(response["seconds"])

            yield time_script


def _build_pip_command(directory: Path) -> Command:
    options = ["--only-binary=:all:", "--no-deps", "--require-hashes"]
    return [*PIP, "install", *options, "-r", directory / "requirements.txt", "--target", directory]


def _build_npm_command(directory: Path) -> Command:
    return ["npm", "ci", "--engine-strict", "--ignore-scripts", "--no-audit", "--prefix", directory]


SANDLOCK = Peer("/usr/bin/python3", "time_sandlock.py", ("requirements.txt",), _build_pip_command)
SANDBOX_RUNTIME = Peer(
    "node", "time_srt.mjs", ("package.json", "package-lock.json"), _build_npm_command
)
