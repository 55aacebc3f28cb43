"""A client that was generated from the released `openapi.json` keeps working."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from tests.compatibility.openapi_changes import find_breaking_changes
from tests.compatibility.versions import run_box

RELEASED_DOCUMENT = Path(__file__).with_name("released_openapi.json")
LIST_TASKS = ("paths", "/api/tasks", "get")
NEW_TASK = ("components", "schemas", "NewTask")
TASK = ("components", "schemas", "Task")


def load_released_document():
    return json.loads(RELEASED_DOCUMENT.read_text())


def find_changes_after_edit(keys, value):
    """Set the member at `keys` to `value`, or delete it if `value` is None."""
    document = load_released_document()
    parent = reduce(getitem, keys[:-1], document)
    if value is None:
        del parent[keys[-1]]
    else:
        parent[keys[-1]] = value
    return list(find_breaking_changes(load_released_document(), document))


def test_the_current_api_is_compatible_with_the_released_one(box):
    current = box.get("/api/openapi.json")
    assert list(find_breaking_changes(load_released_document(), current)) == []


def test_fixture_matches_the_released_versions_document(scratch_directory):
    with run_box("released", scratch_directory) as box:
        assert box.get("/api/openapi.json") == load_released_document()


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (LIST_TASKS, None),
        ((*LIST_TASKS, "operationId"), "renamed"),
        ((*LIST_TASKS, "tags"), ["renamed"]),
        ((*LIST_TASKS, "x-caller"), "owner"),
        ((*LIST_TASKS, "parameters", 0), None),
        ((*LIST_TASKS, "parameters", 0, "required"), True),
        (TASK, None),
        ((*TASK, "title"), "Renamed"),
        ((*TASK, "required"), ["id"]),
        ((*TASK, "properties", "title"), None),
        ((*TASK, "properties", "seq", "type"), "string"),
        ((*TASK, "properties", "state", "enum"), ["done"]),
        ((*NEW_TASK, "required"), ["prompt", "title"]),
        ((*NEW_TASK, "properties", "prompt", "maxLength"), 10),
        ((*NEW_TASK, "properties", "prompt", "pattern"), "^a"),
        ((*NEW_TASK, "properties", "title", "anyOf", 0, "maxLength"), 10),
    ],
)
def test_a_breaking_change_is_reported(keys, value):
    assert len(find_changes_after_edit(keys, value)) == 1


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (("paths", "/api/new"), {"get": {}}),
        ((*LIST_TASKS, "description"), "Reworded."),
        ((*TASK, "properties", "new"), {"type": "string"}),
        ((*NEW_TASK, "required"), None),
        ((*NEW_TASK, "properties", "prompt", "maxLength"), 10**9),
    ],
)
def test_a_compatible_change_is_allowed(keys, value):
    assert find_changes_after_edit(keys, value) == []
