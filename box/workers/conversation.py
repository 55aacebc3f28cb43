"""The built-in agent's message history, with prompt caching, retries and context compaction."""

import json
import random
import re
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, cast

import anthropic
import httpx2
from anthropic.types import Message

from box.workers import broker
from box.workers.media import ContentBlock, make_text_block

_MAX_TOKENS = 32_000
_MAX_ATTEMPTS = 10
_MAX_RETRY_DELAY_SECONDS = 120
# Below the API's limits: a context of 200,000 tokens, a body of 32 MB, and 100 images.
_MAX_CONTEXT_TOKENS = 140_000
_MAX_MEDIA_BYTES = 16 << 20
_MAX_MEDIA_COUNT = 60
_CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
_SIZE_ERROR_PATTERN = re.compile(
    r"too long|too large|too many|too much|context (window|length|limit|size)"
)
_NOTES_INSTRUCTION = (
    "This conversation is about to be cleared. Use no tool. Write the notes that you will need in "
    "order to finish: what is done, what is left, and each fact that you would have to find again."
)
_RESUME_INSTRUCTION = (
    "This task is already under way, and the conversation so far was cleared. The files hold your "
    "changes, so continue from where you stopped, and do not repeat a step that succeeded."
)
# A request for notes misses the prompt cache, so a failed one is not repeated on every turn.
_NOTES_RETRY_TURNS = 5
_MAX_LISTED_TOOL_CALLS = 200
_MAX_TOOL_INPUT_LENGTH = 200


class IncompleteStreamError(Exception):
    def __str__(self) -> str:
        return "The response stream ended before `message_stop`."


class Conversation:
    def __init__(
        self, model: str, system_prompt: str, tools: list[dict[str, Any]], prompt: str
    ) -> None:
        # No timeout: the proxy delays a request during a budget approval, and aborts one that
        # stalls.
        self._client = anthropic.Anthropic(timeout=None, max_retries=0)
        self._base_request = {
            "model": model,
            "system": [make_text_block(system_prompt) | _CACHE_CONTROL],
            "tools": tools,
        }
        self._prompt = prompt
        self._messages: list[dict[str, Any]] = []
        self._context_tokens = 0
        self._turns_until_notes_retry = 0
        self._cleared_tool_calls: deque[str] = deque(maxlen=_MAX_LISTED_TOOL_CALLS)

    def send_message(self, blocks: list[ContentBlock]) -> Message:
        """Append a user message with `blocks`, and return the model's response."""
        self._messages.append({"role": "user", "content": blocks})
        self._turns_until_notes_retry -= 1
        if self._needs_compaction() and self._turns_until_notes_retry <= 0:
            self._compact_history()
        response = self._call_with_truncation()
        usage = response.usage
        token_counts = (
            usage.input_tokens,
            usage.cache_read_input_tokens,
            usage.cache_creation_input_tokens,
            usage.output_tokens,
        )
        self._context_tokens = sum(count or 0 for count in token_counts)
        # A model with a smaller context window needs compaction earlier.
        if response.stop_reason == "model_context_window_exceeded":
            self._context_tokens += _MAX_CONTEXT_TOKENS
        content = [
            block.to_dict(exclude_none=True)
            for block in response.content
            if block.type != "text" or block.text.strip()
        ]
        self._messages.append({"role": "assistant", "content": content or [make_text_block("")]})
        return response

    def _needs_compaction(self) -> bool:
        media = [
            block for result in self._iterate_tool_results() for block in _get_media_blocks(result)
        ]
        media_bytes = sum(len(block["source"]["data"]) for block in media)
        return (
            self._context_tokens > _MAX_CONTEXT_TOKENS
            or media_bytes > _MAX_MEDIA_BYTES
            or len(media) > _MAX_MEDIA_COUNT
        )

    def _compact_history(self) -> None:
        """Replace the history with the model's notes. Without complete notes, keep the history."""
        broker.report_step("Taking notes, to make room in a long conversation")
        if not (notes := self._request_notes()):
            broker.report_step("The model wrote no complete notes, so the conversation is kept")
            self._turns_until_notes_retry = _NOTES_RETRY_TURNS
            return
        # Notes can omit finished work, or be a refusal in prose, so the calls are listed too.
        self._cleared_tool_calls.extend(self._describe_tool_calls())
        texts = [
            self._prompt,
            f"{_RESUME_INSTRUCTION}\nYour notes on the work so far:\n{notes}",
            "\n".join(["Your latest tool calls, oldest first:", *self._cleared_tool_calls]),
        ]
        self._messages = [{"role": "user", "content": [make_text_block(text) for text in texts]}]

    def _request_notes(self) -> str:
        """Return "" if the response is empty, refused or truncated."""
        self._messages[-1]["content"].append(make_text_block(_NOTES_INSTRUCTION))
        try:
            response = self._call_with_truncation(tool_choice={"type": "none"})
        except anthropic.BadRequestError:
            return ""
        finally:
            self._messages[-1]["content"].pop()
        if response.stop_reason == "model_context_window_exceeded":
            self._drop_largest_results()
        return get_text(response) if response.stop_reason == "end_turn" else ""

    def _describe_tool_calls(self) -> Iterator[str]:
        failed_ids = {
            result["tool_use_id"] for result in self._iterate_tool_results() if result["is_error"]
        }
        for message in self._messages:
            for block in message["content"]:
                if block["type"] == "tool_use":
                    outcome = "failed" if block["id"] in failed_ids else "succeeded"
                    tool_input = json.dumps(block["input"], ensure_ascii=False)
                    yield f"{outcome}: {block['name']} {tool_input[:_MAX_TOOL_INPUT_LENGTH]}"

    def _call_with_truncation(self, **overrides: object) -> Message:
        """Call the model. If it rejects the request, drop tool results or media and retry."""
        while True:
            try:
                return self._call_with_retry(overrides)
            except (anthropic.BadRequestError, anthropic.RequestTooLargeError) as error:
                reason = get_error_message(error)
                if error.status_code == 413 or _SIZE_ERROR_PATTERN.search(reason.lower()):
                    is_reduced = self._drop_largest_results()
                else:
                    is_reduced = self._drop_newest_media(reason)
                if not is_reduced:
                    raise

    def _call_with_retry(self, overrides: dict[str, object]) -> Message:
        attempt = 0
        while True:
            try:
                return self._call_model(overrides)
            except (anthropic.APIError, httpx2.TransportError, IncompleteStreamError) as error:
                attempt += 1
                if attempt == _MAX_ATTEMPTS or (delay := _get_retry_delay(error, attempt)) is None:
                    raise
                broker.report_step(
                    f"Trying the model again in {delay:.0f} s. {get_error_message(error)}"
                )
                time.sleep(delay)

    def _call_model(self, overrides: dict[str, object]) -> Message:
        *previous_messages, last_message = self._messages
        cached_message = last_message | {
            "content": [*last_message["content"][:-1], last_message["content"][-1] | _CACHE_CONTROL]
        }
        request = {
            **self._base_request,
            "max_tokens": _MAX_TOKENS,
            "messages": [*previous_messages, cached_message],
            **overrides,
        }
        with self._client.messages.stream(**cast(Any, request)) as stream:
            if "message_stop" not in {event.type for event in stream}:
                raise IncompleteStreamError
            return stream.get_final_message()

    def _iterate_tool_results(self) -> Iterator[ContentBlock]:
        for message in self._messages:
            yield from (block for block in message["content"] if block["type"] == "tool_result")

    def _drop_largest_results(self) -> bool:
        """Replace the largest tool results to halve the total size.

        Return False if none is left.
        """
        placeholder = [
            make_text_block("[Left out to make room. If you need it, look at less at a time.]")
        ]
        sized_results = [
            (len(json.dumps(result["content"])), result)
            for result in self._iterate_tool_results()
            if result["content"] != placeholder
        ]
        excess_size = sum(size for size, _ in sized_results) / 2
        for size, result in sorted(sized_results, key=lambda pair: -pair[0]):
            if excess_size > 0:
                result["content"], excess_size = placeholder, excess_size - size
        # A thinking block's signature covers the preceding messages, which have now changed.
        for message in self._messages:
            blocks = [block for block in message["content"] if "thinking" not in block["type"]]
            message["content"] = blocks or [make_text_block("")]
        return bool(sized_results)

    def _drop_newest_media(self, reason: str) -> bool:
        """Remove the last message's images and PDFs. Return False if it has none."""
        results = [block for block in self._messages[-1]["content"] if _get_media_blocks(block)]
        for result in results:
            texts = [block for block in result["content"] if block["type"] == "text"]
            result["content"] = [*texts, make_text_block(f"[The API refused to show it: {reason}]")]
        return bool(results)


def get_text(message: Message) -> str:
    return "".join(block.text for block in message.content if block.type == "text").strip()


def get_error_message(error: Exception) -> str:
    body = getattr(error, "body", None)
    details = body.get("error") if isinstance(body, dict) else None
    reason = details.get("message") if isinstance(details, dict) else details
    return " ".join(str(reason or error).split())


def _get_media_blocks(result: ContentBlock) -> list[ContentBlock]:
    return [block for block in result.get("content", ()) if "source" in block]


def _get_retry_delay(error: Exception, attempt: int) -> float | None:
    """Return the delay in seconds before the next attempt, or None if `error` is permanent."""
    delay = min(2.0 ** (attempt - 2), 30) * random.uniform(0.75, 1)
    if not isinstance(error, anthropic.APIStatusError):
        return delay
    # An error event in the middle of a stream has status 200.
    if error.status_code not in (200, 408, 409, 429) and error.status_code < 500:
        return None
    try:
        return max(0, min(float(error.response.headers["retry-after"]), _MAX_RETRY_DELAY_SECONDS))
    except KeyError, ValueError:
        return delay
