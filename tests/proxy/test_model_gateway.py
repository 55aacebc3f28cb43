import json
import socket
import threading

import pytest

from box.providers.registry import ANTHROPIC
from tests.support.agents import (
    KEY,
    build_model_call,
    list_events,
    read_output,
    use_anthropic_mock,
    wait_for_end,
)
from tests.support.certificates import create_self_signed_context
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tools.provider_mock.server import ProviderMock


@pytest.fixture
def mock(box):
    with use_anthropic_mock(box) as mock:
        yield mock


@pytest.fixture
def run(box, workspace):
    def run(script):
        task = box.run_task(script, workspace=workspace)
        return task, read_output(box, task)

    return run


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_gets_the_key_and_is_metered(box, mock, run, stream):
    options = "-H 'x-gateway-target: elsewhere' -H 'authorization: Bearer mine'"
    task, task_output = run(build_model_call(options=options, stream=stream))
    assert "Done." in task_output
    (call,) = mock.received
    assert call.headers["x-api-key"] == KEY
    assert not {"x-gateway-target", "authorization"} & call.headers.keys()
    assert task["costCents"] == 0.45
    (cost,) = list_events(box, task["id"], "cost")
    assert cost["tokens"] == {"input": 1000, "output": 100}
    assert "estimated" not in cost


@pytest.mark.parametrize(
    "path",
    ["/v1/messages/batches", "/v1/files", "/v1/organizations/api_keys", "/v1/messages/../files"],
)
def test_other_routes_get_no_key(mock, run, path):
    task, task_output = run(build_model_call(path, "--path-as-is"))
    assert "not a model route" in task_output
    assert mock.received == []
    assert len(task["blocked"]) == 1


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/messages/count_tokens"])
def test_the_request_for_a_remote_tool_is_refused(mock, run, path):
    task, task_output = run(
        build_model_call(path, tools=[{"type": "web_fetch_20250910", "name": "web_fetch"}])
    )
    assert json.loads(task_output)["error"]["type"] == "permission_error"
    assert mock.received == []
    assert "web_fetch" in task["blocked"][0]["reason"]


def test_errors_and_counting_pass_through_and_cost_nothing(mock, run):
    mock.faults = [429, 529]
    calls = [build_model_call(options="-i")] * 2 + [build_model_call("/v1/messages/count_tokens")]
    task, task_output = run("\n".join(calls))
    for expected in ("HTTP/1.1 429", "Retry-After: 0", "HTTP/1.1 529", '"input_tokens": 1000'):
        assert expected in task_output
    assert task["costCents"] == 0


def test_a_key_that_the_provider_quotes_is_redacted(mock, run):
    mock.key = "another"
    _, task_output = run(build_model_call())
    assert "invalid key: [key]" in task_output


def test_a_stream_is_not_buffered(box, mock, workspace):
    mock.gate = threading.Event()
    script = f"{build_model_call(stream=True)} | {{ read -r first; {ASK_COMMAND}; cat; }}"
    task_id = box.submit_task(script, workspace=workspace)
    wait_for_approval(box, task_id)
    mock.gate.set()
    assert "message_stop" in read_output(box, release_task(box, task_id))


def test_a_disconnect_before_the_usage_is_charged_in_full(box, mock, workspace):
    mock.gate, mock.usage = threading.Event(), {"input_tokens": 1000, "output_tokens": 10_000}
    script = f"""{build_model_call(stream=True, max_tokens=10_000)} >/tmp/out &
        until [ -s /tmp/out ]; do sleep 0.01; done; kill $!; wait; {ASK_COMMAND}"""
    task_id = box.submit_task(script, workspace=workspace)
    wait_for_approval(box, task_id)
    mock.gate.set()
    next(event for event in box.stream_events(task=task_id) if event["type"] == "cost")
    assert release_task(box, task_id)["costCents"] == 15.3


@pytest.mark.parametrize("fault", ["cut", "error"])
def test_a_broken_stream_is_charged(box, mock, run, fault):
    mock.faults, mock.turns = [fault], [{"text": "abc" * 1000}]
    task, task_output = run(build_model_call(stream=True, max_tokens=2000, tools=[{"name": "a"}]))
    assert ("overloaded_error" if fault == "error" else "curl: (18)") in task_output
    (cost,) = list_events(box, task["id"], "cost")
    assert (cost["tokens"], cost["estimated"]) == ({"input": 1000, "output": 1000}, True)
    assert task["costCents"] == 1.8


def test_undo_aborts_a_call_and_still_charges_it(box, mock, workspace):
    mock.gate = threading.Event()
    task_id = box.submit_task(
        f"{build_model_call(stream=True)} | {{ read -r a; {ASK_COMMAND}; }}", workspace=workspace
    )
    wait_for_approval(box, task_id)
    assert box.post(f"/api/tasks/{task_id}/undo")["costCents"] >= 0.3


def test_a_call_that_was_never_sent_costs_nothing(box, mock, workspace):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        box.vault.write_text(f"ANTHROPIC_BASE_URL=https://127.0.0.1:{silent.getsockname()[1]}\n")
        task_id = box.submit_task(build_model_call(), workspace=workspace)
        with silent.accept()[0]:
            assert box.post(f"/api/tasks/{task_id}/undo")["costCents"] == 0


def test_a_huge_or_malformed_body_is_refused(mock, run):
    send = 'curl -s "$ANTHROPIC_BASE_URL/v1/messages" --data-binary @-'
    _, task_output = run(f"head -c 40000000 /dev/zero | {send}; echo '[' | {send}")
    assert "up to 32 MiB" in task_output
    assert "not a Messages request" in task_output
    assert mock.received == []


def test_a_vault_change_applies_while_a_task_runs(box, mock, workspace):
    task_id = box.submit_task(
        f"{build_model_call()}; {ASK_COMMAND}; {build_model_call()}", workspace=workspace
    )
    approval = wait_for_approval(box, task_id)
    box.vault.write_text("")
    box.post(f"/api/approvals/{approval['id']}", {"approved": True})
    assert "Add ANTHROPIC_API_KEY to the vault" in read_output(box, wait_for_end(box, task_id))
    assert len(mock.received) == 1


@pytest.mark.parametrize("suffix", ["/", "/v1", "/v1/", "/gateway/v1"])
def test_a_local_server_needs_no_key(box, mock, run, suffix):
    mock.key = None
    box.vault.write_text(f"ANTHROPIC_BASE_URL={mock.url}{suffix}\n")
    assert "Done." in run(build_model_call())[1]
    assert mock.received[0].path == ("/gateway" if "gateway" in suffix else "") + "/v1/messages"


def test_with_no_base_url_the_provider_itself_is_called_over_tls():
    assert str(ANTHROPIC.get_base_url({}, ANTHROPIC.hosts[0])) == "https://api.anthropic.com"


def test_a_call_works_when_loopback_goes_through_the_proxy(box, mock, workspace):
    assert (
        box.run_task(build_model_call(), workspace=workspace, hosts=["127.0.0.1"])["costCents"]
        == 0.45
    )


def test_the_base_url_cannot_be_the_boxs_api(box, mock, run):
    box.vault.write_text(f"ANTHROPIC_BASE_URL=http://localhost:{box.port}\n")
    assert "closed to every task" in run(build_model_call())[1]


def test_the_key_goes_to_no_server_with_a_bad_certificate(box, mock, run, scratch_directory):
    with ProviderMock(KEY).serve(
        tls=create_self_signed_context(scratch_directory)[0]
    ) as untrusted_server:
        box.vault.write_text(
            f"ANTHROPIC_API_KEY={KEY}\nANTHROPIC_BASE_URL={untrusted_server.url}\n"
        )
        task, task_output = run(build_model_call())
    assert "certificate is not valid" in task_output
    assert (untrusted_server.received, task["costCents"]) == ([], 0)
