from tools.scratch.machine import chown_to_owner


class AppDriver:
    """Starts `gurtos-app` in a session, and drives it as Files or a notification would."""

    def __init__(self, session, box, *arguments):
        self.session, self.box, self.screen = session, box, session.screen
        self.screen.program = "org.gurtos.App"
        session.run("gsettings", "set", "org.gnome.desktop.interface", "enable-animations", "false")
        self.program = session.start("gurtos-app", *arguments)
        self._focus_window(arguments)

    def open(self, *arguments):
        self.session.run("gurtos-app", *arguments)
        self._focus_window(arguments)

    def list_texts(self):
        return [
            widget.name
            for widget in self.screen.list_widgets()
            if widget.role in ("label", "heading")
        ]

    def submit_text(self, text):
        self.screen.type_text(text)
        self.screen.press_keys("Return")

    def get_task(self, task_id):
        return self.box.get(f"/api/tasks/{task_id}")

    def record_opened_uris(self, *media_types):
        """Register a recorder as the default app for `media_types`. Return a reader of its URIs."""
        user_directory = self.session.directory / "user"
        record_path = user_directory / "opened"
        desktop_entry = user_directory / "data/applications/recorder.desktop"
        desktop_entry.parent.mkdir(exist_ok=True)
        record_path.write_text("")
        (user_directory / "record").write_text(f'#!/bin/sh\necho "$1" >>{record_path}\n')
        (user_directory / "record").chmod(0o755)
        desktop_entry.write_text(
            f"[Desktop Entry]\nType=Application\nName=R\nExec={user_directory}/record %u\n"
        )
        chown_to_owner(user_directory)
        for media_type in media_types:
            self.session.run("gio", "mime", media_type, desktop_entry.name)
        return lambda: record_path.read_text().splitlines()

    def _focus_window(self, arguments):
        title = "^GurtOS Settings$" if "--settings" in arguments else "^GurtOS$"
        search_command = ("search", "--sync", "--onlyvisible", "--name", title)
        self.screen.run_xdotool(*search_command, "windowraise", "windowfocus", "--sync")


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    chown_to_owner(directory)


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}
