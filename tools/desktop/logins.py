"""A GDM stub on the session's system bus. GNOME Shell has no lock screen without one."""

from pathlib import Path

from gi.repository import Gio, GLib

_MANAGER = """
<node>
  <interface name="org.gnome.DisplayManager.Manager">
    <property name="Version" type="s" access="read"/>
  </interface>
</node>
"""

Path("/run/systemd/seats").mkdir(parents=True)
bus = Gio.bus_get_sync(Gio.BusType.SYSTEM)
interface = Gio.DBusNodeInfo.new_for_xml(_MANAGER).interfaces[0]
version = GLib.Variant("s", "48.0")
bus.register_object("/org/gnome/DisplayManager/Manager", interface, None, lambda *_: version, None)
Gio.bus_own_name_on_connection(bus, "org.gnome.DisplayManager", Gio.BusNameOwnerFlags.NONE)
GLib.MainLoop().run()
