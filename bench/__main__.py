"""`./just bench [SECTION...]` prints the tables of docs/performance.md."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial

from bench import agents, backup, features, frames, keep, large, layers, log, service, start
from bench.measuring import Table
from bench.peers import comparison
from bench.peers.peer import SANDBOX_RUNTIME, SANDLOCK
from tools.commands import print_status
from tools.desktop.tree import get_python_layer
from tools.scratch.machine import isolate_process

SECTIONS: dict[str, Callable[[], Table]] = {
    "service": service.run_benchmark,
    "start": start.run_benchmark,
    "layers": layers.run_benchmark,
    "peers": comparison.run_benchmark,
    "keep": keep.run_benchmark,
    "features": features.run_benchmark,
    "backup": backup.run_benchmark,
    "large": large.run_benchmark,
    "log": log.run_benchmark,
    "agents": agents.run_benchmark,
    "frames": frames.run_benchmark,
}
INTERFACE_SECTIONS = {name: partial(features.run_benchmark, [name]) for name in features.INTERFACES}
# These run before `isolate` removes network access.
DOWNLOADS: dict[str, list[Callable[[], object]]] = {
    "peers": [SANDLOCK.install, SANDBOX_RUNTIME.install],
    **{name: [get_python_layer] for name in ("features", "app", "frames")},
}


def main(names: list[str]) -> None:
    sections = SECTIONS | INTERFACE_SECTIONS
    if unknown := set(names) - sections.keys():
        sys.exit(f"Unknown section {unknown.pop()!r}. Expected one of: {', '.join(sections)}.")
    for download in (function for name in names for function in DOWNLOADS.get(name, ())):
        download()
    # Allow bytecode caching, as on an installed box.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    isolate_process()
    for name in names:
        start_time = time.monotonic()
        print_status(f"\n## `{name}`\n")
        for index, row in enumerate(sections[name]()):
            print_status(
                f"| {' | '.join(row)} |" + ("" if index else "\n" + "|---" * len(row) + "|")
            )
        elapsed = time.monotonic() - start_time
        print_status(f"\nThat took {elapsed:.0f} s, at a load of {os.getloadavg()[0]:.1f}.")


main(sys.argv[1:] or list(SECTIONS))
