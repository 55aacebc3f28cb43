"""Runs a third-party agent program that prints its events as JSON Lines."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from box.workers import broker

MAX_TIMEOUT_MS = 2**31 - 1
"""The maximum delay of a JavaScript timer, nearly 25 days."""
_RESUME_PROMPT = (
    "You were interrupted while the owner decided on the budget. Carry on with the task."
)


@dataclass
class AgentState:
    session_id: str | None = None
    summary: str | None = None
    error: str | None = None


def build_mcp_config(**overrides: object) -> dict[str, Any]:
    server = {
        "type": "stdio",
        "command": sys.argv[0],
        "args": ["mcp_server"],
        "env": {"BOX_SOCKET": os.environ["BOX_SOCKET"]},
        "timeout": MAX_TIMEOUT_MS,
    }
    return {"mcpServers": {"box": server | overrides}}


def run_agent_program(
    build_command: Callable[[str | None], Sequence[str]],
    environment: Mapping[str, str],
    prompt: str,
    handle_event: Callable[[dict[str, Any], AgentState], None],
) -> None:
    """Run the program, and resume it if it exited during a budget approval.

    `build_command` receives the session id to resume, if any. `handle_event` receives each event.
    """
    state, approval_count = AgentState(), 0
    prompt = f"The task:\n{prompt}"  # a leading "/" would be parsed as a slash command
    while True:
        exit_status = _run_program(
            build_command(state.session_id),
            environment,
            prompt,
            lambda event: handle_event(event, state),
        )
        if exit_status == 0 and state.summary is not None:
            return broker.set_summary(state.summary)
        # Some of these programs' timeouts cannot be disabled, and an approval can take days.
        previous_count, approval_count = approval_count, broker.send_request("budget")["timesAsked"]
        if approval_count == previous_count:
            sys.exit(" ".join(state.error.split()) if state.error else exit_status or 1)
        state.summary = state.error = None
        prompt = _RESUME_PROMPT if state.session_id else prompt


def _run_program(
    argv: Sequence[str],
    environment: Mapping[str, str],
    prompt: str,
    handle_event: Callable[[dict[str, Any]], None],
) -> int:
    """Run `argv` with `prompt` on stdin, and return its exit status."""
    with tempfile.TemporaryFile() as prompt_file:
        prompt_file.write(prompt.encode())
        prompt_file.seek(0)
        with subprocess.Popen(
            argv, stdin=prompt_file, stdout=subprocess.PIPE, env={**os.environ, **environment}
        ) as process:
            for line in process.stdout or ():
                try:
                    event = json.loads(line)
                except ValueError, RecursionError:
                    event = None
                if isinstance(event, dict):
                    handle_event(event)
                else:
                    os.write(1, line)
    return process.returncode
