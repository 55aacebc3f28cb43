"""The built-in agent's `view`, `edit` and `write` on files that are not plain UTF-8."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.workers.local_tools import edit_file, view_file, write_file
from box.workers.media import ToolError

BOM_ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
FORMATS = [
    *(("\ufeff", encoding, None) for encoding in BOM_ENCODINGS),
    ("", "utf-8", None),
    ("", "cp1252", "cp1252"),
    ("", "utf-16-le", "utf-16-le"),
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "menu.txt"


@pytest.mark.parametrize(("bom", "encoding", "argument"), FORMATS)
def test_view_and_edit_use_the_files_encoding(file, bom, encoding, argument):
    file.write_bytes(f"{bom}café\r\ncreme\r\n".encode(encoding))
    assert view_file(str(file), encoding=argument)[0]["text"] == "1\tcafé\n2\tcreme"
    edit_file(str(file), "é\ncreme", "é\ncrème €", argument)
    assert file.read_bytes() == f"{bom}café\r\ncrème €\r\n".encode(encoding)


@pytest.mark.parametrize("encoding", BOM_ENCODINGS)
def test_write_keeps_the_format_of_the_replaced_file(file, encoding):
    file.write_bytes("\ufeffcafé\r\n".encode(encoding))
    write_file(str(file), "crème\n")
    assert file.read_bytes() == "\ufeffcrème\r\n".encode(encoding)


def test_write_replaces_a_legacy_file_only_in_a_named_encoding(file):
    file.write_bytes(b"caf\xe9\r\n")
    assert "`encoding`" in view_file(str(file))[0]["text"]
    with pytest.raises(ToolError, match="not UTF-8"):
        write_file(str(file), "caf\ufffd\n")
    assert file.read_bytes() == b"caf\xe9\r\n"
    for encoding in ("cp1252", "utf-8"):
        write_file(str(file), "crème\n", encoding)
        assert file.read_bytes() == "crème\r\n".encode(encoding)


@pytest.mark.parametrize(
    ("data", "old", "new", "encoding", "expected_error"),
    [
        (b"caf\xe9 creme", "creme", "crème", None, "not UTF-8"),
        (b"creme caf\xe9", "creme", "crème", None, "not UTF-8"),
        (b"caf\xe9 creme", "creme", "crème", "utf-8", "not valid utf-8"),
        (b"caf\xe9 creme", "creme", "茶", "cp1252", "cp1252 has no '茶'"),
        ("café creme".encode(), "creme", "crème", "cp1252", "is UTF-8 and not cp1252"),
        ("表".encode("shift_jis"), "\\", "/", None, "inside a character"),
        ("a=1".encode("utf-16-le"), "1", "22", None, "not UTF-8"),
        (b"creme", "creme", "cr\udce8me", None, "utf-8 has no"),
    ],
)
def test_an_edit_that_would_corrupt_a_file_is_rejected(
    file, data, old, new, encoding, expected_error
):
    file.write_bytes(data)
    with pytest.raises(ToolError, match=expected_error):
        edit_file(str(file), old, new, encoding)
    assert file.read_bytes() == data


@given(
    st.sampled_from(
        [("café ", "cp1252"), ("表示", "shift_jis"), ("да ", "koi8-r"), ("é", "utf-8")]
    ),
    st.text("a\\è表д", max_size=3),
    st.booleans(),
)
def test_an_edit_never_mixes_encodings(file, sample, new, is_encoding_named):
    prefix, encoding = sample
    file.write_bytes(f"{prefix}old".encode(encoding))
    try:
        edit_file(str(file), "old", new, encoding if is_encoding_named else None)
    except ToolError:
        new = "old"
    assert file.read_bytes() == f"{prefix}{new}".encode(encoding)
