"""The `box` command."""

import sys

from box.cli.app import run_command


def main() -> None:
    sys.exit(run_command(sys.argv[1:]))
