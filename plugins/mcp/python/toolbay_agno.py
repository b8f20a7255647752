"""Agno's toolkits and `@tool` functions."""

from __future__ import annotations

import copy
import inspect
import uuid
from types import ModuleType
from typing import Any

from toolbay_tool import Call, Result, Tool, failure, imported_class, instances, joined, media, result_of, text

FUNCTIONS = "agno.tools.function"


def find(module: ModuleType) -> list[Tool]:
    toolkit = imported_class("agno.tools.toolkit", "Toolkit")
    tools = []
    for found in instances(module, (toolkit, imported_class(FUNCTIONS, "Function"))):
        if not isinstance(found, toolkit):
            tools.append(_tool(found, None))
            continue
        if getattr(found, "requires_connect", False):
            found.connect()
        instructions = found.instructions if found.add_instructions else None
        functions = {**getattr(found, "async_functions", {}), **found.functions}
        tools.extend(_tool(function, instructions) for function in functions.values())
    return tools


def _tool(function: Any, of_toolkit: str | None) -> Tool:
    is_async = inspect.iscoroutinefunction(function.entrypoint) or inspect.isasyncgenfunction(function.entrypoint)
    function = function.model_copy(deep=False)
    function.parameters = copy.deepcopy(function.parameters)
    function.process_entrypoint()
    schema = copy.deepcopy(function.parameters)
    for field in schema.get("properties", {}).values():
        _let_any_be_any(field)
    user_input = _add_user_fields(function, schema) if function.requires_user_input else []

    def run(call: Call) -> Any:
        own = function.model_copy(deep=False)
        own._run_context = _run_context(call)
        running = imported_class(FUNCTIONS, "FunctionCall")(function=own, arguments=call.arguments)
        return _finish(running) if is_async else _result(running.execute())

    flags = {
        "return_direct": bool(function.stop_after_tool_call),
        "confirm": bool(function.requires_confirmation),
        "external": bool(function.external_execution),
        "user_input": user_input,
    }
    instructions = [of_toolkit, function.instructions if function.add_instructions else None]
    told = "\n\n".join(filter(None, instructions))
    annotations = getattr(function, "annotations", None)
    return Tool(function.name, function.description or "", schema, run, flags, told, annotations)


def _let_any_be_any(schema: Any) -> None:
    """Agno describes `Any`, and a bare `dict`, as an object that can have no key. It then takes anything for them."""
    if isinstance(schema, dict) and schema.get("type") == "object" and not schema.get("properties"):
        if schema.get("additionalProperties") is False:
            for key in ("type", "properties", "additionalProperties"):
                schema.pop(key, None)
        elif schema.get("additionalProperties") == {"type": "object"}:
            schema["additionalProperties"] = True
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else []:
        _let_any_be_any(inner)


def _add_user_fields(function: Any, schema: dict[str, Any]) -> list[str]:
    """Agno leaves the user's fields out of the schema. The host takes them from there."""
    kinds = {int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
    wanted = function.user_input_fields
    fields = [field for field in function.user_input_schema or [] if not wanted or field.name in wanted]
    parameters = inspect.signature(function.entrypoint).parameters
    for field in fields:
        described = {"type": kinds.get(field.field_type, "string"), "description": field.description}
        schema.setdefault("properties", {}).setdefault(field.name, described)
        if field.name in parameters and parameters[field.name].default is inspect.Parameter.empty:
            schema.setdefault("required", []).append(field.name)
    return [field.name for field in fields]


# What tools keep in `run_context.session_state`, by user and conversation.
_states: dict[tuple[str | None, str | None], dict[str, Any]] = {}


def _run_context(call: Call) -> Any:
    state = _states.setdefault((call.user, call.conversation), {})
    fields = {"session_id": call.conversation or "", "user_id": call.user, "session_state": state}
    context = imported_class("agno.run.base", "RunContext")
    return context(run_id=str(uuid.uuid4()), **fields) if hasattr(context, "user_id") else None


async def _finish(running: Any) -> Result:
    outcome = await running.aexecute()
    if inspect.isasyncgen(outcome.result):
        outcome.result = joined([part async for part in outcome.result])
    return _result(outcome)


def _result(outcome: Any) -> Result:
    if outcome.status != "success":
        return failure(outcome.error or "The tool failed.")
    value = outcome.result
    if not isinstance(value, imported_class(FUNCTIONS, "ToolResult")):
        return result_of(value)
    content = [text(value.content)]
    attached = {"image": value.images, "audio": value.audios, "video": value.videos, "file": value.files}
    for kind, items in attached.items():
        content.extend(_attachment(kind, item) for item in items or [])
    return Result(content)


def _attachment(kind: str, item: Any) -> dict[str, Any]:
    data = item.content
    if data is None and item.filepath and kind in ("image", "audio"):
        with open(item.filepath, "rb") as file:
            data = file.read()
    if data is None:
        return text(f"[{kind}: {item.url or item.filepath}]")
    if isinstance(data, str):
        return text(data)
    usual = {"image": "png", "audio": "wav", "video": "mp4"}.get(kind)
    mime_type = item.mime_type or (f"{kind}/{item.format or usual}" if usual else "application/octet-stream")
    block = media(kind, data, mime_type)
    if kind in ("image", "audio"):
        return block
    resource = {"uri": f"attachment:{item.id or kind}", "mimeType": mime_type, "blob": block["data"]}
    return {"type": "resource", "resource": resource}
