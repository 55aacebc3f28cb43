"""Runs each worker's real program in the sandbox, against the provider mock over TLS."""

import json
import os
import signal
from pathlib import Path

import pytest
from PIL import Image

from tests.support.agents import (
    KEY,
    list_events,
    list_tool_results,
    read_output,
    resolve_approval,
    wait_for_end,
)
from tests.support.certificates import create_self_signed_context
from tests.support.gates import wait_for_approval
from tests.support.leftovers import find_processes
from tools.provider_mock.billing import Billing
from tools.provider_mock.server import ProviderMock
from tools.scratch.box import ScratchBox, wait_until
from tools.scratch.machine import chown_to_owner, isolate_process, remove_tree

pytestmark = pytest.mark.slow

SHELL_TOOLS = {"agent": "bash", "claude": "Bash", "droid": "Execute"}
TOOL_PREFIXES = {"agent": "", "claude": "mcp__box__", "droid": "box___"}
# Droid pauses for 5 s or more after each fault, and for longer after several in a row.
FAULTS = [429, "ok", 529, "ok", "cut"]
every_worker = pytest.mark.parametrize("worker", SHELL_TOOLS)


@pytest.fixture(scope="module")
def box_and_tls(registry):
    directory = isolate_process() / "workers"
    directory.mkdir()
    tls, ca_file = create_self_signed_context(directory)
    with ScratchBox(directory, SSL_CERT_FILE=ca_file, NPM_CONFIG_REGISTRY=registry) as box:
        yield box, tls
    assert "Traceback" not in box.service_log.read_text()
    remove_tree(directory)


@pytest.fixture
def box(box_and_tls):
    return box_and_tls[0]


@pytest.fixture
def mock(box_and_tls, worker):
    box, tls = box_and_tls
    anthropic_names = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
    key, url = ("FACTORY_API_KEY", "FACTORY_API_BASE_URL") if worker == "droid" else anthropic_names
    with ProviderMock(KEY).serve(tls=tls) as mock:
        box.vault.write_text(f"{key}={KEY}\n{url}={mock.url}\n")
        yield mock


def submit_task(box, worker, **fields):
    prompt = "Rename the scanned receipts by date and vendor"
    return box.post("/api/tasks", {"worker": worker, "prompt": prompt, **fields})["id"]


def make_shell_turn(worker, command):
    return {"tool": SHELL_TOOLS[worker], "input": {"command": command}}


@every_worker
def test_a_folder_task_survives_provider_faults_and_leaks_no_key(box, mock, directory, worker):
    (directory / "scan-0042.pdf").write_text("receipt")
    chown_to_owner(directory)
    dump_environments = (
        "mkdir /tmp/all; cat /proc/*/environ /proc/*/cmdline >/tmp/all/processes; env"
    )
    mock.faults = [*FAULTS]
    mock.turns = [
        make_shell_turn(worker, "mv scan-0042.pdf 2026-10-21-hardware.pdf")
        | {"text": "Renaming it."},
        make_shell_turn(worker, dump_environments),
        {"tool": f"{TOOL_PREFIXES[worker]}ask_owner", "input": {"question": "Is that right?"}},
        {"text": "Renamed one receipt.\nNone lacks a total."},
    ]
    task_id = submit_task(box, worker, folder=str(directory))
    approval = wait_for_approval(box, task_id)
    assert b"placeholder" in (box.home / f"tasks/{task_id}/tmp/all/processes").read_bytes()
    files = [*(box.home / "tasks" / task_id).rglob("*"), box.home / "log.jsonl", box.service_log]
    assert not [file for file in files if file.is_file() and KEY.encode() in file.read_bytes()]
    resolve_approval(box, approval, True)

    task = wait_for_end(box, task_id)
    assert (task["state"], task["summary"]) == ("done", mock.turns[-1]["text"]), read_output(
        box, task
    )
    steps = [step["text"] for step in task["steps"]]
    assert "Renaming it." in steps
    assert f"{SHELL_TOOLS[worker]}: mv scan-0042.pdf 2026-10-21-hardware.pdf" in steps
    assert "approved" in json.dumps(list_tool_results(mock.calls[-1])[-1])
    costs = list_events(box, task_id, "cost")
    assert len(costs) == len(mock.calls) - 2
    assert task["costCents"] == pytest.approx(sum(cost["costCents"] for cost in costs))
    diff = box.get(f"/api/tasks/{task_id}/diff")
    exposed_data = [task, diff, box.get("/api/log"), box.get("/api/vault"), mock.calls[-1].body]
    assert KEY not in json.dumps(exposed_data) + read_output(box, task)
    box.post(f"/api/tasks/{task_id}/keep")
    assert [file.name for file in directory.iterdir()] == ["2026-10-21-hardware.pdf"]


@every_worker
def test_a_worker_waits_for_its_budget_and_for_a_purchase(box, mock, workspace, worker):
    purchase_turn = {"tool": f"{TOOL_PREFIXES[worker]}shopping_buy", "input": {"item": "coffee"}}
    mock.turns = [purchase_turn, {"text": "Bought."}]
    fields = {"prompt": "/clear the list", "hosts": ["127.0.0.1:9"], "budgetCents": 0}
    task_id = submit_task(box, worker, workspace=workspace, **fields)
    approval = wait_for_approval(box, task_id)
    assert (approval["kind"], mock.calls) == ("budget", [])
    resolve_approval(box, approval, True)
    assert resolve_approval(box, wait_for_approval(box, task_id), True)["kind"] == "tool"
    task = wait_for_end(box, task_id)
    assert (task["summary"], task["toolCalls"][0]["state"]) == ("Bought.", "done")
    assert "/clear the list" in json.dumps(mock.calls[-1].body["messages"])


@pytest.mark.parametrize("worker", ["claude", "droid"])
def test_a_program_that_exits_during_a_budget_approval_is_resumed(box, mock, workspace, worker):
    # The first call leaves too little of the budget for a second one with the same input.
    mock.usage = {"input_tokens": 15_000, "output_tokens": 10}
    expensive = {"usage": {"input_tokens": 45_000, "output_tokens": 100}}
    mock.turns = [make_shell_turn(worker, "echo once >> a") | expensive, {"text": "Finished."}]
    task_id = submit_task(box, worker, workspace=workspace, budgetCents=25)
    approval = wait_for_approval(box, task_id)

    def list_agent_pids():
        pids = find_processes("--output-format=stream-json")
        return [pid for pid in pids if task_id in Path(f"/proc/{pid}/cgroup").read_text()]

    home, session_pattern = box.home / f"tasks/{task_id}/home", ".*/*/-work/*.jsonl"
    wait_until(
        lambda: any(
            b'"type":"tool_result"' in file.read_bytes() for file in home.glob(session_pattern)
        )
    )
    for pid in list_agent_pids():
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not list_agent_pids())
    resolve_approval(box, approval, True)
    task = wait_for_end(box, task_id)
    assert task["summary"] == "Finished.", task["error"]
    assert "Carry on" in json.dumps(mock.calls[-1].body)
    assert (box.home / "views" / workspace / "a").read_text() == "once\n"


@every_worker
def test_a_rejected_model_call_fails_the_task_with_the_providers_message(
    box, mock, workspace, worker
):
    mock.faults = ["Your credit balance is too low"] * 20
    task = wait_for_end(box, submit_task(box, worker, workspace=workspace))
    assert task["state"] == "failed"
    assert "credit balance is too low" in task["error"].lower()


def measure_spent_share(box, task_id):
    """Return the share of its budget that the task has spent when it first asks for more."""
    approval = wait_for_approval(box, task_id)
    assert (approval["kind"], approval["daily"]) == ("budget", False)
    resolve_approval(box, approval, False)
    task = wait_for_end(box, task_id)
    share = task["costCents"] / task["budgetCents"]
    print(f"{task['worker']} spent {share:.0%} of {task['budgetCents']} cents")
    return share


@pytest.mark.parametrize("has_cache", [True, False])
@pytest.mark.parametrize("worker", ["agent"])
def test_a_task_on_scanned_receipts_uses_its_budget(box, mock, directory, worker, has_cache):
    """The agent views each page, which is sent as an image, and then renames its file."""
    mock.billing, mock.usage = Billing(has_cache), {"output_tokens": 150}
    scan = Image.new("L", (124, 175), "white")  # The mock bills every image as a full page.
    for index in range(40):
        scan.save(directory / f"scan-{index}.png")
        mock.turns += [
            {"tool": "view", "input": {"path": f"scan-{index}.png"}},
            make_shell_turn(worker, f"mv scan-{index}.png 2026-10-21-shop-{index}.png"),
        ]
    chown_to_owner(directory)
    task_id = submit_task(box, worker, folder=str(directory), budgetCents=50)
    assert 0.7 <= measure_spent_share(box, task_id) <= 1.05
    assert '"type": "image"' in json.dumps(mock.calls[-1].body)


@pytest.mark.parametrize("has_cache", [True, False])
@pytest.mark.parametrize("worker", ["claude", "droid"])
def test_a_default_task_uses_its_budget(box, mock, workspace, worker, has_cache):
    """Each turn writes 500 tokens and reads a command's output of 4 kB."""
    mock.billing, mock.usage = Billing(has_cache), {"output_tokens": 500}
    mock.turns = [
        make_shell_turn(worker, f"seq {index}00000 {index}00570") for index in range(1, 100)
    ]
    assert 0.7 <= measure_spent_share(box, submit_task(box, worker, workspace=workspace)) <= 1.05
    assert len(mock.token_counts) <= len(mock.calls) / 2


@every_worker
def test_a_response_truncated_by_the_budget_is_continued(box, mock, workspace, worker):
    mock.billing = Billing()
    long_turn = make_shell_turn(worker, "echo once >> a") | {"usage": {"output_tokens": 30_000}}
    mock.turns = [long_turn, {"text": "Finished."}]
    task_id = submit_task(box, worker, workspace=workspace, budgetCents=25)
    approval = wait_for_approval(box, task_id)
    assert not (box.home / "tasks" / task_id / "upper/a").exists()
    long_turn["usage"] = {"output_tokens": 100}
    resolve_approval(box, approval, True)
    task = wait_for_end(box, task_id)
    assert (task["summary"], task["budgetCents"]) == ("Finished.", 50), task["error"]
    assert (box.home / "views" / workspace / "a").read_text() == "once\n"
