import asyncio

from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools


async def main():
    server = {"transport": "stdio", "command": "toolbay", "args": ["--root", ".", "serve"]}
    # One session keeps the toolkits' state; get_tools() would start a server for each call.
    async with MultiServerMCPClient({"toolbay": server}).session("toolbay") as session:
        tools = {tool.name: tool for tool in await load_mcp_tools(session)}
        print(list(tools))
        print((await tools["add"].ainvoke({"a": 2, "b": 40}))[0]["text"])


asyncio.run(main())
