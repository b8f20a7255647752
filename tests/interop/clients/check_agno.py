"""Agno's MCPTools."""

from harness import check_snippet

check_snippet("agno_tools.py")
