import asyncio
from functools import cache

from aiohttp import web

from box.api.callers import Role
from box.api.openapi import build_openapi_document
from box.api.routes import list_api_routes
from box.api.routing import RequestContext, Routes, make_json_response
from box.models.base import to_json

routes = Routes()


@routes.add("GET /api/openapi.json", Role.DEVICE, response_media_type="application/json")
async def show_openapi(context: RequestContext) -> web.StreamResponse:
    """Return this OpenAPI document."""
    return make_json_response(await asyncio.to_thread(_serialize_document))


@cache
def _serialize_document() -> bytes:
    return to_json(build_openapi_document(list_api_routes()))
