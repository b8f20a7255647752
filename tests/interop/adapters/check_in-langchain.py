"""`toolbay.langchain`, through LangChain's agent loop."""

import asyncio
import itertools
import json

import toolbay.langchain
from adapters.frameworks import (
    ARTIFACTS,
    AWKWARD,
    INSTRUCTIONS,
    PNG,
    check_example,
    check_types,
    offered,
    open_host,
    outputs,
    script,
    sent,
)
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

MODEL = "openai:gpt-6.1-sol"
GO = {"messages": "Go."}
threads = ({"configurable": {"thread_id": f"t{number}", "user_id": "u17"}} for number in itertools.count(1))


def interrupted(call, *answers):
    """What each interrupt said."""
    script(call)
    thread, said = next(threads), []
    state = agent.invoke(GO, thread)
    for answer in answers:
        said.append(state["__interrupt__"][0].value)
        state = agent.invoke(Command(resume=answer), thread)
    assert state["messages"][-1].text == "done"
    return said


def decision(kind, **more):
    return {"decisions": [{"type": kind, **more}]}


with open_host() as host:
    tools = toolbay.langchain.tools(host)
    middleware = [toolbay.langchain.middleware(host)]
    agent = create_agent(MODEL, tools, system_prompt="Be brief.", middleware=middleware, checkpointer=InMemorySaver())

    script(("twin", {}), ("leak", {}), ("context", {}), ("awkward", AWKWARD))
    messages = [message for message in agent.invoke(GO, next(threads))["messages"] if message.type == "tool"]
    twin, leak, context, awkward = outputs()
    assert twin == "sync" and "failed with" in leak
    assert [message.status for message in messages] == ["success", "error", "success", "success"]
    assert json.loads(context)[:3] == [messages[2].tool_call_id, "u17", "t1"]
    assert json.loads(awkward) == AWKWARD
    assert INSTRUCTIONS in sent() and "Be brief." in sent()

    script(("twin", {}), ("media", {}))
    messages = asyncio.run(agent.ainvoke(GO, next(threads)))["messages"]
    assert outputs()[0] == "async" and PNG in sent() and "for the app" not in sent()
    assert messages[-2].artifact == ARTIFACTS

    script(("repeat", {"text": "a", "times": 3}), ("count", {}))
    assert agent.invoke(GO, next(threads))["messages"][-1].text == "aaa"

    script(("repeat", {"text": "a", "times": "many"}), ("repeat", {"text": "b", "times": 2}), ("count", {}))
    assert agent.invoke(GO, next(threads))["messages"][-1].text == "bb"
    assert "`times` takes an integer" in outputs()[0]

    [asked] = interrupted(("guarded", {"what": "x"}), decision("reject", message="Not now."))
    assert asked["action_requests"][0]["args"] == {"what": "x"} and "Not now." in outputs()[0]
    _, again = interrupted(("guarded", {}), True, decision("approve"))
    assert "decisions" in again["error"] and outputs() == ["1"]
    interrupted(("guarded", {}), decision("edit", edited_action={"name": "guarded", "args": {"wat": 1}}))
    assert "`wat`" in outputs()[0]
    asked, _ = interrupted(("sign", {}), {"initials": "ab"}, decision("approve"))
    assert list(asked["schema"]["properties"]) == ["initials"] and outputs() == ["ab"]
    [asked] = interrupted(("tree", {"label": "a"}), "from the app")
    assert asked["external"]["args"] == {"label": "a"} and outputs() == ["from the app"]

    script(lambda: host.enable("math"), ("count", {}), ("add", {"a": 2, "b": 40}))
    agent.invoke(GO, next(threads))
    assert "add" in offered() and outputs()[1] == "42"

    by_name = {tool.name: tool for tool in tools}
    assert by_name["repeat"].invoke({"text": "a", "times": 2}) == "aa"
    assert "confirmation" in by_name["guarded"].invoke({})

    script(("twin", {}))
    create_agent(MODEL, [by_name["count"]], middleware=[toolbay.langchain.middleware(host)]).invoke(GO)
    assert offered() == {"count"} and "not a valid tool" in outputs()[0]
    try:
        create_agent(MODEL, tools, middleware=[toolbay.langchain.middleware(host.view(user="u17"))]).invoke(GO)
    except ValueError as error:
        assert "same view" in str(error)
    else:
        raise AssertionError("a view's middleware ran with the whole host's tools")

questions = []
with open_host(on_ask=lambda question: questions.append(question) or {"initials": "cd"}) as host:
    agent = create_agent(MODEL, toolbay.langchain.tools(host), checkpointer=InMemorySaver())
    interrupted(("sign", {}), decision("approve"))
    assert len(questions) == 1 and outputs() == ["cd"]

check_example("LangChain")
check_types("langchain")
