"""Ids, exit codes, JSON, the log, completion, and start-up imports."""

import json
import re
import subprocess
from pathlib import Path

import pexpect
import pytest

from box.cli.exits import ExitCode
from tests.support.gates import ASK_COMMAND, wait_for_approval
from tools.scratch.box import BOX
from tools.scratch.machine import GUEST_ID

MANUAL = Path(__file__).parents[2] / "docs/command.md"


def test_an_id_prefix_must_be_unambiguous(cli, workspace):
    first, second = (cli.box.complete_task("true", workspace=workspace) for _ in "12")
    assert cli.run_json("show", f" {first[:7].upper()} ")["id"] == first
    assert cli.run_json("show")["id"] == second
    ambiguous = cli("undo", "t", "--yes", exit_code=5).err
    assert all(text in ambiguous for text in ("More than one", first, second))
    for prefix in ("zzz", "", "../owner"):
        assert cli.run_json("undo", prefix, "--yes", exit_code=5)["code"] == "no_such_task"


def test_tasks_are_filtered_and_truncation_is_reported(cli, workspace):
    done = cli.box.complete_task("true", workspace=workspace)
    failed = cli.box.run_task("false", workspace=workspace)["id"]
    assert cli.run_json("tasks", "-w", workspace) == cli.box.get("/api/tasks", workspace=workspace)
    rows = cli("tasks", "--state", "done", "-w", workspace).out.splitlines()
    assert [row.split()[:2] for row in rows] == [["ID", "STATE"], [done, "done"]]
    truncated = cli("tasks", "-n", "1", "-w", workspace)
    assert failed in truncated.out
    assert "--limit" in truncated.err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["taks"], "did you mean `box tasks`?"),
        (["run", "x", "--budget", "lots"], "dollars"),
        (["tasks", "--nope"], "Unknown option --nope"),
    ],
)
def test_invalid_arguments_exit_2(cli, arguments, expected):
    assert expected in cli(*arguments, exit_code=2).err


def test_an_invalid_url_exits_2(cli):
    cli("tasks", exit_code=2, BOX_URL="not an address")


def test_a_non_utf8_prompt_exits_2(cli):
    options = {"stdin": b"caf\xe9", "PYTHONIOENCODING": "utf-8:strict"}
    cli("run", "-", "--worker=script", exit_code=2, **options)


def test_an_unauthorised_account_exits_6(cli):
    cli("tasks", exit_code=6, account={"user": GUEST_ID, "group": GUEST_ID})


def test_a_stopped_service_exits_7(cli, scratch_directory):
    assert (
        cli.run_json("tasks", exit_code=7, BOX_HOME=str(scratch_directory))["code"] == "not_running"
    )


def test_a_closed_pipe_exits_141_without_an_error_message(cli, workspace):
    task = cli.box.complete_task("seq 100000 > numbers", workspace=workspace)
    pipeline = ["bash", "-c", '"$@" | head -1; exit $PIPESTATUS', "-", *BOX, "diff", task]
    result = subprocess.run(pipeline, env=cli.environment, capture_output=True)
    assert (result.returncode, result.stderr) == (141, b"")


def test_log_prints_the_last_events_and_follows_new_ones(cli, workspace):
    task = cli.box.complete_task("true", workspace=workspace)
    events = cli.box.get("/api/log", task=task)
    for options, expected in ((["-n", "2"], events[-2:]), (["--task", task[:8]], events)):
        assert list(map(json.loads, cli("log", "--json", *options).out.splitlines())) == expected
    terminal = cli.spawn_terminal("log", "-f", "-n", "1")
    terminal.expect_output(task)
    terminal.expect_output(cli.box.complete_task("true", workspace=workspace))
    terminal.sendintr()
    terminal.expect_exit(130)


def test_approve_with_no_id_shows_the_request_first(own_cli):
    own_cli("approve", exit_code=5)
    task = own_cli.box.submit_task(ASK_COMMAND)
    wait_for_approval(own_cli.box, task)
    own_cli("approve", exit_code=2)
    terminal = own_cli.spawn_terminal("approve")
    terminal.expect_output("Go on?")
    terminal.answer_prompt("Approve?", "y")
    terminal.expect_exit()
    assert own_cli.box.get("/api/approvals")[0]["state"] == "approved"


def test_bash_completes_commands_ids_and_paths(cli, directory):
    task = cli.box.complete_task("echo marker > 'odd name.txt'", folder=directory)
    environment = cli.environment | {"PATH": f"{Path(BOX[0]).parent}:/usr/bin", "PS1": "ready>"}
    with pexpect.spawn("bash --norc", env=environment, encoding="utf-8", timeout=120) as bash:
        bash.sendline('eval "$(box completion bash)"')
        bash.sendline(f"box dif\t{task[:7]}\todd\t")
        bash.expect_exact("+marker")
        bash.sendline("exit")
        bash.expect(pexpect.EOF)


def test_listing_tasks_loads_no_models_and_nothing_of_the_service(cli):
    imports = cli("tasks", PYTHONPROFILEIMPORTTIME="1").err
    assert "box.client" in imports
    assert not re.findall(
        r"pydantic|aiohttp|asyncio|argcomplete|shutil|box\.models|box\.store", imports
    )


def test_the_manual_names_every_command_and_exit_code(cli):
    manual = MANUAL.read_text()
    commands = re.findall(r"^  ([a-z]+) +[A-Z]", cli("--help").out, re.MULTILINE)
    assert {"run", "doctor"} < set(commands)
    assert [name for name in commands if f"`box {name}" not in manual] == []
    assert [code for code in ExitCode if f"| {code:d} |" not in manual] == []
