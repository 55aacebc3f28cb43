import os
import socket

import pytest

from box.linux.processes import find_program, run_program
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.leftovers import IDLE, list_resources
from tests.support.trees import read_contents, run_shell


def get_startup_error(box):
    result = box.run_command("serve")
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def test_state_files_have_the_expected_owners_and_modes(dedicated_box, directory):
    dedicated_box.update_settings(name="Study")
    dedicated_box.call("PUT", "/api/owner", {"user": "owner"}).expect_ok()
    dedicated_box.complete_task("true", folder=directory)
    names_by_mode = {
        0o700: ["workspaces", "views", "ca", "timemachine", "cursors"],
        0o711: ["tasks"],
        0o755: ["empty", "workspaces/home"],
        0o600: [
            "log.jsonl",
            "api.sock",
            "settings.json",
            "owner.json",
            "links.json",
            dedicated_box.vault,
        ],
        0o644: ["relay-ca.pem", "api.port"],
    }
    for mode, names in names_by_mode.items():
        for name in names:
            stat_result = (dedicated_box.home / name).stat()
            assert (name, stat_result.st_uid, stat_result.st_mode & 0o777) == (name, 0, mode)
    assert os.path.ismount(dedicated_box.home / "views/home")


def test_box_home_can_be_long_and_contain_special_characters(
    make_box, scratch_directory, directory
):
    home = scratch_directory / "a, b: c\\d 报告" / ("long" * 60) / ("long" * 60)
    with make_box(BOX_HOME=home) as box:
        for number in "12":
            box.complete_task(f"echo {number} >>file")
        box.post(f"/api/tasks/{box.complete_task('touch new', folder=directory)}/keep")
        box.restart(kill=True)
        assert (read_contents(home / "views/home"), read_contents(directory)) == (
            {"file": b"1\n2\n"},
            {"new": b""},
        )
        assert "true" in run_shell(
            "curl -s --unix-socket api.sock http://box/api/health", home, user=0
        )
        assert list_resources(box) == IDLE


def test_boxes_on_one_machine_are_isolated(dedicated_box, make_box):
    task_id = dedicated_box.submit_task(f"{ASK_COMMAND} >/dev/null; id -u")
    wait_for_approval(dedicated_box, task_id)
    other_box = make_box()
    other_box.start()
    other_uid = int(other_box.run_task("id -u")["summary"])
    other_box.restart(kill=True)
    other_box.stop()
    assert abs(int(release_task(dedicated_box, task_id)["summary"]) - other_uid) > 1000
    assert list_resources(dedicated_box) == IDLE


def test_second_service_on_the_same_home_fails_to_start(dedicated_box):
    assert "Another box is running" in get_startup_error(dedicated_box)
    assert (dedicated_box.home / "api.port").read_text().strip() == str(dedicated_box.port)
    dedicated_box.complete_task("true")


def test_newer_state_format_is_rejected_and_left_unchanged(dedicated_box):
    dedicated_box.stop()
    (dedicated_box.home / "format").write_text("2\n")
    original_contents = read_contents(dedicated_box.home)
    assert "format 2" in get_startup_error(dedicated_box)
    assert read_contents(dedicated_box.home) == original_contents


@pytest.mark.parametrize("command", ["chmod 640", "chmod 604", "chown owner"])
def test_vault_readable_by_other_users_is_rejected(dedicated_box, command):
    dedicated_box.stop()
    run_shell(f"{command} {dedicated_box.vault}", "/", user=0)
    assert f"chmod 600 {dedicated_box.vault}" in get_startup_error(dedicated_box)


@pytest.mark.parametrize(
    ("variable", "value"), [("BOX_PORT", "http"), ("BOX_PROXY_PORT", "70000"), ("BOX_LISTEN", "x")]
)
def test_startup_error_names_the_invalid_variable(make_box, variable, value):
    assert variable in get_startup_error(make_box(**{variable: value}))


def test_startup_error_names_the_port_in_use(make_box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        assert f"port {port}: Address already in use" in get_startup_error(make_box(BOX_PORT=port))


def test_missing_program_fails_startup_and_doctor(make_box):
    box = make_box()
    assert box.run_command("doctor").returncode == 0
    bwrap = find_program("bwrap")
    run_program("mount", "--bind", os.devnull, bwrap)
    try:
        assert "apt install bubblewrap" in get_startup_error(box)
        doctor = box.run_command("doctor")
        assert (doctor.returncode, "apt install bubblewrap" in doctor.stdout) == (1, True)
    finally:
        run_program("umount", bwrap)


def test_filesystem_without_overlay_support_fails_startup(make_box, scratch_directory):
    (scratch_directory / "ram").mkdir()
    run_program("mount", "-t", "ramfs", "ramfs", scratch_directory / "ram")
    assert "Put BOX_HOME on btrfs" in get_startup_error(
        make_box(BOX_HOME=scratch_directory / "ram/state")
    )


@pytest.mark.parametrize(
    ("body", "expected_status", "expected_error"),
    [
        (b"{", 400, "not JSON"),
        (b"[]", 400, "JSON object"),
        (b"[" * 100_000, 400, "not JSON"),
        (b"", 400, "prompt"),
        ({"prompt": " ", "worker": "script"}, 400, "blank"),
        ({"prompt": "rm -r ."}, 400, "ANTHROPIC_API_KEY"),
        ({"prompt": "x", "worker": "other"}, 400, "worker"),
        ({"prompt": "x", "worker": "script", "budgetCents": -1}, 400, "budgetCents"),
        ({"prompt": "x", "worker": "script", "foldr": "/"}, 400, "foldr: Unknown key"),
        ({"prompt": "\udce9", "worker": "script"}, 400, "prompt"),
        (b" " * (5 << 20), 413, "4 MiB"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_invalid_request_returns_4xx_with_the_cause(box, body, expected_status, expected_error):
    response = box.call("POST", "/api/tasks", body)
    assert (response.status, set(response.json)) == (expected_status, {"error", "code"})
    assert expected_error in response.json["error"]
