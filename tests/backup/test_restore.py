"""Backing up one real box and restoring it on another."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler

import pytest

from box.backup.adapt import UNFINISHED_TASK_ERROR
from box.backup.encryption import decrypt_stream, derive_new_key, encrypt_stream
from box.client import Refused, Unreachable
from box.linux.mounts import unmount
from box.linux.processes import run_program
from tests.api.callers import get_status_and_code, make_account_caller, pair_device
from tests.backup.helpers import PASSPHRASE, create_backup, create_client, restore_backup, start_box
from tests.support.agents import serve_http
from tests.support.image_disk import write_disk_status
from tests.support.trees import get_changes, read_contents, run_shell, snapshot_tree
from tools.scratch.box import ScratchBox, wait_until
from tools.scratch.machine import GUEST_ID, OWNER_ID, mount_data_partition, mount_filesystem

pytestmark = pytest.mark.slow

BULK = "head -c 30000000 /dev/urandom > bulk"


def start_with_identity(box):
    box.vault.parent.mkdir()
    box.vault.with_name("identity.key").write_bytes(os.urandom(32))
    box.start()
    return box


def recreate_directory(directory):
    """Replace `directory` with a copy that has new inodes."""
    run_shell(
        f"cp -a {directory} new; rm -r {directory}; mv new {directory}", directory.parent, user=0
    )


def get_state(box, task):
    return box.get(f"/api/tasks/{task}")["state"]


def test_a_restored_box_equals_the_original_and_can_undo_and_keep(
    make_box, directory, scratch_directory
):
    old = start_with_identity(make_box())
    old.call("PUT", "/api/vault/ANTHROPIC_API_KEY", {"value": "sk-marker"}).expect_ok()
    old.update_settings(name="Attic")
    phone = pair_device(old)["token"]
    old.complete_task("mkdir d; echo 1 > d/a; echo 1 > b; ln b c; truncate -s 50M holes; ln -s b l")
    first_view = snapshot_tree(old.home / "views/home")
    layer = old.complete_task(r"rm d/a; echo 2 > b; echo odd > $(printf '\377')")
    failed = old.run_task("echo half > half; exit 1")["id"]
    run_shell("echo 1 > one; echo 2 > two; echo 3 > three; setfattr -n user.a -v b one", directory)
    original = snapshot_tree(directory)
    kept = old.complete_task("echo new > one; rm two", folder=directory)
    pending = old.complete_task("mv three four", folder=directory)
    old.post(f"/api/tasks/{kept}/keep")
    file = create_backup(old)
    assert b"sk-marker" not in file

    with mount_data_partition("btrfs", 300, scratch_directory / "disk") as disk:
        new = start_with_identity(make_box(BOX_HOME=disk / "state"))
        pid = new.pid
        assert restore_backup(new, file).fingerprint == old.get("/api/tls")["fingerprint"]
        assert new.pid == pid
        for route in ("tasks", "settings", "devices", "vault", "tls", f"tasks/{failed}/diff"):
            assert new.get(f"/api/{route}") == old.get(f"/api/{route}")
        for part in ("views/home", "timemachine", "ca", f"tasks/{layer}/upper"):
            assert snapshot_tree(new.home / part) == snapshot_tree(old.home / part)
        assert read_contents(new.vault.parent) == read_contents(old.vault.parent)
        assert (
            make_account_caller(new, "guest").with_token(phone).get("/api/me")["device"]["name"]
            == "Phone"
        )
        assert [e["type"] for e in new.get("/api/log")][-2:] == [
            "backup.started",
            "backup.restored",
        ]

        new.post(f"/api/tasks/{layer}/undo")
        assert snapshot_tree(new.home / "views/home") == first_view
        assert get_changes(new, new.complete_task("echo more >> d/a")) == {"d/a": "modified"}
        recreate_directory(directory)
        new.post(f"/api/tasks/{pending}/keep")
        assert read_contents(directory) == {"one": b"new\n", "four": b"3\n"}
        new.post(f"/api/tasks/{kept}/unkeep")
        new.post(f"/api/tasks/{pending}/undo")
        assert snapshot_tree(directory) == original
        assert "signed by this box." in new.run_command("log", "verify").stdout
        wait_until(lambda: not os.listdir(new.home / "trash"))
        new.stop()


def test_a_backup_is_consistent_despite_concurrent_changes(make_box, directory):
    old, new = start_box(make_box), start_box(make_box)
    (old.home / "workspaces/home/bulk").write_bytes(os.urandom(30 << 20))
    run_shell("echo 1 > one", directory)
    layer, kept = (
        old.complete_task("echo a > a"),
        old.complete_task("echo 2 > one", folder=directory),
    )
    old.post(f"/api/tasks/{kept}/keep")
    old.update_settings(maxRunningTasks=1)
    running, queued = old.submit_task("echo x > x; sleep infinity"), old.submit_task("true")
    with create_client(old).backups.make(PASSPHRASE) as download:
        for task in (running, layer, kept):
            old.post(f"/api/tasks/{task}/undo")
        old.complete_task("echo later > later")
        with write_disk_status("tpm"):
            name = old.get("/api/health")["id"]
            assert get_status_and_code(old.call("POST", "/api/reset", {"confirm": name})) == (
                409,
                "busy",
            )
        file = b"".join(download.chunks())
    wait_until(lambda: not (old.home / "tasks" / layer / "upper").exists())
    wait_until(lambda: not os.listdir(old.home / "trash"))

    restore_backup(new, file)
    outcomes = {task["id"]: (task["state"], task["error"]) for task in new.get("/api/tasks")}
    done, unfinished = ("done", None), ("failed", UNFINISHED_TASK_ERROR)
    assert outcomes == {layer: done, kept: done, running: unfinished, queued: unfinished}
    assert sorted(os.listdir(new.home / "views/home")) == ["a", "bulk"]
    run_shell("echo 2 > one", directory)
    new.post(f"/api/tasks/{kept}/undo")
    new.post(f"/api/tasks/{running}/undo")
    assert read_contents(directory) == {"one": b"1\n"}
    assert new.run_command("log", "verify").returncode == 0


def test_saved_files_are_remapped_to_an_owner_set_after_the_restore(make_box, directory):
    old, new = start_box(make_box), start_box(make_box, BOX_OWNER="")
    run_shell("echo 1 > one; setfacl -m u:owner:r one", directory)
    task = old.complete_task("rm one", folder=directory)
    old.post(f"/api/tasks/{task}/keep")
    assert restore_backup(new, create_backup(old)).owner is None
    os.chown(directory, GUEST_ID, GUEST_ID)
    new.call("PUT", "/api/owner", {"user": "guest"}).expect_ok()
    wait_until(lambda: (new.home / "timemachine" / task / "files/one").stat().st_gid == GUEST_ID)
    new.post(f"/api/tasks/{task}/unkeep")
    status, acl = (directory / "one").stat(), run_shell("getfacl -n one", directory, user=0)
    assert (status.st_uid, status.st_gid) == (GUEST_ID, GUEST_ID)
    assert f"user:{GUEST_ID}:r--" in acl
    assert str(OWNER_ID) not in acl


def test_a_rejected_restore_changes_nothing_and_replace_keeps_revocations(dedicated_box):
    box, lost = dedicated_box, pair_device(dedicated_box)
    box.call("PUT", "/api/vault/A", {"value": "first"}).expect_ok()
    file = create_backup(box)
    box.call("DELETE", f"/api/devices/{lost['device']['id']}").expect_ok()
    task, running = box.complete_task("echo a > a"), box.submit_task("sleep infinity")
    label, *messages = decrypt_stream(PASSPHRASE, [file])
    key, before = derive_new_key(PASSPHRASE), sorted(os.listdir(box.home))

    def encrypt_archive(label, archive):
        return b"".join(encrypt_stream(key, label, [archive]))

    def get_error_code(file, passphrase=PASSPHRASE, replace=True):
        with pytest.raises(Refused) as raised:
            create_client(box).backups.restore(passphrase, [file], replace=replace)
        return raised.value.code

    archive = b"".join(messages)
    assert get_error_code(file, replace=False) == "not_empty"
    assert get_error_code(file, "another passphrase") == "wrong_passphrase"
    assert get_error_code(file[:-1]) == "cut_backup"
    assert get_error_code(file[:-1] + bytes([file[-1] ^ 1])) == "altered_backup"
    assert (
        get_error_code(encrypt_archive(label.replace(b'"format":1', b'"format":9'), archive))
        == "newer_backup"
    )
    assert (
        get_error_code(encrypt_archive(label, archive.replace(b'{"devices":', b'["devices":')))
        == "bad_backup"
    )
    assert (
        get_error_code(encrypt_archive(label, archive.replace(b"BEGIN CERT", b"BEGIN XXXX")))
        == "bad_backup"
    )
    assert sorted(os.listdir(box.home)) == before
    assert (get_state(box, task), get_state(box, running)) == ("done", "running")

    restore_backup(box, file, replace=True)
    assert box.get("/api/tasks") == []
    assert os.listdir(box.home / "views/home") == []
    assert (
        make_account_caller(box, "guest").with_token(lost["token"]).call("GET", "/api/me").status
        == 401
    )
    assert PASSPHRASE not in box.service_log.read_text() + (box.home / "log.jsonl").read_text()


def test_a_restore_awaits_in_flight_writes_and_rejects_new_ones(dedicated_box):
    box, body = dedicated_box, b'{"value": "acknowledged"}'
    file = create_backup(box)
    with closing(box.connect()) as slow, ThreadPoolExecutor() as pool:
        slow.putrequest("PUT", "/api/vault/LATE")
        slow.putheader("Content-Length", len(body))
        slow.endheaders(body[:1])
        restoring = pool.submit(restore_backup, box, file)
        wait_until(
            lambda: get_status_and_code(box.call("DELETE", "/api/vault/NONE")) == (409, "restoring")
        )
        assert box.get("/api/vault") == []
        slow.send(body[1:])
        assert slow.getresponse().status == 200
        with pytest.raises(Refused, match="erases this box's keys"):
            restoring.result()
    assert box.call("DELETE", "/api/vault/LATE").status == 200


def test_low_disk_space_and_a_kill_during_a_restore_lose_nothing(dedicated_box, scratch_directory):
    dedicated_box.complete_task(BULK)
    file = create_backup(dedicated_box)
    with (
        mount_filesystem("ext4", 40, scratch_directory / "small") as disk,
        ScratchBox(disk) as small,
    ):
        with pytest.raises(Refused, match="MB and"):
            create_client(small).backups.preview(PASSPHRASE, file[:65536], len(file))
        with pytest.raises(Refused, match="does not fit"):
            restore_backup(small, file)
        assert not (small.home / "restore").exists()
        task = small.complete_task("echo a > a")

        def send_part_then_kill():
            yield file[: 3 << 20]
            wait_until((small.home / "restore/draft/home").exists)
            small.kill()

        with pytest.raises(Unreachable):
            create_client(small).backups.restore(PASSPHRASE, send_part_then_kill(), replace=True)
        small.start()
        assert get_state(small, task) == "done"
        assert not (small.home / "restore").exists()


def test_an_acknowledged_restore_survives_power_loss(dedicated_box, make_box, scratch_directory):
    dedicated_box.call("PUT", "/api/vault/A", {"value": "saved"}).expect_ok()
    task, disk, image = (
        dedicated_box.complete_task("echo a > a"),
        scratch_directory / "disk",
        scratch_directory / "image",
    )

    def mount_and_start(image):
        run_program("mount", "--mkdir", "-o", "loop,commit=300", image, disk)
        run_shell("test -d state || btrfs subvolume create state; mkdir -p l u w etc", disk, user=0)
        run_shell("mount -t overlay etc -o lowerdir=l,upperdir=u,workdir=w etc", disk, user=0)
        return start_box(make_box, BOX_HOME=disk / "state", BOX_VAULT=disk / "etc/box/vault.env")

    run_program("truncate", "-s", "120M", image)
    run_program("mkfs.btrfs", "-q", image)
    box = mount_and_start(image)
    create_client(box).backups.restore(PASSPHRASE, [create_backup(dedicated_box)])
    for crash_image in (
        scratch_directory / "before-the-switch",
        scratch_directory / "after-the-switch",
    ):
        box.kill()
        shutil.copy(image, crash_image)  # The copy contains only synced data.
        unmount(disk)
        box = mount_and_start(image := crash_image)
        assert read_contents(box.home / "views/home") == {"a": b"a\n"}
        assert (get_state(box, task), box.vault.read_text()) == (
            "done",
            dedicated_box.vault.read_text(),
        )
    box.stop()


def test_a_backup_is_logged_and_notified_and_its_ticket_is_single_use(dedicated_box):
    request_bodies = []

    class TopicHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            request_bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(200)
            self.end_headers()

    laptop = make_account_caller(dedicated_box, "guest").with_token(
        pair_device(dedicated_box, owner=True, name="Lap")["token"]
    )

    def create_ticket_url():
        ticket = laptop.call("POST", "/api/backup/tickets", {"passphrase": PASSPHRASE}).expect_ok()
        return f"/api/backup/tickets/{ticket['id']}"

    assert dedicated_box.call("POST", "/api/backup", {"passphrase": " short       "}).status == 400
    assert dedicated_box.call("GET", create_ticket_url()).status == 404
    with serve_http(TopicHandler) as port:
        hook = {"url": f"http://127.0.0.1:{port}/t", "portal": "box.example"}
        dedicated_box.call("PUT", "/api/webhook", hook).expect_ok()
        assert list(
            decrypt_stream(PASSPHRASE, [laptop.call("GET", url := create_ticket_url()).body])
        )
        assert laptop.call("GET", url).status == 404
        assert b"holds your keys, was started by Lap" in wait_until(lambda: request_bodies)[0]
    [event] = [
        event for event in dedicated_box.get("/api/log") if event["type"] == "backup.started"
    ]
    assert event["who"].startswith("Lap (")
