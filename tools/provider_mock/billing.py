"""An approximation of how the provider counts input tokens and caches prompts."""

import base64
import hashlib
import json
import math
import re
from dataclasses import dataclass, field

from .wire import Json, get_blocks

_BYTES_PER_TOKEN = 3.5
IMAGE_TOKENS = 2240
"""An A4 page that is 1,568 pixels high, at one token for each 28 by 28 pixels."""
PDF_PAGE_TOKENS = 3000
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")


@dataclass
class Billing:
    has_cache: bool = True
    """If false, nothing is ever read from the cache, so each call costs its worst case."""
    _cached_digests: set[bytes] = field(default_factory=set)

    def bill_input(self, request: Json) -> Json:
        """Return the input usage of `request`, and cache its input up to each breakpoint."""
        hasher = hashlib.sha256(request["model"].encode())
        total = read = cached = cached_for_hour = 0
        for block in _list_blocks(request):
            content = {key: value for key, value in block.items() if key != "cache_control"}
            hasher.update(json.dumps(content, sort_keys=True).encode())
            total += _count_block_tokens(content)
            if self.has_cache and hasher.digest() in self._cached_digests:
                read = total
            if control := block.get("cache_control"):
                self._cached_digests.add(hasher.digest())
                cached = total
                cached_for_hour = total if control.get("ttl") == "1h" else cached_for_hour
        read = min(read, cached)
        return {
            "input_tokens": total - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": {"ephemeral_1h_input_tokens": max(0, cached_for_hour - read)},
        }


def count_tokens(request: Json) -> int:
    return sum(map(_count_block_tokens, _list_blocks(request)))


def _list_blocks(request: Json) -> list[Json]:
    messages = [{"content": request.get("system", [])}, *request["messages"]]
    return [
        *request.get("tools", ()),
        *(block for message in messages for block in get_blocks(message)),
    ]


def _count_block_tokens(block: Json) -> int:
    if block.get("type") == "image":
        return IMAGE_TOKENS
    if block.get("type") == "document" and block["source"]["type"] == "base64":
        return PDF_PAGE_TOKENS * len(_PDF_PAGE.findall(base64.b64decode(block["source"]["data"])))
    if block.get("type") == "tool_result" and "content" in block:
        return 10 + sum(map(_count_block_tokens, get_blocks(block)))
    content = {key: value for key, value in block.items() if key != "cache_control"}
    return math.ceil(len(json.dumps(content, ensure_ascii=False).encode()) / _BYTES_PER_TOKEN)
