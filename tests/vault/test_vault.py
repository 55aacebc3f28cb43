"""Reading and writing a hand-edited `vault.env`."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.errors import CannotStart, Conflict
from box.vault import parser
from box.vault.file import Vault


@pytest.fixture
def path(scratch_directory):
    return scratch_directory / "etc/vault.env"


@pytest.fixture
def vault(path):
    return Vault(path)


@pytest.mark.parametrize(
    "content",
    [
        b"KEY=sk-a#b$c==",
        b'KEY="sk-a#b$c=="\n',
        b"export KEY='sk-a#b$c==' # mine\n",
        b"\xef\xbb\xbfKEY=sk-a#b$c==\r\n\r\n",
        b"# caf\xe9\r\t KEY = sk-a#b$c==  \r",
        b"key=sk-a#b$c==\t# KEY=old\n",
        b"KEY=old\nKEY=sk-a#b$c==\nBLANK=\n#OFF=1\n",
        b"KEY=sk-a#b$c==\xc2\xa0\n",
        b'KEY="\xef\xbb\xbfsk-a#b$c=="\n',
        b"KEY=sk-a#b$c== #work\n",
        b"my keys\nsk-pasted-alone\nKEY=sk-a#b$c==\n",
    ],
)
def test_read_accepts_syntax_and_encoding_variants(vault, path, content):
    path.write_bytes(content)
    assert vault.read() == {"KEY": "sk-a#b$c=="}


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        (b"", "new", b"KEY=new\n"),
        (b"A=1", "new", b"A=1\nKEY=new\n"),
        (b"# caf\xe9\r\nA = '1'\r\n", "new", b"# caf\xe9\r\nA = '1'\r\nKEY=new\r\n"),
        (b"\xef\xbb\xbfKEY=old\nA=1\n", "new", b"\xef\xbb\xbfKEY=new\nA=1\n"),
        (b'\n export key = "o #ld"  # work\r\nA=1', "new", b"\n export KEY=new # work\r\nA=1"),
        (b'KEY="old"#work\n', "new", b"KEY=new #work\n"),
        (b"KEY= # fill in\n", "a b", b'KEY="a b" # fill in\n'),
        (b"KEY=1\n#KEY=2\nKEY_2=3\nKEY=4\n", "new", b"KEY=new\n#KEY=2\nKEY_2=3\n"),
        (b'A=1\n\n  KEY="two\nlines"\nsome words\n', None, b"A=1\n\nsome words\n"),
        (b"", "x\nB=2", b'KEY="x\\nB=2"\n'),
    ],
)
def test_write_preserves_unrelated_bytes(vault, path, before, value, after):
    path.write_bytes(before)
    vault.write("KEY", value)
    assert path.read_bytes() == after


LINES = ["", "# note", "A=1", "export B = 'b # b' # c", 'c="x\ny"', "A=", "\tB=2  ", "two words"]
VALUES = st.text(min_size=1).filter(lambda text: text[0] != "\ufeff") | st.text(
    "\\\"'#$= \r\nan", min_size=1
)


@given(
    st.lists(st.sampled_from(LINES)),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.lists(st.tuples(st.sampled_from("ABCD"), st.none() | VALUES)),
)
def test_edits_match_a_dictionary_model(lines, newline, edits):
    text = newline.join(lines)
    expected = parser.parse_values(text)
    for name, value in edits:
        text = parser.set_value(text, name, value)
        expected = {k: v for k, v in (expected | {name: value}).items() if v}
        assert parser.parse_values(text) == expected
    for other in ("# note", "two words"):
        assert text.count(other) == lines.count(other)


def test_a_phrase_is_never_truncated_at_a_number_sign(vault, path, caplog):
    path.write_text("KEY=correct horse #9 staple\n")
    assert vault.read() == {}
    assert "line 1" in caplog.text
    assert "spaces and # must be in quotes" in caplog.text
    vault.write("KEY", "correct horse #9 staple")
    assert vault.read() == {"KEY": "correct horse #9 staple"}


def test_an_invalid_line_is_logged_once_without_its_content(vault, path, caplog):
    path.write_text("A=1\n\nB: sk-secret\n")
    assert vault.read() == vault.read() == {"A": "1"}
    [message] = caplog.messages
    assert f"{path} has no valid KEY=value on line 3" in message
    assert "sk-secret" not in message


@pytest.mark.parametrize(
    ("content", "cause"), [(b'A=1\nB="open\n', "line 2"), ("A=1\n".encode("utf-16"), "UTF-8")]
)
def test_a_write_that_would_not_read_back_changes_nothing(vault, path, content, cause):
    path.write_bytes(content)
    with pytest.raises(Conflict, match=cause):
        vault.write("C", "a b")
    assert path.read_bytes() == content


@pytest.mark.parametrize(("uid", "mode"), [(0, 0o640), (0, 0o604), (1000, 0o600)])
def test_a_vault_readable_by_non_root_is_rejected(vault, path, uid, mode):
    assert path.stat().st_mode & 0o777 == 0o600
    os.chown(path, uid, 0)
    path.chmod(mode)
    with pytest.raises(CannotStart, match="chmod 600"):
        Vault(path)
