"""`add(a, b)` on FastMCP: over stdio, or over HTTP on the port that is given."""

import sys

from fastmcp import FastMCP

server = FastMCP("math")


@server.tool
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


if len(sys.argv) > 1:
    options = {"json_response": True, "uvicorn_config": {"access_log": False}}
    server.run("http", show_banner=False, host="127.0.0.1", port=int(sys.argv[1]), **options)
else:
    server.run(show_banner=False)
