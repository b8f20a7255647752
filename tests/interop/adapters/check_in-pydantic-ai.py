"""`toolbay.pydantic_ai`, through pydantic-ai's agent loop."""

import json

import toolbay.pydantic_ai
from adapters.frameworks import (
    ARTIFACTS,
    AWKWARD,
    INSTRUCTIONS,
    PNG,
    check_example,
    check_types,
    open_host,
    outputs,
    script,
    sent,
)
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults


def returns(run):
    return [part for message in run.all_messages() for part in message.parts if part.part_kind == "tool-return"]


def deferred(call, **results):
    """Answers the one call that waits. Returns the metadata that it came with."""
    script(call)
    run = agent.run_sync("Go.")
    [waiting] = run.output.calls if "calls" in results else run.output.approvals
    answers = DeferredToolResults(**{kind: {waiting.tool_call_id: value} for kind, value in results.items()})
    assert agent.run_sync(message_history=run.all_messages(), deferred_tool_results=answers).output == "done"
    return run.output.metadata[waiting.tool_call_id]


with open_host() as host:
    toolset = toolbay.pydantic_ai.toolset(host, user=lambda context: context.deps)
    agent = Agent("openai:gpt-6.1-sol", toolsets=[toolset], output_type=[str, DeferredToolRequests])

    script(("twin", {}), ("context", {}), ("awkward", AWKWARD), *[("leak", {})] * 4, ("media", {}))
    run = agent.run_sync("Go.", deps="u17")
    twin, context, awkward, leak, *_ = outputs()
    assert (run.output, twin) == ("done", "async") and "failed with" in leak
    assert [part.outcome for part in returns(run)] == ["success"] * 3 + ["failed"] * 4 + ["success"]
    assert json.loads(context)[:2] == [returns(run)[1].tool_call_id, "u17"]
    assert json.loads(awkward) == AWKWARD
    assert INSTRUCTIONS in sent() and PNG in sent() and "for the app" not in sent()
    assert returns(run)[-1].metadata == ARTIFACTS

    deferred(("guarded", {}), approvals=False)
    assert deferred(("guarded", {"what": "x"}), approvals=True)["arguments"] == {"what": "x"}
    assert outputs() == ["1"]
    asked = deferred(("sign", {}), approvals=True, metadata={"user_input": {"initials": "ab"}})
    assert list(asked["user_schema"]["properties"]) == ["initials"] and outputs() == ["ab"]
    assert deferred(("tree", {"label": "a"}), calls="from the app")["arguments"] == {"label": "a"}
    assert outputs() == ["from the app"]

    script(lambda: host.enable("math"), ("count", {}), ("add", {"a": 2, "b": 40}))
    agent.run_sync("Go.")
    assert host.tool("add").description in sent() and outputs()[1] == "42"

    script(("add", {"a": 2, "b": 40}))
    Agent("openai:gpt-6.1-sol", tools=toolbay.pydantic_ai.tools(host)).run_sync("Go.")
    assert outputs() == ["42"]

with open_host(on_confirm=lambda asked: False) as host:
    agent = Agent("openai:gpt-6.1-sol", tools=toolbay.pydantic_ai.tools(host), output_type=[str, DeferredToolRequests])
    deferred(("sign", {}), approvals=True, metadata={"user_input": {"initials": "ab"}})
    assert "not confirmed" in outputs()[0], outputs()

check_example("pydantic-ai")
check_types("pydantic_ai")
