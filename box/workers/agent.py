"""The built-in `agent` worker: a tool-use loop on the Anthropic API."""

import sys
from datetime import date

import anthropic
import httpx2
from anthropic.types import ToolUseBlock

from box.workers import box_tools, broker, local_tools
from box.workers.config import WorkerConfig, format_tool_call
from box.workers.conversation import (
    Conversation,
    IncompleteStreamError,
    get_error_message,
    get_text,
)
from box.workers.media import ContentBlock, ToolError, make_text_block

DEFAULT_MODEL = "claude-sonnet-5-6"
_TRUNCATION_NOTICE = (
    "Your answer reached its length limit, so no tool was run. Go on, in smaller pieces."
)


def main() -> None:
    try:
        broker.set_summary(_run_agent_loop(WorkerConfig.load()))
    except anthropic.AuthenticationError as error:
        sys.exit(
            "The API key was rejected. Check ANTHROPIC_API_KEY in the vault. "
            f"{get_error_message(error)}"
        )
    except (anthropic.APIError, httpx2.TransportError, IncompleteStreamError) as error:
        sys.exit(f"The model call failed. {get_error_message(error)}")


def _run_agent_loop(config: WorkerConfig) -> str:
    """Run the loop until the model stops calling tools, and return its final text."""
    system_prompt = f"{config.system_prompt}\nToday is {date.today()}."
    tools = [*local_tools.TOOL_DEFINITIONS, *box_tools.list_definitions()]
    conversation = Conversation(config.model or DEFAULT_MODEL, system_prompt, tools, config.prompt)
    user_content = [make_text_block(config.prompt)]
    while True:
        response = conversation.send_message(user_content)
        text = get_text(response)
        tool_uses = [block for block in response.content if block.type == "tool_use"]
        is_truncated = response.stop_reason in ("max_tokens", "model_context_window_exceeded")
        if response.stop_reason == "refusal":
            sys.exit(f"The model declined the task. {' '.join(text.split())}")
        if not tool_uses and not is_truncated:
            return text
        if text:
            broker.report_step(text)
        if is_truncated:  # the last tool call's input may be incomplete
            user_content = [
                _make_tool_result(tool_use, [make_text_block(_TRUNCATION_NOTICE)], True)
                for tool_use in tool_uses
            ]
        else:
            user_content = [
                _make_tool_result(tool_use, *_run_tool(tool_use)) for tool_use in tool_uses
            ]
        user_content = user_content or [make_text_block(_TRUNCATION_NOTICE)]


def _run_tool(tool_use: ToolUseBlock) -> tuple[list[ContentBlock], bool]:
    """Return the tool result's content and its `is_error` flag."""
    broker.report_step(format_tool_call(tool_use.name, tool_use.input))
    try:
        if tool := local_tools.TOOLS.get(tool_use.name):
            return tool(**tool_use.input), False
        text, is_error = box_tools.call_tool(tool_use.name, tool_use.input)
    except ToolError as error:
        text, is_error = str(error), True
    except Exception as error:  # the model supplied the input, and can correct it
        text, is_error = f"{type(error).__name__}: {error}", True
    return [make_text_block(text)], is_error


def _make_tool_result(
    tool_use: ToolUseBlock, content: list[ContentBlock], is_error: bool
) -> ContentBlock:
    return {
        "type": "tool_result",
        "tool_use_id": tool_use.id,
        "content": content,
        "is_error": is_error,
    }
