"""Creates and compares directory trees."""

import os
import stat
import subprocess
from pathlib import Path

from tools.scratch.machine import OWNER_ID, TEAM_GID

AS_OWNER = {"user": OWNER_ID, "group": OWNER_ID, "extra_groups": [TEAM_GID]}


def run_shell(script, directory, check=True, **account):
    """Run `script` in `directory` as the owner, or as `account`, and return its stdout."""
    environment = {"PATH": "/usr/bin:/bin:/usr/sbin", "HOME": "/nonexistent", "LANG": "C.UTF-8"}
    argv = ["sh", "-ec" if check else "-c", script]
    result = subprocess.run(
        argv, cwd=directory, env=environment, capture_output=True, **(account or AS_OWNER)
    )
    assert not (check and result.returncode), result.stderr
    return os.fsdecode(result.stdout)


def _walk_entries(directory):
    for parent, subdirectories, files in os.walk(directory):
        for name in subdirectories + files:
            path = Path(parent, name)
            yield str(path.relative_to(directory)), path, path.lstat()


def _read_content(path, stat_result):
    if stat.S_ISREG(stat_result.st_mode):
        return path.read_bytes()
    if stat.S_ISLNK(stat_result.st_mode):
        return f"-> {os.readlink(path)}"
    return "folder" if stat.S_ISDIR(stat_result.st_mode) else "special"


def read_contents(directory):
    """Map each path to its bytes, `-> target` for a symlink, or `folder` for a directory."""
    return {
        name: _read_content(path, stat_result)
        for name, path, stat_result in _walk_entries(directory)
    }


def snapshot_tree(directory):
    """Map each path to all that Undo must restore: content, owner, mode, file mtime and xattrs."""
    return {
        name: (
            _read_content(path, stat_result),
            (stat_result.st_uid, stat_result.st_gid, oct(stat_result.st_mode)),
            None if stat.S_ISDIR(stat_result.st_mode) else stat_result.st_mtime_ns,
            {
                key: os.getxattr(path, key, follow_symlinks=False)
                for key in os.listxattr(path, follow_symlinks=False)
            },
        )
        for name, path, stat_result in _walk_entries(directory)
    }


def get_changes(box, task_id):
    return {
        change["path"]: change["change"]
        for change in box.get(f"/api/tasks/{task_id}/diff")["changes"]
    }
