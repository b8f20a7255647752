"""Toolbay's tools for LangChain: `create_agent(model, toolbay.langchain.tools(host))`."""

import inspect
import itertools
import traceback
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ._errors import MissingFrameworkError
from ._host import Host
from ._json import dumps
from ._media import media_for_model
from ._native import Result
from ._types import Tool

try:
    from langchain_core.messages import SystemMessage, ToolMessage
    from langchain_core.runnables.config import var_child_runnable_config
    from langchain_core.tools import BaseTool, ToolException
except ImportError as error:
    raise MissingFrameworkError(__name__, "langchain") from error

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

__all__ = ["middleware", "tools"]

_T = TypeVar("_T")


def tools(host: Host) -> list[BaseTool]:
    """The tools that the host has now.

    In a graph with a checkpointer, a call that needs confirmation, the user's input or the app interrupts the run.
    The run's `user_id` and `thread_id` in `configurable` become the call's user and conversation.
    """
    return [_make(host, tool) for tool in host.tools]


def _make(host: Host, tool: Tool) -> "_Toolbay":
    schema: dict[str, Any] = {"properties": {}} | tool.parameters
    return _Toolbay(
        name=tool.name, description=tool.description, args_schema=schema, return_direct=tool.return_direct, host=host
    )


class _Toolbay(BaseTool):
    host: Host
    handle_tool_error: bool = True

    def __getattribute__(self, name: str) -> Any:
        """An agent ends its run after a tool with this flag, even if that failed. A failure must go back to the model."""
        value = super().__getattribute__(name)
        return not _has_just_failed(self.name) if name == "return_direct" and value else value

    def _to_args_and_kwargs(self, tool_input: str | dict[str, Any], tool_call_id: str | None) -> Any:
        """As keywords, arguments named `config` or `run_manager` would be taken for LangChain's own."""
        return (tool_input, tool_call_id), {}

    def _run(self, arguments, call_id):  # type: ignore[no-untyped-def]  # LangChain reads annotations at each call.
        options = _options(call_id)
        final = self._confirm_early(arguments, options)
        while final is None:
            arguments = options.pop("arguments", arguments)
            final = _settle(self.host.call(self.name, arguments, **options), options)
        return self._output(final, call_id)

    async def _arun(self, arguments, call_id):  # type: ignore[no-untyped-def]  # As above.
        options = _options(call_id)
        final = self._confirm_early(arguments, options)
        while final is None:
            arguments = options.pop("arguments", arguments)
            final = _settle(await self.host.acall(self.name, arguments, **options), options)
        return self._output(final, call_id)

    def _confirm_early(self, arguments: Any, options: dict[str, Any]) -> Result | None:
        """A resumed graph runs the tool from its start. So the interrupt must come before the host's `on_ask`."""
        callbacks = self.host._callbacks
        tool = self.host.tool(self.name) if callbacks.on_ask and not callbacks.on_confirm else None
        if tool and tool.confirm and tool.user_input and _is_in_a_graph():
            return _confirm({"name": self.name, "args": arguments}, options)
        return None

    def _output(self, result: Result, call_id: str | None) -> Any:
        if result.is_error:
            raise ToolException(result.text)
        content: Any = result.text
        if result.has_media:
            blocks = [
                {"type": one.kind, "base64": one.base64, "mime_type": one.mime_type} for one in media_for_model(result)
            ]
            content = [{"type": "text", "text": content}, *blocks]
        if call_id is None:
            return content
        return ToolMessage(content, tool_call_id=call_id, name=self.name, artifact=result.artifacts or None)


def _configurable() -> dict[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable", {})


def _options(call_id: str | None) -> dict[str, Any]:
    given = _configurable()
    named = {"id": call_id, "user": given.get("user_id"), "conversation": given.get("thread_id")}
    return {name: str(value) for name, value in named.items() if value is not None}


def _is_in_a_graph() -> bool:
    return any(key.startswith("__pregel") for key in _configurable())


def _has_just_failed(tool: str) -> bool:
    """Whether an agent is choosing its next step, and the tool has failed in its last one.

    LangChain hands that choice the run's `state`, and the tool nothing. Runs may share a tool, so it cannot remember.
    """
    frames = itertools.islice(traceback.walk_stack(inspect.currentframe()), 5)
    states = [frame.f_locals["state"] for frame, _ in frames if frame.f_code.co_name == "tools_to_model"]
    messages = states[0]["messages"] if states else []
    answers = itertools.takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))
    return any(answer.name == tool and answer.status == "error" for answer in answers)


def _interrupt(value: dict[str, Any], read: Callable[[Any], _T], form: str) -> _T:
    """What `read` makes of the answer. The graph keeps each answer, so a wrong one must lead to another interrupt."""
    from langgraph.types import interrupt

    while True:
        answer = interrupt(value)
        try:
            return read(answer)
        except (LookupError, TypeError, ValueError):
            value = value | {"error": f"Resume with {form}."}


def _settle(result: Result, options: dict[str, Any]) -> Result | None:
    """Interrupts the graph if the call waits for something. None means: call again, with `options` as they are now."""
    pending = result.pending
    if pending is None or not _is_in_a_graph():
        return result
    call = {"name": result.tool, "args": pending.arguments}
    if pending.kind == "external":
        return Result(_interrupt({"external": call}, _as_text, "the tool's output"))
    if pending.kind == "input":
        options["user_input"] = _interrupt({"user_input": call, "schema": pending.schema}, dict, "a dict of the fields")
        return None
    return _confirm(call, options)


def _as_text(output: object) -> str:
    return output if isinstance(output, str) else dumps(output)


def _confirm(call: dict[str, Any], options: dict[str, Any]) -> Result | None:
    """In the form of LangChain's own HumanInTheLoopMiddleware, so that the same review code serves both."""
    name = call["name"]

    def read(answer: Any) -> Result | None:
        decision = answer["decisions"][0]
        if decision["type"] not in ("approve", "edit"):
            return Result.refused(f"`{name}` was not confirmed, and did not run. {decision.get('message', '')}".strip())
        if decision["type"] == "edit":
            options["arguments"] = decision["edited_action"]["args"]
        options["confirmed"] = True
        return None

    review = {"action_name": name, "allowed_decisions": ["approve", "edit", "reject"]}
    asked = {"action_requests": [call | {"description": f"Run `{name}`?"}], "review_configs": [review]}
    return _interrupt(asked, read, '{"decisions": [{"type": "approve"}]}, or "edit" or "reject"')


def middleware(host: Host) -> "AgentMiddleware[Any, Any]":
    """Gives each request to the model the host's instructions, and keeps the agent's tools of that host current.

    Give the agent `tools(host)` too, or some of them. It also gets each tool that the host gains later.
    """
    try:
        from langchain.agents.middleware import AgentMiddleware
    except ImportError as error:
        raise MissingFrameworkError(f"{__name__}.middleware", "langchain") from error

    # Of these, the agent has those that the app gave it.
    at_start = {tool.name for tool in host.tools}

    def is_ours(tool: object) -> bool:
        if not isinstance(tool, _Toolbay) or tool.host._lifetime is not host._lifetime:
            return False
        if tool.host is not host:
            raise ValueError("give `tools` and `middleware` the same host, or the same view of it")
        return True

    def for_model(request: Any) -> Any:
        given = {tool.name for tool in request.tools if is_ours(tool)}
        current = [tool for tool in request.tools if not is_ours(tool)]
        left_out = (at_start - given) | {getattr(tool, "name", None) for tool in current}
        current += [_make(host, tool) for tool in host.tools if tool.name not in left_out]
        system = request.system_message
        if instructions := host.instructions:
            added = {"type": "text", "text": instructions}
            system = SystemMessage(content=[*system.content_blocks, added] if system else instructions)
        return request.override(tools=current, system_message=system)

    def for_tool(request: Any) -> Any:
        name = request.tool_call["name"]
        added = host.tool(name) if request.tool is None and name not in at_start else None
        return request.override(tool=_make(host, added)) if added else request

    class Toolbay(AgentMiddleware[Any, Any]):
        @property
        def name(self) -> str:
            """An agent may have one for each of several hosts."""
            return f"Toolbay{id(host)}"

        def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
            return handler(for_model(request))

        async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
            return await handler(for_model(request))

        def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
            return handler(for_tool(request))

        async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
            return await handler(for_tool(request))

    return Toolbay()
