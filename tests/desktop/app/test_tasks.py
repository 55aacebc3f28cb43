"""Starting, answering, keeping and undoing, in the real app."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.desktop.app.driver import read_files, write_files
from tests.support.agents import KEY
from tests.support.gates import ASK_COMMAND
from tools.provider_mock.server import ProviderMock
from tools.scratch.box import wait_until
from tools.scratch.machine import chown_to_owner

pytestmark = pytest.mark.slow

FILES = {"budget.csv": "rent\nfood\n", "scan.txt": "bakery\n"}
EDIT_SCRIPT = (
    "sed -i s/food/tea/ budget.csv; mv scan.txt bakery.txt; echo one > missing.txt; mkfifo pipe"
)
EDITED_FILES = {"budget.csv": "rent\ntea\n", "bakery.txt": "bakery\n", "missing.txt": "one\n"}
MARKUP = "<b>a</b> & <i"


def test_keyboard_only_add_key_start_keep_and_undo(app, screen, directory):
    app.box.vault.write_text("ANTHROPIC_MODEL=no-key\n")
    app.open("--new", directory)
    screen.find_widget("Agents need a model key", "label")
    screen.find_widget("Describe the work", state="focused")
    screen.type_text("List the receipts")
    screen.press_keys("alt+b", "ctrl+a")
    screen.type_text("0,5")
    screen.press_keys("ctrl+Return")
    screen.find_widget("Key", state="focused")
    app.submit_text(f" {KEY} ")
    screen.wait_until_hidden("Add a Key")
    assert [key["name"] for key in app.box.get("/api/vault")] == [
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_MODEL",
    ]
    with ProviderMock(KEY).serve() as mock:
        app.box.call("PUT", "/api/vault/ANTHROPIC_BASE_URL", {"value": mock.url}).expect_ok()
        mock.turns = [{"tool": "write", "input": {"path": "list.txt", "text": "none\n"}}]
        mock.turns.append({"text": "There are none."})
        screen.press_keys("ctrl+Return")
        screen.find_widget("Keep changes", state="sensitive")
    expected = {"List the receipts", "There are none.", "of a $0.50 budget", "Ready to review"}
    screen.wait_for_condition(
        lambda: expected <= set(app.list_texts()), f"Missing texts of {expected}"
    )
    assert read_files(directory) == {}
    screen.press_keys("alt+k")
    screen.find_widget("The changes are in your folder")
    assert read_files(directory) == {"list.txt": "none\n"}
    screen.press_keys("alt+u")
    screen.find_widget(re.compile("come back out of your folder"))
    screen.press_keys("alt+u")
    screen.find_widget("This task was undone")
    assert read_files(directory) == {}


def test_rejected_task_shows_error_and_preserves_input(app, screen, directory):
    non_utf8_directory = directory.with_name(os.fsdecode(b"caf\xe9"))
    non_utf8_directory.mkdir()
    chown_to_owner(non_utf8_directory)
    app.box.call("PUT", "/api/vault/ANTHROPIC_API_KEY", {"value": KEY}).expect_ok()
    pending_task = app.box.complete_task("touch a", folder=directory)
    app.open("--task", pending_task)
    screen.find_widget("Keep changes", state="sensitive")
    app.open("--new", non_utf8_directory, "/etc")
    screen.find_widget("Describe the work", state="focused")
    screen.type_text("touch receipts/made")
    screen.press_keys("alt+k", "alt+a")  # alt+k belongs to a button behind the dialog.
    screen.find_widget("Claude Code")
    screen.press_keys("End", "Return")
    screen.wait_until_hidden("Claude Code")
    screen.press_keys("alt+b")
    screen.find_widget(re.compile("^Budget:"), state="focused")
    screen.press_keys("ctrl+a")
    app.submit_text("lots")
    screen.find_widget(re.compile("'lots' is not an amount"))
    screen.press_keys("ctrl+a")
    app.submit_text("25c")
    screen.find_widget(re.compile("/etc: it is a system folder"))
    screen.press("Remove /etc")
    screen.wait_until_hidden("Remove /etc")
    screen.fill(re.compile("^Add a folder"), f'"{directory}"')
    screen.press("Start")
    screen.find_widget("receipts/made")
    task = app.box.get("/api/tasks")[0]
    assert (task["worker"], task["budgetCents"]) == ("script", 25)
    assert list(task["roots"].values()) == [str(non_utf8_directory), str(directory)]
    assert app.get_task(pending_task)["review"] == "pending"


def test_task_with_pending_approval_is_listed_under_needs_you(app, screen, directory):
    step = """curl -sf --unix-socket "$BOX_SOCKET" http://box/step -d '{"text": "Halfway"}'"""
    second_ask = ASK_COMMAND.replace("Go on?", "Once more?")
    task = app.box.submit_task(
        f"{ASK_COMMAND}; {step}; {second_ask}; touch a", folder=directory, title="Asks twice"
    )
    screen.wait_for_condition(
        lambda: app.list_texts()[:2] == ["Needs you", "Asks twice"], "Not under Needs you"
    )
    screen.click("Asks twice", "list item")
    screen.find_widget("Go on?")
    screen.press("Approve")
    screen.find_widget("Halfway")
    screen.find_widget("Once more?")
    screen.press("Deny")
    screen.wait_for_condition(
        lambda: app.list_texts()[:2] == ["Ready to review", "Asks twice"],
        "Not under Ready to review",
    )
    approvals = app.box.get("/api/approvals", task=task)
    assert [approval["state"] for approval in approvals] == ["denied", "approved"]


def test_conflict_is_shown_and_other_files_can_be_kept(app, screen, directory):
    write_files(directory, FILES)
    task = app.box.complete_task(EDIT_SCRIPT, folder=directory)
    write_files(directory, {"budget.csv": "mine\n"})
    app.open("--keep", task)
    screen.find_widget("Nothing was kept")
    screen.find_widget("tea")
    expected = {"• budget.csv", "scan.txt", "→ bakery.txt", "food", "  2 +", "Skipped", "pipe"}
    assert expected <= set(app.list_texts())
    assert read_files(directory) == FILES | {"budget.csv": "mine\n"}
    screen.press("Leave These Out")
    screen.press("Keep 2 of 3")
    screen.find_widget("Some changes are in your folder")
    assert read_files(directory) == EDITED_FILES | {"budget.csv": "mine\n"}
    screen.find_widget("Keep 0 of 1")
    screen.find_widget("Select All")

    write_files(directory, {"missing.txt": "edited\n"})
    app.open("--undo", task)
    screen.press("Undo task")
    screen.find_widget("• missing.txt")
    screen.press("Close", "button")
    write_files(directory, {"missing.txt": "one\n"})
    screen.press("Undo Keep…")
    screen.press("Undo Keep")
    screen.find_widget("Your folder has not changed")
    assert read_files(directory) == FILES | {"budget.csv": "mine\n"}


def test_markup_is_escaped_and_non_utf8_name_is_selectable(app, screen, directory):
    script = (
        r"""echo '<u>' > "$(printf 'caf\351')"; touch '<b>&' "$(printf 'a\342\200\256b\nc')" """
    )
    task = app.box.complete_task(script, folder=directory, title=MARKUP)
    app.open("--undo", task)
    screen.find_widget(re.compile(f"^“{MARKUP}”"))
    screen.press_keys("Return")
    screen.wait_until_hidden("Cancel")
    screen.find_widget("<u>")
    assert {MARKUP, "<b>&", "caf\\xe9", "a\\u202eb\\nc"} <= set(app.list_texts())
    screen.press("Select None")
    screen.find_widget("Select All")
    screen.click("caf\\xe9, added", "list item")
    screen.press_keys("Tab", "space")
    screen.press("Keep 1 of 3")
    screen.find_widget("Some changes are in your folder")
    assert os.listdir(os.fsencode(directory)) == [b"caf\xe9"]
    app.open("--task", MARKUP)
    screen.find_widget("Cannot Show This Task")


def test_file_opens_only_if_content_matches_viewable_extension(app, screen, directory):
    read_opened_uris = app.record_opened_uris("application/pdf")
    script = """
        echo %PDF-1.4 > '-$(a).desktop.PDF'; chmod +x ./-*
        printf '#!/bin/sh\\n%%PDF-1.4' > script.pdf; touch page.svg run.desktop"""
    app.open("--task", app.box.complete_task(script, folder=directory))
    screen.press("Open script.pdf")
    screen.find_widget("Its name ends in .pdf, but it holds something else.")
    screen.press("Close", "button")
    assert len(screen.find_all(re.compile("^Open ."), "button")) == 2
    screen.press("Open -$(a).desktop.PDF")
    (uri,) = wait_until(read_opened_uris)
    copy_path = Path(unquote(uri).removeprefix("file://"))
    assert (copy_path.name, copy_path.read_text()) == ("-__a__desktop.pdf", "%PDF-1.4\n")
    assert (copy_path.stat().st_mode & 0o777, copy_path.parent.stat().st_mode & 0o777) == (
        0o400,
        0o700,
    )


def test_each_file_shows_its_own_lines_and_details(app, screen, directory):
    write_files(directory, {"a": "outer\n"})
    script = "rm a; mkdir a; echo inner > a/b; ln -s /etc/passwd link; head -c 9 /dev/zero > zeros"
    app.open("--task", app.box.complete_task(script, folder=directory, title="Kinds"))
    expected = ["outer", "inner", "Link to /etc/passwd"]
    expected.append("Not text, so it has no lines to show.")
    screen.wait_for_condition(
        lambda: [text for text in app.list_texts() if text in expected] == expected, "Lines differ"
    )


def test_last_line_of_large_diff_is_reachable(app, screen, directory):
    script = "seq -f a%g 2000 | xargs touch; seq -f 'line %g' 50000 > z.txt"
    app.open("--task", app.box.complete_task(script, folder=directory))
    screen.press("Show All 2,001 Files")
    screen.find_widget("Search files", state="focused")
    app.submit_text("Z.TXT")
    screen.find_widget("line 1")
    screen.press_keys("ctrl+End")
    screen.find_widget("line 50000")
