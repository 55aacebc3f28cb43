"""The release's boot time and idle memory, compared with the same image without our units."""

import re

import pytest

from tools.guest import install_seeded
from tools.qemu import MachineConfig, create_machine, run_machine

# A release has no shell, so a unit that is passed as a credential takes the measurement. The TPM
# does not unseal on a boot that imports credentials, so this disk is not encrypted.
IMPORT_CREDENTIALS = (
    "-smbios",
    "type=11,value=io.systemd.stub.kernel-cmdline-extra=systemd.import_credentials=yes",
)
MEASURE_UNIT = """
[Service]
ExecStart=sh -c 'systemctl is-system-running --wait; sleep 10; \
    (systemd-analyze; free --bytes) >/dev/ttyS0'
"""
PROBE = {
    "systemd.extra-unit.measure.service": MEASURE_UNIT,
    "systemd.unit-dropin.multi-user.target": "[Unit]\nWants=measure.service\n",
}
WITHOUT_GURTOS_UNITS = {
    f"systemd.unit-dropin.{unit}.service": "[Unit]\nConditionPathExists=/nonexistent\n"
    for unit in ("box", "gurtos-encryption", "gurtos-identity", "gurtos-status", "nftables")
}


def measure_boot(directory, credentials):
    setup = MachineConfig(
        credentials=PROBE | credentials, extra_options=[IMPORT_CREDENTIALS], tpm=False
    )
    with run_machine(directory, setup) as machine:
        machine.wait_for_console("Swap:")
        seconds = re.search(r"\(userspace\) = (.*s)", machine.console)[1]
        used_bytes = int(re.search(r"Mem: +\d+ +(\d+)", machine.console)[1])
        machine.shut_down()
    return seconds, used_bytes


@pytest.mark.slow
def test_the_release_idles_under_250_mb(release_iso, tmp_path):
    create_machine(tmp_path, secure_boot="off")
    install_seeded(tmp_path, MachineConfig(iso=release_iso, tpm=False), "DISK=vda\nENCRYPTION=none")
    boots = {"first boot": {}, "later boot": {}, "without our units": WITHOUT_GURTOS_UNITS}
    used_bytes = {}
    for name, credentials in boots.items():
        seconds, used_bytes[name] = measure_boot(tmp_path, credentials)
        print(f"{name}: {seconds}, {used_bytes[name] / 1e6:.0f} MB")
    assert used_bytes["without our units"] < used_bytes["later boot"]
    assert max(used_bytes.values()) < 250_000_000
