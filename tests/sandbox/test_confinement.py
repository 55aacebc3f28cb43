import os
import socket
from pathlib import Path

import pytest

from box.linux.accounts import Account, impersonate_account
from box.linux.processes import run_program
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.leftovers import find_processes
from tests.support.trees import read_contents, run_shell


def run_and_read_log(box, script, **fields):
    return (box.home / "tasks" / box.complete_task(script, **fields) / "worker.log").read_text()


def make_python_script(code):
    return f"python3 - <<'END'\n{code}\nEND"


def test_each_task_has_a_distinct_uid_and_no_privileges(box, directory):
    first, second = (int(run_and_read_log(box, "id -u")) for _ in range(2))
    assert first != second
    lines = run_and_read_log(box, "cat /proc/self/status", folder=directory).splitlines()
    status = {name: value.split() for name, value in (line.split(":", 1) for line in lines)}
    assert all(
        int(value) > 2_000_000_000 for name in ("Uid", "Gid", "Groups") for value in status[name]
    )
    assert {int(status[f"Cap{name}"][0], 16) for name in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])


@pytest.mark.parametrize(
    "script",
    [
        "unshare --user true",
        "touch /usr/new",
        "touch /new",
        "echo >>/etc/passwd",
        "cat /etc/shadow",
        "cat /proc/1/environ",
        "kill -0 1",
        "echo 0 >/proc/sys/kernel/hostname",
        "ls /sys/kernel",
        "cat /etc/resolv.conf",
        make_python_script("import socket; socket.socket(socket.AF_VSOCK)"),
    ],
)
def test_a_forbidden_operation_fails(box, script):
    assert box.run_task(script)["state"] == "failed"


def test_a_task_sees_nothing_of_the_box_the_owner_or_other_tasks(box, directory):
    other = box.submit_task(f"touch marker ~/marker /tmp/marker; {ASK_COMMAND}", workspace="other")
    wait_for_approval(box, other)
    hidden_paths = " ".join(map(str, (box.home, box.vault, directory, "/root", Path(__file__))))
    search = f"ls -d {hidden_paths} 2>/dev/null; find /work /home /tmp /run -name marker"
    script = f"{search}; ls /proc | grep -c '^[0-9]'"
    assert int(run_and_read_log(box, script, folder=directory)) < 6
    assert "BOX_VAULT" not in run_and_read_log(box, "env")
    release_task(box, other)


def test_state_under_a_system_directory_is_hidden(make_box, scratch_directory):
    (scratch_directory / "local").mkdir()
    run_program("mount", "--bind", scratch_directory / "local", "/usr/local")
    try:
        with make_box(BOX_HOME="/usr/local/box", BOX_VAULT="/usr/local/vault.env") as box:
            box.vault.write_text("KEY=value\n")
            assert (
                run_and_read_log(box, "ls -A /usr/local/box; cat /usr/local/vault.env 2>&-; true")
                == ""
            )
    finally:
        run_program("umount", "--lazy", "/usr/local")


def test_a_task_reaches_no_socket_outside_its_sandbox(box, directory):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server("\0gurtos-test", family=socket.AF_UNIX),
        socket.create_server(str(directory / "open.sock"), family=socket.AF_UNIX),
    ):
        (directory / "open.sock").chmod(0o666)
        ports = [("127.0.0.1", port) for port in (tcp.getsockname()[1], box.port)]
        unix = ["\0gurtos-test", "open.sock", f"{directory}/open.sock", f"{box.home}/api.sock"]
        code = (
            f"import socket\nfor to in {ports + unix!r}:\n"
            "    family = socket.AF_UNIX if isinstance(to, str) else socket.AF_INET\n"
            "    print(socket.socket(family).connect_ex(to) != 0)"
        )
        assert (
            run_and_read_log(box, make_python_script(code), folder=directory).split()
            == ["True"] * 6
        )


def test_nftables_confines_a_task_uid_in_the_host_network_namespace(box):
    uid = int(run_and_read_log(box, "id -u"))

    def can_connect(address, family=socket.AF_INET):
        with socket.create_server(address, family=family) as server:
            with impersonate_account(Account("task", uid, uid)):
                client = socket.socket(family)
            with client:
                return client.connect_ex(server.getsockname()) == 0

    assert can_connect(("127.0.0.1", 8899))
    assert not can_connect(("127.0.0.1", 8900))
    assert not can_connect(("127.0.0.1", 3000))
    assert not can_connect(("127.0.0.2", 8899))
    assert not can_connect(("::1", 8899), socket.AF_INET6)
    with impersonate_account(Account("task", uid, uid)):
        udp = socket.socket(type=socket.SOCK_DGRAM)
    with udp, pytest.raises(PermissionError):
        udp.sendto(b"", ("127.0.0.1", 8899))


def test_the_overlay_supports_ordinary_file_operations(box, directory):
    run_shell("mkdir d; echo a >d/private; chmod 600 d/private; git init -q; git add .", directory)
    script = (
        'set -e; sed -i s/a/b/ d/private; python3 -c \'import os; os.rename("d", "e")\';'
        "git add .; git -c user.name=t -c user.email=t@localhost commit -qm m; whoami;"
        "echo x >/dev/stderr; echo x >/dev/shm/x; mktemp; touch ~/x; awk 'BEGIN {}'"
    )
    box.post(f"/api/tasks/{box.complete_task(script, folder=directory)}/keep")
    assert read_contents(directory / "e") == {"private": b"b\n"}


def test_a_script_with_crlf_line_endings_runs(box):
    assert run_and_read_log(box, "if true; then\r\n  echo yes\r\nfi\r\n") == "yes\n"


def test_every_process_exits_before_the_layer_is_sealed(box, directory):
    daemon = f"trap '' TERM HUP; while :; do echo {directory} >>log; done"
    task = box.complete_task(
        f'setsid sh -c "{daemon}" & until [ -s log ]; do :; done', folder=directory
    )
    assert not find_processes(str(directory))
    box.post(f"/api/tasks/{task}/keep")
    box.post(f"/api/tasks/{task}/unkeep")


def test_owners_and_modes_while_a_task_runs_and_after(box):
    def get_owner_and_mode(path):
        return path.stat().st_uid, path.stat().st_mode & 0o777

    task = box.submit_task(f"touch file; {ASK_COMMAND}", workspace="modes")
    wait_for_approval(box, task)
    task_directory = box.home / "tasks" / task
    uid = (task_directory / "upper").stat().st_uid
    expected = {".": (0, 0o711), "work": (0, 0o700), "broker.sock": (uid, 0o600)}
    expected |= dict.fromkeys(("upper", "home", "root"), (uid, 0o700))
    assert {name: get_owner_and_mode(task_directory / name) for name in expected} == expected
    assert uid != 0
    assert os.path.ismount(task_directory / "root")
    release_task(box, task)
    assert (get_owner_and_mode(task_directory / "upper"), (task_directory / "root").exists()) == (
        (0, 0o700),
        False,
    )
