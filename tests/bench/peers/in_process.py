"""`add(a, b)` in Agno or LangChain, from JSON text to a checked result; or an echo in Extism.

For each line of input it prints the seconds that one call took, over a short round.
"""

import json
import sys
import time
from pathlib import Path

ADD = '{"a": 2, "b": 40}'


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def agno():
    from agno.tools.function import Function, FunctionCall

    function = Function(name="add", entrypoint=add)
    function.process_entrypoint()
    return lambda: FunctionCall(function=function, arguments=json.loads(ADD)).execute().result == 42


def langchain():
    from langchain_core.tools import tool

    invoke = tool(add).invoke
    return lambda: invoke(json.loads(ADD)) == 42


def extism():
    from extism import Plugin

    plugin, text = Plugin(Path(__file__).with_name("echo.wat").read_bytes()), ADD.encode()
    return lambda: plugin.call("echo", text) == text


is_right = {"agno": agno, "langchain": langchain, "extism": extism}[sys.argv[1]]()
for _ in sys.stdin:
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < 0.02:
        assert is_right()
        calls += 1
    print((time.perf_counter() - began) / calls, flush=True)
