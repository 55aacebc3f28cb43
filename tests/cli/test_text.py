"""Escaping of untrusted text, table layout, and parsing of dollar amounts."""

import json
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from box import formatting
from box.cli import text
from box.errors import Invalid
from tests.support.gates import wait_for_approval

HOSTILE_TEXT = "[red]x[/red]\x1b]0;owned\x07\x1b[2J\x9b31m\u202etxt\rover"
ALLOWED_ESCAPES = re.compile(r"\x1b\[(0|1|2|3[1-6])m|\r\x1b\[K|\r\n")
arbitrary_text = st.text(
    st.characters(exclude_categories=()) | st.sampled_from("\x1b\n\t报e\u0301 ")
)


def test_control_sequences_are_escaped_in_every_command(cli, directory):
    post = 'curl -sf --unix-socket "$BOX_SOCKET" http://box/'
    script = f"""{post}step -d '{json.dumps({"text": HOSTILE_TEXT})}'
        {post}ask -d '{json.dumps({"question": HOSTILE_TEXT})}'
        n='{HOSTILE_TEXT.replace("/", "")}'
        echo '{HOSTILE_TEXT}' > "$n"; echo '{HOSTILE_TEXT}'; exit 1"""
    task = cli.box.submit_task(script, folder=directory, title=HOSTILE_TEXT)
    wait_for_approval(cli.box, task)
    outputs = [
        cli.spawn_terminal(command, PAGER="").expect_exit() for command in ("approvals", "status")
    ]
    watch = cli.spawn_terminal("watch", task)
    watch.answer_prompt("OK?", "y")
    watch.answer_prompt("What now?", "l")
    outputs.append(watch.expect_exit(4))
    commands = [["tasks"], ["show", task], ["diff", task], ["log", "--task", task]]
    commands.append(["undo", "-y", task])
    outputs += [
        cli.spawn_terminal(*command, columns=300, PAGER="").expect_exit() for command in commands
    ]
    outputs.append(
        cli.spawn_terminal("run", "--worker=script", "true", f"/{HOSTILE_TEXT}").expect_exit(6)
    )
    for output in outputs:
        assert r"[red]x[/red]\x1b]0;owned\x07" in output
        assert ALLOWED_ESCAPES.sub("", output).isprintable()
    assert cli.run_json("show", task)["title"] == HOSTILE_TEXT


@given(arbitrary_text)
def test_rendered_lines_contain_no_control_characters(content):
    for paragraph_line in text.format_paragraph(content, "? "):
        for line in text.wrap_line(paragraph_line, 30):
            rendered = text.render_line(line, colour=False)
            assert not {unicodedata.category(c) for c in rendered} & {"Cc", "Cs", "Zl", "Zp"}


@given(st.lists(st.tuples(arbitrary_text, arbitrary_text), max_size=4), st.integers(30, 100))
def test_a_table_fits_its_terminal(rows, max_width):
    for line in text.format_table(["A", "B"], rows, max_width, ["A", "B"]):
        assert text.get_display_width(text.render_line(line, colour=False)) <= max_width


def test_non_latin_text_and_emoji_are_not_escaped():
    ordinary = "报告 café می\u200cخواهم 👩\u200d💻 a\u00a0b"  # noqa: RUF001
    assert formatting.escape_single_line(ordinary) == ordinary
    assert formatting.escape_single_line("caf\udce9") == r"caf\xe9"


@given(st.integers(0, 10**8))
def test_dollar_amounts_round_trip(cents):
    assert formatting.parse_dollars(f"{cents // 100}.{cents % 100:02}") == cents
    assert formatting.parse_dollars(formatting.format_dollars(cents)) == cents


@pytest.mark.parametrize(
    ("amount", "cents"),
    {
        "2": 200,
        " $2 ": 200,
        ".5": 50,
        "0,50": 50,
        "1,000": 100_000,
        "50c": 50,
        "3 USD": 300,
    }.items(),
)
def test_dollar_formats_are_parsed(amount, cents):
    assert formatting.parse_dollars(amount) == cents


@pytest.mark.parametrize("amount", ["", "$", ".", "-1", "0.505", "0,500", "1e3", "nan", "bash.50"])
def test_invalid_amounts_are_rejected(amount):
    with pytest.raises(Invalid):
        formatting.parse_dollars(amount)
