"""The `droid` worker: Factory's Droid."""

import json
from pathlib import Path
from typing import Any

from box.workers import broker
from box.workers.config import WorkerConfig, format_tool_call
from box.workers.external_agent import (
    MAX_TIMEOUT_MS,
    AgentState,
    build_mcp_config,
    run_agent_program,
)

_DEFAULT_MODEL = "claude-sonnet-5"
_ENVIRONMENT = {
    "FACTORY_DROID_AUTO_UPDATE_ENABLED": "false",
    "FACTORY_DISABLE_KEYRING": "true",
    "FACTORY_OTEL_ENABLED": "false",
    "SHELL": "/bin/bash",
}
_SETTINGS = {
    "cloudSessionSync": False,
    "llmRequestTimeout": MAX_TIMEOUT_MS,
    "subagentInactivityTimeout": MAX_TIMEOUT_MS,
}


def main() -> None:
    config, config_directory = WorkerConfig.load(), Path.home() / ".factory"
    config_directory.mkdir()
    (config_directory / "settings.json").write_text(json.dumps(_SETTINGS))
    (config_directory / "mcp.json").write_text(json.dumps(build_mcp_config()))

    def build_command(session_id: str | None) -> list[str]:
        return [
            *("droid", "exec", "--output-format=stream-json"),
            f"--model={config.model or _DEFAULT_MODEL}",
            # The sandbox is the boundary, and the owner reviews the result.
            "--skip-permissions-unsafe",
            f"--append-system-prompt={config.system_prompt}",
            # These tools make Factory's servers contact other hosts, which the proxy rejects.
            "--remove-tools=WebSearch,FetchUrl",
            # Unlike --session-id, --fork does not fetch the session from Factory.
            *([f"--fork={session_id}"] if session_id else []),
        ]

    run_agent_program(build_command, _ENVIRONMENT, config.prompt, _handle_event)


def _handle_event(event: dict[str, Any], state: AgentState) -> None:
    match event:
        case {"type": "system", "session_id": str(session_id)} if session_id:
            state.session_id = session_id
        case {"type": "message", "role": "assistant", "text": str(text)}:
            broker.report_step(text)
        case {"type": "tool_call", "toolName": str(name), "parameters": tool_input}:
            broker.report_step(format_tool_call(name, tool_input))
        case {"type": "error", "message": str(message)}:
            state.error = state.error or message
        case {"type": "completion"}:
            state.summary = str(event.get("finalText") or "")
