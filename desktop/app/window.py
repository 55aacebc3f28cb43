"""The main window: the task list, and the selected task's page."""

from gi.repository import Adw, Gtk

from desktop.app import APP_ID
from desktop.app.base_window import BaseWindow
from desktop.app.connection import Connection
from desktop.app.keys import KeyBanner
from desktop.app.new_task import NewTaskDialog
from desktop.app.sidebar import Sidebar
from desktop.app.task.page import TaskPage
from desktop.app.widgets import add_actions, create_button, create_toolbar_view


class MainWindow(BaseWindow):
    def __init__(self, application: Gtk.Application, connection: Connection) -> None:
        super().__init__(application, connection)
        self.set_title("GurtOS")
        self.set_default_size(1200, 780)
        self._new_task_dialog: NewTaskDialog | None = None
        self._sidebar = Sidebar(self, self.show_task, self._show_first_task)
        self._page = TaskPage(self)
        self._content = Adw.NavigationPage(title="GurtOS")
        self.split_view.set_sidebar(self._sidebar)
        self.split_view.set_content(self._content)
        self.split_view.set_min_sidebar_width(270)
        self.split_view.set_max_sidebar_width(320)
        add_actions(
            self, {"new-task": lambda: self.show_new_task_dialog([]), "search": self._focus_search}
        )

    def show_task(self, task_id: str) -> TaskPage:
        self._select_task(task_id)
        self.split_view.set_show_content(True)
        return self._page

    def show_new_task_dialog(self, directories: list[str]) -> None:
        """Reuse the dialog until a task is created, so that closing it loses no input."""
        if self._new_task_dialog is None:
            self._new_task_dialog = NewTaskDialog(self, self._handle_task_created)
        self._new_task_dialog.open(directories)

    def _handle_task_created(self, task_id: str) -> None:
        self._new_task_dialog = None
        self.show_task(task_id)

    def _select_task(self, task_id: str) -> None:
        self._content.set_child(self._page)
        self._page.show_task(task_id)
        self._sidebar.set_current_task(task_id)

    def _show_first_task(self) -> None:
        if self._page.task_id:
            return
        if task_id := self._sidebar.first_task_id:
            self._select_task(task_id)
            self.split_view.set_show_content(False)
        elif not self._content.get_child():
            self._content.set_child(self._build_welcome_page())
            self.split_view.set_show_content(True)

    def _build_welcome_page(self) -> Gtk.Widget:
        new_task_button = create_button(
            "_New Agent Task…", lambda: self.show_new_task_dialog([]), "pill suggested-action"
        )
        new_task_button.set_halign(Gtk.Align.CENTER)
        page = Adw.StatusPage(
            icon_name=APP_ID,
            title="Give an Agent a Folder",
            description="It works on a copy. Your folder changes only if you keep the result.",
            child=new_task_button,
        )
        view = create_toolbar_view(page, Adw.HeaderBar(show_title=False))
        view.add_top_bar(KeyBanner(self))
        return view

    def _focus_search(self) -> None:
        self.split_view.set_show_content(False)
        self._sidebar.focus_search()
