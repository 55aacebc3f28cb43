"""Bounding a call's input tokens as tightly as the remaining budget requires."""

import asyncio
import importlib
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from box.providers.base import ModelRequest, Usage
from box.providers.quote import Quote

# `load_pricing` imports this module on a thread before its first use.
lazy from box.providers.pricing import create_quote

_MAX_REMEMBERED_INPUTS = 256
# The provider documents its count as an estimate that can differ by a small amount.
_COUNT_MARGIN_FACTOR = 1.02
_COUNT_MARGIN_TOKENS = 32
# A count takes a round trip, so it must be able to raise the output limit by this factor.
_MIN_COUNT_GAIN = 1.5

_is_pricing_loaded = False


async def load_pricing() -> None:
    """Import `box.providers.pricing` without blocking the event loop."""
    global _is_pricing_loaded
    if not _is_pricing_loaded:
        await asyncio.to_thread(importlib.import_module, "box.providers.pricing")
        _is_pricing_loaded = True


@dataclass
class InputHistory:
    """What the provider's earlier responses showed about one task's inputs."""

    tokens_by_digest: dict[bytes, int] = field(default_factory=dict)
    trusts_counts: bool = True


class CostEstimator:
    """Quotes one call from the cheapest source that is tight enough.

    The sources are the request's size, the input tokens that the provider reported for an earlier
    part of the same conversation, and the provider's token counting route, in that order.
    Call `load_pricing` first.
    """

    def __init__(
        self,
        request: ModelRequest,
        history: InputHistory,
        count_tokens: Callable[[], Awaitable[int | None]],
    ) -> None:
        self._request = request
        self._history = history
        self._count_tokens = count_tokens
        self._input_digest: bytes | None = None
        self._prefix_tokens: int | None = None
        self._has_tried_count = False
        self._is_counted = False
        self.quote = self._create_quote(request.max_input_tokens)

    async def get_quote(self, available_cents: float) -> Quote:
        """Return a quote, tightened if that changes what `available_cents` can buy."""
        if self.quote.fit_output_tokens(available_cents) == self.quote.max_output_tokens:
            return self.quote
        if self._prefix_tokens is None:
            self._prefix_tokens = await self._apply_known_prefix()
        output_limit = self.quote.fit_output_tokens(available_cents)
        best_limit = self._create_quote(self._prefix_tokens).fit_output_tokens(available_cents)
        is_tight = output_limit is not None and (best_limit or 0) <= output_limit * _MIN_COUNT_GAIN
        if not (is_tight or self._has_tried_count) and self._history.trusts_counts:
            self._has_tried_count = True
            if token_count := await self._count_tokens():
                self._is_counted = True
                self._lower_bound(_add_margin(token_count))
        return self.quote

    def record_usage(self, usage: Usage) -> None:
        if usage.is_estimated:
            return
        if self._is_counted and usage.total_input_tokens > self.quote.input_tokens:
            self._history.trusts_counts = False  # Some gateways count with another tokenizer.
        if self._input_digest:
            remembered = self._history.tokens_by_digest
            remembered[self._input_digest] = usage.total_input_tokens
            if len(remembered) > _MAX_REMEMBERED_INPUTS:
                del remembered[next(iter(remembered))]

    async def _apply_known_prefix(self) -> int:
        """Return the tokens of the longest prefix that was sent before, or 0."""
        prefixes = await asyncio.to_thread(self._request.list_prefixes)
        self._input_digest = prefixes[-1].digest if prefixes else None
        for prefix in reversed(prefixes):
            if token_count := self._history.tokens_by_digest.get(prefix.digest):
                self._lower_bound(_add_margin(token_count) + prefix.max_remaining_tokens)
                return token_count
        return 0

    def _lower_bound(self, max_input_tokens: float) -> None:
        if max_input_tokens < self.quote.input_tokens:
            self.quote = self._create_quote(max_input_tokens)

    def _create_quote(self, max_input_tokens: float) -> Quote:
        return create_quote(self._request, max_input_tokens)


def _add_margin(token_count: int) -> int:
    return math.ceil(token_count * _COUNT_MARGIN_FACTOR) + _COUNT_MARGIN_TOKENS
