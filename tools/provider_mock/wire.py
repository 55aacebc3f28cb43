"""The Messages API's request validation and streaming format."""

import json
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}
COUNT_KEYS = {
    *("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config"),
    *("cache_control", "context_management", "speed"),
}
"""The keys that the token counting route accepts."""
_CHUNK_LENGTH = 24


def build_error(status: int, message: str) -> Json:
    return {"type": "error", "error": {"type": ERROR_TYPES[status], "message": message}}


def get_blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def find_request_error(request: Json) -> str | None:
    """Return the message with which the real API would reject `request`, or None."""
    if missing := {"model", "max_tokens", "messages"} - request.keys():
        return f"{missing.pop()}: Field required"
    if json.dumps(request).count('"cache_control": {') > 4:
        return "A request takes at most 4 blocks with cache_control"
    thinking_budget = request.get("thinking", {}).get("budget_tokens")
    if thinking_budget is not None and not 1024 <= thinking_budget < request["max_tokens"]:
        return "thinking.budget_tokens: must be at least 1024 and less than max_tokens"
    pending_ids: set[str] = set()
    for message in request["messages"]:
        blocks = get_blocks(message)
        if message["role"] == "system":
            continue
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            return "messages: content must not be blank"
        if pending_ids != {b["tool_use_id"] for b in blocks if b["type"] == "tool_result"}:
            return "messages: each tool_use needs its tool_result in the next message"
        pending_ids = {block["id"] for block in blocks if block["type"] == "tool_use"}
    return None


def iter_events(message: Json) -> Iterator[Json]:
    usage = message["usage"]
    start: Json = message | {
        "content": [],
        "stop_reason": None,
        "usage": usage | {"output_tokens": 1},
    }
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, kind, key, text = block | {"text": ""}, "text_delta", "text", block["text"]
        elif block["type"] == "thinking":
            empty, text = block | {"thinking": "", "signature": ""}, block["thinking"]
            kind, key = "thinking_delta", "thinking"
        else:
            empty, text = block | {"input": {}}, json.dumps(block["input"])
            kind, key = "input_json_delta", "partial_json"
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for offset in range(0, len(text), _CHUNK_LENGTH):
            delta = {"type": kind, key: text[offset : offset + _CHUNK_LENGTH]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if "signature" in block:
            delta = {"type": "signature_delta", "signature": block["signature"]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


def encode_event(event: Json) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
