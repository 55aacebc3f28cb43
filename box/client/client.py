"""Typed methods for the API's routes. `Client.call` requests any other route."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal
from urllib.parse import quote

from box.client import models
from box.client.backups import Backups
from box.client.endpoints import Endpoint
from box.client.errors import Unusable
from box.client.forms import Files, encode_form
from box.client.login import resolve_endpoint
from box.client.stream import EventStream
from box.client.transport import Exchange


class Client:
    """A blocking, thread-safe API client. Every method raises `ClientError` on failure."""

    def __init__(self, endpoint: Endpoint | None = None, *, timeout: float | None = None) -> None:
        """`timeout` bounds each socket operation, in seconds. None waits indefinitely."""
        self.endpoint = endpoint or resolve_endpoint()
        self._timeout = timeout
        self.backups = Backups(self.endpoint, timeout)

    def call(self, method: str, route: str, body: object = None, **query: object) -> Any:
        """Request `route` and return the parsed JSON. Without `body`, no model is imported."""
        data = None if body is None else models.base.to_json(body)
        with Exchange(self.endpoint, self._timeout) as exchange:
            exchange.send(method, route, query, data, {"Content-Type": "application/json"})
            return exchange.json()

    # Tasks

    def create_task(self, task: models.tasks.NewTask) -> models.tasks.Task:
        body = task.model_dump(exclude_none=True)
        return self._request_model(models.tasks.Task, "POST", "/api/tasks", body)

    def tasks(
        self,
        *,
        state: models.tasks.State | None = None,
        review: models.tasks.Review | None = None,
        workspace: str | None = None,
        prefix: str | None = None,
        before: int | None = None,
        limit: int | None = None,
    ) -> list[models.tasks.Task]:
        query = {"state": state, "review": review, "workspace": workspace, "prefix": prefix}
        return self._request_list(
            models.tasks.Task, "/api/tasks", **query, before=before, limit=limit
        )

    def task(self, task: str) -> models.tasks.TaskDetail:
        return self._request_model(models.tasks.TaskDetail, "GET", _build_route("tasks", task))

    def diff(
        self,
        task: str,
        path: str | None = None,
        *,
        patch: bool = True,
        binary: bool = False,
        patch_offset: int | None = None,
        file: str | None = None,
        offset: int | None = None,
        limit: int | None = None,
        hunks: bool | None = None,
        line_offset: int | None = None,
        line_limit: int | None = None,
    ) -> models.changes.Diff:
        """Return one page of `files`. The functions in `box.client.diffs` read every page."""
        query = {"path": path, "patch": patch, "binary": binary or None, "file": file}
        paging = {"offset": offset, "limit": limit, "hunks": hunks, "patchOffset": patch_offset}
        line_paging = {"lineOffset": line_offset, "lineLimit": line_limit}
        route = _build_route("tasks", task, "diff")
        return self._request_model(
            models.changes.Diff, "GET", route, **query, **paging, **line_paging
        )

    @contextmanager
    def changed_file(
        self, task: str, path: str, side: Literal["before", "after"] = "after"
    ) -> Iterator[Exchange]:
        """Open a download of `path`. Read its `chunks()` inside the `with` block."""
        yield from self._open_download(_build_route("tasks", task, "file"), path=path, side=side)

    def keep(
        self, task: str, paths: Sequence[str] | None = None, *, confirm: bool = False
    ) -> models.changes.Kept:
        """Apply `paths`, or all changes if None.

        Raises `Refused` with `warnings` if a warning covers them and `confirm` is false.
        """
        body: dict[str, object] = {"confirm": True} if confirm else {}
        if paths is not None:
            body["paths"] = list(paths)
        return self._request_model(
            models.changes.Kept, "POST", _build_route("tasks", task, "keep"), body
        )

    def unkeep(self, task: str) -> models.changes.Reverted:
        return self._request_model(
            models.changes.Reverted, "POST", _build_route("tasks", task, "unkeep")
        )

    def undo_preview(self, task: str) -> models.changes.UndoPreview:
        return self._request_model(
            models.changes.UndoPreview, "GET", _build_route("tasks", task, "undo")
        )

    def undo(self, task: str) -> models.tasks.Task:
        return self._request_model(models.tasks.Task, "POST", _build_route("tasks", task, "undo"))

    def approvals(
        self, *, state: models.tasks.ApprovalState | None = None, task: str | None = None
    ) -> list[models.tasks.Approval]:
        return self._request_list(models.tasks.Approval, "/api/approvals", state=state, task=task)

    def answer(self, approval: str, *, approved: bool) -> models.tasks.Approval:
        body = {"approved": approved}
        return self._request_model(
            models.tasks.Approval, "POST", _build_route("approvals", approval), body
        )

    # Event log

    def log(
        self, *, after: int = 0, task: str | None = None, limit: int | None = None
    ) -> list[models.events.Event]:
        """Return one page of the events whose `seq` exceeds `after`, or [] at the end."""
        page = self.call("GET", "/api/log", after=after, task=task, limit=limit)
        return [models.events.Event.model_construct(**event) for event in page]

    def last_seq(self) -> int:
        """Return the `seq` of the newest event visible to the caller, or 0."""

        def is_last(seq: int) -> bool:
            return not self.log(after=seq, limit=1)

        upper_bound = 1
        while not is_last(upper_bound):
            upper_bound *= 32
        return bisect_left(range(upper_bound), True, key=is_last)

    def events(
        self,
        *,
        after: int | None = None,
        task: str | None = None,
        on_connection: Callable[[bool], None] | None = None,
    ) -> EventStream:
        """Stream the events whose `seq` exceeds `after`.

        By default, stream all events of `task`, or only new events if `task` is None.
        """
        if after is None:
            after = 0 if task else self.last_seq()
        return EventStream(self.endpoint, after, task, on_connection)

    # Workspaces

    def workspaces(self) -> list[models.workspaces.Workspace]:
        return self._request_list(models.workspaces.Workspace, "/api/workspaces")

    def workspace(self, name: str) -> models.workspaces.WorkspaceDetail:
        return self._request_model(
            models.workspaces.WorkspaceDetail, "GET", _build_route("workspaces", name)
        )

    def files(self, workspace: str, path: str = "") -> list[models.workspaces.FileEntry]:
        route = _build_route("workspaces", workspace, "files")
        return self._request_list(models.workspaces.FileEntry, route, path=path)

    @contextmanager
    def file(self, workspace: str, path: str) -> Iterator[Exchange]:
        yield from self._open_download(_build_route("workspaces", workspace, "file"), path=path)

    @contextmanager
    def archive(self, workspace: str, path: str = "") -> Iterator[Exchange]:
        """Open a download of the directory `path` as a `.tar.gz` archive."""
        yield from self._open_download(_build_route("workspaces", workspace, "archive"), path=path)

    def upload(
        self, workspace: str, files: Files, *, folder: str = "", title: str | None = None
    ) -> models.tasks.Task:
        """Upload `files` as one task, which Undo can remove."""
        content_type, body = encode_form(files)
        route, query = (
            _build_route("workspaces", workspace, "files"),
            {"path": folder, "title": title},
        )
        with Exchange(self.endpoint, self._timeout) as exchange:
            exchange.send("POST", route, query, body, {"Content-Type": content_type})
            return models.tasks.Task.model_validate(exchange.json())

    # Administration

    def health(self) -> models.settings.Health:
        return self._request_model(models.settings.Health, "GET", "/api/health")

    def owner(self) -> models.settings.Owner:
        return self._request_model(models.settings.Owner, "GET", "/api/owner")

    def set_owner(self, user: str) -> models.settings.Owner:
        return self._request_model(models.settings.Owner, "PUT", "/api/owner", {"user": user})

    def settings(self) -> models.settings.Settings:
        return _parse_settings(self.call("GET", "/api/settings"))

    def change_settings(self, changes: Mapping[str, object]) -> models.settings.Settings:
        """Apply `changes`, whose keys are in camelCase, such as `agentFolders`."""
        return _parse_settings(self.call("PATCH", "/api/settings", dict(changes)))

    def vault(self) -> list[models.vault.VaultKey]:
        return self._request_list(models.vault.VaultKey, "/api/vault")

    def set_key(self, name: str, value: str) -> models.vault.VaultKey:
        return self._request_model(
            models.vault.VaultKey, "PUT", _build_route("vault", name), {"value": value}
        )

    def remove_key(self, name: str) -> models.vault.VaultKey:
        return self._request_model(models.vault.VaultKey, "DELETE", _build_route("vault", name))

    def apps(self) -> list[models.apps.AppInfo]:
        return self._request_list(models.apps.AppInfo, "/api/apps")

    def switch_app(self, app: str, *, enabled: bool) -> models.apps.AppInfo:
        route = _build_route("apps", app, "enable" if enabled else "disable")
        return self._request_model(models.apps.AppInfo, "POST", route)

    def setup(self) -> models.setup.Setup:
        return self._request_model(models.setup.Setup, "GET", "/api/setup")

    def take_setup_step(self, step: str, *, skipped: bool = False) -> models.setup.Setup:
        body = {"step": step, "skipped": skipped}
        return self._request_model(models.setup.Setup, "POST", "/api/setup/step", body)

    def finish_setup(self) -> models.setup.Setup:
        return self._request_model(models.setup.Setup, "POST", "/api/setup/finish")

    def start_pairing(self, *, owner: bool = False) -> models.access.PairingCode:
        return self._request_model(
            models.access.PairingCode, "POST", "/api/pair/start", {"owner": owner}
        )

    def pair(self, code: str, name: str) -> models.access.Paired:
        return self._request_model(
            models.access.Paired, "POST", "/api/pair", {"code": code, "name": name}
        )

    def identity(self) -> models.access.Identity:
        return self._request_model(models.access.Identity, "GET", "/api/me")

    def devices(self) -> list[models.access.Device]:
        return self._request_list(models.access.Device, "/api/devices")

    def revoke(self, device: str) -> models.access.Device:
        return self._request_model(models.access.Device, "DELETE", _build_route("devices", device))

    def revoke_own_token(self) -> models.access.Device:
        return self._request_model(models.access.Device, "DELETE", "/api/me")

    def network(self) -> models.network.Network:
        return self._request_model(models.network.Network, "GET", "/api/network")

    def switch_network(self, is_open: bool) -> models.network.Network:
        return self._request_model(models.network.Network, "PUT", "/api/network", {"open": is_open})

    def webhook(self) -> models.webhook.Webhook:
        return self._request_model(models.webhook.Webhook, "GET", "/api/webhook")

    def set_webhook(self, choice: models.webhook.WebhookChoice) -> models.webhook.Webhook:
        return self._request_model(
            models.webhook.Webhook, "PUT", "/api/webhook", choice.model_dump()
        )

    def test_webhook(self) -> models.webhook.Webhook:
        return self._request_model(models.webhook.Webhook, "POST", "/api/webhook/test")

    def remove_webhook(self) -> models.webhook.Webhook:
        return self._request_model(models.webhook.Webhook, "DELETE", "/api/webhook")

    def get_spending(self) -> models.settings.Spending:
        return self._request_model(models.settings.Spending, "GET", "/api/spending")

    def disk(self) -> models.disk.Disk:
        return self._request_model(models.disk.Disk, "GET", "/api/disk")

    def reset(self, name: str) -> models.disk.Resetting:
        """Start a factory reset. `name` must equal the box's name, as confirmation."""
        return self._request_model(models.disk.Resetting, "POST", "/api/reset", {"confirm": name})

    # Updates

    def update(self) -> models.update.Update:
        return self._request_model(models.update.Update, "GET", "/api/update")

    def act_on_update(
        self, action: models.update.Action, restart: models.update.Restart = "idle"
    ) -> models.update.Update:
        body = {"action": action, "restart": restart}
        return self._request_model(models.update.Update, "POST", "/api/update", body)

    def update_from_file(
        self, chunks: Iterable[bytes], restart: models.update.Restart = "idle"
    ) -> models.update.Update:
        with Exchange(self.endpoint, self._timeout) as exchange:
            exchange.send("PUT", "/api/update/file", {"restart": restart}, chunks)
            return models.update.Update.model_validate(exchange.json())

    def choose_feed(self, feed: str | None) -> models.update.Update:
        return self._request_model(models.update.Update, "PUT", "/api/update/feed", {"feed": feed})

    def _request_model[M: models.base.Model](
        self, model: type[M], method: str, route: str, body: object = None, **query: Any
    ) -> M:
        return model.model_validate(self.call(method, route, body, **query))

    def _request_list[M: models.base.Model](
        self, model: type[M], route: str, **query: Any
    ) -> list[M]:
        return [model.model_validate(item) for item in self.call("GET", route, **query)]

    def _open_download(self, route: str, **query: object) -> Iterator[Exchange]:
        with Exchange(self.endpoint, self._timeout) as exchange:
            exchange.send("GET", route, query)
            yield exchange


def _build_route(*names: str) -> str:
    for name in names:
        if name in ("", ".", ".."):
            message = f"Invalid name or id {name!r}: it cannot be empty, `.` or `..`."
            raise Unusable("bad_name", message)
    return "/api/" + "/".join(quote(name, safe="", errors="surrogateescape") for name in names)


def _parse_settings(response: dict[str, object]) -> models.settings.Settings:
    """Ignore the keys of a newer service, which the model would reject."""
    model = models.settings.Settings
    known_keys = {field.alias for field in model.model_fields.values()}
    return model.model_validate(
        {key: value for key, value in response.items() if key in known_keys}
    )
