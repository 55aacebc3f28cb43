"""The command lines of `box` and `gurtos-app`, and the values in them."""

import argparse
import os
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import example
from hypothesis import strategies as st

from box.cli import app, parser, resolvers, text
from box.cli.commands import settings
from box.cli.exits import ExitCode, UsageError
from box.errors import BoxError, NotFound
from box.formatting import escape_single_line
from box.models.base import validate_request
from box.models.settings import Settings
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.desktop import load_app_module
from tests.fuzz.inputs import file_names, mutate_text, vary_formatting

COMMANDS = list(parser.COMMANDS.values())
SETTINGS = Settings().model_dump()
DESKTOP = load_app_module("arguments")
words = st.sampled_from(["", "-", "--", "-x", "--json", "a=b", "a--", "-1"]) | file_names


def get_destination(names, spec):
    return spec.get("dest", names[-1].lstrip("-").replace("-", "_"))


@st.composite
def draw_command_line(draw):
    """Return (command name, arguments, expected parsed values)."""
    command = draw(st.sampled_from([item for item in COMMANDS if item.arguments]))
    options, positionals, expected, accepts_positionals = [], [], {}, True
    for names, spec, _ in command.arguments:
        name = get_destination(names, spec)
        strategy = st.integers().map(str) if spec.get("type") is int else words
        values = st.sampled_from(spec["choices"]) if "choices" in spec else strategy
        convert, nargs = spec.get("type", str), spec.get("nargs")
        if not names[0].startswith("-"):
            min_count, max_count = {None: (1, 1), "?": (0, 1), "*": (0, 2), "+": (1, 2)}[nargs]
            drawn = draw(
                st.lists(values, min_size=min_count, max_size=max_count * accepts_positionals)
            )
            positionals, accepts_positionals = positionals + drawn, bool(drawn)
            if drawn:
                expected[name] = drawn if max_count > 1 else convert(drawn[0])
        elif name not in expected and draw(st.booleans()):
            if spec.get("action", "").startswith("store_"):
                options.append([draw(st.sampled_from(names))])
                expected[name] = spec.get("const", True)
                continue
            value = draw(values)
            separated = [] if value.startswith("-") else [[item, value] for item in names]
            options.append(draw(st.sampled_from([[f"{names[-1]}={value}"], *separated])))
            expected[name] = [value] if spec.get("action") == "append" else convert(value)
    options += draw(st.sampled_from([[], [["--json"]]]))
    separator_index = next(
        (index for index, word in enumerate(positionals) if word.startswith("-")), len(positionals)
    )
    separator_index = draw(st.integers(0, separator_index))
    line = [[word] for word in positionals[:separator_index]]
    for option in options:
        line.insert(draw(st.integers(0, len(line))), option)
    rest = ["--", *positionals[separator_index:]] if positionals[separator_index:] else []
    return command.name, [word for part in line for word in part] + rest, expected


@fuzz_with(draw_command_line())
@example(("keep", ["t", "--", "--"], {"paths": ["--"]}))
@example(("keep", ["t", "--json", "--", "-f"], {"paths": ["-f"]}))
@example(("run", ["x", "--title=--", "-b--"], {"title": "--", "budget": "--"}))
@example(("log", ["--task=--"], {"task": "--"}))
def test_arguments_parse_in_any_order(case):
    name, line, expected = case
    command, arguments = parser.parse_command_line([*name.split(), *line])
    assert (command.name, {key: arguments[key] for key in expected}) == (name, expected)


def mutate_command_lines(*samples):
    return mutate_text(*samples).map(lambda line: line.replace("\0", "").split(" ")[:200])


@fuzz_with(
    mutate_command_lines(
        "run -db 0.50 x ~/a --host=a.test", "--json vault set A", "log -n 5", "help keep"
    )
)
@example(["log", "-n--"])
def test_a_mutated_command_line_parses_or_raises_usage_error(line):
    try:
        with limit_resources():
            command, arguments = parser.parse_command_line(line)
    except UsageError as error:
        assert str(error).endswith("--help`.")  # noqa: PT017
    except SystemExit as system_exit:
        assert system_exit.code == 0  # noqa: PT017
    else:
        for names, spec, _ in command.arguments:
            value = arguments[get_destination(names, spec)]
            is_list = spec.get("nargs") in ("*", "+") or spec.get("action") == "append"
            assert value is None or isinstance(value, list) == is_list


@fuzz_with(
    st.sampled_from(["", "vault ", "vault remove A ", "tasks --key=", "tasks --json="]), words
)
@example("tasks --json=", "")
@example("tasks --help=", "")
@example("vault -- ", "")
@example("log -n 5 ", "")
def test_usage_errors_omit_unexpected_arguments(prefix, suffix):
    with pytest.raises(UsageError) as raised:
        parser.parse_command_line(f"{prefix}sk-9Zq7{suffix}".split(" ", prefix.count(" ")))
    assert "9Zq7" not in str(raised.value)


@fuzz_with(st.sampled_from(["log -n", "log --after", "tasks -n"]), mutate_text("40"))
@example(prefix="log -n", number="9" * 30)
def test_any_number_is_used_or_refused(box, monkeypatch, prefix, number):
    monkeypatch.setenv("BOX_HOME", str(box.home))
    assert app.run_command([*prefix.split(), number.replace("\0", "")]) in (
        ExitCode.OK,
        ExitCode.USAGE,
    )


def parse_setting(key, *raw_text):
    return settings._parse_value(Mock(), key, SETTINGS[key], list(raw_text), None)


@fuzz_with(
    st.sampled_from(sorted(SETTINGS)), mutate_text("on", "500", "$2", "a.test,b.test", "~/a")
)
def test_a_setting_is_rejected_or_round_trips(key, raw_text):
    with limit_resources(), suppress(BoxError):
        changed = validate_request({key: parse_setting(key, raw_text)}, Settings)
        assert validate_request(changed.model_dump(), Settings) == changed


@fuzz_with(
    vary_formatting("default-budget_cents"),
    vary_formatting("2.50 usd"),
    vary_formatting("250"),
    vary_formatting("off"),
)
def test_settings_parse_despite_case_and_whitespace(name, dollars, cents, off):
    key = settings._resolve_setting_key(name, SETTINGS)
    assert key == "defaultBudgetCents"
    assert parse_setting(key, dollars) == parse_setting(key, cents) == 250
    assert settings._parse_value(Mock(), "switch", True, [off], None) is False


@fuzz_with(mutate_text("t3k9x2a1b2", "t3k") | vary_formatting("t3k9x"))
def test_a_task_resolves_only_by_a_unique_id_prefix(raw_text):
    ids = ["t3k9x2a1b2", "t3kaaaaaaa"]
    matches = [item for item in ids if resolvers.matches_prefix(item, raw_text)]

    def list_tasks(*_, prefix, limit):
        return [{"id": item, "title": "Sort"} for item in ids if item.startswith(prefix)]

    resolve = partial(
        resolvers.resolve_task_id,
        SimpleNamespace(client=SimpleNamespace(call=list_tasks)),
        raw_text,
    )
    if len(matches) == 1:
        assert resolve() == matches[0]
    else:
        with pytest.raises(NotFound):
            resolve()


paths = st.lists(file_names, min_size=1, max_size=3).map("/".join)


@fuzz_with(paths, st.sampled_from(["./", "{root}/", "{root}//./", "../top/"]), st.booleans())
def test_a_changed_file_is_found_however_its_path_is_given(
    scratch_directory, monkeypatch, path, path_prefix, is_single_root
):
    (root := scratch_directory / "top").mkdir(exist_ok=True)
    monkeypatch.chdir(root)
    roots = {"top": str(root)} | (
        {} if is_single_root else {"other": str(scratch_directory / "other")}
    )
    listed = path if is_single_root else f"top/{path}"
    for raw_text in (path_prefix.format(root=root) + path, listed):
        assert (
            resolvers._resolve_change_path(raw_text, roots, [SimpleNamespace(path=listed)])
            == listed
        )


@fuzz_with(mutate_text("a/b", "./a/../a/b", "~/a", "~owner/a", "../a/b"))
def test_only_changed_paths_resolve(scratch_directory, monkeypatch, raw_text):
    monkeypatch.chdir(scratch_directory)
    raw_text, changes = raw_text.replace("\0", ""), [SimpleNamespace(path="a/b")]
    with limit_resources(), suppress(NotFound):
        resolved = resolvers._resolve_change_path(
            raw_text, {"top": str(scratch_directory)}, changes
        )
        assert resolved in ("a", "a/b") or (resolved, os.path.realpath(raw_text)) == (
            "",
            str(scratch_directory),
        )


@fuzz_with(mutate_text("One line of words,\r\n\tand 报告 in a second.\n"), st.integers(1, 40))
def test_wrapping_preserves_every_character(content, max_width):
    with limit_resources():
        wrapped = [
            line
            for item in text.format_paragraph(content)
            for line in text.wrap_line(item, max_width)
        ]
    rendered = "".join(text.render_line(line, colour=False) for line in wrapped)
    joined = content.strip("\r\n").replace("\r\n", "").replace("\n", "").replace("\t", "")
    assert "".join(rendered.split()) == "".join(escape_single_line(joined).split())


@fuzz_with(st.lists(paths.map("/{}".format), max_size=3))
def test_the_app_accepts_any_directory_paths(directories):
    assert DESKTOP.parse_arguments(["--new", *directories]).new == directories


@fuzz_with(
    mutate_command_lines("--task t3k9x2a1b2", "--settings=Keys", "--new a b", "--keep t3 --undo t3")
)
def test_the_app_options_are_mutually_exclusive(monkeypatch, line):
    monkeypatch.setattr(argparse.ArgumentParser, "_print_message", lambda *_: None)
    with limit_resources(), suppress(SystemExit):
        request = DESKTOP.parse_arguments(line)
        assert sum(map(bool, vars(request).values())) <= 1
        assert request.settings in (None, *DESKTOP.SETTINGS_PAGES)
