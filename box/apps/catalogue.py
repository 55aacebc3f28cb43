"""The installed apps, and which of them are enabled."""

from collections.abc import Mapping, Sequence

from box.apps.app import App
from box.apps.shopping import shopping
from box.errors import NotFound
from box.eventlog.log import EventLog
from box.models.apps import AppInfo, DisabledApps
from box.models.event_types import AppSwitched
from box.store.files import StateFile
from box.store.layout import Home
from box.tasks.tools import Tool

INSTALLED = [shopping]
"""App factories. Each takes the path of its app's state file."""


class Apps:
    def __init__(self, home: Home, log: EventLog) -> None:
        """Blocks."""
        self._log = log
        self._disabled_file = StateFile(home.path / "apps.json", DisabledApps())
        directory = home.path / "apps"
        directory.mkdir(0o700, exist_ok=True)
        apps = (factory(directory / f"{factory.__name__}.json") for factory in INSTALLED)
        self._apps = {app.id: app for app in apps}

    def get_enabled_tools(self) -> Mapping[str, Sequence[Tool]]:
        return {app.id: app.tools for app in self._apps.values() if self._is_enabled(app)}

    def get_all_tools(self) -> dict[str, Tool]:
        """Include the tools of disabled apps, because Undo must still reverse their calls."""
        return {tool.name: tool for app in self._apps.values() for tool in app.tools}

    def list_apps(self) -> list[AppInfo]:
        return [self._describe_app(app) for app in self._apps.values()]

    async def set_enabled(self, app_id: str, enabled: bool, who: str) -> AppInfo:
        app = self._apps.get(app_id)
        if app is None:
            known = ", ".join(self._apps)
            raise NotFound("no_such_app", f"There is no app {app_id!r}. There are: {known}.")

        def apply_change(old: DisabledApps) -> DisabledApps:
            others = [other for other in old.disabled if other != app_id]
            return DisabledApps(disabled=others if enabled else [*others, app_id])

        if self._is_enabled(app) != enabled:
            await self._disabled_file.update(apply_change)
            await self._log.append(AppSwitched(who=who, app=app_id, enabled=enabled))
        return self._describe_app(app)

    def _is_enabled(self, app: App) -> bool:
        return app.id not in self._disabled_file.value.disabled

    def _describe_app(self, app: App) -> AppInfo:
        return AppInfo(
            id=app.id,
            name=app.name,
            description=app.description,
            test_mode=app.test_mode,
            enabled=self._is_enabled(app),
            tools=[tool.to_info() for tool in app.tools],
        )
