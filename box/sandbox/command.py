"""Builds the bwrap and setpriv command line that sets a task's mounts and credentials."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from box.linux.processes import SYSTEM_PATH, find_program
from box.store.layout import TaskPaths

WORK_DIRECTORY = "/work"
HOME_DIRECTORY = "/home/task"
BROKER_SOCKET = "/run/box/broker.sock"

_SYSTEM_DIRECTORIES = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
# Only the entries that programs need. The rest of /etc would disclose the host's configuration.
_ETC_PATTERNS = (
    *("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "os-release"),
    *("ssl/certs", "ssl/openssl.cnf", "ImageMagick-*", "java-*"),
)
# Sets rlimits and joins the cgroups before exec, so the program never runs outside them. It then
# blocks on a line from stdin, and exits on EOF if the service dies first.
_LAUNCH_SCRIPT = (
    'ulimit -c 0 && ulimit -f "$1" && shift && echo 500 >/proc/self/oom_score_adj || exit;'
    'while [ "$1" != -- ]; do echo 0 >"$1" || exit; shift; done; shift;'
    'read -r go && exec "$@" </dev/null'
)
# Held only by setpriv, which drops them when it switches to the task's uid.
_CAPABILITIES = ("CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP", "CAP_DAC_READ_SEARCH")


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Contents of executable files that the task cannot write, by sandbox path."""
    binds: Mapping[str, Path] = field(default_factory=dict)
    """Sources of read-only bind mounts, by sandbox path."""


@dataclass(frozen=True)
class TaskUser:
    name: str
    uid: int
    groups: Sequence[int] = ()


def build_environment(user: TaskUser, program: Program) -> dict[str, str]:
    return {
        "PATH": f"/run/box/bin:{SYSTEM_PATH}",
        "HOME": HOME_DIRECTORY,
        "USER": user.name,
        "LOGNAME": user.name,
        "SHELL": "/bin/sh",
        "LANG": "C.UTF-8",
        "BOX_SOCKET": BROKER_SOCKET,
        **program.environment,
    }


def build_account_files(user: TaskUser) -> dict[str, bytes]:
    passwd = (
        f"root:x:0:0::/:/bin/false\n{user.name}:x:{user.uid}:{user.uid}::{HOME_DIRECTORY}:/bin/sh\n"
    )
    groups = "".join(f"shared{index}:x:{gid}:\n" for index, gid in enumerate(user.groups))
    return {
        "/etc/passwd": passwd.encode(),
        "/etc/group": f"root:x:0:\n{user.name}:x:{user.uid}:\n{groups}".encode(),
        "/etc/hosts": f"127.0.0.1 localhost {user.name}\n::1 localhost\n".encode(),
    }


def build_limit_command(cgroup_attach_paths: Iterable[Path], max_file_bytes: int) -> list[str]:
    """Return an argv prefix that joins the cgroups and limits each file to `max_file_bytes`."""
    block_count = str(max_file_bytes // 512)
    script_arguments = [block_count, *map(str, cgroup_attach_paths), "--"]
    return ["/bin/sh", "-c", _LAUNCH_SCRIPT, "sandbox", *script_arguments]


def build_bwrap_command(
    paths: TaskPaths,
    user: TaskUser,
    program: Program,
    *,
    file_fds: Mapping[str, int],
    seccomp_fd: int,
    hidden_paths: Iterable[Path],
) -> list[str]:
    """Return the argv that runs `program` as `user`.

    The caller must create the network namespace.
    """
    command = [find_program("bwrap"), "--die-with-parent", "--new-session"]
    command += ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup"]
    command += ["--hostname", user.name, "--seccomp", str(seccomp_fd), "--cap-drop", "ALL"]
    for capability in _CAPABILITIES:
        command += ["--cap-add", capability]
    command += ["--proc", "/proc", "--dev", "/dev", "--chmod", "1777", "/dev/shm"]
    # bwrap would create missing parents with a mode that only root can traverse.
    fixed_targets = (HOME_DIRECTORY, BROKER_SOCKET, "/etc/ssl/certs", "/var/tmp")
    targets = (*file_fds, *program.binds, *fixed_targets)
    for parent in sorted({parent for path in targets for parent in Path(path).parents[:-1]}):
        command += ["--dir", str(parent)]
    command += _build_system_arguments()
    for path in hidden_paths:
        if path.parts[1] in _SYSTEM_DIRECTORIES:
            command += (
                ["--tmpfs", str(path)] if path.is_dir() else ["--bind", os.devnull, str(path)]
            )
    for sandbox_path, fd in file_fds.items():
        command += ["--perms", "0555", "--file", str(fd), sandbox_path]
    for sandbox_path, host_path in program.binds.items():
        command += ["--ro-bind", str(host_path), sandbox_path]
    writable_binds = {WORK_DIRECTORY: paths.root, HOME_DIRECTORY: paths.home, "/tmp": paths.tmp}
    for sandbox_path, host_path in (writable_binds | {BROKER_SOCKET: paths.broker_socket}).items():
        command += ["--bind", str(host_path), sandbox_path]
    command += ["--symlink", "/tmp", "/var/tmp", "--chdir", WORK_DIRECTORY]
    command += ["--", find_program("setpriv")]
    command += [f"--reuid={user.uid}", f"--regid={user.uid}", "--no-new-privs"]
    command += [f"--groups={','.join(map(str, (user.uid, *user.groups)))}"]
    return [*command, "--inh-caps=-all", "--bounding-set=-all", "--", *program.argv]


@cache
def _build_system_arguments() -> tuple[str, ...]:
    def generate_arguments() -> Iterator[str]:
        for path in (Path("/", name) for name in _SYSTEM_DIRECTORIES):
            if path.is_symlink():
                yield from ("--symlink", os.readlink(path), str(path))
            elif path.exists():
                yield from ("--ro-bind", str(path), str(path))
        for path in (path for pattern in _ETC_PATTERNS for path in Path("/etc").glob(pattern)):
            yield from ("--ro-bind-try", str(path), str(path))

    return tuple(generate_arguments())
