"""`toolbay.openai_agents`, through the OpenAI Agents SDK's loop."""

import json

import toolbay.openai_agents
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
from agents import Agent, Runner

with open_host(on_ask=lambda question: {"pin": "7"}) as host:
    agent = toolbay.openai_agents.agent(host, user=lambda run: run.context, name="Helper", instructions="Be brief.")

    script(("twin", {}), ("leak", {}), ("context", {}), ("awkward", AWKWARD), ("login", {"name": "a"}), ("media", {}))
    run = Runner.run_sync(agent, "Go.", context="u17")
    twin, leak, context, awkward, login, _ = outputs()
    assert (run.final_output, twin, login) == ("done", "async", "a:7") and leak.startswith("Error: ")
    assert json.loads(context)[1] == "u17" and json.loads(awkward) == AWKWARD
    assert INSTRUCTIONS in sent() and "Be brief." in sent() and PNG in sent() and "for the app" not in sent()
    assert run.new_items[-2].custom_data == ARTIFACTS
    assert "a:7" in run.to_state().to_string()

    script(("repeat", {"text": "a"}), ("repeat", {"text": "a", "times": 3}), ("count", {}))
    assert Runner.run_sync(agent, "Go.").final_output == "aaa"

    for agrees, expected in [(False, 0), (True, 1)]:
        script(("guarded", {}))
        run = Runner.run_sync(agent, "Go.")
        state = run.to_state()
        (state.approve if agrees else state.reject)(*run.interruptions)
        assert Runner.run_sync(agent, state).final_output == "done"
        assert outputs().count("1") == expected

    script(("tree", {"label": "a"}), lambda: host.enable("math"), ("count", {}), ("add", {"a": 2, "b": 40}))
    Runner.run_sync(agent.clone(), "Go.")
    assert "add" in offered() and outputs()[0].startswith("Error: ") and outputs()[2] == "42"

    only_twin = [tool for tool in agent.tools if tool.name == "twin"]
    for given, names in [([], []), (only_twin, ["twin"])]:
        script()
        Runner.run_sync(agent.clone(tools=given), "Go.")
        assert list(offered()) == names

    script(("add", {"a": 2, "b": 40}))
    Runner.run_sync(Agent(name="Helper", tools=toolbay.openai_agents.tools(host)), "Go.")
    assert outputs() == ["42"]

check_example("OpenAI Agents SDK")
check_types("openai_agents")
