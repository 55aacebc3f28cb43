"""The commands, recipes, options and routes that a page mentions without running them exist."""

import io
import re
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from functools import cache
from itertools import pairwise, takewhile

import pytest

from box.api.routes import list_api_routes
from box.cli.parser import parse_command_line
from tests.guides.pages import PAGES
from tools.cache import CHECKOUT

JUSTFILE = (CHECKOUT / "Justfile").read_text()
RECIPES = dict(re.findall(r"^([a-z-]+)\b[^:\n]*:(?!=).*\n((?: .*\n)*)", JUSTFILE, re.MULTILINE))
TASK_COMMAND_MODULE = "box.workers.broker"
PROVIDER_ROUTE_PREFIX = "/api/llm/"

pytestmark = pytest.mark.parametrize("page", PAGES, ids=str)


def find_mentions(page, pattern):
    """Return the matches of `pattern` in code spans and in blocks with a `needs` mark."""
    blocks = [block.text.replace("\\\n", "") for block in page.blocks if "needs" in block.marks]
    return re.findall(pattern, "\n".join([*page.code_spans, *blocks]), re.MULTILINE)


def is_subcommand_name(argument):
    return re.fullmatch("[a-z][a-z-]*", argument)


def find_options(arguments):
    return re.findall(r"(?<![\w-])--?[a-z][a-z-]*", arguments)


def is_in_help(text, usage):
    return re.search(rf"(?<![\w-]){text}(?![\w-])", usage)


def get_box_help(subcommands):
    with redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
        parse_command_line([*subcommands, "--help"])
    return output.getvalue()


@cache
def get_tool_help(module, *subcommands):
    argv = [sys.executable, "-m", module, *subcommands, "--help"]
    return subprocess.check_output(argv, cwd=CHECKOUT, text=True)


@cache
def get_bench_usage():
    """Return the error for an unknown benchmark section, which lists the valid sections."""
    argv = [sys.executable, "-m", "bench", "?"]
    return subprocess.run(argv, cwd=CHECKOUT, text=True, capture_output=True).stderr


def is_task_subcommand(subcommands):
    task_subcommands = re.findall(r"^    (\w+)  ", get_tool_help(TASK_COMMAND_MODULE), re.MULTILINE)
    return bool(subcommands) and subcommands[0] in task_subcommands


def test_mentioned_box_commands_and_options_exist(page):
    for arguments in find_mentions(page, r"(?:^|^sudo |bin/)box ([^#|\n]+)"):
        subcommands = list(takewhile(is_subcommand_name, arguments.split()))
        usage = (
            get_tool_help(TASK_COMMAND_MODULE, subcommands[0])
            if is_task_subcommand(subcommands)
            else get_box_help(subcommands)
        )
        assert [name for name in find_options(arguments) if not is_in_help(name, usage)] == [], (
            arguments
        )


def test_mentioned_recipes_and_options_exist(page):
    for recipe, arguments in find_mentions(page, r"\./just ([a-z-]+)([^#|\n]*)"):
        assert recipe in RECIPES
        pairs = pairwise(["", *arguments.split()])
        subcommands = [
            word
            for previous, word in pairs
            if is_subcommand_name(word) and not previous.startswith("-")
        ]
        if recipe == "bench":
            assert [name for name in subcommands if not is_in_help(name, get_bench_usage())] == []
        elif tool := re.search(r'python -m (\S+) "\$@"', RECIPES[recipe]):
            names = [*subcommands, *find_options(arguments)]
            assert [name for name in names if not is_in_help(name, get_tool_help(tool[1]))] == []


def test_mentioned_api_routes_exist(page):
    routes = [(route.method, re.sub("{.*?}", "[^/]+", route.path)) for route in list_api_routes()]
    for method, path in find_mentions(page, r"(?:\b([A-Z]+) |7700|//box)(/api/[\w/.-]+)"):
        methods = [route_method for route_method, pattern in routes if re.fullmatch(pattern, path)]
        exists = method in methods if method else methods
        assert exists or path.startswith(PROVIDER_ROUTE_PREFIX), f"{method} {path}"
