"""A Keep that one version left unfinished is rolled back or completed by the other."""

from pathlib import Path

import pytest

from tests.compatibility.scenario import EDITS, assert_edits_applied, run_directory_task
from tests.compatibility.versions import TRANSITIONS, create_box, run_box
from tests.support.trees import snapshot_tree

CRASHING_SERVICE = Path(__file__).with_name("crashing_service.py")


@pytest.mark.parametrize("crash_point", ["staging", "before_commit", "after_commit"])
@pytest.mark.parametrize("transition", TRANSITIONS)
def test_an_unfinished_keep_is_recovered(scratch_directory, directory, transition, crash_point):
    writer, reader = TRANSITIONS[transition]
    project = directory / "project"
    entry_point = (str(CRASHING_SERVICE), crash_point, str(project))
    with create_box(writer, scratch_directory, entry_point) as box:
        task = run_directory_task(box, project, EDITS)
        url = f"/api/tasks/{task.id}"
        with pytest.raises(ConnectionError):
            box.post(f"{url}/keep")
    assert list(project.glob(".box-*")), "The box was not killed inside the transaction"

    with run_box(reader, scratch_directory) as box:
        assert list((box.home / "journal").iterdir()) == []
        if crash_point != "after_commit":
            assert box.get(url)["review"] == "pending"
            assert snapshot_tree(project) == task.original_tree
            box.post(f"{url}/keep")
        assert box.get(url)["review"] == "kept"
        assert_edits_applied(project)
        box.post(f"{url}/undo")
        assert snapshot_tree(project) == task.original_tree
