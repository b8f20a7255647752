"""Folderbot's custom tools."""

from __future__ import annotations

import inspect
import json
import os
from pathlib import Path
from types import ModuleType
from typing import Any

from toolbay_tool import Call, Result, Tool, result_of


def find(module: ModuleType, root: Path) -> list[Tool]:
    make = getattr(module, "create_tools", None) or getattr(module, "CustomTools", None)
    if make is None or not inspect.signature(make).parameters:
        return []
    settings = json.loads(os.environ.get("TOOLBAY_SETTINGS", "{}"))
    takes_settings = "tools_config" in inspect.signature(make).parameters
    tools = make(root, tools_config=settings) if takes_settings else make(root)
    if not hasattr(tools, "get_tool_definitions"):
        return []
    return [_tool(tools, definition) for definition in tools.get_tool_definitions()]


def _tool(tools: Any, definition: Any) -> Tool:
    fields = definition if isinstance(definition, dict) else definition.to_api_format()
    name = fields["name"]

    def run(call: Call) -> Any:
        answer = tools.execute(name, call.arguments)
        return _finish(answer) if inspect.isawaitable(answer) else _result(answer)

    confirm = fields.get("requires_confirmation") or getattr(definition, "requires_confirmation", False)
    return Tool(name, fields.get("description", ""), fields.get("input_schema", {}), run, {"confirm": bool(confirm)})


async def _finish(running: Any) -> Result:
    return _result(await running)


def _result(answer: Any) -> Result:
    result = result_of(getattr(answer, "content", answer))
    result.is_error = bool(getattr(answer, "is_error", False))
    return result
