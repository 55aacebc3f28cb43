"""The `claude` worker: Claude Code."""

import json
from typing import Any

from box.workers import broker
from box.workers.config import WorkerConfig, format_tool_call
from box.workers.external_agent import (
    MAX_TIMEOUT_MS,
    AgentState,
    build_mcp_config,
    run_agent_program,
)

_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "SHELL": "/bin/bash",
    "API_TIMEOUT_MS": str(MAX_TIMEOUT_MS),
    "MCP_TOOL_TIMEOUT": str(MAX_TIMEOUT_MS),
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    "MCP_TIMEOUT": "120000",
    "MCP_CONNECTION_NONBLOCKING": "0",
}


def main() -> None:
    config = WorkerConfig.load()

    def build_command(session_id: str | None) -> list[str]:
        return [
            *("claude", "--print", "--verbose", "--output-format=stream-json"),
            # The sandbox is the boundary, and the owner reviews the result.
            "--dangerously-skip-permissions",
            f"--append-system-prompt={config.system_prompt}",
            f"--mcp-config={json.dumps(build_mcp_config(alwaysLoad=True))}",
            "--strict-mcp-config",
            # The proxy rejects server-side search, and the session is not interactive.
            "--disallowed-tools=WebSearch,AskUserQuestion",
            # The preflight request goes to a host that is not on the task's allowlist.
            '--settings={"skipWebFetchPreflight": true}',
            *([f"--model={config.model}"] if config.model else []),
            *([f"--resume={session_id}"] if session_id else []),
        ]

    run_agent_program(build_command, _ENVIRONMENT, config.prompt, _handle_event)


def _handle_event(event: dict[str, Any], state: AgentState) -> None:
    if isinstance(session_id := event.get("session_id"), str) and session_id:
        state.session_id = session_id
    match event:
        case {"type": "assistant", "message": {"content": list(blocks)}}:
            for block in blocks:
                _report_block(block)
        case {"type": "result"} if event.get("is_error"):
            reason = event.get("result") or event.get("errors") or ""
            state.error = " ".join(map(str, reason if isinstance(reason, list) else [reason]))
        case {"type": "result"}:
            state.summary = str(event.get("result") or "")


def _report_block(block: object) -> None:
    match block:
        case {"type": "text", "text": str(text)}:
            broker.report_step(text)
        case {"type": "tool_use", "name": str(name), "input": tool_input}:
            broker.report_step(format_tool_call(name, tool_input))
