"""The HTTP API, timed from the request to the last byte of the response."""

from collections.abc import Iterator
from contextlib import contextmanager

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
from bench.tasks import run_task
from box.client import Client, Local

_HOME = "/api/workspaces/home"


@contextmanager
def open_timers(fixture: Fixture) -> Iterator[FeatureTimers]:
    box, upload = fixture.box, fixture.upload.read_bytes()

    def send_request(method: str, route: str, body: object = None) -> bytes:
        if (response := box.call(method, route, body)).status != 200:
            raise RuntimeError(f"{route} returned {response.status}: {response.body!r}")
        return response.body

    def create_timer(method: str, route: str, body: object = None) -> FeatureTimer:
        return lambda task: time_call(send_request, method, route.replace("ID", task), body)

    def create_backup() -> None:
        fixture.backup.write_bytes(send_request("POST", "/api/backup", {"passphrase": PASSPHRASE}))

    def restore_backup() -> None:
        Client(Local(box.home)).backups.restore(
            PASSPHRASE, [fixture.backup.read_bytes()], replace=True
        )
        fixture.wait_for_restart()

    yield {
        Feature.TASKS: create_timer("GET", "/api/tasks?limit=50"),
        Feature.BASELINE: create_timer("GET", "/api/health"),
        Feature.FOLDER_TASK: lambda _: time_call(
            run_task, box, fixture.edit_script, fixture.directory
        ),
        Feature.DIFF: create_timer("GET", "/api/tasks/ID/diff"),
        Feature.KEEP: create_timer("POST", "/api/tasks/ID/keep"),
        Feature.UNKEEP: create_timer("POST", "/api/tasks/ID/unkeep"),
        Feature.UNDO: create_timer("POST", "/api/tasks/ID/undo"),
        Feature.WORKSPACE_TASK: lambda _: time_call(run_task, box, WRITE_SCRIPT),
        Feature.UNDO_LAYER: create_timer("POST", "/api/tasks/ID/undo"),
        Feature.HISTORY: create_timer("GET", _HOME),
        Feature.FILES: create_timer("GET", f"{_HOME}/files?path={SMALL_FILES_DIRECTORY}"),
        Feature.UPLOAD: create_timer("PUT", f"{_HOME}/file?path={fixture.upload.name}", upload),
        Feature.DOWNLOAD: create_timer("GET", f"{_HOME}/file?path={LARGE_FILE}"),
        Feature.ARCHIVE: create_timer("GET", f"{_HOME}/archive?path={SMALL_FILES_DIRECTORY}"),
        Feature.STREAM: lambda task: fixture.time_question(task, box.stream_events(task=task)),
        Feature.APPROVE: fixture.time_approval,
        Feature.LOG: create_timer("GET", "/api/log?after=5000&limit=100"),
        Feature.SETTINGS: create_timer("GET", "/api/settings"),
        Feature.BACKUP: lambda _: time_call(create_backup),
        Feature.RESTORE: lambda _: time_call(restore_backup),
    }
