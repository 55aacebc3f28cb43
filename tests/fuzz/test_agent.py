"""The built-in agent's view and edit tools, and its parsing of Retry-After."""

import os
from unittest.mock import Mock

import anthropic
import pytest
from hypothesis import example
from hypothesis import strategies as st

from box.workers import conversation
from box.workers.local_tools import edit_file, view_file
from box.workers.media import ToolError
from box.workers.text_files import find_bom_encoding
from tests.fuzz.bounds import MAX_MEMORY_BYTES, fuzz_with, limit_resources
from tests.fuzz.inputs import mutate_text

newlines = st.sampled_from(["\n", "\r\n"])
lines = st.sampled_from(["a", " b\t", "报", "x" * 2000, "y" * 2001, "z" * 5000])


@fuzz_with(st.lists(lines, min_size=1, max_size=5), newlines, st.booleans())
@example(["y" * 2001], "\n", False)
def test_view_numbers_each_line_and_truncates_long_ones(
    scratch_directory, lines, newline, has_final_newline
):
    (file := scratch_directory / "file").write_bytes(
        (newline.join(lines) + newline * has_final_newline).encode()
    )
    assert view_file(str(file))[0]["text"].split("\n") == [
        f"{number}\t{line[:2000]}{'…' * (len(line) > 2000)}" for number, line in enumerate(lines, 1)
    ]


def test_view_of_a_huge_line_uses_bounded_memory(scratch_directory):
    (file := scratch_directory / "disk").write_text("a\n" * 4096)
    os.truncate(file, 2 * MAX_MEMORY_BYTES)
    with limit_resources(), pytest.raises(ToolError, match="is not text"):
        view_file(str(file), first=4097)


def is_unsafe_to_edit(prefix):
    """Return True if ASCII text after `prefix` may be binary data or part of another character."""
    is_utf8 = prefix.decode(errors="ignore").encode() == prefix
    is_ambiguous = find_bom_encoding(prefix) is not None or not prefix[-1:].isascii()
    return b"\0" in prefix or (not is_utf8 and is_ambiguous)


@fuzz_with(st.binary(max_size=20).map(lambda data: data.translate(None, b"\r\no")), newlines)
@example(b"caf\xe9 ", "\r\n")
@example("café".encode(), "\n")
def test_edit_preserves_other_bytes_and_line_endings(scratch_directory, padding, newline):
    original = padding + f"one{newline}two{newline}".encode() + padding
    (file := scratch_directory / "file").write_bytes(original)
    try:
        edit_file(str(file), "one\ntwo", "1\n2")
    except ToolError:
        assert is_unsafe_to_edit(padding)
        assert file.read_bytes() == original
    else:
        assert file.read_bytes() == padding + f"1{newline}2{newline}".encode() + padding


@fuzz_with(mutate_text("2.5", "Wed, 21 Oct 2026 07:28:00 GMT"))
@example("NaN")
def test_any_retry_after_header_gives_a_bounded_delay(header):
    response = Mock(status_code=429, headers={"retry-after": header})
    error = anthropic.APIStatusError("Later.", response=response, body=None)
    assert 0 <= conversation._get_retry_delay(error, 1) <= conversation._MAX_RETRY_DELAY_SECONDS
