"""`toolbay.agno`, through Agno's agent loop."""

import asyncio
import json

import toolbay.agno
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
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.openai import OpenAIChat


def agent_of(host):
    return Agent(model=OpenAIChat(id="gpt-6.1-sol"), tools=toolbay.agno.tools(host), db=InMemoryDb())


def resume(agent, run):
    return agent.continue_run(run_id=run.run_id, session_id=run.session_id, requirements=run.requirements)


with open_host() as host:
    agent = agent_of(host)

    script(("twin", {}), ("leak", {}), ("repeat", {"text": "a"}), ("context", {}), ("awkward", AWKWARD))
    run = agent.run("Go.", user_id="u17", session_id="t1")
    twin, leak, repeat, context, awkward = outputs()
    assert (run.content, twin) == ("done", "sync") and "failed with" in leak and "`times`" in repeat
    assert [bool(tool.tool_call_error) for tool in run.tools] == [False, True, True, False, False]
    assert json.loads(context)[:3] == [run.tools[3].tool_call_id, "u17", "t1"]
    assert json.loads(awkward) == AWKWARD
    assert INSTRUCTIONS in sent()

    agent = agent_of(host)
    script(("twin", {}), ("media", {}))
    run = asyncio.run(agent.arun("Go."))
    assert outputs()[0] == "async" and PNG in sent() and "for the app" not in sent()
    assert (run.images[0].content, run.audio[0].content) == (b"png", b"wav")

    seen = []
    script(("media", {}))
    agent.tool_hooks = [lambda function_call, arguments: seen.append(function_call(**arguments)) or seen[0]]
    agent.run("Go.")
    assert seen[0].metadata == ARTIFACTS
    agent = agent_of(host)

    script(("repeat", {"text": "a", "times": 3}), ("count", {}))
    assert agent.run("Go.").content.strip() == "aaa"

    for agrees, expected in [(False, 0), (True, 1)]:
        script(("guarded", {}))
        run = agent.run("Go.")
        [needed] = run.active_requirements
        assert run.is_paused and needed.needs_confirmation
        needed.confirm() if agrees else needed.reject()
        assert resume(agent, run).content == "done"
        assert outputs().count("1") == expected

    for call, fields, expected in [
        (("login", {"name": "a"}), {"pin": "7"}, "a:7"),
        (("login", {"name": "a", "pin": "guess"}), {"pin": "7"}, "`login` did not run: only the user fills in `pin`."),
        (("sign", {}), {"initials": "ab", "confirm_call": True}, "ab"),
        (("sign", {}), {"initials": "ab", "confirm_call": False}, "`sign` was not confirmed, and did not run."),
    ]:
        script(call)
        run = agent.run("Go.")
        run.requirements[0].provide_user_input(fields)
        resume(agent, run)
        assert outputs() == [expected], outputs()

    script([("sign", {}), ("sign", {})])
    run = agent.run("Go.", user_id=17)
    run.requirements[0].provide_user_input({"initials": "no", "confirm_call": False})
    run.requirements[1].provide_user_input({"initials": "yes", "confirm_call": True})
    resume(agent, run)
    assert outputs() == ["`sign` was not confirmed, and did not run.", "yes"]

    script(("keep", {"text": "a"}))
    [needed] = agent.run("Go.").active_requirements
    assert needed.needs_confirmation and not needed.needs_external_execution

    script(("tree", {"label": ["many"]}))
    assert not agent.run("Go.").active_requirements
    assert "`label` takes a string" in outputs()[0]

    script(("tree", {"label": 7}))
    run = agent.run("Go.")
    assert run.active_requirements[0].tool_execution.tool_args == {"label": "7"}
    run.active_requirements[0].set_external_execution_result("from the app")
    resume(agent, run)
    assert outputs() == ["from the app"]

    assert "add" not in offered()
    host.enable("math")
    script(("add", {"a": 2, "b": 40}))
    agent.run("Go.")
    assert outputs() == ["42"]

with open_host(on_confirm=lambda asked: True, on_ask=lambda question: {"initials": "cd"}) as host:
    script(("sign", {}))
    assert not agent_of(host).run("Go.").is_paused and outputs() == ["cd"]

check_example("Agno")
check_types("agno")
