"""Tasks that start in Files, ask through notifications, and are kept or undone in the app."""

import re

import pytest
from guest_screen import SHELL, wrap_as_user
from personal_box import APP, HOME, OWNER, create_sample_directory, start_program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3000)]

FILES = "org.gnome.Nautilus"
NEW = "New Agent Task…"
TITLE = "Tidy the receipts"
_MENU_POLL_COUNT = 20
# A page with a black bar, and a picture of it.
MAKE_FILES = """cat >bill.pdf <<END
%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 4 0 R>>endobj
4 0 obj<</Length 17>>stream
20 20 160 60 re f
endstream endobj
trailer<</Root 1 0 R>>
END
pdftoppm -png -singlefile bill.pdf photo
"""


def open_menu(screen, label):
    """Reopen the context menu until it has `label`, since Files never updates an open menu."""

    def find_item():
        screen.press_keys("compose")  # The Menu key
        # A key press is sometimes lost while Files redraws the directory.
        if not any(screen.find_all("Properties", "menu item") for _ in range(_MENU_POLL_COUNT)):
            return None
        return screen.find_all(label, "menu item") or screen.press_keys("esc")

    return screen.select_program(FILES).wait_for_condition(find_item, f"The menu has no {label!r}")


def choose_in_files(screen, name, label):
    screen.select_program(FILES).find_widget(name, "table cell", "focused")
    open_menu(screen, label)
    screen.save_screenshot(f"files-{label.split()[0].lower()}-{name}")
    assert not screen.find_all(re.compile("^Mount and Open"))
    screen.press(label, "menu item")
    screen.select_program(APP)


def enter_prompt(screen, prompt):
    screen.select_program(APP).find_widget("Describe the work", state="focused")
    screen.type_text(prompt)
    screen.find_widget(prompt)


def quit_app(screen):
    screen.press_keys("ctrl+q")
    screen.select_program(APP).wait_for_condition(
        lambda: not screen.list_widgets(), "The app is still open"
    )


def focus_on_deny(screen):
    screen.select_program(SHELL).find_widget("Approve", "button", "showing")
    screen.press_keys("meta_l+n")
    screen.find_widget("Deny", "button", "focused")


def test_a_task_from_files_is_approved_kept_and_undone(box, screen, model_key):
    directory = create_sample_directory(box, f"{HOME}/Documents/receipts")
    before = box.list_tree(directory)
    start_program(box, f"nautilus --select {directory}")
    choose_in_files(screen, "receipts", NEW)
    enter_prompt(screen, TITLE)
    screen.save_screenshot("new-task")
    screen.press_keys("ctrl+ret")
    screen.wait_until_hidden("Describe the work")
    # The notification must work with the app closed.
    quit_app(screen)

    screen.select_program(SHELL).find_widget("GurtOS, 1 running, 1 needs you", "button")
    focus_on_deny(screen)
    screen.press_keys("tab")
    screen.find_widget("Approve", "button", "focused")
    screen.save_screenshot("approval")
    screen.press_keys("ret")
    task = box.wait_for_task(box.call_api("GET", "/tasks")[0]["id"])
    assert (task["state"], task["review"]) == ("done", "pending"), task
    assert [item["state"] for item in box.call_api("GET", "/approvals")] == ["approved"]
    assert box.list_tree(directory) == before
    screen.find_widget("GurtOS, 1 to review", "button")

    keep_after_conflict(box, screen, directory)
    kept = box.run_shell(f"cd {directory}; stat -c '%n %U' *").splitlines()
    assert kept == [f"2026-10-21-shop.txt {OWNER}", f"total {OWNER}"]
    quit_app(screen)
    undo_after_conflict(box, screen, directory)
    assert box.list_tree(directory) == before


def write_total(box, directory, text):
    box.run_shell(wrap_as_user(OWNER, f"sh -c 'echo {text} >{directory}/total'"))
    return box.list_tree(directory)


def keep_after_conflict(box, screen, directory):
    edited = write_total(box, directory, "mine")
    choose_in_files(screen, "receipts", f"Keep Changes: {TITLE}")
    screen.find_widget("Nothing was kept")
    screen.find_widget("• total")
    screen.save_screenshot("not-kept")
    assert box.list_tree(directory) == edited
    box.run_shell(f"rm {directory}/total")
    screen.press("Keep changes", "button")
    screen.find_widget("Kept")
    screen.save_screenshot("kept")


def undo_after_conflict(box, screen, directory):
    edited = write_total(box, directory, "mine")
    choose_in_files(screen, "receipts", f"Undo Task: {TITLE}…")
    screen.find_widget(re.compile("come back out of your folder"))
    screen.press_keys("alt+u")
    screen.find_widget("Nothing Was Undone")
    screen.find_widget("• total")
    screen.save_screenshot("not-undone")
    assert box.list_tree(directory) == edited
    screen.press_keys("esc")
    screen.wait_until_hidden("Nothing Was Undone")
    write_total(box, directory, "12")
    screen.press("Undo task…", "button")
    screen.press("Undo task", "button")
    screen.find_widget("This task was undone")
    screen.save_screenshot("undone")


def start_task_on_ten_directories(box, screen, directories):
    start_program(box, f"nautilus --select {directories[0]}")
    screen.select_program(FILES).find_widget("m01", "table cell", "focused")
    screen.press_keys("ctrl+a")
    (disabled_item,) = open_menu(screen, f"{NEW} (at most 10 folders)")
    screen.save_screenshot("files-eleven")
    assert "sensitive" not in disabled_item.states
    screen.press_keys("esc")
    screen.wait_until_hidden("Properties", "menu item")
    box.run_shell(f"rm -r {directories[10]}")
    screen.find_widget("10 folders selected")
    assert len(open_menu(screen, NEW)) == 1
    screen.press(NEW, "menu item")
    enter_prompt(screen, "Add up")
    screen.press_keys("alt+b")
    screen.find_widget(re.compile("^Budget:"), state="focused")
    screen.press_keys("ctrl+a")
    screen.type_text("1c")
    screen.find_widget("1c")
    screen.save_screenshot("new-task-ten")
    screen.press_keys("ctrl+ret")
    screen.wait_until_hidden("Describe the work")
    return box.call_api("GET", "/tasks")[0]


def list_task_rows(screen):
    return [item.name for item in screen.list_widgets() if item.role in ("row header", "list item")]


def open_stacked_notification(screen, heading):
    """Open a stacked notification. The first click only expands the stack."""
    screen.select_program(SHELL).press_keys("meta_l+v")
    screen.find_widget("Do Not Disturb", state="showing")
    screen.find_widget("Failed", state="showing")
    stacked = screen.get_centre(heading)
    screen.click(heading)
    screen.wait_for_condition(
        lambda: screen.get_centre(heading) != stacked, "They are still stacked"
    )
    screen.click(heading)
    screen.wait_until_hidden("Do Not Disturb")


def test_ten_directory_task_exceeds_its_budget_while_another_task_is_undone(box, screen, model_key):
    letters = create_sample_directory(box, f"{HOME}/Documents/post")
    before = box.list_tree(letters)
    other = box.finish_task("rm scan.txt", folder=letters, title="Clear the post")
    months = [f"{HOME}/months/m{number:02}" for number in range(1, 12)]
    box.run_shell(wrap_as_user(OWNER, f"mkdir -p {' '.join(months)}"))
    task = start_task_on_ten_directories(box, screen, months)
    assert sorted(task["roots"].values()) == months[:10]

    expected_rows = ["Needs you", "Add up", "Ready to review", "Clear the post"]
    screen.wait_for_condition(
        lambda: list_task_rows(screen)[:4] == expected_rows,
        f"The list does not start with {expected_rows}",
    )
    screen.select_program(SHELL).find_widget(re.compile("^Budget reached"), state="showing")
    paused = box.get_task(task["id"])
    assert paused["state"] == "waiting"
    assert paused["budgetCents"] == 1
    assert paused["costCents"] <= 2
    focus_on_deny(screen)
    screen.save_screenshot("over-budget")
    screen.press_keys("ret")
    denied = box.wait_for_task(task["id"])
    assert (denied["state"], denied["costCents"]) == ("failed", paused["costCents"])
    screen.select_program(APP).find_widget(re.compile("more was denied"))

    open_stacked_notification(screen, "Ready to review · 1 change")
    screen.select_program(APP).find_widget("Keep changes", "button")
    screen.save_screenshot("from-notification")
    quit_app(screen)

    start_program(box, f"nautilus --select {letters}")
    choose_in_files(screen, "post", "Undo Task: Clear the post…")
    screen.find_widget(re.compile("Your folder never received them"))
    screen.press_keys("alt+u")
    screen.find_widget("This task was undone")
    assert box.get_task(other)["state"] == "undone"
    assert box.list_tree(letters) == before


def test_new_files_open_in_their_viewers_before_keep(box, screen):
    directory = create_sample_directory(box, f"{HOME}/scans")
    start_program(box, f"gurtos-app --task {box.finish_task(MAKE_FILES, folder=directory)}")
    viewers = [("papers", "bill.pdf", "of 1"), ("loupe", "photo.png", "Edit Image")]
    for viewer, name, once_loaded in viewers:
        screen.select_program(APP).press(f"Open {name}")
        screen.select_program(viewer).find_widget(re.compile(name), "frame")
        screen.find_widget(once_loaded)
        screen.save_screenshot(viewer)
        box.run_shell(f"pkill -x {viewer}")
    assert box.run_shell(f"ls {directory}") == "scan.txt"
