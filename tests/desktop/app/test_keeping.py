"""Selections, units and warnings, in the real app."""

import os
import re

import pytest

from tests.support.reviews import RISKY_SCRIPT, RISKY_SETUP
from tests.support.trees import run_shell

pytestmark = pytest.mark.slow


def test_selection_persists_across_task_switch_and_partial_keep(app, screen, directory):
    run_shell("echo old >notes", directory)
    other_task = app.box.complete_task("touch elsewhere", folder=directory)
    task = app.box.complete_task("mv notes notes.bak; echo new >notes; touch x y", folder=directory)
    app.open("--task", task)
    screen.press("Select None")
    screen.find_widget("Keep 0 of 4")
    screen.click("notes, modified", "list item")
    screen.press_keys("Tab", "space")
    screen.find_widget("Keep 2 of 4")
    app.open("--task", other_task)
    screen.find_widget("Keep changes", state="sensitive")
    app.open("--task", task)
    screen.press("Keep 2 of 4")
    screen.find_widget("Keep 0 of 2")
    screen.press_keys("alt+k")
    app.open("--keep", task)
    screen.find_widget("Keep All Changes?")
    assert sorted(os.listdir(directory)) == ["notes", "notes.bak"]
    screen.press("Keep All")
    screen.find_widget("The changes are in your folder")
    assert sorted(os.listdir(directory)) == ["notes", "notes.bak", "x", "y"]


def test_keep_option_shows_warnings_and_requires_confirmation(app, screen, directory):
    run_shell(RISKY_SETUP, directory)
    hook = directory / ".git/hooks/pre-commit"
    app.open("--keep", app.box.complete_task(RISKY_SCRIPT, folder=directory))
    screen.find_widget("Keep Despite the Warnings?")
    screen.press_keys("Return")
    screen.wait_until_hidden("Keep Anyway")
    screen.find_widget(re.compile(r"^• \.git/hooks/pre-commit: "))
    expected = ["Check before you keep", ".git/hooks/pre-commit", "Mode 0755 (executable)"]
    expected += ["thesis.txt", "a-link", "Link to cache/1"]
    assert [text for text in app.list_texts() if text in expected] == expected
    assert not hook.exists()
    screen.press("Keep changes")
    screen.press("Keep Anyway")
    screen.find_widget("The changes are in your folder")
    assert hook.exists()
