"""`box serve` as a child process, and plain HTTP calls to it."""

import http.client
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

BOX = (sys.executable, "-m", "box")
_TIMEOUT_SECONDS = 300


def wait_until[T](
    condition: Callable[[], T | None], timeout: float = 120, interval: float = 0.005
) -> T:
    """Poll `condition` every `interval` seconds and return its first truthy result.

    Raise `TimeoutError` after `timeout` seconds.
    """
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was still false after {timeout} s")
        time.sleep(interval)
    return value


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def expect_ok(self) -> Any:
        if self.status != 200:
            raise RuntimeError(f"Expected status 200, got {self.status}: {self.body!r}")
        return self.json


class ScratchBox:
    def __init__(
        self, directory: Path, command: Sequence[str] = BOX, **environment: str | Path
    ) -> None:
        """Store the state in `directory`. Keyword arguments override environment variables."""
        defaults = {
            "BOX_HOME": directory / "state",
            "BOX_VAULT": directory / "etc/vault.env",
            "BOX_PORT": "0",
            "BOX_PROXY_PORT": "0",
            "BOX_OWNER": "owner",
        }
        self.environment = {
            **os.environ,
            **{k: str(v) for k, v in (defaults | environment).items()},
        }
        self.home = Path(self.environment["BOX_HOME"])
        self.vault = Path(self.environment["BOX_VAULT"])
        self.service_log = directory / "service.log"
        self.port = 0
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None
        directory.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def read_process_status(self, field: str) -> int:
        """Return the numeric `field` of the service's `/proc/PID/status`."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))

    def get_memory_mb(self, field: str = "VmRSS") -> float:
        return self.read_process_status(field) / 1024

    def start(self) -> None:
        port_file = self.home / "api.port"
        port_file.unlink(missing_ok=True)
        with self.service_log.open("ab") as log:
            process = self._process = subprocess.Popen(
                [*self._command, "serve"], env=self.environment, stdout=log, stderr=log, cwd="/"
            )
        wait_until(lambda: port_file.exists() or process.poll() is not None)
        if process.returncode is not None:
            raise RuntimeError(f"The box did not start:\n{self.service_log.read_text()}")
        self.port = int(port_file.read_text())

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait(_TIMEOUT_SECONDS)

    def kill(self) -> None:
        assert self._process
        self._process.kill()
        self._process.wait()

    def restart(self, *, kill: bool = False) -> None:
        self.kill() if kill else self.stop()
        self.start()

    def run_command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run `box ...` with this box's environment."""
        argv = [*self._command, *arguments]
        return subprocess.run(argv, env=self.environment, capture_output=True, text=True, cwd="/")

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=_TIMEOUT_SECONDS)

    def call(
        self,
        method: str,
        url: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        **query: object,
    ) -> Response:
        """Send a request. `body` is encoded as JSON unless it is bytes."""
        if query:
            url += "?" + urlencode(query, errors="surrogateescape")
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(self.connect()) as connection:
            connection.request(method, url, data, dict(headers or {}))
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get(self, url: str, **query: object) -> Any:
        return self.call("GET", url, None, None, **query).expect_ok()

    def post(self, url: str, body: object = None) -> Any:
        return self.call("POST", url, body).expect_ok()

    def update_settings(self, **settings: object) -> None:
        self.call("PATCH", "/api/settings", settings).expect_ok()

    def stream_events(
        self, headers: Mapping[str, str] | None = None, **query: object
    ) -> Iterator[Any]:
        with closing(self.connect()) as connection:
            connection.request("GET", f"/api/log/stream?{urlencode(query)}", headers=headers or {})
            with connection.getresponse() as response:
                yield from (json.loads(line[6:]) for line in response if line.startswith(b"data: "))

    def submit_task(self, script: str, **fields: object) -> str:
        """Start a `script` task, and return its id."""
        json_fields = {k: str(v) if isinstance(v, Path) else v for k, v in fields.items()}
        return str(
            self.post("/api/tasks", {"worker": "script", "prompt": script, **json_fields})["id"]
        )

    def wait_for_task(
        self, task_id: str, states: Sequence[str] = ("done", "failed", "undone")
    ) -> None:
        if not any(event.get("state") in states for event in self.stream_events(task=task_id)):
            raise RuntimeError(f"The box stopped before task {task_id} was in one of {states}")

    def run_task(self, script: str, **fields: object) -> Any:
        """Run a `script` task, and return it in its terminal state."""
        task_id = self.submit_task(script, **fields)
        self.wait_for_task(task_id)
        return self.get(f"/api/tasks/{task_id}")

    def complete_task(self, script: str, **fields: object) -> str:
        """Run a `script` task and return its id. Raise `RuntimeError` unless it succeeds."""
        task = self.run_task(script, **fields)
        if task["state"] != "done":
            raise RuntimeError(f"The task is {task['state']}: {task['error']}")
        return str(task["id"])
