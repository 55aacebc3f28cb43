"""The proxy's overhead, the time to the agent's first call, and how much of a budget is spent."""

import json
import subprocess
import sys
import time
from functools import partial

from bench.measuring import Table, format_duration, measure_interleaved
from bench.samples import create_directory
from tools.provider_mock.server import ProviderMock
from tools.scratch.box import ScratchBox, wait_until

_KEY = "key"
_TIME_CALLS = """
import http.client, json, os, statistics, time
connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
messages = [{"role": "user", "content": [{"type": "text", "text": "word " * 400}]}] * MESSAGES
request = {"model": "claude-sonnet-5", "max_tokens": 100, "stream": True, "messages": messages}
body, times = json.dumps(request).encode(), []
for _ in range(300):
    start_time = time.perf_counter()
    connection.request("POST", "/v1/messages", body, headers)
    assert b"message_stop" in connection.getresponse().read()
    times.append(time.perf_counter() - start_time)
    time.sleep(0.005)
print(statistics.median(times))
"""
_TIME_IMPORT = "import time; t = time.time(); import anthropic; print(time.time() - t)"


def run_benchmark() -> Table:
    yield "Measure", "Result"
    with ScratchBox(create_directory()) as box, ProviderMock(_KEY).serve() as mock:
        vault = {"ANTHROPIC_API_KEY": _KEY, "ANTHROPIC_BASE_URL": mock.url}
        box.vault.write_text("".join(f"{name}={value}\n" for name, value in vault.items()))
        for messages in (1, 50):
            script = _TIME_CALLS.replace("MESSAGES", str(messages))
            task = box.run_task(f"python3 - <<'END'\n{script}\nEND", budgetCents=1000)
            overhead = float(task["summary"]) - _run_timing_script(script, vault)
            yield (
                f"The proxy adds to a streamed call of {messages * 2} kB",
                format_duration(overhead),
            )
        first_call_seconds, import_seconds = measure_interleaved(
            5, partial(_time_first_call, box, mock), partial(_run_timing_script, _TIME_IMPORT, {})
        )
        yield (
            "From the request to the built-in agent's first call",
            format_duration(first_call_seconds),
        )
        yield "Importing the SDK, alone", format_duration(import_seconds)
        share = f"{_measure_budget_share(box, mock):.0%} of the budget"
        yield "Spent when 32 calls are sent at once, each using all of its `max_tokens`", share


def _run_timing_script(script: str, environment: dict[str, str]) -> float:
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def _time_first_call(box: ScratchBox, mock: ProviderMock) -> float:
    mock.received.clear()
    start_time = time.time()
    box.wait_for_task(box.post("/api/tasks", {"prompt": "Say hello"})["id"])
    return mock.calls[0].timestamp - start_time


def _measure_budget_share(box: ScratchBox, mock: ProviderMock) -> float:
    """Return the fraction spent of a budget that covers just over three $1 calls."""
    mock.usage, cents = {"input_tokens": 0, "output_tokens": 100_000}, 100
    body = json.dumps({"model": "claude-sonnet-5", "max_tokens": 100_000, "messages": []})
    call = f"curl -s -H anthropic-version:2023-06-01 $ANTHROPIC_BASE_URL/v1/messages -d '{body}' &"
    task_id = box.submit_task(call * 32 + "wait", budgetCents=3 * cents + 1)
    wait_until(lambda: box.get("/api/approvals", task=task_id))
    task = box.post(f"/api/tasks/{task_id}/undo")
    return float(task["costCents"] / task["budgetCents"])
