import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.errors import Invalid
from box.providers.anthropic_messages import create_meter, parse_request
from box.providers.pricing import calculate_charge, create_quote
from tests.support.agents import MODEL
from tools.provider_mock import wire

MILLION = 1_000_000
BY_URL = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


def create_request(*blocks, **fields):
    body = {"model": MODEL, "max_tokens": 100, "messages": [{"role": "user", "content": blocks}]}
    return parse_request(json.dumps(body | fields).encode())


def calculate_cents(usage, model=MODEL, **fields):
    meter = create_meter(0, 100)
    answer = {"model": model, "usage": {"input_tokens": 0, "output_tokens": 0} | usage}
    meter.read_body(json.dumps(answer).encode())
    return calculate_charge(create_request(**{"model": model} | fields), meter.get_usage()).cents


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"input_tokens": MILLION}, 300),
        ({"output_tokens": MILLION}, 1500),
        ({"cache_read_input_tokens": MILLION}, 30),
        ({"cache_creation_input_tokens": MILLION}, 375),
        (
            {
                "cache_creation_input_tokens": 2 * MILLION,
                "cache_creation": {"ephemeral_1h_input_tokens": MILLION},
            },
            975,
        ),
        (
            {
                "input_tokens": MILLION,
                "iterations": [
                    {"type": "compaction", "output_tokens": MILLION},
                    {"type": "message", "input_tokens": MILLION},
                ],
            },
            1800,
        ),
        ({"input_tokens": MILLION, "output_tokens": -5, "cache_creation": "?"}, 300),
    ],
)
def test_every_kind_of_token_has_its_price(usage, expected):
    assert calculate_cents(usage) == expected


def test_the_model_sets_the_price():
    usage = {"output_tokens": MILLION}
    assert calculate_cents(usage, f"anthropic/{MODEL}") == 1500
    assert calculate_cents(usage, "a-model-of-next-year") == 7500
    assert calculate_cents(usage | {"speed": "fast"}, "claude-opus-5-6") == 2 * calculate_cents(
        usage, "claude-opus-5-6"
    )


def test_a_response_without_usage_is_estimated_up_to_its_limits():
    meter = create_meter(1000, 100)
    meter.read_body(b"x" * 900)
    charge = calculate_charge(create_request(), meter.get_usage())
    assert (charge.cents, charge.is_estimated) == (0.45, True)


@given(st.lists(st.integers(0, 1500)), st.sampled_from([b"\n", b"\r\n"]))
def test_a_stream_reads_the_same_however_it_is_split(cuts, newline):
    usage = {"input_tokens": 7, "cache_read_input_tokens": 11, "output_tokens": 13}
    text = 'data: {"type":"message_delta","usage":{"output_tokens":0}}\n'
    message = {"content": [{"type": "text", "text": text}], "stop_reason": "", "usage": usage}
    stream = b"".join(map(wire.encode_event, wire.iter_events(message))).replace(b"\n", newline)
    meter, edges = create_meter(0, 100), [0, *sorted(cuts), None]
    for start, end in itertools.pairwise(edges):
        meter.read_chunk(stream[start:end])
    assert +meter.get_usage().tokens == {"input": 7, "cacheRead": 11, "output": 13}
    assert not meter.get_usage().is_estimated


@pytest.mark.parametrize(
    ("model", "input_tokens", "ttl", "expected_input_cents", "expected_output_cents"),
    [
        (MODEL, 100_000, "5m", 37.5, 1500),
        (MODEL, 100_000, "1h", 60, 1500),
        ("claude-sonnet-4-5", 200_000, "5m", 75, 1500),
        ("claude-sonnet-4-5", 200_002, "5m", 150.0015, 2250),
        ("a-model-of-next-year", 100_000, "5m", 187.5, 7500),
    ],
)
def test_a_quote_uses_cache_write_and_long_context_prices(
    model, input_tokens, ttl, expected_input_cents, expected_output_cents
):
    block = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral", "ttl": ttl}}
    quote = create_quote(create_request(block, model=model), input_tokens)
    assert quote.input_cents == pytest.approx(expected_input_cents)
    assert quote.cents_per_output_token * MILLION == pytest.approx(expected_output_cents)


def test_an_image_is_bounded_by_its_tokens_and_not_by_its_bytes():
    small, large = (
        create_request({"type": "image", "source": {"type": "base64", "data": "A" * size}})
        for size in (4, MILLION)
    )
    assert 4784 < small.max_input_tokens == large.max_input_tokens < 10_000


def test_each_tool_reference_is_bounded_by_the_definition():
    tools = [{"name": "a", "description": "x" * 10_000, "defer_loading": True}]
    references = [{"type": "tool_reference", "tool_name": "a"}] * 5
    assert create_request(*references, tools=tools).max_input_tokens > 50_000


def test_input_that_the_size_does_not_bound_is_quoted_as_a_full_context():
    document = create_request({"type": "document", "source": {"type": "base64"}})
    thread = create_request(thread={"type": "continue", "previous_message_id": "msg_1"})
    for request in (document, thread):
        assert create_quote(request, request.max_input_tokens).input_tokens == MILLION
    assert (thread.encode_token_count(), thread.list_prefixes()) == (None, [])


@pytest.mark.parametrize(
    "fields",
    [
        *({"max_tokens": value} for value in (-1, None, "5", 1.5, True, 10**400)),
        {"context_management": {"edits": [{"type": "compact_20260112"}]}},
        {"tools": [{"type": "tool_search_tool_regex_20251119"}]},
    ],
)
def test_a_request_with_no_cost_bound_is_refused(fields):
    with pytest.raises(Invalid, match="max_tokens"):
        create_request(**fields).check_bounded()


def test_fallbacks_are_removed():
    request = create_request(fallbacks=[{"model": "claude-opus-4-1", "max_tokens": 32_000}])
    assert json.loads(request.encode_body(100)) == json.loads(create_request().encode_body(100))


@given(st.integers(1024, 31_999), st.integers(2048, 31_999))
def test_the_thinking_budget_leaves_room_for_an_answer(thinking_tokens, limit):
    thinking = {"type": "enabled", "budget_tokens": thinking_tokens}
    request = create_request(max_tokens=32_000, thinking=thinking)
    assert request.min_output_tokens == 2048
    lowered = json.loads(request.encode_body(limit))["thinking"]["budget_tokens"]
    assert 1024 <= lowered <= min(thinking_tokens, limit - 1024)


def test_lowering_the_limit_preserves_all_text():
    block = {"type": "text", "text": 'é \ud800 "max_tokens": 100 \\'}
    body = json.loads(create_request(block).encode_body(50).decode())
    assert (body["max_tokens"], body["messages"][0]["content"]) == (50, [block])


def test_a_prefix_ignores_cache_breakpoints_but_not_content():
    def get_first_prefix(content, **fields):
        messages = [{"role": "user", "content": content}, {"role": "user", "content": "x" * 500}]
        return create_request(messages=messages, **fields).list_prefixes()[0]

    prefix = get_first_prefix("Hi")
    assert 500 < prefix.max_remaining_tokens < 600
    assert get_first_prefix([{"text": "Hi", "type": "text", "cache_control": {}}]) == prefix
    assert get_first_prefix("Ho").digest != prefix.digest
    assert get_first_prefix("Hi", system="Long").digest != prefix.digest


@pytest.mark.parametrize(
    ("blocks", "fields"),
    [
        ([BY_URL], {}),
        ([{"type": "tool_result", "content": [BY_URL]}], {}),
        ([{"type": "document", "source": {"type": "content", "content": [BY_URL]}}], {}),
        ([{"type": "document", "source": {"type": "file", "file_id": "file_1"}}], {}),
        (
            [{"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}}],
            {},
        ),
        ([], {"system": [BY_URL]}),
        ([], {"tools": [SEARCH]}),
        ([], {"tools": [{"type": "code_execution_20260120"}]}),
        ([], {"tools": [{"type": "a_tool_of_next_year"}]}),
        ([], {"tools": [{"type": "tool_of_next_year"}]}),
        ([], {"mcp_servers": [{"type": "url", "url": "https://example.com"}]}),
        ([], {"container": "container_1"}),
    ],
)
def test_what_would_make_the_provider_fetch_is_found(blocks, fields):
    assert create_request(*blocks, **fields).remote_feature


def test_data_that_only_looks_like_a_fetch_passes():
    tools = [{"name": "web_search", "input_schema": BY_URL}, {"type": "bash_20250124"}]
    blocks = [
        {"type": "tool_use", "input": BY_URL},
        {"type": "text", "text": json.dumps(BY_URL)},
        {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "a"}},
    ]
    assert create_request(*blocks, tools=tools).remote_feature is None


@pytest.mark.parametrize(
    "body", [b"[]", b"{}", b"\xff", b"[" * 100_000, b'{"model":"a","tools":[{}],"tools":[]}']
)
def test_a_body_that_cannot_be_parsed_is_refused(body):
    with pytest.raises(Invalid):
        parse_request(body)
