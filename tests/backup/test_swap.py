"""A restore is atomic if it is killed at any system call, and again during recovery."""

import re
from itertools import count

import pytest

from box.backup.swap import RestoreTransaction
from box.store.config import Config
from tests.support.faults import kill_self, run_with_fault
from tests.support.trees import read_contents
from tools.scratch.machine import remove_tree

OLD = {"home/log.jsonl": b"old", "home/tasks/t1/a": b"old", "home/only-old.json": b"old"}
NEW = {"home/log.jsonl": b"new", "home/tasks/t2/a": b"new", "home/only-new.json": b"new"}
OLD |= {"etc/vault.env": b"old", "etc/identity.key": b"old"}
NEW |= {"etc/vault.env": b"new", "etc/identity.key": b"new"}
OLD |= {"home/timemachine/t1/rescued/a": b"only copy"}
PRESERVED = {"home/before-restore/TIME/t1/rescued/a": b"only copy"}
MACHINE_LOCAL = {"home/programs/claude": b"stays", "etc/unrelated": b"stays"}


def write_files(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


@pytest.mark.slow
def test_the_state_is_entirely_old_or_entirely_new(scratch_directory):
    root, outcomes = scratch_directory / "box", []
    environment = {"BOX_HOME": f"{root}/home", "BOX_VAULT": f"{root}/etc/vault.env"}
    transaction = RestoreTransaction(Config.from_environment(environment))

    def run_restore():
        transaction.make_durable()
        transaction.commit()
        transaction.resolve_pending()

    for number in count(1):
        write_files(root, OLD | MACHINE_LOCAL)
        (root / "home/trash").mkdir()
        transaction.create_staging()
        write_files(transaction.staging_directory, NEW)
        was_killed = run_with_fault(kill_self, number, run_restore)
        run_with_fault(kill_self, 1 + number * 7 % 23, transaction.resolve_pending)
        transaction.resolve_pending()
        files = {
            k: v for k, v in read_contents(root).items() if v != "folder" and "/trash/" not in k
        }
        files = {re.sub("(?<=before-restore/)[^/]+", "TIME", k): v for k, v in files.items()}
        assert files in (OLD | MACHINE_LOCAL, NEW | PRESERVED | MACHINE_LOCAL), number
        outcomes.append(files != OLD | MACHINE_LOCAL)
        remove_tree(root)
        if not was_killed:
            break
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {False, True}
