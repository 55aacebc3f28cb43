"""The supported model providers."""

from box.providers import anthropic_messages
from box.providers.base import Provider, Route

_COMMON_HEADERS = ("anthropic-version", "anthropic-beta", "user-agent", "x-stainless-")

ANTHROPIC = Provider(
    api=anthropic_messages,
    key_name="ANTHROPIC_API_KEY",
    url_name="ANTHROPIC_BASE_URL",
    hosts=("api.anthropic.com",),
    key_header=("x-api-key", "{}"),
    routes={
        "POST /v1/messages": Route.PAID,
        "POST /v1/messages/count_tokens": Route.COUNT,
        "GET /v1/models": Route.READ,
    },
    header_prefixes=(*_COMMON_HEADERS, "x-app", "x-claude-code-"),
    allows_keyless_url=True,
)
FACTORY = Provider(
    api=anthropic_messages,
    key_name="FACTORY_API_KEY",
    url_name="FACTORY_API_BASE_URL",
    hosts=("api.factory.ai", "api.eu.factory.ai"),
    key_header=("authorization", "Bearer {}"),
    routes={
        "POST /api/llm/a/v1/messages": Route.PAID,
        # Droid reads these before it calls a model.
        "GET /api/cli/whoami": Route.READ,
        "GET /api/feature-flags": Route.READ,
        "GET /api/organization/managed-settings": Route.READ,
    },
    header_prefixes=(
        *_COMMON_HEADERS,
        *("x-factory-", "x-api-provider", "x-assistant-message-id", "x-client-version"),
        *("x-provider-routing-source", "x-session-id"),
    ),
)
