"""The installed system, just after its first boot."""

import json
import re

from box import __version__

GIB = 1024**3


def test_no_unit_failed(host):
    assert host.check_output("systemctl --failed --no-legend") == ""
    assert host.check_output("systemctl is-system-running") == "running"
    assert host.service("box").is_running
    for unit in ("box", "gurtos-status"):
        assert host.check_output(f"systemctl show --value -p NRestarts {unit}") == "0"


def test_idle_memory_is_under_250_mb_with_ssh(box):
    assert int(box.run_shell("free --bytes | awk '/^Mem/ { print $3 }'")) < 250_000_000


def test_portal_assets_and_completion_are_installed(box):
    page = box.run_shell("curl -sSfL 127.0.0.1:7700/settings/updates")
    assert f"GurtOS {__version__}" in page
    assets = re.findall('"(/static/[^"]+)"', page)
    assert len(assets) >= 2
    for asset in assets:
        box.run_shell(f"curl -sSf 127.0.0.1:7700{asset}")
    load = ". /usr/share/bash-completion/bash_completion; _comp_load box; complete -p box"
    assert "argcomplete" in box.run_shell(f"bash -c '{load}'")


def test_health_reports_id_version_and_edition(box):
    assert box.call_api("GET", "/health") == {
        "ok": True,
        "id": box.run_shell("hostname"),
        "version": __version__,
        "edition": "server",
    }


def test_console_shows_the_error_for_a_readable_vault(box):
    offset = len(box.guest.machine.console)
    box.run_shell("chmod 644 /etc/box/vault.env; ! systemctl restart box")
    box.guest.machine.wait_for_console("can be read by someone other than root", after=offset)


def test_service_start_does_not_wait_for_the_network(host):
    dependencies = host.check_output(
        "systemctl list-dependencies --after --all --plain box"
    ).split()
    assert {"gurtos-identity.service", "nftables.service"} <= set(dependencies)
    assert host.run("systemctl is-active network-online.target").stdout == "inactive\n"


def test_the_system_is_read_only_and_verified(host):
    usr = host.mount_point("/usr")
    assert (usr.device, usr.filesystem) == ("/dev/mapper/usr", "erofs")
    assert "Read-only file system" in host.run("touch /usr/bin/new").stderr
    assert "verified" in host.check_output("veritysetup status usr")


def test_disk_has_two_slots_and_a_data_partition(box):
    listing = json.loads(box.run_shell("lsblk --json --bytes -o NAME,PARTLABEL,SIZE /dev/vda"))
    disk = listing["blockdevices"][0]
    *fixed, data = [(part["partlabel"], part["size"]) for part in disk["children"]]
    assert fixed == [
        ("gurtos-esp", 2 * GIB),
        (f"gurtos_{__version__}_verity", GIB // 16),
        (f"gurtos_{__version__}", 4 * GIB),
        ("_empty", GIB // 16),
        ("_empty", 4 * GIB),
    ]
    assert data[0] == "gurtos-data"
    assert data[1] > disk["size"] - 11 * GIB
    assert box.host.mount_point("/").filesystem == "btrfs"
    box.run_shell("btrfs subvolume show /home; btrfs subvolume show /var/lib/box")


def test_files_have_the_expected_owners_and_modes(box):
    box.call_api("PATCH", "/settings", {"defaultBudgetCents": 50})
    task = box.finish_task("echo hello > hello.txt")
    expected = {
        "/etc/box/identity.key": "600",
        "/etc/box/identity.pub": "644",
        "/etc/box/vault.env": "600",
        "/etc/nftables.conf": "644",
        "/var/lib/box/api.sock": "600",
        "/var/lib/box/ca": "700",
        "/var/lib/box/relay-ca.pem": "644",
        "/var/lib/box/settings.json": "600",
        "/var/lib/box/tasks": "711",
        f"/var/lib/box/tasks/{task}": "711",
        f"/var/lib/box/tasks/{task}/upper": "700",
        "/var/lib/box/views": "700",
        "/var/lib/box/workspaces": "700",
    }
    actual = box.run_shell(f"stat -c '%n %U %a' {' '.join(expected)}").splitlines()
    assert actual == [f"{path} root {mode}" for path, mode in expected.items()]
    assert box.host.file("/var/lib/box/api.port").content_string.strip() == "7700"


def test_a_view_is_visible_outside_the_service_and_after_its_restart(box):
    box.finish_task("echo hello > hello.txt")
    assert box.run_shell("cat /var/lib/box/views/home/hello.txt") == "hello"
    box.run_shell("systemctl restart box")
    assert box.run_shell("cat /var/lib/box/views/home/hello.txt") == "hello"


def test_killed_service_is_restarted(box):
    task = box.start_task("sleep infinity")
    box.wait_for_command("pgrep -x sleep")
    box.run_shell("systemctl kill --kill-whom=main --signal=KILL box")
    box.wait_for_command(
        "systemctl show -p NRestarts box | grep -qx NRestarts=1 && systemctl start box"
    )
    assert box.get_task(task)["state"] == "failed"
    assert box.host.run("pgrep -x sleep").failed


def test_python_compiles_nothing_at_start(box):
    imports = box.run_shell("PYTHONVERBOSE=1 box --help 2>&1 >/dev/null | grep 'code object from'")
    assert "/site-packages/box/" in imports
    assert [line for line in imports.splitlines() if not line.endswith(".pyc'")] == []
