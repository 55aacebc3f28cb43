"""Backup and restore of an installed box."""

import subprocess
from pathlib import Path
from typing import NamedTuple

PASSPHRASE = "correct horse battery staple"
MARKER = "sk-saved-in-the-backup"
NOTE = "/var/lib/box/views/home/note"
SECRETS = "cd /etc/box; sha256sum identity.key identity.pub tls-self-signed.pem vault.env"


class SavedBackup(NamedTuple):
    file: Path
    task: str
    secrets: str


def create_backup(box, file):
    """Create a vault key and two tasks, and save a backup to `file` on the host."""
    box.call_api("PUT", "/vault/BACKUP_MARKER", {"value": MARKER})
    box.finish_task("echo first > note")
    task = box.finish_task("rm note")
    with file.open("wb") as stream:
        command = box.guest.build_ssh_command("box backup -")
        subprocess.run(command, input=PASSPHRASE.encode(), stdout=stream, check=True)
    return SavedBackup(file, task, box.run_shell(SECRETS))


def restore_and_undo(box, saved, *options):
    """Restore the result of `create_backup`. A box with tasks or keys needs `--replace`."""
    with saved.file.open("rb") as file:
        subprocess.run(box.guest.build_ssh_command("cat > /var/tmp/backup"), stdin=file, check=True)
    box.run_shell(f"echo {PASSPHRASE} | box restore /var/tmp/backup {' '.join(options)}")
    assert box.run_shell(SECRETS) == saved.secrets
    assert not box.host.file(NOTE).exists
    assert box.call_api("POST", f"/tasks/{saved.task}/undo")["state"] == "undone"
    assert box.run_shell(f"cat {NOTE}") == "first"
    box.finish_task("grep first note")
    assert "signed by this box" in box.run_shell("box log verify")
    assert box.run_shell("systemctl is-active box") == "active"


def test_backup_is_encrypted_and_restores_the_state(box, tmp_path):
    saved = create_backup(box, tmp_path / "box.gurtos-backup")
    assert MARKER.encode() not in saved.file.read_bytes()
    box.call_api("DELETE", "/vault/BACKUP_MARKER")
    box.call_api("POST", f"/tasks/{saved.task}/undo")
    restore_and_undo(box, saved, "--replace")
