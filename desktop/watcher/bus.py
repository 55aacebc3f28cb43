"""`org.gurtos.Watcher` on the session bus. Clients cache its properties, so they never block."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from gi.repository import Gio, GLib

from desktop.bridge import run_in_background
from desktop.watcher import formatting
from desktop.watcher.state import WatcherState

BUS_NAME = "org.gurtos.Watcher"
_OBJECT_PATH = "/org/gurtos/Watcher"
_INTERFACE_XML = f"""
<node>
  <interface name="{BUS_NAME}">
    <!-- starting, owner, offline or guest -->
    <property name="Standing" type="s" access="read"/>
    <!-- The top bar's two labels -->
    <property name="Doing" type="s" access="read"/>
    <property name="Needs" type="s" access="read"/>
    <!-- By a directory's real URI: each menu item's label and gurtos-app arguments -->
    <property name="Menus" type="a{{sa(sas)}}" access="read"/>
    <!-- Resolves symlinks in `uri`, and optionally its children, to keys of Menus -->
    <method name="Aliases">
      <arg name="uri" type="s" direction="in"/>
      <arg name="also_inside" type="b" direction="in"/>
      <arg name="real_uris" type="a{{ss}}" direction="out"/>
    </method>
  </interface>
</node>
"""


class WatcherService:
    def __init__(
        self, *, on_name_acquired: Callable[[], None], on_name_lost: Callable[[], None]
    ) -> None:
        self._properties = _build_properties(WatcherState())
        self._directories: set[str] = set()
        self._bus = Gio.bus_get_sync(Gio.BusType.SESSION)
        interface = Gio.DBusNodeInfo.new_for_xml(_INTERFACE_XML).interfaces[0]
        self._bus.register_object(
            _OBJECT_PATH, interface, self._find_aliases, self._get_property, None
        )
        flags = Gio.BusNameOwnerFlags.DO_NOT_QUEUE
        Gio.bus_own_name_on_connection(
            self._bus, BUS_NAME, flags, lambda *_: on_name_acquired(), lambda *_: on_name_lost()
        )

    def publish_state(self, state: WatcherState) -> None:
        self._directories = {
            path for task in state.tasks.values() for path in (task.roots or {}).values()
        }
        previous, self._properties = self._properties, _build_properties(state)
        if changed := {
            key: value for key, value in self._properties.items() if value != previous[key]
        }:
            parameters = GLib.Variant("(sa{sv}as)", (BUS_NAME, changed, []))
            interface = "org.freedesktop.DBus.Properties"
            self._bus.emit_signal(None, _OBJECT_PATH, interface, "PropertiesChanged", parameters)

    def _get_property(self, *call_arguments: Any) -> GLib.Variant:
        return self._properties[call_arguments[-1]]

    def _find_aliases(self, *call_arguments: Any) -> None:
        """Resolve on a thread, since following a symlink can hang on a network file system."""
        *_, (uri, include_children), invocation = call_arguments
        path, directories = Gio.File.new_for_uri(uri).get_path(), self._directories

        def resolve_aliases() -> dict[str, str]:
            path_pairs = _iter_real_paths(path, include_children) if path else ()
            return {
                _path_to_uri(alias): _path_to_uri(real_path)
                for alias, real_path in path_pairs
                if alias != real_path and real_path in directories
            }

        run_in_background(
            resolve_aliases,
            lambda aliases: invocation.return_value(GLib.Variant("(a{ss})", (aliases,))),
            lambda error: invocation.return_dbus_error(f"{BUS_NAME}.Failed", error.error),
        )


def _build_properties(state: WatcherState) -> dict[str, GLib.Variant]:
    menus = {
        _path_to_uri(directory): items
        for directory, items in formatting.build_menus(state.tasks.values()).items()
    }
    return {
        "Standing": GLib.Variant("s", state.status),
        "Doing": GLib.Variant("s", formatting.format_activity_label(state)),
        "Needs": GLib.Variant("s", formatting.format_approval_label(state)),
        "Menus": GLib.Variant("a{sa(sas)}", menus),
    }


def _iter_real_paths(directory: str, include_children: bool) -> Iterator[tuple[str, str]]:
    yield directory, (real_path := os.path.realpath(directory))
    if include_children:
        with suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                child_path = os.path.join(real_path, entry.name)
                yield entry.path, os.path.realpath(child_path) if entry.is_symlink() else child_path


def _path_to_uri(path: str) -> str:
    """Encode `path` as a URI, since D-Bus strings must be UTF-8 and paths need not be."""
    return str(Gio.File.new_for_path(path).get_uri())
