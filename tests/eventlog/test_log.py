import hashlib
import itertools
import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.eventlog import lines
from box.eventlog.writer import LogWriter
from box.linux.syscalls import create_memfd
from box.models.event_types import TaskCreated, TaskStateChanged, TaskStepped
from box.store.layout import Home
from tools.scratch.box import wait_until


@pytest.fixture
def signed_box(make_box):
    """A stopped box with an identity key and 9 events."""
    box = make_box()
    box.vault.parent.mkdir()
    box.vault.with_name("identity.key").write_bytes(os.urandom(32))
    with box:
        for _ in range(3):
            box.complete_task("true")
    return box


def read_lines(box):
    return (box.home / "log.jsonl").read_bytes().splitlines()


def write_lines(box, log_lines):
    (box.home / "log.jsonl").write_bytes(b"".join(line + b"\n" for line in log_lines))


def run_verify(box):
    result = box.run_command("log", "verify")
    return result.returncode, result.stdout


def test_each_line_contains_the_previous_lines_hash(signed_box):
    stored = read_lines(signed_box)
    assert [json.loads(line)["seq"] for line in stored] == list(range(1, 10))
    for before, line in itertools.pairwise(stored):
        assert json.loads(line)["prev"] == hashlib.sha256(before).hexdigest()
    assert run_verify(signed_box) == (0, "The log is whole: 9 events, signed by this box.\n")


def test_verify_reports_the_first_altered_line(signed_box):
    stored = read_lines(signed_box)
    alterations = [
        lambda line: [line.replace(b'"at":"2', b'"at":"3')],
        lambda line: [line[:-3] + b'x"}'],
        lambda line: [b"garbage"],
        lambda line: [],
    ]
    for number, alter in itertools.product((1, 5, 9), alterations):
        write_lines(signed_box, stored[: number - 1] + alter(stored[number - 1]) + stored[number:])
        status, stdout = run_verify(signed_box)
        assert (status, f"at line {number}:" in stdout) == (1, True), stdout


@pytest.mark.parametrize("head", ["left", "forged", "unsigned", "removed"])
def test_a_rewritten_chain_is_detected_before_and_after_a_restart(signed_box, head):
    previous, forged = lines.GENESIS_HASH, []
    for line in read_lines(signed_box):
        forged.append(json.dumps(json.loads(line) | {"who": "forger", "prev": previous}).encode())
        previous = hashlib.sha256(forged[-1]).hexdigest()
    write_lines(signed_box, forged)
    file = signed_box.home / "log.head"
    changed = {"forged": {"hash": previous}, "unsigned": {"hash": previous, "signature": None}}
    file.write_text(json.dumps(json.loads(file.read_text()) | changed.get(head, {})))
    if head == "removed":
        file.unlink()
    assert run_verify(signed_box)[0] == 1
    signed_box.restart()
    status, stdout = run_verify(signed_box)
    # An unsigned head also results from adding the key later, so it is reported but passes.
    assert "from line 10 on" in stdout if head == "unsigned" else status == 1


@pytest.mark.parametrize("tail", [b'{"seq":10,"at":"20', b"\0" * 5000, b'\0\0","prev":"x"}\n'])
def test_a_torn_last_line_is_truncated(signed_box, tail):
    with (signed_box.home / "log.jsonl").open("ab") as log:
        log.write(tail)
    signed_box.start()
    signed_box.complete_task("true")
    assert run_verify(signed_box) == (0, "The log is whole: 12 events, signed by this box.\n")


def add_history(box, task_count, step_count, text="A step"):
    writer = LogWriter(Home(box.home), None)
    for task in (f"t{number:09}" for number in range(task_count)):
        fields = {"title": "Old", "prompt": "true", "worker": "script", "workspace": "home"}
        step_events = [TaskStepped(task=task, text=text)] * step_count
        ended = TaskStateChanged(task=task, state="failed", error="No")
        writer.write([TaskCreated(task=task, **fields), *step_events, ended])
    writer.close()


@pytest.mark.parametrize("damage", ["deleted", "garbage", "of another log"])
def test_the_index_is_only_a_cache(dedicated_box, make_box, directory, damage):
    dedicated_box.stop()
    add_history(dedicated_box, 2500, 0)
    dedicated_box.start()
    dedicated_box.post(
        f"/api/tasks/{dedicated_box.complete_task('touch new', folder=directory)}/keep"
    )
    dedicated_box.post("/api/tasks/t000000007/undo")
    before = dedicated_box.get("/api/tasks", limit=10_000)
    dedicated_box.stop()
    with make_box() as other:
        other.complete_task("true")
    index = dedicated_box.home / "index.db"
    index.unlink()
    if damage != "deleted":
        index.write_bytes(
            b"x" * 9000 if damage == "garbage" else (other.home / index.name).read_bytes()
        )
    dedicated_box.start()
    assert (dedicated_box.get("/api/tasks", limit=10_000), len(before)) == (before, 2501)


def test_tasks_are_filtered_and_paged_across_the_index_and_memory(dedicated_box):
    dedicated_box.stop()
    add_history(dedicated_box, 300, 0)
    dedicated_box.start()
    dedicated_box.post("/api/tasks/t000000298/undo")
    new = dedicated_box.complete_task("true")

    def list_ids(**query):
        return [task["id"] for task in dedicated_box.get("/api/tasks", **query)]

    assert list_ids(limit=3) == [new, "t000000299", "t000000298"]
    assert list_ids(state="failed", limit=2) == ["t000000299", "t000000297"]
    assert list_ids(state="undone") == list_ids(prefix="t000000298") == ["t000000298"]
    assert list_ids(before=dedicated_box.get("/api/tasks/t000000002")["seq"]) == [
        "t000000001",
        "t000000000",
    ]


@pytest.mark.parametrize("path", ["/api/tasks", "/api/log"])
def test_concurrent_list_requests_use_bounded_memory(dedicated_box, path):
    dedicated_box.stop()
    add_history(dedicated_box, 1000, 0)
    dedicated_box.start()
    expected, peak = dedicated_box.get(path, limit=1000), dedicated_box.get_memory_mb("VmHWM")
    with ThreadPoolExecutor(32) as callers:
        responses = list(callers.map(lambda _: dedicated_box.get(path, limit=1000), range(32)))
    assert (responses, len(expected)) == ([expected] * 32, 1000)
    assert dedicated_box.get_memory_mb("VmHWM") - peak < 20


def test_concatenated_pages_equal_the_log(dedicated_box):
    tasks = [dedicated_box.complete_task("true") for _ in range(4)]
    paged = []
    while page := dedicated_box.get("/api/log", after=len(paged), limit=5):
        paged += page
    assert paged == [json.loads(line) for line in read_lines(dedicated_box)]
    assert dedicated_box.get("/api/log", task=tasks[1]) == paged[3:6]


def test_the_stream_resumes_and_then_follows(dedicated_box):
    dedicated_box.complete_task("true")
    stream = dedicated_box.stream_events({"Last-Event-ID": "2"})
    assert next(stream)["seq"] == 3
    task = dedicated_box.submit_task("true")
    assert [(event["seq"], event["task"]) for event in itertools.islice(stream, 3)] == [
        (seq, task) for seq in (4, 5, 6)
    ]
    dedicated_box.stop()
    assert list(stream) == []


def test_a_stream_resumed_past_the_end_receives_new_events(dedicated_box):
    with closing(dedicated_box.connect()) as connection:
        connection.request("GET", "/api/log/stream", headers={"Last-Event-ID": "1000"})
        with connection.getresponse() as stream:
            task = dedicated_box.submit_task("true")
            assert task.encode() in next(line for line in stream if line.startswith(b"data: "))


def test_a_cursor_survives_a_crash(dedicated_box):
    dedicated_box.complete_task("true")
    dedicated_box.call("PUT", "/api/log/cursors/mirror", {"seq": 2}).expect_ok()
    dedicated_box.restart(kill=True)
    assert [event["seq"] for event in dedicated_box.get("/api/log", reader="mirror")] == [3]
    assert next(dedicated_box.stream_events(reader="mirror"))["seq"] == 3
    assert (dedicated_box.home / "cursors/mirror").exists()
    assert dedicated_box.call("PUT", "/api/log/cursors/mirror", {"seq": 4}).status == 400
    assert dedicated_box.call("PUT", "/api/log/cursors/..%2Fformat", {"seq": 1}).status == 400


def test_a_stalled_reader_blocks_no_task_and_misses_no_event(dedicated_box):
    dedicated_box.stop()
    add_history(dedicated_box, 10, 1000, "x" * 3000)
    dedicated_box.start()
    with socket.create_connection(("127.0.0.1", dedicated_box.port)) as stalled:
        stalled.sendall(b"GET /api/log/stream?after=0 HTTP/1.0\r\nHost: localhost\r\n\r\n")
        stalled.recv(1, socket.MSG_PEEK)
        dedicated_box.complete_task("true")
        total = len(read_lines(dedicated_box))
        with stalled.makefile("rb") as stream:
            list_ids = (int(line[4:]) for line in stream if line.startswith(b"id: "))
            assert list(itertools.islice(list_ids, total)) == list(range(1, total + 1))


@given(st.lists(st.sampled_from([0, 1, 100, 8150, 8192, 20_000]), max_size=12))
def test_binary_search_finds_every_sequence_number(sizes):
    stored = [json.dumps({"seq": seq, "x": "x" * size}) + "\n" for seq, size in enumerate(sizes, 1)]
    with open(create_memfd("log"), "w") as file:
        end = file.write("".join(stored))
        file.flush()
        for seq in range(len(stored) + 2):
            offset = lines.find_offset_after(file.fileno(), seq, end)
            assert b"".join(lines.iter_blocks(file.fileno(), offset, end)).decode() == "".join(
                stored[seq:]
            )


def test_layers_survive_a_temporarily_missing_log(dedicated_box):
    dedicated_box.complete_task("echo 1 >file")
    dedicated_box.stop()
    log, orphan = dedicated_box.home / "log.jsonl", dedicated_box.home / "tasks/tnevermade"
    moved_log = log.rename(dedicated_box.home / "away")
    orphan.mkdir()
    dedicated_box.start()
    wait_until(lambda: not orphan.exists())
    assert "was altered" in dedicated_box.service_log.read_text()
    dedicated_box.stop()
    moved_log.replace(log)
    dedicated_box.start()
    assert (dedicated_box.home / "views/home/file").read_text() == "1\n"


def test_undo_works_though_the_keep_event_was_damaged(dedicated_box, directory):
    url = f"/api/tasks/{dedicated_box.complete_task('touch new', folder=directory)}"
    dedicated_box.post(f"{url}/keep")
    dedicated_box.stop()
    *intact, last = read_lines(dedicated_box)
    write_lines(dedicated_box, [*intact, last[1:]])
    dedicated_box.start()
    dedicated_box.post(f"{url}/undo")
    assert os.listdir(directory) == []
    assert (dedicated_box.home / f"log.cut-after-{len(intact)}").read_bytes() == last[1:] + b"\n"


def test_the_log_is_synced_when_it_is_opened(signed_box, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fdatasync", synced.append)
    with closing(LogWriter(Home(signed_box.home), None)) as writer:
        assert synced == [writer.fd]
