"""`box run` and `box watch`, in a real terminal."""

import pytest

from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.trees import read_contents, run_shell

STEP = """curl -sf --unix-socket "$BOX_SOCKET" http://box/step -d '{"text": "Reading scans"}'"""
EDIT = "mv scan.txt shop.txt; echo October >> list.txt"
BEFORE = {"scan.txt": b"scan\n", "list.txt": b"May\n"}
AFTER = {"shop.txt": b"scan\n", "list.txt": b"May\nOctober\n"}


@pytest.fixture
def receipts(directory):
    run_shell("echo scan > scan.txt; echo May > list.txt", directory)
    return directory


def spawn_run(cli, script, *arguments, **options):
    return cli.spawn_terminal(
        "run", script, "--worker", "script", "--title", "Tidy", *arguments, **options
    )


def get_newest_task(cli):
    return cli.box.get("/api/tasks", limit=1)[0]


def test_run_shows_steps_approval_and_diff_before_keep(cli, receipts):
    terminal = spawn_run(
        cli, f"{STEP}; {ASK_COMMAND} | grep -q approved && {EDIT}", receipts, "-b", "$0.29"
    )
    terminal.expect_output("Tidy", "Reading scans", "Go on?")
    terminal.answer_prompt("OK?", "y")
    terminal.expect_output("Approved", "Done", "scan.txt → shop.txt", "\x1b[32m+October")
    assert read_contents(receipts) == BEFORE
    terminal.answer_prompt("Keep these changes?", "K")
    assert "Kept" in terminal.expect_exit()
    assert read_contents(receipts) == AFTER
    assert get_newest_task(cli)["budgetCents"] == 29


def test_undo_needs_confirmation_and_invalid_replies_are_ignored(cli, receipts):
    terminal = spawn_run(cli, EDIT, receipts)
    for key in ("", "x", "u"):
        terminal.answer_prompt("Keep these changes?", key)
    terminal.answer_prompt("cannot be redone", "")
    terminal.answer_prompt("Keep these changes?", "undo")
    assert get_newest_task(cli)["state"] == "done"
    terminal.answer_prompt("cannot be redone", "y")
    terminal.expect_exit()
    assert (get_newest_task(cli)["state"], read_contents(receipts)) == ("undone", BEFORE)


def test_a_conflict_is_named_and_keep_can_be_tried_again(cli, receipts):
    terminal = spawn_run(cli, EDIT, receipts)
    terminal.expect_output("+October")
    run_shell("echo mine > list.txt", receipts)
    terminal.answer_prompt("Keep these changes?", "k")
    terminal.expect_output("! ", "list.txt")
    run_shell("echo May > list.txt", receipts)
    terminal.answer_prompt("Keep these changes?", "k")
    terminal.expect_exit()
    assert read_contents(receipts) == AFTER


def test_denial_fails_the_task_and_keep_is_unavailable(cli, receipts):
    terminal = spawn_run(cli, f"{EDIT}; {ASK_COMMAND} | grep -q approved", receipts)
    terminal.answer_prompt("OK?", "n")
    terminal.expect_output("Denied", "Failed")
    terminal.answer_prompt("What now?", "k")
    terminal.answer_prompt("What now?", "l")
    terminal.expect_exit(4)
    assert read_contents(receipts) == BEFORE


def test_keys_typed_before_a_question_do_not_answer_it(cli, receipts):
    task = cli.box.submit_task(f"{ASK_COMMAND}; {EDIT}", folder=receipts)
    wait_for_approval(cli.box, task)
    terminal = cli.spawn_terminal("watch", task)
    terminal.sendline("y")
    terminal.answer_prompt("OK?", "n")
    terminal.expect_output("Denied")


def test_an_answer_from_another_client_cancels_the_prompt(cli, workspace):
    terminal = spawn_run(cli, ASK_COMMAND, "-w", workspace)
    terminal.expect_output("OK?")
    release_task(cli.box, get_newest_task(cli)["id"])
    terminal.expect_output("Approved", "Done", "No changes")
    terminal.expect_exit()


def test_ctrl_c_leaves_the_task_running_and_watch_reattaches(cli, receipts):
    terminal = spawn_run(cli, f"{STEP}; {ASK_COMMAND}; {EDIT}", receipts)
    terminal.expect_output("OK?")
    terminal.sendintr()
    task = get_newest_task(cli)
    assert f"box watch {task['id']}" in terminal.expect_exit(130)
    assert get_newest_task(cli)["state"] == "waiting"
    watcher = cli.spawn_terminal("watch", task["id"][:6])
    watcher.expect_output("Reading scans")
    watcher.answer_prompt("OK?", "yes")
    watcher.answer_prompt("Keep these changes?", "l")
    assert f"box keep {task['id']}" in watcher.expect_exit()
    assert (get_newest_task(cli)["review"], read_contents(receipts)) == ("pending", BEFORE)


def test_run_reconnects_after_a_service_crash(own_cli):
    terminal = spawn_run(own_cli, f"{STEP}; exec sleep 600")
    terminal.expect_output("Reading scans", "Working")
    own_cli.box.kill()
    terminal.expect_output("Waiting for the box")
    own_cli.box.start()
    assert terminal.expect_exit(4).count("Reading scans") == 1


def test_a_long_diff_goes_through_the_pager(cli, receipts):
    terminal = spawn_run(cli, "seq 1000 > numbers", receipts, rows=20)
    terminal.expect_output("+10")
    terminal.send("G")
    terminal.expect_output("+1000", "(END)")
    terminal.send("q")
    terminal.answer_prompt("Keep these changes?", "k")
    assert "ESC" not in terminal.expect_exit()


def test_a_missing_pager_falls_back_to_stdout(cli, receipts):
    task = cli.box.complete_task("seq 100 > numbers", folder=receipts)
    assert "+100" in cli.spawn_terminal("diff", task, rows=20, PAGER="no-such-pager").expect_exit()


def test_with_no_terminal_nothing_is_kept_unless_asked(cli, receipts):
    script = ("run", "-", "--worker", "script", ".")
    result = cli.run_as_owner(*script, stdin=EDIT.encode(), cwd=receipts)
    assert "scan.txt → shop.txt" in result.out
    assert "\x1b" not in result.out + result.err
    assert read_contents(receipts) == BEFORE
    assert cli.run_json(*script, "--keep", stdin=EDIT.encode(), cwd=receipts)["review"] == "kept"
    assert read_contents(receipts) == AFTER


def test_a_script_detaches_and_answers_by_id(cli, workspace):
    script = f"{ASK_COMMAND} | grep -q approved"
    approved_task, denied_task = (
        cli("run", script, "--worker=script", "-dw", workspace).out.strip() for _ in "12"
    )
    request = wait_for_approval(cli.box, denied_task)["id"]
    wait_for_approval(cli.box, approved_task)
    assert request in cli("approvals").out
    assert request in cli("status").out
    cli("approve", exit_code=2)
    cli("approve", approved_task[:8])
    cli("deny", request[:8])
    assert "already denied" in cli("approve", request, exit_code=1).err
    assert cli.run_json("watch", approved_task)["state"] == "done"
    assert cli.run_json("watch", denied_task, exit_code=4)["state"] == "failed"
