"""GurtOS's items in the context menus of Files.

This runs on the main thread of Files, so it reads only cached properties of the watcher.
"""

from typing import Any

import gi

gi.require_version("Gdk", "4.0")
from gi.repository import Gdk, Gio, GLib, GObject, Nautilus  # type: ignore[attr-defined]  # noqa: E402

WATCHER = "org.gurtos.Watcher"
MAX_DIRECTORIES = 10

type Aliases = dict[str, str]
"""Maps a directory's URI through symlinks to its real URI."""


class GurtosMenus(GObject.GObject, Nautilus.MenuProvider):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        # Files listens to nautilus-python's wrapper of this object, which it passes with each call.
        self._provider: Nautilus.MenuProvider = self
        self._watcher: Any = None
        self._menus: dict[str, list[tuple[str, list[str]]]] = {}
        self._is_guest = False
        self._aliases: dict[tuple[str, bool], Aliases] = {}
        flags, path = Gio.DBusProxyFlags.DO_NOT_AUTO_START, "/org/gurtos/Watcher"
        Gio.DBusProxy.new_for_bus(
            Gio.BusType.SESSION, flags, None, WATCHER, path, WATCHER, None, self._handle_proxy_ready
        )

    def get_file_items_full(
        self, provider: Any, files: list[Nautilus.FileInfo]
    ) -> list[Nautilus.MenuItem]:
        self._provider = provider
        return self._build_items("selection", files)

    def get_background_items_full(
        self, provider: Any, directory: Nautilus.FileInfo
    ) -> list[Nautilus.MenuItem]:
        self._provider = provider
        return self._build_items("background", [directory])

    def _build_items(
        self, menu_kind: str, files: list[Nautilus.FileInfo]
    ) -> list[Nautilus.MenuItem]:
        are_directories = (
            file.is_directory() and file.get_uri_scheme() == "file" for file in files
        )
        if self._is_guest or not files or not all(are_directories):
            return []
        if len(files) > MAX_DIRECTORIES:
            label = f"New Agent Task… (at most {MAX_DIRECTORIES} folders)"
            return [Nautilus.MenuItem(name=f"gurtos-{menu_kind}", label=label, sensitive=False)]
        directories = [file.get_location() for file in files]
        labels = {
            ("--new", *(directory.get_path() for directory in directories)): "New A_gent Task…"
        }
        for directory in directories:
            self._request_aliases(directory.get_uri(), include_children=menu_kind == "background")
            for label, arguments in self._menus.get(self._get_real_uri(directory, menu_kind), []):
                # A single underscore would mark the item's access key.
                labels.setdefault(tuple(arguments), label.replace("_", "__"))
        return [_build_item(menu_kind, label, arguments) for arguments, label in labels.items()]

    def _get_real_uri(self, directory: Gio.File, menu_kind: str) -> str:
        uri, parent = directory.get_uri(), directory.get_parent() or directory
        cache_keys = (
            [(uri, True)] if menu_kind == "background" else [(uri, False), (parent.get_uri(), True)]
        )
        cached = (
            self._aliases[cache_key] for cache_key in cache_keys if cache_key in self._aliases
        )
        return next(cached, {}).get(uri, uri)

    def _handle_proxy_ready(self, source: object, result: Gio.AsyncResult) -> None:
        self._watcher = Gio.DBusProxy.new_for_bus_finish(result)
        self._watcher.connect("g-properties-changed", self._read_properties)
        self._read_properties(self._watcher)

    def _read_properties(self, watcher: Gio.DBusProxy, *signal_arguments: object) -> None:
        menus, status = map(watcher.get_cached_property, ("Menus", "Standing"))
        state = (menus.unpack() if menus else {}, status == GLib.Variant("s", "guest"))
        if state != (self._menus, self._is_guest):
            self._menus, self._is_guest = state
            self._provider.emit_items_updated_signal()

    def _request_aliases(self, uri: str, include_children: bool) -> None:
        """Resolve symlinks in advance, since Files never updates an open menu."""
        if self._watcher and self._menus:
            cache_key = (uri, include_children)
            self._watcher.Aliases(
                "(sb)", *cache_key, result_handler=self._handle_aliases, user_data=cache_key
            )

    def _handle_aliases(
        self, watcher: object, result: Aliases | GLib.Error, cache_key: tuple[str, bool]
    ) -> None:
        if not isinstance(result, GLib.Error) and result != self._aliases.get(cache_key, {}):
            self._aliases[cache_key] = result
            self._provider.emit_items_updated_signal()


def _build_item(menu_kind: str, label: str, arguments: tuple[str, ...]) -> Nautilus.MenuItem:
    # The name includes the arguments, so that a stale menu cannot act on another task.
    name = f"gurtos-{menu_kind}{'--new' if arguments[0] == '--new' else '-'.join(arguments)}"
    item = Nautilus.MenuItem(name=name, label=label)
    item.connect("activate", _open_app, arguments)
    return item


def _open_app(item: Any, arguments: tuple[str, ...]) -> None:
    launcher = Gio.SubprocessLauncher()
    display = Gdk.Display.get_default()
    assert display
    context = display.get_app_launch_context()
    # The token lets the app's window take the focus.
    if token := context.get_startup_notify_id(Gio.DesktopAppInfo.new("org.gurtos.App.desktop"), []):
        launcher.setenv("XDG_ACTIVATION_TOKEN", token, True)
    launcher.spawnv(["gurtos-app", *arguments])
