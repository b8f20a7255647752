"""LangChain's tools and toolkits."""

from __future__ import annotations

import json
import uuid
from types import ModuleType
from typing import Any

from toolbay_tool import LEFT_OUT, Call, Result, Tool, imported_class, instances, result_of, text, to_json

BASE = "langchain_core.tools.base"


def find(module: ModuleType) -> list[Tool]:
    toolkit = imported_class(BASE, "BaseToolkit")
    tools: list[Tool] = []
    for found in instances(module, (toolkit, imported_class(BASE, "BaseTool"))):
        for tool in found.get_tools() if isinstance(found, toolkit) else [found]:
            needed = _given_by_its_agent(tool)
            if needed:
                LEFT_OUT.append(f"`{tool.name}` is left out, as only a LangChain agent can give it `{needed[0]}`")
            else:
                tools.append(_tool(tool))
    return tools


def _given_by_its_agent(tool: Any) -> list[str]:
    """Its required parameters that no model fills in, such as a `ToolRuntime`."""
    fields = getattr(tool.args_schema, "model_fields", {})
    required = [name for name, field in fields.items() if field.is_required() and "ToolCallId" not in repr(field)]
    return [name for name in required if name not in _schema(tool).get("properties", {})]


def _tool(tool: Any) -> Tool:
    is_async = getattr(tool, "coroutine", None) is not None and getattr(tool, "func", None) is None

    def run(call: Call) -> Any:
        # Called in this form, it answers with a message, which has the artifact and the status.
        request = {"type": "tool_call", "id": str(uuid.uuid4()), "name": tool.name, "args": call.arguments}
        config = {"configurable": {"user_id": call.user, "thread_id": call.conversation}}
        return _finish(tool.ainvoke(request, config)) if is_async else _result(tool.invoke(request, config))

    return Tool(tool.name, tool.description, _schema(tool), run, {"return_direct": bool(tool.return_direct)})


def _schema(tool: Any) -> dict[str, Any]:
    # `Tool(name, func, description)` takes one text.
    if tool.args_schema is None and isinstance(tool, imported_class("langchain_core.tools.simple", "Tool")):
        return {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
    model = tool.tool_call_schema
    if isinstance(model, dict):
        schema = model
    else:
        schema = model.model_json_schema() if hasattr(model, "model_json_schema") else model.schema()
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


async def _finish(running: Any) -> Result:
    return _result(await running)


def _result(message: Any) -> Result:
    if not isinstance(message, imported_class("langchain_core.messages.tool", "ToolMessage")):
        return result_of(message)
    blocks = [message.content] if isinstance(message.content, str) else message.content
    artifacts = {} if message.artifact is None else {"artifact": json.loads(to_json(message.artifact))}
    content = [_block(block) for block in blocks] or [text("[]")]
    return Result(content, is_error=message.status == "error", artifacts=artifacts)


def _block(block: Any) -> dict[str, Any]:
    if isinstance(block, str):
        return text(block)
    kind = block.get("type")
    if kind == "text":
        return text(block["text"])
    data = block.get("base64") or block.get("data")
    if kind in ("image", "audio") and data:
        return {"type": kind, "data": data, "mimeType": block.get("mime_type", f"{kind}/*")}
    link = block.get("image_url")
    head, is_inline, data = str(link.get("url") if isinstance(link, dict) else link).partition(";base64,")
    if is_inline:
        return {"type": "image", "data": data, "mimeType": head.removeprefix("data:")}
    return text(to_json(block))
