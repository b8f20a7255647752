"""langchain-mcp-adapters."""

from harness import check_snippet

check_snippet("langchain_tools.py")
