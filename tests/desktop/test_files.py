"""The Files extension, tested with real Files, GNOME Shell and service processes."""

import os
import re
import signal

import pytest

from tests.support.gates import ASK_COMMAND, wait_for_approval
from tools.desktop.shell import start_watcher
from tools.scratch.box import wait_until
from tools.scratch.machine import chown_to_owner

pytestmark = pytest.mark.slow

NEW_TASK_LABEL = "New Agent Task…"
GURTOS_ITEM_PATTERN = re.compile("^(New Agent Task|Keep Changes|Undo Task)")
NAUTILUS_APP_ID = "org.gnome.Nautilus"


def open_files(gnome, *arguments):
    gnome.start("nautilus", *arguments)
    gnome.screen.program = NAUTILUS_APP_ID


def wait_for_keyboard(gnome):
    """A window has a focused widget before the compositor sends it any keys."""
    gnome.screen.find_widget(re.compile(""), "frame", "active")


def open_menu(gnome, keys="shift+F10"):
    """Open the context menu, and return the labels of the GurtOS items."""
    wait_for_keyboard(gnome)
    with gnome.screen.hold_keys(keys):
        gnome.screen.find_widget("Properties", "menu item")
    return [item.name for item in gnome.screen.find_all(GURTOS_ITEM_PATTERN, "menu item")]


def close_menu(gnome):
    gnome.screen.press_keys("Escape")
    gnome.screen.wait_until_hidden("Properties", "menu item")
    wait_for_keyboard(gnome)


def expect_items(gnome, *labels, keys="shift+F10"):
    """Reopen the menu until it has `labels`, and leave it open. An open menu never updates."""

    def has_expected_items():
        print(items := open_menu(gnome, keys))
        return items == list(labels) or close_menu(gnome)

    gnome.screen.wait_for_condition(has_expected_items, f"The menu does not have {labels}")


def wait_for_focused_cell(gnome, name):
    gnome.screen.find_widget(name, "table cell", "focused")
    wait_for_keyboard(gnome)


def activate_menu_item(gnome, label):
    gnome.screen.press(label, "menu item")
    gnome.screen.program = "org.gurtos.App"


def create_sibling_directory(directory, name):
    (sibling := directory.with_name(name)).mkdir()
    chown_to_owner(sibling)
    return sibling


def test_keep_then_undo_from_context_menu(gnome, directory):
    title = "Tidy my_own <b>receipts</b> & 100%"
    start_watcher(gnome)
    open_files(gnome, "--select", directory)
    wait_for_focused_cell(gnome, "receipts")
    expect_items(gnome, NEW_TASK_LABEL)
    close_menu(gnome)
    task = gnome.box.complete_task("echo 5 > total.txt", folder=directory, title=title)
    expect_items(gnome, NEW_TASK_LABEL, f"Keep Changes: {title}", f"Undo Task: {title}…")

    activate_menu_item(gnome, f"Keep Changes: {title}")
    wait_until((directory / "total.txt").exists)
    gnome.screen.find_widget("Kept")
    gnome.kill_name_owner("org.gurtos.App")

    gnome.screen.program = NAUTILUS_APP_ID
    wait_for_focused_cell(gnome, "receipts")
    expect_items(gnome, NEW_TASK_LABEL, f"Undo Task: {title}…")
    activate_menu_item(gnome, f"Undo Task: {title}…")
    gnome.screen.find_widget("Undo task", "button")
    assert (directory / "total.txt").exists()
    gnome.screen.press("Undo task", "button")
    gnome.box.wait_for_task(task, ["undone"])
    assert not (directory / "total.txt").exists()


def test_new_task_is_limited_to_ten_directories(gnome, directory):
    names = ["-a b", "100%f", "it's", "año", *(f"year {index}" for index in range(5))]
    for name in names:
        create_sibling_directory(directory, name)
    extra = create_sibling_directory(directory, "zoo")
    open_files(gnome, "--select", directory)
    wait_for_focused_cell(gnome, "receipts")
    gnome.screen.press_keys("ctrl+a")
    expect_items(gnome, f"{NEW_TASK_LABEL} (at most 10 folders)")
    assert "sensitive" not in gnome.screen.find_widget(GURTOS_ITEM_PATTERN, "menu item").states

    close_menu(gnome)
    extra.rmdir()
    expect_items(gnome, NEW_TASK_LABEL)
    gnome.screen.press_keys("g")
    gnome.screen.program = "org.gurtos.App"
    for name in [*names, "receipts"]:
        gnome.screen.find_widget(re.compile(f"{re.escape(name)}$"))


def test_regular_file_has_no_menu_items(gnome, directory):
    (directory / "scan.txt").touch()
    open_files(gnome, "--select", directory / "scan.txt")
    wait_for_focused_cell(gnome, "scan.txt")
    assert open_menu(gnome) == []


def test_both_menus_resolve_symlink_to_non_utf8_directory(gnome, directory):
    non_utf8_directory = create_sibling_directory(directory, os.fsdecode(b"caf\xe9 #1?"))
    (link := directory.with_name("shortcut")).symlink_to(non_utf8_directory)
    (non_utf8_directory / "inside").touch()
    chown_to_owner(directory.parent)
    gnome.box.complete_task(
        "touch receipts/new", folders=[str(directory), str(non_utf8_directory)], title="Both"
    )
    start_watcher(gnome)
    open_files(gnome, link)
    gnome.screen.find_widget("inside")
    items = [NEW_TASK_LABEL, "Keep Changes: Both", "Undo Task: Both…"]
    expect_items(gnome, *items, keys="F10")
    close_menu(gnome)
    gnome.screen.press_keys("alt+Up")
    gnome.screen.find_widget("shortcut", "table cell")
    expect_items(gnome, *items)


@pytest.mark.parametrize("frozen", ["box", "watcher"])
def test_files_stays_responsive_while_service_or_watcher_is_frozen(gnome, directory, frozen):
    create_sibling_directory(directory, "travel")
    wait_for_approval(gnome.box, gnome.box.submit_task(ASK_COMMAND, folder=directory, title="Slow"))
    watcher = start_watcher(gnome)
    open_files(gnome, "--select", directory)
    wait_for_focused_cell(gnome, "receipts")
    expect_items(gnome, NEW_TASK_LABEL, "Undo Task: Slow…")
    pid = gnome.box.pid if frozen == "box" else watcher.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        close_menu(gnome)
        gnome.screen.press_keys("Right")
        wait_for_focused_cell(gnome, "travel")
        expect_items(gnome, NEW_TASK_LABEL)
        close_menu(gnome)
        gnome.screen.press_keys("Left")
        wait_for_focused_cell(gnome, "receipts")
        expect_items(gnome, NEW_TASK_LABEL, "Undo Task: Slow…")
    finally:
        os.kill(pid, signal.SIGCONT)
