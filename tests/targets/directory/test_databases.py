"""A SQLite database and its journals are one unit."""

import shlex
import sqlite3
from contextlib import closing

import pytest

from tests.support.trees import get_changes, run_shell, snapshot_tree
from tests.targets.directory.helpers import request_conflicts, start_task

ROWS = "with recursive n(i) as (select 1 union select i + 1 from n where i < 900) select i from n"
CREATE = "create table t(value); insert into t values ('first')"


def run_sql(script, *, killed=False, uri="file:app.db"):
    """Return a shell command. A killed program leaves its journal behind."""
    program = (
        f"import os, sqlite3; connection = sqlite3.connect({uri!r}, uri=True);"
        f"connection.executescript({script!r}); {'os._exit(0)' if killed else 'connection.close()'}"
    )
    return f"python3 -c {shlex.quote(program)}"


def insert_row(value, *, killed=False):
    return run_sql(f"insert into t values ('{value}')", killed=killed)


def read_rows(directory):
    with closing(sqlite3.connect(directory / "app.db")) as connection:
        assert connection.execute("pragma integrity_check").fetchall() == [("ok",)]
        return [value for (value,) in connection.execute("select value from t")]


WAL_DATABASE = run_sql(f"pragma journal_mode = wal; {CREATE}")
INTERRUPT = run_sql(
    f"pragma cache_size = 1; begin; insert into t select randomblob(999) from ({ROWS})", killed=True
)


@pytest.mark.parametrize(
    ("script", "later", "conflicts"),
    [
        (insert_row("task"), insert_row("owner", killed=True), ["app.db-wal"]),
        ("rm app.db", insert_row("owner", killed=True), ["app.db-wal"]),
        ("mv app.db old.db", insert_row("owner", killed=True), ["app.db-wal"]),
        (insert_row("task", killed=True), insert_row("owner"), ["app.db"]),
    ],
)
def test_keep_is_rejected_after_the_owners_commit(box, directory, script, later, conflicts):
    url = start_task(box, directory, WAL_DATABASE, script)
    run_shell(later, directory)
    assert request_conflicts(box, f"{url}/keep", directory) == conflicts
    assert read_rows(directory) == ["first", "owner"]


def test_undo_is_rejected_after_the_owners_commit(box, directory):
    url = start_task(box, directory, WAL_DATABASE, insert_row("task"))
    box.post(f"{url}/keep")
    run_shell(insert_row("owner", killed=True), directory)
    assert request_conflicts(box, f"{url}/undo", directory) == ["app.db-wal"]
    assert read_rows(directory) == ["first", "task", "owner"]


def test_a_rollback_journal_is_a_conflict(box, directory):
    url = start_task(box, directory, run_sql(CREATE), insert_row("task"))
    run_shell(INTERRUPT, directory)
    assert "app.db-journal" in request_conflicts(box, f"{url}/keep", directory)


def test_a_reader_blocks_keep_only_while_it_is_connected(box, directory):
    url = start_task(box, directory, WAL_DATABASE, insert_row("task"))
    with closing(sqlite3.connect(f"file:{directory}/app.db?mode=ro", uri=True)) as connection:
        connection.execute("select * from t").fetchall()
        assert box.call("POST", f"{url}/keep").status == 409
    box.post(f"{url}/keep")
    assert read_rows(directory) == ["first", "task"]


@pytest.mark.parametrize("path", ["app.db", "app.db-wal"])
def test_a_partial_keep_takes_the_database_with_its_journal(box, directory, path):
    setup = f"{WAL_DATABASE}; {insert_row('owner', killed=True)}"
    script = f"{insert_row('task')}; {insert_row('last', killed=True)}; touch other"
    url = start_task(box, directory, setup, script)
    before = snapshot_tree(directory)
    kept = box.post(f"{url}/keep", {"paths": [path]})["kept"]
    assert [change["path"] for change in kept] == ["app.db", "app.db-wal"]
    box.post(f"{url}/unkeep")
    assert snapshot_tree(directory) == before
    box.post(f"{url}/keep")
    assert read_rows(directory) == ["first", "owner", "task", "last"]


@pytest.mark.parametrize(
    "setup",
    [
        WAL_DATABASE,
        f"{WAL_DATABASE}; {insert_row('owner', killed=True)}",
        f"{WAL_DATABASE}; {insert_row('owner', killed=True)}; {INTERRUPT}",
        f"{run_sql(CREATE)}; {INTERRUPT}",
    ],
    ids=["checkpointed", "committed log", "uncommitted log", "rollback journal"],
)
@pytest.mark.parametrize("killed", [False, True])
def test_a_task_that_only_reads_changes_nothing(box, directory, setup, killed):
    run_shell(setup, directory)
    task = box.complete_task(run_sql("select * from t", killed=killed), folder=directory)
    assert get_changes(box, task) == {}


def test_files_that_only_have_a_journals_name_are_independent(box, directory):
    url = start_task(box, directory, "echo 1 >work", "echo 2 >work; : >work-wal")
    run_shell("echo owner >work-journal", directory)
    assert box.post(f"{url}/keep", {"paths": ["work"]})["kept"] == [
        {"path": "work", "change": "modified"}
    ]
    assert box.post(f"{url}/keep")["kept"] == [{"path": "work-wal", "change": "added"}]
