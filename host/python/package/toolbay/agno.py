"""Toolbay's tools for Agno: `Agent(tools=toolbay.agno.tools(host))`."""

import base64
import contextlib
import copy
import inspect
import json
import sys
from collections.abc import Callable
from typing import Any

from ._errors import MissingFrameworkError
from ._host import Host
from ._media import media
from ._native import Result
from ._types import Schema, Tool

try:
    from agno.exceptions import AgentRunException
    from agno.media import Audio, File, Image
    from agno.tools import Toolkit
    from agno.tools.function import Function, FunctionCall, ToolResult, UserInputField
except ImportError as error:
    raise MissingFrameworkError(__name__, "agno") from error

__all__ = ["tools"]

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}
_CONSENT = "confirm_call"
"""Agno pauses for one thing at a time. So a tool that needs both input and confirmation has this among its fields."""


def tools(host: Host) -> list[Toolkit]:
    """One toolkit, which has the tools and the instructions that the host has at the start of each run."""
    return [_Toolbay(host)]


class _Toolbay(Toolkit):
    def __init__(self, host: Host) -> None:
        super().__init__(name="toolbay", add_instructions=True)
        self._host = host
        self.get_functions()

    def get_functions(self) -> dict[str, Function]:
        self.functions = self._functions(is_async=False)
        return self.functions

    def get_async_functions(self) -> dict[str, Function]:
        return self._functions(is_async=True)

    def _functions(self, is_async: bool) -> dict[str, Function]:
        self.instructions = self._host.instructions
        return {tool.name: _Bridge(self._host, tool).function(is_async) for tool in self._host.tools}


class _AskingFunction(Function):
    """Agno gives its function's own fields to each call that pauses, so parallel calls would share their answers."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return copy.deepcopy(value) if name == "user_input_schema" else value


class _ExternalFunction(Function):
    """Agno hands a call to the app as soon as it has read this flag, and has no hook before that.

    So the flag finds the call in the code that reads it, and is true only for one that the host has let through.
    """

    def __getattribute__(self, name: str) -> Any:
        if name == "external_execution":
            for value in sys._getframe(1).f_locals.values():
                if isinstance(value, FunctionCall) and value.function is self:
                    return super().__getattribute__("entrypoint").is_for_the_app(value)
        return super().__getattribute__(name)


class _Bridge:
    """Carries the calls of one tool."""

    def __init__(self, host: Host, tool: Tool) -> None:
        self._host = host
        self._tool = tool
        self._confirms = tool.confirm and not host._callbacks.on_confirm
        self._user_schema = None if host._callbacks.on_ask else tool.user_schema
        # Agno passes its own call to a parameter of this name, unless the tool has one.
        self._gets_call = "fc" not in tool.parameters.get("properties", {})
        self._checked: dict[int, tuple[FunctionCall, Result]] = {}
        """What the host has said of each external call of this run, by the call's `id()`."""

    def function(self, is_async: bool) -> Function:
        def run(**given: Any) -> ToolResult | str:
            arguments, options, call = self._read(given)
            if checked := self._checked.get(id(call)):
                return self._write(checked[1], call)
            return self._write(self._host.call(self._tool.name, arguments, **options), call)

        async def arun(**given: Any) -> ToolResult | str:
            arguments, options, call = self._read(given)
            if checked := self._checked.get(id(call)):
                return self._write(checked[1], call)
            return self._write(await self._host.acall(self._tool.name, arguments, **options), call)

        entrypoint: Callable[..., Any] = arun if is_async else run
        names = ["_agno_run_context", "fc"] if self._gets_call else ["_agno_run_context"]
        injected = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
        rest = inspect.Parameter("arguments", inspect.Parameter.VAR_KEYWORD)
        entrypoint.__dict__["__signature__"] = inspect.Signature([*injected, rest])
        # Agno works through the annotations at each call.
        entrypoint.__annotations__ = {}

        tool = self._tool
        fields = self._user_fields(self._user_schema) if self._user_schema else None
        # Agno would hand an external call to the app without asking anyone.
        is_external = tool.external and not (tool.confirm or tool.user_input)
        entrypoint.__dict__["is_for_the_app"] = self._is_for_the_app
        kind = _AskingFunction if fields else _ExternalFunction if is_external else Function
        return kind(
            name=tool.name,
            description=tool.description,
            parameters=json.loads(json.dumps(tool.parameters)),
            entrypoint=entrypoint,
            skip_entrypoint_processing=True,
            strict=False,
            stop_after_tool_call=tool.return_direct,
            show_result=tool.return_direct,
            external_execution=is_external,
            requires_confirmation=self._confirms and not fields,
            requires_user_input=bool(fields),
            user_input_fields=[field.name for field in fields] if fields else None,
            user_input_schema=fields,
        )

    def _is_for_the_app(self, call: FunctionCall) -> bool:
        """The host validates the call and runs its hooks. The app then gets the arguments as those left them."""
        if id(call) not in self._checked:
            injected = {"_agno_run_context": call.function._run_context, **({"fc": call} if self._gets_call else {})}
            arguments, options, _ = self._read({**(call.arguments or {}), **injected})
            result = self._host.call(self._tool.name, arguments, **options)
            self._checked[id(call)] = (call, result)
            if result.pending:
                call.arguments = result.pending.arguments
        return self._checked[id(call)][1].pending is not None

    def _user_fields(self, schema: Schema) -> list[UserInputField]:
        fields = []
        for name, field in schema["properties"].items():
            kind = _TYPES.get(str(field.get("type")), str)
            fields.append(UserInputField(name=name, field_type=kind, description=field.get("description")))
        if self._confirms:
            fields.append(UserInputField(name=_CONSENT, field_type=bool, description="Run it?"))
        return fields

    def _read(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], Any]:
        """The arguments, the keywords for the host, and Agno's call."""
        context = arguments.pop("_agno_run_context", None)
        call = arguments.pop("fc", None) if self._gets_call else None
        options: dict[str, Any] = {"id": call and call.call_id, "confirmed": self._confirms}
        if context is not None:
            named = {"user": context.user_id, "conversation": context.session_id}
            options |= {name: str(value) for name, value in named.items() if value is not None}

        # Agno turns such texts as "true" and "None" into other types.
        changed = [name for name, value in arguments.items() if value is None or isinstance(value, bool)]
        written = _as_the_model_wrote(call, context) if changed or self._user_schema else {}
        arguments |= {name: written[name] for name in changed if isinstance(written.get(name), str)}

        if self._user_schema:
            # Agno would offer the model's guess at such a field as the user's answer.
            if guessed := [name for name in [*self._tool.user_input, _CONSENT] if name in written]:
                raise AgentRunException(f"`{self._tool.name}` did not run: only the user fills in `{guessed[0]}`.")
            if self._confirms and arguments.pop(_CONSENT, None) is not True:
                raise AgentRunException(f"`{self._tool.name}` was not confirmed, and did not run.")
            filled_in = {name: arguments.pop(name, None) for name in self._tool.user_input}
            options["user_input"] = {name: value for name, value in filled_in.items() if value is not None}
        return arguments, options, call

    def _write(self, result: Result, call: Any) -> ToolResult | str:
        if self._tool.return_direct and call is not None:
            # A failure goes back to the model.
            call.function.stop_after_tool_call = call.function.show_result = not result.is_error
        if result.is_error:
            raise AgentRunException(result.text)
        artifacts = result.artifacts
        if not result.has_media and not artifacts:
            return result.text
        images, audios, files = [], [], []
        for medium in media(result):
            content = base64.b64decode(medium.base64)
            if medium.kind == "image":
                images.append(Image(content=content, mime_type=medium.mime_type))
            elif medium.kind == "audio":
                audios.append(Audio(content=content, mime_type=medium.mime_type))
            else:
                known = medium.mime_type if medium.mime_type in File.valid_mime_types() else None
                files.append(File(content=content, mime_type=known, filename=medium.name))
        return ToolResult(
            content=result.text,
            metadata=artifacts or None,
            images=images or None,
            audios=audios or None,
            files=files or None,
        )


def _as_the_model_wrote(call: Any, context: Any) -> dict[str, Any]:
    """The call's arguments, from the run's messages."""
    for message in reversed((call and context and context.messages) or []):
        for made in message.tool_calls or []:
            if made.get("id") == call.call_id:
                with contextlib.suppress(ValueError, TypeError, KeyError):
                    return dict(json.loads(made["function"]["arguments"]))
    return {}
