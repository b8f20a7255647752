import asyncio

from agno.tools.mcp import MCPTools


async def main():
    async with MCPTools(command="toolbay --root . serve") as tools:  # then Agent(tools=[tools])
        print(list(tools.functions))
        print((await tools.functions["add"].entrypoint(a=2, b=40)).content)


asyncio.run(main())
