"""The watcher's state, menus and notification text. These tests need no desktop session."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.models.records import TaskRecord
from box.models.tasks import Approval
from box.tasks.state import to_public_task
from desktop.watcher import formatting
from desktop.watcher.state import (
    MAX_APPROVAL_NOTIFICATIONS,
    MAX_FINISHED_NOTIFICATIONS,
    WatcherState,
)

_sequence_numbers = itertools.count(1)
READY = {"state": "done", "review": "pending", "changed": 1}


def create_task(title="T", **fields):
    seq = next(_sequence_numbers)
    fields = {"roots": {"a": "/a"}, "created_at": f"2026-10-21T12:00:{seq % 60:02}Z", **fields}
    fields |= {"prompt": "", "workspace": "a", "worker": "script"}
    return to_public_task(TaskRecord(id=f"t{seq}", seq=seq, title=title, **fields))


def create_approval(task, question="Go on?"):
    seq = next(_sequence_numbers)
    return Approval.model_construct(id=f"a{seq}", seq=seq, task=task.id, question=question)


def create_state(*tasks, approvals=()):
    state = WatcherState("owner", approvals=list(approvals))
    state.update_tasks(tasks, is_full_reload=True)
    return state


def get_menu_labels(*tasks):
    return [label for label, _ in formatting.build_menus(tasks).get("/a", [])]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (READY, ["Keep Changes: T", "Undo Task: T…"]),
        (READY | {"review": "conflict"}, ["Keep Changes: T", "Undo Task: T…"]),
        (READY | {"review": "kept"}, ["Undo Task: T…"]),
        ({"state": "failed", "changed": 1}, ["Undo Task: T…"]),
        ({"state": "running"}, ["Undo Task: T…"]),
        (READY | {"changed": 0}, []),
        (READY | {"roots": None}, []),
        ({"state": "undone", "review": "undone"}, []),
    ],
)
def test_menu_items_match_task_state(fields, expected):
    assert get_menu_labels(create_task(**fields)) == expected


def test_pending_task_precedes_kept_tasks_in_menu():
    pending_task = create_task("Old", **READY)
    kept = [create_task(f"K{index}", **READY | {"review": "kept"}) for index in range(20)]
    assert get_menu_labels(pending_task, *kept)[:3] == [
        "Keep Changes: Old",
        "Undo Task: Old…",
        "Undo Task: K19…",
    ]
    assert len(get_menu_labels(*kept)) == formatting.MAX_MENU_TASKS


def test_duplicate_titles_get_distinct_labels():
    assert len(set(get_menu_labels(create_task(**READY), create_task(**READY)))) == 4


def test_only_latest_unreviewed_finished_tasks_are_notified():
    running = create_task(state="running")
    state = create_state(create_task(**READY), running)
    assert state.finished_task_ids == []
    state.update_tasks([running.model_copy(update=READY)], is_full_reload=False)
    assert state.finished_task_ids == [running.id]
    for review in ("kept", "pending"):
        state.update_tasks(
            [running.model_copy(update=READY | {"review": review})], is_full_reload=False
        )
        assert state.finished_task_ids == []
    failed_tasks = [create_task(state="failed", roots=None) for _ in range(9)]
    state.update_tasks(failed_tasks, is_full_reload=True)
    expected = [task.id for task in failed_tasks[-MAX_FINISHED_NOTIFICATIONS:]]
    assert state.finished_task_ids == list(state.tasks) == expected


def test_one_approval_is_shown_per_task():
    noisy, *others = tasks = [
        create_task(state="waiting") for _ in range(MAX_APPROVAL_NOTIFICATIONS)
    ]
    approvals = [*map(create_approval, others), *(create_approval(noisy) for _ in range(20))]
    notifications = formatting.build_notifications(create_state(*tasks, approvals=approvals))
    assert [notification.approval_id for notification in notifications] == [
        approval.id for approval in approvals[:MAX_APPROVAL_NOTIFICATIONS]
    ]


def test_wide_characters_count_as_two_columns():
    task = create_task(state="waiting")
    for character, is_complete in (("a", True), ("語", False)):
        approval = create_approval(task, character * formatting.MAX_QUESTION_WIDTH)
        state = create_state(task, approvals=[approval])
        assert formatting.build_notifications(state)[0].is_complete == is_complete


@given(st.text(st.characters(), max_size=200), st.text(st.characters(), max_size=400))
def test_any_text_becomes_one_short_valid_dbus_string(title, question):
    task = create_task(title, state="waiting")
    (notification,) = formatting.build_notifications(
        create_state(task, approvals=[create_approval(task, question)])
    )
    assert notification.heading == "The agent asks"
    for text in (notification.text, *get_menu_labels(task)):
        assert b"\0" not in text.encode()
        assert len(text.splitlines()) == 1
        assert len(text) < formatting.MAX_QUESTION_WIDTH + 50
