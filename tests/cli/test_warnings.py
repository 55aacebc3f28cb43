"""Warnings, links and modes in the terminal, and the confirmation that Keep requires."""

import pytest

from tests.support.reviews import RISKY_SCRIPT, RISKY_SETUP
from tests.support.trees import run_shell

HOOK = ".git/hooks/pre-commit"


@pytest.fixture
def repository(directory):
    run_shell(RISKY_SETUP, directory)
    return directory


def test_warnings_come_first_and_keep_needs_confirm(cli, repository):
    task = cli.box.complete_task(RISKY_SCRIPT, folder=repository)
    lines = cli("diff", task, "--stat").out.splitlines()
    assert lines[:2] == ["Check before you keep", f"  ! {HOOK}"]
    assert lines[5:8] == [
        f"  added     {HOOK}  · Mode 0755 (executable)",
        "  deleted   thesis.txt",
        "  added     a-link  · Link to cache/1",
    ]
    assert f"! {HOOK}" in cli("diff", task).err
    assert "again with --confirm" in cli("keep", task, exit_code=8).err
    assert [warning["path"] for warning in cli.run_json("keep", task, exit_code=8)["warnings"]] == [
        HOOK
    ]
    cli("keep", task, "a-link")
    cli("keep", task, "a-link", exit_code=2)
    assert (repository / "thesis.txt").exists()
    assert not (repository / HOOK).exists()
    cli("keep", task, "--confirm")
    assert (repository / HOOK).exists()


def test_run_with_keep_stops_at_a_warning(cli, repository):
    result = cli("run", RISKY_SCRIPT, repository, "--worker", "script", "--keep", exit_code=8)
    task = cli.box.get("/api/tasks", limit=1)[0]
    assert f"! {HOOK}" in result.err
    assert f"box keep {task['id']} --confirm" in result.err
    assert task["actions"] == ["keep", "undo"]


def test_the_prompt_of_run_asks_again_at_a_warning(cli, repository):
    terminal = cli.spawn_terminal("run", RISKY_SCRIPT, repository, "--worker", "script", PAGER="")
    for answer in ("", "y"):
        terminal.answer_prompt("Keep these changes?", "k")
        terminal.expect_output(HOOK, "Keep despite these warnings?")
        assert not (repository / HOOK).exists()
        terminal.sendline(answer)
    assert "Kept" in terminal.expect_exit()
    assert (repository / HOOK).exists()
