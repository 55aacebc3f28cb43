"""An MCP server on stdio that exposes the broker's tools."""

import asyncio
import os
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from box.workers import box_tools


async def _list_tools(context: object, request: object) -> types.ListToolsResult:
    definitions = await asyncio.to_thread(box_tools.list_definitions)
    return types.ListToolsResult(tools=[types.Tool(**definition) for definition in definitions])


async def _call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
    text, is_error = await asyncio.to_thread(box_tools.call_tool, call.name, call.arguments or {})
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


async def _serve_stdio() -> None:
    server: Server[Any] = Server("box", on_list_tools=_list_tools, on_call_tool=_call_tool)
    async with stdio_server() as (read_stream, write_stream):
        await server.run(read_stream, write_stream, server.create_initialization_options())
    os._exit(0)  # a thread may still be blocked on an approval


def main() -> None:
    asyncio.run(_serve_stdio())
