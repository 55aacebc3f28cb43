"""A client for a box that can be killed during any request."""

import threading
import time
from dataclasses import dataclass
from typing import Any

from box.client import Client, Local, Refused, Unreachable
from tools.scratch.box import ScratchBox
from tools.soak.assertions import InvariantError

TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Response:
    body: Any = None
    error: Refused | None = None


class SoakClient:
    def __init__(self, box: ScratchBox) -> None:
        self.box = box
        self.api = Client(Local(box.home), timeout=TIMEOUT_SECONDS)
        self.kills = 0
        self.kills_in_transactions = 0
        self.slowest_start = 0.0
        self._serving = threading.Event()
        self._serving.set()

    @property
    def is_in_transaction(self) -> bool:
        return any(self.box.home.glob("journal/*.json"))

    def kill_and_restart(self) -> None:
        self._serving.clear()
        self.kills += 1
        self.box.kill()
        self.kills_in_transactions += self.is_in_transaction
        start_time = time.monotonic()
        self.box.start()
        self.slowest_start = max(self.slowest_start, time.monotonic() - start_time)
        self._serving.set()

    def try_request(
        self, method: str, route: str, body: object = None, **query: object
    ) -> Response | None:
        """Return None if a kill interrupted the request, which may or may not have taken effect."""
        kills = self.kills
        self._serving.wait()
        try:
            return Response(self.api.call(method, route, body, **query))
        except Refused as error:
            if error.http_status != 409:
                raise InvariantError(f"{method} {route}: {error.http_status}, {error}") from None
            return Response(error=error)
        except Unreachable as error:
            if self.kills == kills:
                raise InvariantError(f"{method} {route}: {error}") from None
            return None

    def request_with_retry(self, method: str, route: str, **query: object) -> Any:
        """Repeat an idempotent request until it completes, and raise if it fails."""
        while (response := self.try_request(method, route, None, **query)) is None:
            pass
        if response.error:
            raise InvariantError(f"{method} {route}: {response.error}")
        return response.body
