"""Parsing a Messages request, bounding its size in tokens, and lowering its output limit."""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any

from box.errors import Invalid
from box.providers.anthropic_messages.usage import BYTES_PER_TOKEN
from box.providers.base import Prefix

Json = dict[str, Any]

# Tools that reach no other host. Any other type, including a future one, is assumed to do so.
_LOCAL_TOOLS = ("custom", "bash_", "text_editor_", "memory_", "computer_", "tool_search_tool_")
_REMOTE_KEYS = ("mcp_servers", "container")
_INLINE_SOURCES = ("base64", "text", "content")
# With these types, the provider samples more than once, and `max_tokens` limits each sample only.
_RESAMPLING_TYPES = ("compact_", "tool_search_tool_")
# The keys that the token counting route accepts and that can change the input.
_INPUT_KEYS = (
    *("model", "system", "tools", "tool_choice", "thinking", "output_config"),
    "context_management",
)
# Any key outside these might add input that a count would miss.
_COUNTABLE_KEYS = {
    *_INPUT_KEYS,
    *("messages", "max_tokens", "stream", "metadata", "stop_sequences", "cache_control"),
    *("temperature", "top_k", "top_p", "speed", "service_tier", "inference_geo", "fallbacks"),
}
_FREE_FORM_KEYS = ("input", "input_schema", "input_examples", "schema")

# Upper bounds on input that the request's bytes do not show.
_HIDDEN_PROMPT_TOKENS = 4000
_BUILT_IN_TOOL_TOKENS = 8000
_MESSAGE_TOKENS = 16
_IMAGE_TOKENS = 5000  # The provider scales a larger image down to 4,784 tokens.

_MIN_ANSWER_TOKENS = 1024
_MIN_THINKING_TOKENS = 1024  # The API's minimum for `thinking.budget_tokens`.


class MessagesRequest:
    def __init__(self, body: bytes) -> None:
        self._body = body
        self._fields: Json = json.loads(body.decode(), object_pairs_hook=_reject_duplicate_keys)
        fields = self._fields
        self.model = str(fields["model"])[:200]
        self.speed = str(fields.get("speed") or "standard")[:20]
        parts = list(_walk_objects([value for key, value in fields.items() if key != "tools"]))
        declared_tools = list(fields.get("tools") or ())
        # A tool can also be declared in the middle of a conversation.
        tools = [*declared_tools, *(part["definition"] for part in parts if "definition" in part)]
        tool_types = [tool.get("type") or "custom" for tool in tools]
        self.remote_feature = _find_remote_feature(fields, parts, tool_types)
        self._types = {*tool_types, *(str(part.get("type")) for part in parts)}
        self.writes_hour_cache = any(
            isinstance(control := part.get("cache_control"), dict)
            and control.get("ttl") not in (None, "5m")
            for part in (*parts, *tools)
        )

        self._reference_tokens = 0
        if "tool_reference" in self._types:  # Each one expands to a tool's definition.
            self._reference_tokens = max((len(_encode_json(tool)) for tool in tools), default=0)
        self._is_countable = all(key in _COUNTABLE_KEYS for key in fields if fields[key])
        built_in_tool_count = len(tool_types) - tool_types.count("custom")
        self.max_input_tokens = (
            self._bound_tokens(parts, len(body))
            + _HIDDEN_PROMPT_TOKENS
            + _BUILT_IN_TOOL_TOKENS * built_in_tool_count
            + (math.inf if fields.get("thread") else 0)  # The provider holds earlier turns.
        )
        self.estimated_input_tokens = len(body) // BYTES_PER_TOKEN

        max_tokens = fields.get("max_tokens")
        self.max_output_tokens = max_tokens if type(max_tokens) is int else -1
        thinking = fields.get("thinking")
        thinking_budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
        self._thinking_budget = thinking_budget if isinstance(thinking_budget, int) else 0
        useful_tokens = _MIN_ANSWER_TOKENS + (_MIN_THINKING_TOKENS if self._thinking_budget else 0)
        self.min_output_tokens = min(self.max_output_tokens, useful_tokens)

    def check_bounded(self) -> None:
        if not 0 <= self.max_output_tokens < 2**53:
            raise Invalid("invalid_request", "max_tokens must be a non-negative integer.")
        for kind in self._types:
            if kind.startswith(_RESAMPLING_TYPES):
                message = (
                    f"With {kind[:100]}, max_tokens does not limit the cost of the call, "
                    "so the task's budget could not be enforced. Remove it from the request."
                )
                raise Invalid("unbounded_cost", message)

    def encode_body(self, max_output_tokens: int) -> bytes:
        is_lowered = max_output_tokens < self.max_output_tokens
        if not is_lowered and "fallbacks" not in self._fields:
            return self._body
        fields: Json = self._fields | {"max_tokens": max_output_tokens}
        # A fallback is a further sample, at another model's price and with its own `max_tokens`.
        fields.pop("fallbacks", None)
        if is_lowered and self._thinking_budget > max(0, max_output_tokens - _MIN_ANSWER_TOKENS):
            # A power of two changes rarely, and each change invalidates the prompt cache.
            thinking_budget = 1 << (max_output_tokens // 2).bit_length() - 1
            fields["thinking"] = fields["thinking"] | {"budget_tokens": thinking_budget}
        return _encode_json(fields)

    def encode_token_count(self) -> bytes | None:
        if not self._is_countable:
            return None
        return _encode_json(self._get_input_fields() | {"messages": self._fields.get("messages")})

    def list_prefixes(self) -> list[Prefix]:
        messages = self._fields.get("messages")
        if not (self._is_countable and isinstance(messages, list)):
            return []
        hasher = hashlib.sha256(_encode_json(self._get_input_fields()))
        digests, bounds = [], []
        for message in messages:
            hasher.update(data := _encode_json(_normalize_message(message)))
            digests.append(hasher.digest())
            parts = list(_walk_objects(message))
            has_new_tool = any("definition" in part for part in parts)
            bounds.append(math.inf if has_new_tool else self._bound_tokens(parts, len(data)))
        prefixes, remaining_tokens = [], 0.0
        for digest, bound in zip(digests[::-1], bounds[::-1], strict=True):
            prefixes.append(Prefix(digest, remaining_tokens))
            remaining_tokens += bound + _MESSAGE_TOKENS
        return prefixes[::-1]

    def _get_input_fields(self) -> Json:
        return {key: self._fields[key] for key in _INPUT_KEYS if key in self._fields}

    def _bound_tokens(self, parts: list[Json], byte_count: int) -> float:
        """Bound the tokens of `byte_count` bytes of JSON that hold the objects `parts`."""
        token_count = byte_count  # A token of text is at least one byte long.
        for part in parts:
            source = part.get("source")
            if part.get("type") == "tool_reference":
                token_count += self._reference_tokens
            elif isinstance(source, dict) and source.get("type") == "base64":
                if part.get("type") != "image":
                    return math.inf  # A PDF is compressed, and each page is also an image.
                data = source.get("data")
                token_count += _IMAGE_TOKENS - (len(data) if isinstance(data, str) else 0)
        return token_count


def _find_remote_feature(fields: Json, parts: list[Json], tool_types: list[str]) -> str | None:
    sources = {part["source"].get("type") for part in parts if isinstance(part.get("source"), dict)}
    features = [
        *(key for key in _REMOTE_KEYS if fields.get(key)),
        *(f"the tool {kind}" for kind in tool_types if not kind.startswith(_LOCAL_TOOLS)),
        *(f"a source of type {kind}" for kind in sources if kind not in _INLINE_SOURCES),
    ]
    return features[0][:100] if features else None


def _normalize_message(message: Any) -> Any:
    """Remove the cache breakpoints, which clients move to the last message on each call."""
    content = message.get("content") if isinstance(message, dict) else None
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    if not isinstance(content, list):
        return message
    blocks = [
        {key: block[key] for key in sorted(block) if key != "cache_control"}
        if isinstance(block, dict)
        else block
        for block in content
    ]
    return message | {"content": blocks}


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Json:
    # The provider's parser might keep the other value.
    if len(value := dict(pairs)) != len(pairs):
        raise ValueError("a key appears twice")
    return value


def _walk_objects(value: Any) -> Iterator[Json]:
    """Yield each object in `value`, except in free-form JSON that only the model reads."""
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += value
        elif isinstance(value, dict):
            yield value
            stack += [child for key, child in value.items() if key not in _FREE_FORM_KEYS]


def _encode_json(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")  # A lone surrogate becomes a JSON escape.
