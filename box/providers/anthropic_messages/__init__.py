"""Anthropic's Messages API. This module implements `ModelApi`."""

from box.errors import BoxError, Invalid
from box.models.base import to_json
from box.providers.anthropic_messages.request import MessagesRequest
from box.providers.anthropic_messages.usage import MessagesMeter, get_count, parse_object

_ERROR_TYPES = {400: "invalid_request_error", 403: "permission_error", 413: "request_too_large"}


def parse_request(body: bytes) -> MessagesRequest:
    try:
        return MessagesRequest(body)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        message = f"The body is not a Messages request ({type(error).__name__}: {error})."
        raise Invalid("invalid_request", message[:300]) from None


def parse_token_count(body: bytes) -> int | None:
    return get_count(parse_object(body), "input_tokens") or None


def create_meter(estimated_input_tokens: int, max_output_tokens: int) -> MessagesMeter:
    return MessagesMeter(estimated_input_tokens, max_output_tokens)


def encode_error(error: BoxError) -> bytes:
    details = {"type": _ERROR_TYPES.get(error.status, "api_error"), "message": str(error)}
    return to_json({"type": "error", "error": details, "code": error.code})
