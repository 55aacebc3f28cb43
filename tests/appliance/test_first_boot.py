"""The seed's state files and the status screen, against a real box service."""

import re

import pytest
import segno

from appliance.encryption.recovery import generate_recovery_key
from appliance.installer.seed import Seed, parse_seed
from appliance.installer.seed_sources import read_seed_file
from appliance.installer.seed_state import write_seed_state
from appliance.status.monitor import StatusMonitor, SystemStatus
from appliance.status.screen import render_status
from box.client import Local
from tools.seed import format_seed

SEED = Seed(
    "/dev/sda",
    'Zoë\'s "attic" \\n #1 $HOME',
    "t" * 20,
    "https://updates.example/feed",
    "passphrase",
    "it's a \\ #$long one",
    generate_recovery_key(),
)
CODE = "K7QM-2XWD-9HTC"


def test_seed_round_trips_with_txt_suffix_and_mixed_case(tmp_path):
    (tmp_path / "GurtOS.seed.TXT").write_text(format_seed(SEED))
    assert parse_seed(read_seed_file(tmp_path)) == SEED


def test_seed_sets_name_owner_token_and_feed(make_box, tmp_path):
    box = make_box()
    write_seed_state(SEED, box.home, tmp_path / "feed")
    assert SEED.token not in (box.home / "devices.json").read_text()
    box.start()
    response = box.call("GET", "/api/settings", headers={"Authorization": f"Bearer {SEED.token}"})
    assert response.expect_ok()["name"] == SEED.name
    assert (tmp_path / "feed").read_text().strip() == SEED.feed


def test_pairing_code_is_displayed_until_claimed_then_on_request(dedicated_box):
    monitor = StatusMonitor(Local(dedicated_box.home))
    initial_code = monitor.get_status().code
    assert monitor.get_status().code == initial_code
    dedicated_box.stop()
    assert "Waiting for the box service." in render_status(monitor.get_status())
    dedicated_box.start()
    device = dedicated_box.post("/api/pair", {"code": monitor.get_status().code, "name": "Phone"})[
        "device"
    ]
    assert device["owner"]
    assert monitor.get_status().code is None
    requested_code = monitor.get_status(request_code=True).code
    assert monitor.get_status().code == requested_code
    second = dedicated_box.post("/api/pair", {"code": requested_code, "name": "New phone"})[
        "device"
    ]
    assert monitor.get_status().code is None
    for owner_device in (device, second):
        dedicated_box.call("DELETE", f"/api/devices/{owner_device['id']}").expect_ok()
    assert monitor.get_status().code
    assert StatusMonitor(Local(dedicated_box.home), is_encrypted=True).get_status().code is None


def test_screen_displays_service_startup_error(dedicated_box):
    monitor = StatusMonitor(Local(dedicated_box.home))
    dedicated_box.stop()
    dedicated_box.vault.chmod(0o644)
    assert dedicated_box.run_command("serve").returncode == 1
    assert "can be read by someone other than root" in " ".join(render_status(monitor.get_status()))
    dedicated_box.vault.chmod(0o600)
    dedicated_box.start()
    dedicated_box.stop()
    assert monitor.get_status().notice is None


@pytest.mark.parametrize("address", ["192.168.100.200", f"[{':'.join(['fd12'] * 8)}]"])
def test_screen_fits_80_by_24_and_qr_code_encodes_pairing_url(address):
    fingerprint = ":".join(["AB"] * 32)
    status = SystemStatus(
        "GurtOS", "gurt-bf07fe", [address] * 5, "n" * 100, fingerprint, CODE, "news " * 90
    )
    lines = render_status(status)
    assert len(lines) < 24
    assert max(map(len, lines)) < 80
    qr_lines = [line[38:] for line in lines if re.search("[█▀▄]", line)]
    modules = [[int(c not in light) for c in row] for row in qr_lines for light in ("█▀", "█▄")]
    expected = segno.make_qr(f"https://{address}:7700/pair#{CODE}", error="l")
    assert modules[:-1] == [list(row) for row in expected.matrix_iter(border=2)]
