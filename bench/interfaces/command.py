"""The `box` command, timed from its start to its exit."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.interfaces.fixture import (
    LARGE_FILE,
    PASSPHRASE,
    SMALL_FILES_DIRECTORY,
    WRITE_SCRIPT,
    Feature,
    FeatureTimer,
    FeatureTimers,
    Fixture,
)
from bench.measuring import time_call
from tools.scratch.box import BOX, ScratchBox


def run_box_command(box: ScratchBox, *arguments: str | Path, stdin_text: str = "") -> None:
    result = subprocess.run(
        [*BOX, *arguments], input=stdin_text.encode(), env=box.environment, capture_output=True
    )
    if result.returncode:
        raise RuntimeError(f"box {arguments[0]}: {result.stderr.decode()}")


@contextmanager
def open_timers(fixture: Fixture) -> Iterator[FeatureTimers]:
    box = fixture.box

    def create_timer(*arguments: str | Path, stdin_text: str = "") -> FeatureTimer:
        return lambda task: time_call(
            run_box_command,
            box,
            *(task if argument == "ID" else argument for argument in arguments),
            stdin_text=stdin_text,
        )

    def time_question(task: str) -> float:
        argv = [*BOX, "log", "--follow", "--json", "--limit=1"]
        with subprocess.Popen(argv, env=box.environment, stdout=subprocess.PIPE) as log:
            assert log.stdout
            try:
                next(log.stdout)
                return fixture.time_question(task, map(json.loads, log.stdout))
            finally:
                log.terminate()

    yield {
        Feature.TASKS: create_timer("tasks"),
        Feature.BASELINE: create_timer("--version"),
        Feature.FOLDER_TASK: create_timer(
            "run", fixture.edit_script, fixture.directory, "--worker=script"
        ),
        Feature.DIFF: create_timer("diff", "ID"),
        Feature.KEEP: create_timer("keep", "ID"),
        Feature.UNKEEP: create_timer("unkeep", "ID"),
        Feature.UNDO: create_timer("undo", "ID", "--yes"),
        Feature.WORKSPACE_TASK: create_timer("run", WRITE_SCRIPT, "--worker=script"),
        Feature.UNDO_LAYER: create_timer("undo", "ID", "--yes"),
        Feature.FILES: create_timer("files", SMALL_FILES_DIRECTORY),
        Feature.UPLOAD: create_timer("upload", fixture.upload),
        Feature.DOWNLOAD: create_timer("download", LARGE_FILE, "--output=-"),
        Feature.ARCHIVE: create_timer("download", SMALL_FILES_DIRECTORY, "--output=-"),
        Feature.STREAM: time_question,
        Feature.APPROVE: create_timer("approve", "ID"),
        Feature.LOG: create_timer("log"),
        Feature.SETTINGS: create_timer("settings"),
        Feature.BACKUP: create_timer("backup", fixture.backup, stdin_text=PASSPHRASE),
        Feature.RESTORE: create_timer(
            "restore", fixture.backup, "--replace", stdin_text=PASSPHRASE
        ),
    }
