"""The portal in Chromium, timed from the last click to the frame that shows the result."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Download, Page

from bench.interfaces.fixture import (
    LARGE_FILE,
    PASSPHRASE,
    QUESTION,
    SMALL_FILES_DIRECTORY,
    WRITE_SCRIPT,
    Feature,
    FeatureTimer,
    FeatureTimers,
    Fixture,
)
from bench.measuring import time_call
from tools.browser import SIZES, launch_chromium

# Evaluated on every frame. Playwright's own waits back off, which would inflate the times.
_IS_TEXT_VISIBLE = """([selector, text]) => [...document.querySelectorAll(selector)]
    .some((element) => element.checkVisibility() && element.textContent.includes(text))"""
_STATUS = "#heading [role=status]"
_CONFIRM = "dialog[open] .danger"


@contextmanager
def open_timers(fixture: Fixture) -> Iterator[FeatureTimers]:
    with launch_chromium() as browser:
        address = f"http://127.0.0.1:{fixture.box.port}"
        page = browser.new_page(base_url=address, bypass_csp=True, **SIZES["desktop"])
        page.set_default_timeout(120_000)
        portal = _Portal(fixture, page)
        undo = portal.create_decision_timer("#undo", _CONFIRM, status="Undone")
        yield {
            Feature.TASKS: lambda _: time_call(page.goto, "/tasks"),
            Feature.BASELINE: lambda _: time_call(page.goto, "/api/health"),
            Feature.FOLDER_TASK: lambda _: portal.time_task(
                fixture.edit_script, is_folder_task=True
            ),
            Feature.DIFF: lambda task: time_call(page.goto, f"/tasks/{task}"),
            Feature.KEEP: portal.create_decision_timer("#keep-changes", status="Kept"),
            Feature.UNKEEP: portal.create_decision_timer(
                "#put-back", _CONFIRM, status="Ready to review"
            ),
            Feature.UNDO: undo,
            Feature.WORKSPACE_TASK: lambda _: portal.time_task(WRITE_SCRIPT, is_folder_task=False),
            Feature.UNDO_LAYER: undo,
            Feature.HISTORY: lambda _: time_call(page.goto, "/history?workspace=home"),
            Feature.FILES: lambda _: time_call(
                page.goto, f"/files?workspace=home&path={SMALL_FILES_DIRECTORY}"
            ),
            Feature.UPLOAD: lambda _: portal.time_upload(),
            Feature.DOWNLOAD: lambda _: portal.time_download(LARGE_FILE),
            Feature.ARCHIVE: lambda _: portal.time_download(SMALL_FILES_DIRECTORY),
            Feature.STREAM: portal.time_question,
            Feature.APPROVE: lambda _: portal.time_click(
                "#questions [value=true]", "#said", "Approved"
            ),
            Feature.LOG: lambda _: time_call(page.goto, "/log"),
            Feature.SETTINGS: lambda _: portal.open_settings_and_leave(),
            Feature.BACKUP: lambda _: portal.time_backup(),
            Feature.RESTORE: lambda _: portal.time_restore(),
        }


class _Portal:
    def __init__(self, fixture: Fixture, page: Page) -> None:
        self._fixture, self._page = fixture, page

    def time_click(self, button: str, selector: str, text: str) -> float:
        return time_call(self._dispatch_click, button) + self._time_until_shown(selector, text)

    def time_task(self, script: str, *, is_folder_task: bool) -> float:
        page = self._page
        page.goto("/tasks/new")
        page.fill("#prompt", script)
        page.select_option("#worker", "script")
        if is_folder_task:
            self._dispatch_click("[value=on-folders]")
            page.fill("#folders", str(self._fixture.directory))
        return self.time_click("#new-task .primary", _STATUS, "Ready" if is_folder_task else "Done")

    def create_decision_timer(self, *buttons: str, status: str) -> FeatureTimer:
        def time_decision(task: str) -> float:
            self._page.goto(f"/tasks/{task}")
            for button in buttons[:-1]:
                self._dispatch_click(button)
            return self.time_click(buttons[-1], _STATUS, status)

        return time_decision

    def time_upload(self) -> float:
        self._page.goto("/files?workspace=home")
        select_seconds = time_call(
            self._page.set_input_files, "#choose input", self._fixture.upload
        )
        return select_seconds + self._time_until_shown("#said", "Uploaded")

    def time_download(self, name: str) -> float:
        self._page.goto("/files?workspace=home")
        return time_call(lambda: self._download_file(f"[aria-label='Download {name}']").delete())

    def time_question(self, task: str) -> float:
        self._page.goto("/needs-you")
        return self._fixture.time_approval(task) + self._time_until_shown("#questions", QUESTION)

    def open_settings_and_leave(self) -> float:
        """An open page would keep refreshing itself while the other interfaces are timed."""
        elapsed = time_call(self._page.goto, "/settings")
        self._page.goto("about:blank")
        return elapsed

    def time_backup(self) -> float:
        self._page.goto("/settings/backup")
        for name in ("passphrase", "again"):
            self._page.fill(f"[name=backup] [name={name}]", PASSPHRASE)
        return time_call(
            lambda: self._download_file("[name=backup] .primary").save_as(self._fixture.backup)
        )

    def time_restore(self) -> float:
        self._page.set_input_files("[name=restore] [name=file]", self._fixture.backup)
        self._page.fill("[name=restore] [name=passphrase]", PASSPHRASE)
        self.time_click("[name=restore] button", _CONFIRM, "Restore")
        elapsed = self.time_click(_CONFIRM, "[data-outcome]", "Restored")
        return elapsed + time_call(self._fixture.wait_for_restart)

    def _dispatch_click(self, selector: str) -> None:
        """Dispatch a click event. A real click first waits several frames for a stable position."""
        self._page.dispatch_event(selector, "click")

    def _download_file(self, selector: str) -> Download:
        with self._page.expect_download() as download:
            self._dispatch_click(selector)
        if failure := download.value.failure():
            raise RuntimeError(failure)
        return download.value

    def _time_until_shown(self, selector: str, text: str) -> float:
        return time_call(self._page.wait_for_function, _IS_TEXT_VISIBLE, arg=[selector, text])
