"""Hypothesis strategies that mutate valid input, so that it passes a parser's first checks."""

import json
import os
import re
from itertools import pairwise

from hypothesis import strategies as st

# Encoding this label as Punycode takes quadratic time.
LONG_LABEL = "".join(map(chr, range(0x4E00, 0x6000)))

_TOKEN_PATTERN = re.compile(rb"[\w.]+|.", re.DOTALL)
_EDGE_CASE_TOKENS = [
    *(b"", b"0", b"-1", b"-9", b"65536", b"%d" % 2**32, b"%d" % 2**63, b"9" * 5000, b"1_0", b"0x1"),
    *(b"1e999", b"1e900000", b"NaN", b"Infinity", b"null", b"true", b"[]", b"{}", b"[" * 5000),
    *(b"\r\n", b"\n", b"\r", b"\0", b"\xff", b"\\ud800", b"%ff", b"..", b"::", b"x" * 300),
    *(bytes([byte]) for byte in b" \t\"'\\/#=:;,@%*?[]-+"),
    *(character.encode() for character in "é²٣ß。\u2028\ufeff"),
    LONG_LABEL.encode(),
]
_EDGE_CASE_VALUES = [
    None,
    True,
    0,
    -1,
    2**64,
    0.5,
    float("inf"),
    float("nan"),
    "",
    "\ud800",
    [],
    {},
]
_POSITIONS = st.integers(0, 2**16)


def _overwrite_byte(data, position, replacement):
    offset = position % (len(data) + 1)
    return data[:offset] + replacement + data[offset + 1 :]


def _truncate_bytes(data, position, _):
    return data[: position % (len(data) + 1)]


def _replace_token(data, position, replacement):
    tokens = _TOKEN_PATTERN.findall(data) or [b""]
    tokens[position % len(tokens)] = replacement
    return b"".join(tokens)


def _repeat_slice(data, position, repeat_count):
    offset = position % (len(data) + 1)
    return data[:offset] + data[offset : offset + 1 + position % 8] * repeat_count + data[offset:]


def _move_line(data, position, target_index):
    lines = data.splitlines(keepends=True) or [b""]
    line = lines.pop(position % len(lines))
    lines.insert(target_index % (len(lines) + 1), line)
    return b"".join(lines)


_EDITS = st.one_of(
    st.tuples(st.just(edit), _POSITIONS, argument)
    for edit, argument in [
        (_replace_token, st.sampled_from(_EDGE_CASE_TOKENS)),
        (_overwrite_byte, st.sampled_from(_EDGE_CASE_TOKENS)),
        (_overwrite_byte, st.binary(max_size=2)),
        (_repeat_slice, st.sampled_from([1, 2, 70, 3000])),
        (_move_line, _POSITIONS),
        (_truncate_bytes, st.none()),
    ]
)


def _apply_edits(data, edits):
    for edit, position, argument in edits:
        data = edit(data, position, argument)
    return data


def mutate_bytes(*samples):
    """Generate one of `samples` (bytes or strategies) with 1 to 3 byte, token or line edits."""
    sample_strategy = st.one_of(
        st.just(sample) if isinstance(sample, bytes) else sample for sample in samples
    )
    return st.builds(_apply_edits, sample_strategy, st.lists(_EDITS, min_size=1, max_size=3))


def mutate_text(*samples):
    """Like `mutate_bytes`, for text. Invalid UTF-8 is surrogate-escaped, as in `sys.argv`."""
    return mutate_bytes(*map(os.fsencode, samples)).map(os.fsdecode)


json_values = st.recursive(
    st.sampled_from(_EDGE_CASE_VALUES) | st.text(max_size=5),
    lambda children: (
        st.lists(children, max_size=2) | st.dictionaries(st.text(max_size=3), children)
    ),
    max_leaves=3,
)
_DELETE = object()


def _iter_members(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _iter_members(value[key])


def _apply_json_edits(sample, edits):
    value = json.loads(json.dumps(sample))
    for position, replacement in edits:
        if members := list(_iter_members(value)):
            container, key = members[position % len(members)]
            if replacement is _DELETE:
                del container[key]
            else:
                container[key] = json.loads(json.dumps(replacement))
    return value


def mutate_structure(*samples):
    """Generate one of the JSON `samples` with up to 3 members deleted or replaced."""
    edit = st.tuples(
        _POSITIONS, st.just(_DELETE) | st.sampled_from(_EDGE_CASE_VALUES) | json_values
    )
    return st.builds(_apply_json_edits, st.sampled_from(samples), st.lists(edit, max_size=3))


def encode_json(value):
    return json.dumps(value).encode()


def mutate_json(*samples):
    return mutate_structure(*samples).map(encode_json) | mutate_bytes(*map(encode_json, samples))


split_offsets = st.lists(_POSITIONS, max_size=6)


def split_into_chunks(data, split_offsets):
    boundaries = sorted({0, len(data), *(offset % (len(data) + 1) for offset in split_offsets)})
    return [data[start:end] for start, end in pairwise(boundaries)]


def remove_newlines(strategy):
    return strategy.map(lambda data: re.sub(rb"[\r\n]", b"", data))


file_names = (
    st.lists(
        st.sampled_from([*(bytes([byte]) for byte in b"ab \t\r\n\"'\\;%#-\xe9"), "报".encode()])
        | st.binary(min_size=1, max_size=2),
        min_size=1,
        max_size=6,
    )
    .map(b"".join)
    .filter(lambda name: not re.search(rb"[/\0]|\A\.\.?\Z", name))
    .map(os.fsdecode)
)


@st.composite
def vary_formatting(draw, text, quotes=("",)):
    """Generate `text` in varying case, with one of `quotes` and surrounding whitespace."""
    quote, whitespace = draw(st.sampled_from(quotes)), st.text(" \t\r\n", max_size=2)
    cased_text = draw(st.sampled_from([text, text.upper(), text.lower(), text.title()]))
    return f"{draw(whitespace)}{quote}{cased_text}{quote}{draw(whitespace)}"


@st.composite
def vary_env_file_format(draw, values):
    """Generate a KEY=value file of `values` with varying case, quotes, comments, BOM and EOL."""
    newline, lines = draw(st.sampled_from(["\n", "\r\n"])), []
    for key, value in values.items():
        prefix = draw(st.sampled_from(["", "  ", "export ", f"# A note{newline}", newline]))
        name = draw(st.sampled_from([key, key.lower(), key.title()]))
        equals = draw(st.sampled_from(["=", " = ", "= "]))
        quote = draw(st.sampled_from(["", "'", '"']))
        suffix = draw(st.sampled_from(["", " ", "\t", " # a note"]))
        lines.append(f"{prefix}{name}{equals}{quote}{value}{quote}{suffix}")
    bom, final_newline = draw(st.sampled_from(["", "\ufeff"])), draw(st.sampled_from(["", newline]))
    return bom + newline.join(lines) + final_newline
