import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.errors import ApplianceError
from appliance.installer.seed import Seed, parse_seed
from tools.seed import format_seed


@pytest.mark.parametrize(
    "content",
    [
        b"DISK=/dev/sda",
        b'\xef\xbb\xbf# the boot disk\r\n\r\ndisk = "/dev/sda"\r\n',
        b"export DISK='/dev/sda'  # the boot disk\n",
    ],
)
def test_seed_accepts_bom_crlf_quotes_and_comments(content):
    assert parse_seed(content) == Seed(disk="/dev/sda")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "has no DISK key"),
        (b"DISK=", "Line 1 "),
        (b"# disk\n/dev/sda\n", "Line 2 "),
        (b'DISK="/dev/sda', "Line 1 "),
        (b"DISC=/dev/sda", "unknown key 'DISC'"),
        (b"DISK=/dev/sda\ndisk=/dev/sdb", "sets DISK twice"),
        ("DISK=sda".encode("utf-16"), "not UTF-8"),
        (b"DISK=sda\nTOKEN=secret", "TOKEN must be 20 to 512"),
        (b"DISK=sda\nFEED=ftp://example.org", "invalid feed: Give a web address"),
        (b"DISK=sda\nNAME=" + b"n" * 101, "invalid name"),
        (b"DISK=sda\nENCRYPTION=yes", "one of tpm, passphrase, none"),
        (b"DISK=sda\nPASSPHRASE=short", "12 to 256 characters"),
        (
            b"DISK=sda\nENCRYPTION=None\nPASSPHRASE=a long passphrase",
            "conflicts with ENCRYPTION=none",
        ),
        (b"DISK=sda\nRECOVERY_KEY=password", "64 of the letters"),
        (b"DISK=sda\nPASSPHRASE=correct horse battery #9 staple", "Line 2 .* part of PASSPHRASE"),
        (b"DISK=sda\npassphrase=correct horse battery # staple", "part of PASSPHRASE"),
        (b"DISK=sda\nPASSPHRASE= #1 correct horse battery", "part of PASSPHRASE"),
        (b'DISK=sda\nPASSPHRASE="correct horse battery"#9', "part of PASSPHRASE"),
        (b"DISK=sda\nNAME=Server #2", "part of NAME"),
        (b'DISK=sda\nPASSPHRASE="correct horse battery\\n"', "control character"),
        (b'DISK=sda\nNAME="Attic\nENCRYPTION=none"', "control character"),
        (b"DISK=sda\nPASSPHRASE='correct horse\\\\battery'", "in single quotes"),
        (b"#" * 70_000, "larger than"),
    ],
)
def test_invalid_seed_is_rejected_with_reason(content, reason):
    with pytest.raises(ApplianceError, match=reason):
        parse_seed(content)


PASSPHRASES = st.text("an #'\"\\$=", max_size=8).map(lambda text: f"correct horse{text}9")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('PASSPHRASE="correct horse battery #9 staple" # note', "correct horse battery #9 staple"),
        ("PASSPHRASE='correct horse #9 C:\\new'", "correct horse #9 C:\\new"),
        ("PASSPHRASE=correct#horse $battery\\n", "correct#horse $battery\\n"),
    ],
)
def test_passphrase_is_parsed_verbatim(line, expected):
    assert parse_seed(f"DISK=sda #1\n{line}\n".encode()).passphrase == expected


@given(PASSPHRASES)
def test_unquoted_passphrase_is_parsed_verbatim_or_rejected(passphrase):
    content = f"DISK=sda\nPASSPHRASE={passphrase}\n".encode()
    if " #" in passphrase:
        with pytest.raises(ApplianceError, match="ambiguous"):
            parse_seed(content)
    else:
        assert parse_seed(content).passphrase == passphrase


@given(PASSPHRASES)
def test_seed_tool_round_trips_any_passphrase(passphrase):
    seed = Seed("sda", passphrase=passphrase)
    assert parse_seed(format_seed(seed).encode()) == seed
