"""Reading the usage figures in a Messages response."""

import json
from collections import Counter
from typing import Any

from box.providers.base import TokenCounts, Usage

BYTES_PER_TOKEN = 3
"""Used to estimate figures that the provider did not report. English has about four."""
_MAX_LINE_BYTES = 32 << 20


class MessagesMeter:
    def __init__(self, estimated_input_tokens: int, max_output_tokens: int) -> None:
        self._estimated_input_tokens = estimated_input_tokens
        self._max_output_tokens = max_output_tokens
        self._model: str | None = None
        self._reported: dict[str, Any] = {}
        self._is_final = False
        self._output_bytes = 0
        self._partial_line = bytearray()

    def read_chunk(self, chunk: bytes) -> None:
        *line_ends, remainder = chunk.split(b"\n")
        for line_end in line_ends:
            line, self._partial_line = self._partial_line + line_end, bytearray()
            if line.startswith(b"data:"):
                self._read_event(parse_object(line[5:]))
        if len(self._partial_line) < _MAX_LINE_BYTES:
            self._partial_line += remainder

    def read_body(self, body: bytes) -> None:
        self._output_bytes = len(body)
        self._read_message(parse_object(body), is_final=True)

    def get_usage(self) -> Usage:
        figures = {"input_tokens": self._estimated_input_tokens} | self._reported
        if not self._is_final:
            estimate = min(self._output_bytes // BYTES_PER_TOKEN, self._max_output_tokens)
            figures["output_tokens"] = max(get_count(figures, "output_tokens"), estimate)
        iterations = figures.get("iterations")
        return Usage(
            model=self._model,
            speed=str(figures.get("speed") or "") or None,
            tokens=_get_token_counts(figures),
            iterations=[
                (str(iteration.get("model") or "") or None, _get_token_counts(iteration))
                for iteration in (iterations if isinstance(iterations, list) else ())
                if isinstance(iteration, dict)
            ],
            is_estimated=not (self._is_final and "input_tokens" in self._reported),
        )

    def _read_event(self, event: dict[str, Any]) -> None:
        kind, delta = event.get("type"), event.get("delta")
        if kind == "message_start" and isinstance(event.get("message"), dict):
            self._read_message(event["message"], is_final=False)
        elif kind == "message_delta":
            self._read_message(event, is_final=True)
        elif kind == "content_block_delta" and isinstance(delta, dict):
            texts = (delta.get(key) for key in ("text", "thinking", "partial_json"))
            self._output_bytes += sum(len(str(t).encode(errors="replace")) for t in texts if t)

    def _read_message(self, message: dict[str, Any], *, is_final: bool) -> None:
        if isinstance(model := message.get("model"), str):
            self._model = model[:200]
        if isinstance(usage := message.get("usage"), dict):
            # Figures are cumulative, so a later null or zero does not replace an earlier value.
            reported = self._reported
            reported |= {k: v for k, v in usage.items() if v or (v == 0 and k not in reported)}
            self._is_final = is_final and "output_tokens" in usage


def get_count(figures: object, name: str) -> int:
    """Return `figures[name]`, or 0 if that is not a plausible number of tokens."""
    value = figures.get(name) if isinstance(figures, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0


def parse_object(data: bytes | bytearray) -> dict[str, Any]:
    """Return the JSON object in `data`, or an empty one if `data` holds anything else."""
    try:
        value = json.loads(data)
    except ValueError, RecursionError:
        return {}
    return value if isinstance(value, dict) else {}


def _get_token_counts(figures: dict[str, Any]) -> TokenCounts:
    hour_cache_tokens = get_count(figures.get("cache_creation"), "ephemeral_1h_input_tokens")
    return Counter(
        input=get_count(figures, "input_tokens"),
        output=get_count(figures, "output_tokens"),
        cacheRead=get_count(figures, "cache_read_input_tokens"),
        cacheWrite=max(get_count(figures, "cache_creation_input_tokens"), hour_cache_tokens),
        cacheWrite1h=hour_cache_tokens,
    )
