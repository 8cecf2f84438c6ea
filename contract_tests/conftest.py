"""A real MCP client on the combined server, in each protocol era."""

import json
from contextlib import asynccontextmanager

import jsonschema
import mcp
import pytest

from holdwater.server import create_server


class Agent:
    """Calls tools as a model's client does, and holds every reply to the contract."""

    def __init__(self, client, tools):
        self.client, self.tools = client, tools

    async def call(self, tool, **arguments):
        reply = await self.client.call_tool(tool, arguments)
        text = reply.content[0].text
        assert not reply.is_error, text
        jsonschema.validate(reply.structured_content, self.tools[tool].output_schema)
        assert len(text) + len(json.dumps(reply.structured_content, ensure_ascii=False, allow_nan=False)) < 20_000
        self.text = text
        return reply.structured_content

    async def refused(self, tool, **arguments):
        reply = await self.client.call_tool(tool, arguments)
        assert reply.is_error
        return reply.content[0].text


@pytest.fixture(params=["auto", "legacy"], ids=["2026-07-28", "handshake"])
def era(request):
    return request.param


@pytest.fixture
def connect(era):
    @asynccontextmanager
    async def connected(server=None, **options):
        async with mcp.Client(server or create_server(), mode=era, **options) as client:
            assert (client.protocol_version >= "2026-07-28") == (era == "auto")
            yield Agent(client, {tool.name: tool for tool in (await client.list_tools()).tools})

    return connected
