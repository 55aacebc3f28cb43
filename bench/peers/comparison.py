"""Runs the same script on the same directory, as a task and under each peer."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench.measuring import Table, format_comparison, measure_interleaved, time_call
from bench.peers.peer import SANDBOX_RUNTIME, SANDLOCK
from bench.samples import (
    CHANGED_FILE_COUNT,
    FILE_COUNT,
    SCALES,
    build_edit_script,
    get_documents,
    start_box,
    wait_for_idle_disk,
)
from bench.tasks import run_task, time_bubblewrap, time_task
from tools.commands import ToolError
from tools.scratch.box import ScratchBox
from tools.scratch.machine import chown_to_owner

_PEERS = {
    "Sandlock": (SANDLOCK, "plain"),
    "Sandlock, then `sync`": (SANDLOCK, "synced"),
    "sandbox-runtime's library": (SANDBOX_RUNTIME, "library"),
    "sandbox-runtime's `srt`": (SANDBOX_RUNTIME, "command"),
}
_ROUNDS = {1: 11, 10: 3}


def run_benchmark() -> Table:
    yield "Work", "Peer", "GurtOS", "The peer", "GurtOS is"
    for scale in SCALES:
        directory, edit = (
            get_documents("btrfs", scale),
            build_edit_script(CHANGED_FILE_COUNT * scale),
        )
        (storage := directory.with_suffix(".sandlock")).mkdir(exist_ok=True)
        chown_to_owner(storage)
        with start_box("btrfs") as box:
            compare = partial(_compare_with_peers, box, directory, _ROUNDS[scale])
            time_empty, time_keep = (
                partial(time_task, box, "true", directory),
                partial(_time_task_and_keep, box, edit, directory),
            )
            for row in compare("true", time_empty, {"bubblewrap": time_bubblewrap}):
                yield f"Empty task, {FILE_COUNT * scale:,} files", *row
            for row in compare(edit, time_keep, {}):
                yield f"Task and Keep of {CHANGED_FILE_COUNT * scale:,} of them", *row


def _compare_with_peers(
    box: ScratchBox,
    directory: Path,
    rounds: int,
    script: str,
    box_timer: Callable[[], float],
    peer_timers: dict[str, Callable[[], float]],
) -> Table:
    def time_when_idle(timer: Callable[[], float]) -> float:
        wait_for_idle_disk(box)
        return timer()

    with ExitStack() as stack:
        for name, (peer, mode) in _PEERS.items():
            try:
                timer = partial(stack.enter_context(peer.start(directory)), mode, script)
                timer()
                peer_timers[name] = timer
            except (ToolError, OSError) as error:
                yield name, "", "", f"It cannot run here. {' '.join(str(error).split())}"
        timers = (partial(time_when_idle, timer) for timer in (box_timer, *peer_timers.values()))
        box_seconds, *peer_times = measure_interleaved(rounds, *timers)
    for name, peer_seconds in zip(peer_timers, peer_times, strict=True):
        yield name, *format_comparison(box_seconds, peer_seconds)


def _time_task_and_keep(box: ScratchBox, script: str, directory: Path) -> float:
    return time_call(lambda: box.post(f"{run_task(box, script, directory)}/keep"))
