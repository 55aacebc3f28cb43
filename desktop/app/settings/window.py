from gi.repository import Adw, Gtk

from desktop.app.arguments import SETTINGS_PAGES
from desktop.app.base_window import BaseWindow
from desktop.app.connection import Connection
from desktop.app.settings.budget import BudgetPage
from desktop.app.settings.devices import DevicesPage
from desktop.app.settings.disk import DiskPage
from desktop.app.settings.keys import KeysPage
from desktop.app.settings.permissions import PermissionsPage
from desktop.app.settings.updates import UpdatesPage
from desktop.app.widgets import (
    add_css_classes,
    create_ellipsized_label,
    create_hbox,
    create_scrolled_window,
    create_toolbar_view,
    set_accessible_name,
)

_PAGES = {
    "permissions": ("Permissions", "folder-symbolic", PermissionsPage),
    "keys": ("Keys", "dialog-password-symbolic", KeysPage),
    "budget": ("Budget", "accessories-calculator-symbolic", BudgetPage),
    "devices": ("Devices", "phone-symbolic", DevicesPage),
    "updates": ("Updates", "software-update-available-symbolic", UpdatesPage),
    "disk": ("Disk and Backup", "drive-harddisk-symbolic", DiskPage),
}


class SettingsWindow(BaseWindow):
    def __init__(self, application: Gtk.Application, connection: Connection) -> None:
        super().__init__(application, connection)
        self.set_title("GurtOS Settings")
        self.set_default_size(900, 640)
        self._list = add_css_classes(Gtk.ListBox(), "navigation-sidebar")
        self._list.connect(
            "row-activated", lambda _, row: self.show_page(SETTINGS_PAGES[row.get_index()])
        )
        self._pages = Gtk.Stack(hhomogeneous=False)
        for name in SETTINGS_PAGES:
            title, icon, page_class = _PAGES[name]
            self._pages.add_named(page_class(self), name)
            row_content = create_hbox(
                Gtk.Image(icon_name=icon),
                create_ellipsized_label(title),
                spacing=12,
                height_request=42,
            )
            self._list.append(set_accessible_name(Gtk.ListBoxRow(child=row_content), title))
        self._content = Adw.NavigationPage(child=create_toolbar_view(self._pages), title="Settings")
        sidebar = create_toolbar_view(create_scrolled_window(self._list))
        self.split_view.set_sidebar(Adw.NavigationPage(child=sidebar, title="GurtOS Settings"))
        self.split_view.set_content(self._content)

    def show_page(self, name: str) -> None:
        self._list.select_row(self._list.get_row_at_index(SETTINGS_PAGES.index(name)))
        self._pages.set_visible_child_name(name)
        self._content.set_title(_PAGES[name][0])
        self.split_view.set_show_content(True)
