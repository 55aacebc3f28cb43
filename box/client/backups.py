"""Backup and restore requests. The passphrase is sent only in the request body."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from box.client import models
from box.client.endpoints import Endpoint
from box.client.forms import encode_form
from box.client.transport import Exchange


class Backups:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self._endpoint = endpoint
        self._timeout = timeout

    @contextmanager
    def make(self, passphrase: str) -> Iterator[Exchange]:
        """Open a download of a new backup. Read its `chunks()` inside the `with` block."""
        body = models.base.to_json({"passphrase": passphrase})
        with Exchange(self._endpoint, self._timeout) as exchange:
            exchange.send("POST", "/api/backup", {}, body, {"Content-Type": "application/json"})
            yield exchange

    def preview(
        self, passphrase: str, start: bytes, size: int | None = None
    ) -> models.backup.RestorePreview:
        """Describe a backup of `size` bytes from `start`, its first `PREVIEW_BYTES` bytes."""
        response = self._upload_backup("/api/restore/preview", passphrase, [start], size=size)
        return models.backup.RestorePreview.model_validate(response)

    def restore(
        self, passphrase: str, chunks: Iterable[bytes], *, replace: bool = False
    ) -> models.backup.Restored:
        """Restore a backup. The service then restarts with the certificate in the response."""
        response = self._upload_backup("/api/restore", passphrase, chunks, replace=replace)
        return models.backup.Restored.model_validate(response)

    def _upload_backup(
        self, route: str, passphrase: str, chunks: Iterable[bytes], **query: object
    ) -> Any:
        content_type, body = encode_form([("backup", chunks)], passphrase=passphrase)
        with Exchange(self._endpoint, self._timeout) as exchange:
            exchange.send("POST", route, query, body, {"Content-Type": content_type})
            return exchange.json()
