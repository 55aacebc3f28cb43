"""Command resolution, help and completion, without a running service."""

import subprocess

import pytest

from box.cli import parser
from box.cli.exits import UsageError
from tools.scratch.box import BOX


@pytest.mark.parametrize("name", parser.COMMANDS)
def test_every_command_prints_its_help(name, capsys):
    with pytest.raises(SystemExit) as raised:
        parser.parse_command_line(["help", *name.split()])
    output = capsys.readouterr().out
    assert raised.value.code == 0
    assert output.startswith(f"usage: box {name} ")
    assert parser.COMMANDS[name].handler.__doc__.partition("\n")[0] in " ".join(output.split())


@pytest.mark.parametrize(
    "line", ["--json vault remove A", "vault --json remove A", "vault remove --json A"]
)
def test_a_global_flag_is_accepted_in_any_position(line):
    command, arguments = parser.parse_command_line(line.split())
    assert (command.name, arguments) == ("vault remove", {"name": "A", "json": True})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("vault sett A", "There is no such command; did you mean `box vault set`?"),
        ("zzz", "There is no such command."),
        ("tasks --json=1", "Option --json takes no value."),
        ("tasks --key=1", "Unknown option --key."),
        ("show a b", "Too many arguments."),
    ],
)
def test_usage_errors_name_the_cause(line, expected):
    with pytest.raises(UsageError) as raised:
        parser.parse_command_line(line.split())
    assert str(raised.value).startswith(f"{expected} See `box")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("line", "expected"), [("box vault re", "remove"), ("box update apply --restart ne", "never")]
)
def test_subcommands_and_choices_are_completed(tmp_path, shell, line, expected):
    environment = {
        "_ARGCOMPLETE": "1",
        "_ARGCOMPLETE_SHELL": shell,
        "_ARGCOMPLETE_STDOUT_FILENAME": str(tmp_path / "candidates"),
        "COMP_LINE": line,
        "COMP_POINT": str(len(line)),
    }
    subprocess.run(BOX, env=environment, check=True)
    assert (tmp_path / "candidates").read_text().startswith(expected)
