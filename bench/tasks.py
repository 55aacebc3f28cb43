"""Times a task over the API, and a bare sandbox as its baseline."""

from pathlib import Path

from bench.measuring import time_call
from bench.samples import wait_for_idle_disk
from box.linux.processes import run_program
from tools.scratch.box import ScratchBox

_BUBBLEWRAP_ARGUMENTS = (
    "--unshare-all",
    "--ro-bind",
    "/",
    "/",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
    "true",
)


def run_task(box: ScratchBox, script: str, directory: Path | None = None) -> str:
    """Run a task and return its route, without `ScratchBox.complete_task`'s final GET request."""
    task_id = box.submit_task(script, folder=directory)
    terminal_events = (
        event
        for event in box.stream_events(task=task_id)
        if event.get("state") in ("done", "failed")
    )
    if error := next(terminal_events).get("error"):
        raise RuntimeError(error)
    return f"/api/tasks/{task_id}"


def get_newest_task_id(box: ScratchBox) -> str:
    return str(box.get("/api/tasks", limit=1)[0]["id"])


def undo_newest_task(box: ScratchBox) -> None:
    box.post(f"/api/tasks/{get_newest_task_id(box)}/undo")


def time_task(box: ScratchBox, script: str, directory: Path | None = None) -> float:
    wait_for_idle_disk(box)
    elapsed = time_call(run_task, box, script, directory)
    undo_newest_task(box)
    return elapsed


def time_bubblewrap() -> float:
    return time_call(run_program, "bwrap", *_BUBBLEWRAP_ARGUMENTS)
