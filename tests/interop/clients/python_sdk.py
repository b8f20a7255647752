import asyncio

from mcp import Client, StdioServerParameters


async def main():
    server = StdioServerParameters(command="toolbay", args=["--root", ".", "serve"])
    async with Client(server) as client:
        print([tool.name for tool in (await client.list_tools()).tools])
        print((await client.call_tool("add", {"a": 2, "b": 40})).content[0].text)


asyncio.run(main())
