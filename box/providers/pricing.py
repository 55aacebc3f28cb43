"""The price of a model call. The table is large, so this module is imported on first use."""

import time
from collections import Counter
from functools import lru_cache

import genai_prices
from genai_prices.data import providers

from box.providers.base import Charge, ModelRequest, TokenCounts, Usage
from box.providers.quote import Quote

_DEFAULT_CONTEXT_TOKENS = 1_000_000
# Rates rise with the input's length. They are cached for each multiple of this many tokens.
_RATE_STEP_TOKENS = 4000
# Some rates depend on the date or on the time of day.
_RATE_CACHE_SECONDS = 900
_SAMPLE_USAGE = genai_prices.Usage(input_tokens=1000, output_tokens=1000)


def calculate_charge(request: ModelRequest, usage: Usage) -> Charge:
    names = (usage.model or request.model, request.model)
    model = next(filter(_find_listed_model, names), names[0])
    speed = usage.speed or request.speed
    iterations = [(name or model, tokens) for name, tokens in usage.iterations]
    # The totals omit some kinds of iteration, so the higher of the two sums applies.
    cents, tokens = max(
        (_sum_costs(parts, speed) for parts in ([(model, usage.tokens)], iterations)),
        key=lambda total: total[0],
    )
    return Charge(round(cents, 6), model, tokens, usage.is_estimated)


def create_quote(request: ModelRequest, max_input_tokens: float) -> Quote:
    """Price `request` for an input of `max_input_tokens`, which may be infinite."""
    input_tokens = int(min(max_input_tokens, _get_max_context_tokens(request.model)))
    input_rate, output_rate = _get_max_rates(
        request.model,
        request.speed,
        max(1, -(-input_tokens // _RATE_STEP_TOKENS)) * _RATE_STEP_TOKENS,
        request.writes_hour_cache,
        time.time() // _RATE_CACHE_SECONDS,
    )
    return Quote(
        model=request.model,
        input_tokens=input_tokens,
        input_cents=input_tokens * input_rate,
        cents_per_output_token=output_rate,
        min_output_tokens=request.min_output_tokens,
        max_output_tokens=request.max_output_tokens,
    )


@lru_cache(maxsize=256)
def _get_max_rates(
    model: str, speed: str, input_tokens: int, writes_hour_cache: bool, cache_period: float
) -> tuple[float, float]:
    """Return the highest cents per input token, and the cents per output token."""
    uncached = Counter(input=input_tokens)
    written = Counter(cacheWrite=input_tokens, cacheWrite1h=input_tokens * writes_hour_cache)
    uncached_cents, written_cents, total_cents = (
        _calculate_cents(model, tokens, speed)
        for tokens in (uncached, written, uncached + Counter(output=1000))
    )
    return max(uncached_cents, written_cents) / input_tokens, (total_cents - uncached_cents) / 1000


@lru_cache(maxsize=256)
def _get_max_context_tokens(model: str) -> int:
    """A beta header can extend a model's listed window, so this is never below the default."""
    provider, name = _find_listed_model(model) or _HIGHEST_PRICED_MODEL
    window = genai_prices.calc_price(_SAMPLE_USAGE, name, provider_id=provider).model.context_window
    return max(window or 0, _DEFAULT_CONTEXT_TOKENS)


def _sum_costs(parts: list[tuple[str, TokenCounts]], speed: str) -> tuple[float, dict[str, int]]:
    cents = sum(_calculate_cents(model, tokens, speed) for model, tokens in parts)
    return cents, dict(sum((tokens for _, tokens in parts), Counter()))


def _calculate_cents(model: str, tokens: TokenCounts, speed: str) -> float:
    usage = genai_prices.Usage(
        input_tokens=tokens["input"] + tokens["cacheRead"] + tokens["cacheWrite"],
        output_tokens=tokens["output"],
        cache_read_tokens=tokens["cacheRead"],
        cache_write_tokens=tokens["cacheWrite"],
        cache_write_1h_tokens=tokens["cacheWrite1h"],
    )
    provider, name = _find_listed_model(model) or _HIGHEST_PRICED_MODEL
    price = genai_prices.calc_price(
        usage, name, provider_id=provider, price_context={"speed": speed}
    )
    return float(price.total_price * 100)


@lru_cache(maxsize=256)
def _find_listed_model(model: str) -> tuple[str, str] | None:
    """Return the provider id and name of `model` in the table, ignoring a gateway's prefix."""
    name = model.rpartition("/")[2]
    try:
        price = genai_prices.calc_price(_SAMPLE_USAGE, name)
    except LookupError:
        return None
    return (price.provider.id, name) if price.total_price else None


def _find_highest_priced_model() -> tuple[str, str]:
    models = next(provider for provider in providers if provider.id == "anthropic").models
    names = [model.id for model in models if _find_listed_model(model.id)]
    return "anthropic", max(
        names, key=lambda name: genai_prices.calc_price(_SAMPLE_USAGE, name).total_price
    )


_HIGHEST_PRICED_MODEL = _find_highest_priced_model()
