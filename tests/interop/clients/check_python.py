"""The Python SDK: both transports and both revisions, with a confirmation and an output schema."""

import asyncio

from harness import check_snippet, http_server, root
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


async def check(server, mode, revision):
    asked = []

    async def agree(_context, question):
        asked.append(question.message)
        return ElicitResult(action="accept", content={"confirm": True})

    async with Client(server, mode=mode, elicitation_callback=agree) as client:
        assert client.protocol_version == revision, client.protocol_version
        await client.list_tools()
        assert (await client.call_tool("tree", {"label": "a"})).structured_content == {"label": "a", "children": []}
        assert not (await client.call_tool("guarded", {"what": "this"})).is_error
        assert len(asked) == 1 and '"what": "this"' in asked[0], asked


check_snippet("python_sdk.py")
with root("fixture_kit"), http_server() as (_, url):
    for server in [url, StdioServerParameters(command="toolbay", args=["--root", ".", "serve"])]:
        asyncio.run(check(server, "legacy", "2025-11-25"))
        asyncio.run(check(server, "auto", "2026-07-28"))
