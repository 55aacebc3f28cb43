"""A forged backup grants no more than an owner's rights."""

import json
import os

import pytest

from box.backup.archive import pax
from box.backup.contents import FORMER_OWNER_NAME
from box.backup.ownership import _remap_owner_ids
from box.backup.validate import sanitize_metadata, validate_restored_state
from box.changes.manifest import Change, Entry, Manifest
from box.errors import BoxError, Invalid
from box.linux.accounts import Account
from box.linux.fs.metadata import DEFAULT_ACL, Metadata
from box.models.records import TaskRecord
from box.store.files import write_model
from box.store.layout import Home
from box.targets.directory.apply.undo_store import KeptRecord, UndoStore

FILE, LINK = Entry("file"), Entry("link")
PRIVILEGED = Metadata(5, 5, 0o6777, 0, {"security.capability": "00", DEFAULT_ACL: "00"})


def build_task(**fields):
    return TaskRecord.model_construct(**{"id": "t", "workspace": "w", "roots": None} | fields)


@pytest.mark.parametrize(
    ("path", "kind", "mode"),
    [
        ("home/program", pax.FILE, 0o644),
        ("home/apps", pax.DIRECTORY, 0o755),
        ("home/tasks/t/upper", pax.DIRECTORY, 0o700),
        ("home/tasks/t/worker.log", pax.FILE, 0o600),
    ],
)
def test_reachable_state_is_owned_by_root_and_unprivileged(path, kind, mode):
    assert sanitize_metadata(pax.Member(path, kind, PRIVILEGED)) == Metadata(0, 0, mode, 0)


@pytest.mark.parametrize("fields", [{"id": "../t"}, {"workspace": ".."}, {"roots": {"a/b": "/a"}}])
def test_path_traversal_in_a_logged_name_is_rejected(scratch_directory, fields):
    with pytest.raises(Invalid, match="its log contains the invalid name"):
        validate_restored_state(Home(scratch_directory), [build_task(**fields)])


def test_a_change_cannot_escape_its_layer_or_traverse_a_symlink(scratch_directory):
    home = Home(scratch_directory)
    home.get_task_paths("t").base.mkdir(parents=True)
    (home.get_task_paths("t").base / "link").symlink_to(scratch_directory)

    def validate_changes(*changes):
        write_model(home.get_task_paths("t").manifest, Manifest(changes=list(changes)))
        validate_restored_state(home, [build_task()])

    validate_changes(Change("link", LINK, None), Change("link/new", None, FILE))
    for path, origin in (
        ("../a", None),
        ("/a", None),
        ("a", "../a"),
        ("link/a", None),
        ("link", None),
    ):
        with pytest.raises(Invalid, match=r"escapes its root|traverses a symlink"):
            validate_changes(Change(path, FILE, None, origin))


def test_a_file_with_a_directory_path_is_rejected(scratch_directory):
    home = Home(scratch_directory)
    home.get_task_paths("t").directory.mkdir(parents=True)
    write_model(
        home.get_task_paths("t").manifest, Manifest(changes=[Change("program/", FILE, None)])
    )
    with pytest.raises(Invalid, match="contradicts its path"):
        validate_restored_state(home, [build_task()])


def test_privileges_are_stripped_from_saved_files(scratch_directory):
    directory = scratch_directory / "timemachine/t"
    directory.mkdir(parents=True)
    write_model(directory / "kept.json", KeptRecord(saved={"program": PRIVILEGED}))
    validate_restored_state(Home(scratch_directory), [build_task()])
    assert UndoStore(directory).read_record().saved == {
        "program": Metadata(5, 5, 0o777, 0, {DEFAULT_ACL: "00"})
    }


@pytest.mark.parametrize(("former", "expected"), [(0, 0), (5, 7)])
def test_remapping_changes_only_saved_files_and_never_id_zero(scratch_directory, former, expected):
    undo_directory, marker = (
        scratch_directory / "timemachine",
        scratch_directory / FORMER_OWNER_NAME,
    )
    undo_store = UndoStore(undo_directory / "t")
    copies = [undo_store.files / "a", undo_store.rescued / "b"]
    for copy in copies:
        copy.parent.mkdir(parents=True)
        copy.touch()
        os.chown(copy, former, former)
    record = undo_store.directory / "kept.json"
    write_model(record, KeptRecord(saved={"a": Metadata(former, former, 0o644)}))
    os.chown(undo_store.directory, former, former)
    marker.write_text(json.dumps({"uid": former, "gid": former}))
    _remap_owner_ids(marker, undo_directory, Account("new", 7, 7))

    def get_ids(*paths):
        return {id for path in paths for id in (path.stat().st_uid, path.stat().st_gid)}

    assert get_ids(*copies) == {expected}
    assert get_ids(undo_directory, record, undo_store.files) == {0}
    assert get_ids(undo_store.directory) == {former}
    assert undo_store.read_record().saved == {"a": Metadata(expected, expected, 0o644)}


@pytest.mark.parametrize("uid", [-1, 2**32 - 1, 2**32, "root"])
def test_an_invalid_former_owner_uid_is_rejected(scratch_directory, uid):
    (scratch_directory / FORMER_OWNER_NAME).write_text(json.dumps({"uid": uid, "gid": 5}))
    with pytest.raises(BoxError, match=FORMER_OWNER_NAME):
        validate_restored_state(Home(scratch_directory), [])
