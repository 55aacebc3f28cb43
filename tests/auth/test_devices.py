"""Pairing codes and their rate limit, with a fake clock."""

from types import SimpleNamespace

import pytest

from box.auth.devices import Devices
from box.auth.pairing import CODE_LIFETIME_SECONDS, PairingCodes, PairingGrant
from box.errors import Forbidden, TooMany
from box.eventlog.log import EventLog
from box.eventlog.writer import LogWriter
from box.store.layout import Home

CONSOLE_GRANT = PairingGrant(owner=True, who="owner", device_id=None)


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
async def log(scratch_directory):
    log = EventLog(LogWriter(Home(scratch_directory), None))
    yield log
    await log.close()


@pytest.fixture
def codes(scratch_directory, log, clock):
    return PairingCodes(Devices(scratch_directory / "devices.json", log), log, lambda: clock.now)


@pytest.mark.parametrize(
    "retype",
    [
        str.lower,
        lambda code: code.replace("-", ""),
        lambda code: f" {' '.join(code)}\r\n",
        lambda code: code.replace("-", "\N{EN DASH}"),
        lambda code: code.replace("0", "o").replace("1", "l"),
        lambda code: "".join(chr(ord(letter) + 0xFEE0) for letter in code),
    ],
    ids=["lower", "joined", "spaced", "long dashes", "lookalikes", "full width"],
)
async def test_a_typed_code_is_normalized(codes, retype):
    while not {"0", "1"} <= set(code := await codes.issue_code(CONSOLE_GRANT)):
        pass
    assert (await codes.redeem_code(retype(code), "Phone", "here")).device.owner


async def test_a_code_expires(codes, clock):
    first, second = await codes.issue_code(CONSOLE_GRANT), await codes.issue_code(CONSOLE_GRANT)
    clock.now = CODE_LIFETIME_SECONDS - 1
    await codes.redeem_code(first, "In time", "here")
    clock.now = CODE_LIFETIME_SECONDS
    with pytest.raises(Forbidden):
        await codes.redeem_code(second, "Late", "here")


async def test_wrong_codes_are_rate_limited_per_source(codes, clock):
    first, second = await codes.issue_code(CONSOLE_GRANT), await codes.issue_code(CONSOLE_GRANT)
    for _ in range(10):
        with pytest.raises(Forbidden):
            await codes.redeem_code("", "Stranger", "there")
    for _ in range(1000):
        with pytest.raises(TooMany, match="10 s"):
            await codes.redeem_code(first, "Even with the right code", "there")
    await codes.redeem_code(second, "Elsewhere", "here")
    clock.now = 10
    await codes.redeem_code(first, "After the wait", "there")


async def test_continuous_code_renewal_is_logged_once(codes, clock, log):
    for clock.now in range(0, 86_400, 60):
        code = await codes.issue_code(CONSOLE_GRANT)
    assert log.head.seq == 1
    await codes.redeem_code(code, "Phone", "here")
