"""`add(a, b)` in Agno or LangChain, from JSON text to a checked result.

For each line of input it prints the seconds that one call took, over a short round.
"""

import json
import sys
import time


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def agno():
    from agno.tools.function import Function, FunctionCall

    function = Function(name="add", entrypoint=add)
    function.process_entrypoint()
    return lambda arguments: FunctionCall(function=function, arguments=arguments).execute().result


def langchain():
    from langchain_core.tools import tool

    return tool(add).invoke


call = {"agno": agno, "langchain": langchain}[sys.argv[1]]()
for _ in sys.stdin:
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < 0.02:
        assert call(json.loads('{"a": 2, "b": 40}')) == 42
        calls += 1
    print((time.perf_counter() - began) / calls, flush=True)
