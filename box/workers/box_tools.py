"""Exposes the broker's tools and `ask_owner` to a model."""

import json
from typing import Any

from box.workers import broker

_ASK_OWNER_TOOL = {
    "name": "ask_owner",
    "description": "Ask the owner for an OK, and wait for their yes or no.",
    "input_schema": {
        "type": "object",
        "properties": {"question": {"type": "string", "description": "Answerable by yes or no"}},
        "required": ["question"],
    },
}


def list_definitions() -> list[dict[str, Any]]:
    broker_tools = [
        {
            "name": tool["name"],
            "description": tool["description"],
            "input_schema": tool["inputSchema"],
        }
        for tool in broker.send_request("tools")
    ]
    return [_ASK_OWNER_TOOL, *broker_tools]


def call_tool(name: str, tool_input: dict[str, Any]) -> tuple[str, bool]:
    """Return the tool result's text and its `is_error` flag."""
    try:
        if name == _ASK_OWNER_TOOL["name"]:
            approval = broker.send_request("ask", question=tool_input.get("question"))
            return f"The owner {approval['state']} it.", False
        result = broker.send_request("call", tool=name, input=tool_input)
    except broker.BrokerError as error:
        return str(error), True
    output = "" if result["output"] is None else f"\n{json.dumps(result['output'])}"
    return result["summary"] + output, not result["ok"]
