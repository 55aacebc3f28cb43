"""Speak for this task: report a step, ask for an OK, or call a tool."""

# This file is also installed as each task's `box` command, so it imports only the standard library.
# The module docstring is that command's help text.

import argparse
import json
import os
import socket
import sys
from contextlib import suppress
from typing import Any

_MAX_STEP_LENGTH = 4000
_MAX_SUMMARY_LENGTH = 20_000


class BrokerError(Exception):
    """The broker rejected the request or closed the connection."""


def send_request(action: str, **fields: object) -> Any:
    """POST `fields` to `/<action>`. There is no timeout, because an approval can take days."""
    body = json.dumps({name: value for name, value in fields.items() if value is not None}).encode()
    headers = f"POST /{action} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["BOX_SOCKET"])
        response_head = response_body = b""
        with suppress(ConnectionError), connection.makefile("rb") as response:
            connection.sendall(headers.encode() + body)
            response_head, _, response_body = response.read().partition(b"\r\n\r\n")
    if not response_head:
        raise BrokerError("The broker hung up. This task may have too many connections to it.")
    if response_head.split()[1] != b"200":
        raise BrokerError(json.loads(response_body)["error"])
    return json.loads(response_body)


def truncate_text(text: str, max_length: int) -> str:
    """Strip `text`, replace lone surrogates, and truncate it to `max_length` characters."""
    text = text.encode(errors="replace").decode().strip()
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def report_step(text: str) -> None:
    """Log a step. A rejection, such as `too_many_steps`, is ignored."""
    with suppress(BrokerError):
        send_request("step", text=truncate_text(text, _MAX_STEP_LENGTH))


def set_summary(text: str) -> None:
    send_request(
        "summary", text=truncate_text(text, _MAX_SUMMARY_LENGTH) or "Finished, and gave no summary."
    )


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="box", description=__doc__)
    commands = parser.add_subparsers(dest="action", required=True)
    step = commands.add_parser("step", help="report what the task is doing")
    summary = commands.add_parser("summary", help="set the task's summary")
    ask = commands.add_parser("ask", help="wait for an OK; exit 1 if it is denied")
    commands.add_parser("tools", help="list the task's tools as JSON")
    call = commands.add_parser("call", help="call a tool and print its output; exit 1 if it fails")
    for command in (step, summary, ask):
        command.add_argument("text", nargs="+")
    ask.add_argument("--cents", type=int, help="what it would cost")
    call.add_argument("tool")
    call.add_argument("input", nargs="?", default="{}", type=_parse_json, help="a JSON object")
    for command in (ask, call):
        command.add_argument("--key", help="sent again with the same key, it happens once")
    return parser


def _parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"not JSON: {error}") from None


def _run_command(arguments: argparse.Namespace) -> str | None:
    """Run the subcommand. Return an error message, or None on success."""
    text = " ".join(getattr(arguments, "text", ()))
    if arguments.action == "step":
        send_request("step", text=truncate_text(text, _MAX_STEP_LENGTH))
    elif arguments.action == "summary":
        set_summary(text)
    elif arguments.action == "ask":
        question = truncate_text(text, sys.maxsize)
        approval = send_request(
            "ask", question=question, costCents=arguments.cents, key=arguments.key
        )
        return None if approval["state"] == "approved" else f"Denied by {approval['by']}."
    elif arguments.action == "tools":
        print(json.dumps(send_request("tools"), indent=2))
    else:
        result = send_request("call", tool=arguments.tool, input=arguments.input, key=arguments.key)
        if not result["ok"]:
            return str(result["summary"])
        print(json.dumps(result["output"]))
    return None


if __name__ == "__main__":
    try:
        sys.exit(_run_command(_build_parser().parse_args()))
    except BrokerError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
