"""Undo and parallel tasks never leave a broken repository or database in a workspace's view."""

from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.targets.directory.test_databases import WAL_DATABASE, insert_row
from tests.targets.directory.test_repositories import CHECK, COMMIT, INIT

READ_ROWS = (
    "python3 -c \"import sqlite3; print(*sqlite3.connect('app.db').execute('select * from t'))\""
)


def test_undo_leaves_the_objects_that_a_later_commit_needs(box, workspace):
    scripts = (INIT, "echo 2 >b; git add b", COMMIT)
    *earlier, _ = [
        box.complete_task(f"set -e; {script}", workspace=workspace) for script in scripts
    ]
    for task in reversed(earlier):
        box.post(f"/api/tasks/{task}/undo")
        assert (
            box.run_task(f"set -e; {CHECK}; git show HEAD:b", workspace=workspace)["summary"] == "2"
        )


def test_undo_of_every_task_removes_the_repository(box, workspace):
    scripts = (INIT, f"echo 2 >>a; {COMMIT} a")
    for task in [box.complete_task(script, workspace=workspace) for script in scripts]:
        box.post(f"/api/tasks/{task}/undo")
    assert list((box.home / "views" / workspace).iterdir()) == []


def test_a_journal_keeps_its_version_of_the_database(box, workspace):
    scripts = (WAL_DATABASE, insert_row("second"), insert_row("third", killed=True))
    _, second, _ = [box.complete_task(script, workspace=workspace) for script in scripts]
    box.post(f"/api/tasks/{second}/undo")
    rows = box.run_task(READ_ROWS, workspace=workspace)["summary"]
    assert rows == "('first',) ('second',) ('third',)"


def test_a_parallel_tasks_journal_is_not_applied_to_a_newer_database(box, workspace):
    box.complete_task(WAL_DATABASE, workspace=workspace)
    later = box.submit_task(f"{ASK_COMMAND}; {insert_row('later')}", workspace=workspace)
    wait_for_approval(box, later)
    box.complete_task(insert_row("earlier", killed=True), workspace=workspace)
    release_task(box, later)
    assert box.run_task(READ_ROWS, workspace=workspace)["summary"] == "('first',) ('later',)"
