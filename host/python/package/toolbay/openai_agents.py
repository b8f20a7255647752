"""Toolbay's tools for the OpenAI Agents SDK: `Agent(name=..., tools=toolbay.openai_agents.tools(host))`."""

from collections.abc import Callable
from typing import Any

from ._errors import MissingFrameworkError
from ._host import Host
from ._media import media_for_model, text_for_model
from ._native import Result
from ._types import Tool

try:
    import agents
    from agents import FunctionTool, FunctionToolResult, RunContextWrapper, ToolsToFinalOutputResult
    from agents.tool import ToolOutputFileContent, ToolOutputImage, ToolOutputText
    from agents.tool_context import ToolContext
except ImportError as error:
    raise MissingFrameworkError(__name__, "openai-agents") from error

__all__ = ["agent", "tools"]

UserOf = Callable[[RunContextWrapper[Any]], str | None]


class _Text(str):
    """An output that remembers the result that it came from."""

    result: Result

    def __reduce__(self) -> Any:
        return str, (str(self),)


class _Blocks(list[Any]):
    """The same for an output with media."""

    result: Result

    def __reduce__(self) -> Any:
        return list, (list(self),)


def tools(host: Host, *, user: UserOf | None = None) -> list[agents.Tool]:
    """The tools that the host has now. `user` finds a run's user, such as in its `context`."""
    return [_make(host, tool, user) for tool in host.tools]


def agent(host: Host, *, user: UserOf | None = None, **options: Any) -> agents.Agent[Any]:
    """An `Agent(**options)` that also has the host's instructions and its tools at each turn, and heeds `return_direct`.

    Its `tools` end with the host's, so a clone that is given other `tools` has only those.
    """
    at_start = {tool.name: tool for tool in tools(host, user=user)}
    later_ones = FunctionTool(
        "toolbay_later_tools", "Stands for those that the host gains.", {}, _never_called, is_enabled=False
    )

    def chosen(agent: agents.Agent[Any]) -> list[agents.Tool]:
        """Those that the host has now, of the ones that `agent` was given."""
        given = {id(tool) for tool in agent.tools}
        return [tool for tool in tools(host, user=user) if id(at_start.get(tool.name, later_ones)) in given]

    class Agent(agents.Agent[Any]):
        async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[agents.Tool]:
            own = [tool for tool in await super().get_all_tools(run_context) if at_start.get(tool.name) is not tool]
            return [*own, *chosen(self)]

        async def get_system_prompt(self, run_context: RunContextWrapper[Any]) -> str | None:
            parts = [await super().get_system_prompt(run_context), host.instructions if chosen(self) else None]
            return "\n\n".join(part for part in parts if part) or None

    options.setdefault("tool_use_behavior", _stop_at_direct)
    options["tools"] = [*options.get("tools", []), *at_start.values(), later_ones]
    return Agent(**options)


async def _never_called(context: ToolContext[Any], arguments: str) -> None:
    raise AssertionError("it is disabled")


def _stop_at_direct(_: RunContextWrapper[Any], ended: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
    outputs = [one.output for one in ended if isinstance(one.output, (_Text, _Blocks))]
    direct = [output.result.text for output in outputs if output.result.return_direct]
    return ToolsToFinalOutputResult(is_final_output=bool(direct), final_output="\n".join(direct) if direct else None)


def _make(host: Host, tool: Tool, user: UserOf | None) -> FunctionTool:
    confirms = tool.confirm and not host._callbacks.on_confirm

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        who = user(context) if user else None
        return _output(await host.acall(tool.name, arguments, id=context.tool_call_id, user=who, confirmed=confirms))

    return FunctionTool(
        name=tool.name,
        description=tool.description,
        params_json_schema=tool.parameters,
        on_invoke_tool=invoke,
        # Strict mode rewrites or refuses ordinary schemas.
        strict_json_schema=False,
        needs_approval=confirms,
        custom_data_extractor=_artifacts,
    )


def _artifacts(call: Any) -> dict[str, Any] | None:
    return (call.output.result.artifacts or None) if isinstance(call.output, (_Text, _Blocks)) else None


def _output(result: Result) -> _Text | _Blocks:
    output: _Text | _Blocks = _Text(text_for_model(result))
    if result.has_media:
        output = _Blocks([ToolOutputText(text=str(output))])
        for medium in media_for_model(result):
            if medium.kind == "image":
                output.append(ToolOutputImage(image_url=medium.url))
            else:
                output.append(ToolOutputFileContent(file_data=medium.url, filename=medium.name))
    output.result = result
    return output
