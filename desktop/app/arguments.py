"""The command line of `gurtos-app`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

SETTINGS_PAGES = ("permissions", "keys", "budget", "devices", "updates", "disk")


def parse_arguments(arguments: Sequence[str]) -> Namespace:
    parser = ArgumentParser("gurtos-app", description="Start, review, keep and undo agents' tasks.")
    add_option = parser.add_mutually_exclusive_group().add_argument
    add_option("--task", metavar="ID", help="show a task")
    add_option("--new", metavar="FOLDER", nargs="*", help="describe a new task on these folders")
    add_option("--keep", metavar="ID", help="keep a task's changes, and show how that went")
    add_option("--undo", metavar="ID", help="ask whether to undo a task")
    add_option(
        "--settings",
        nargs="?",
        const=SETTINGS_PAGES[0],
        choices=SETTINGS_PAGES,
        type=str.lower,
        help="open GurtOS Settings",
    )
    return parser.parse_args(arguments)
