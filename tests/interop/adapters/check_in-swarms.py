"""`host.functions()`, through the agent loop of swarms."""

from adapters.frameworks import AWKWARD, check_example, offered, open_host, script, sent

with open_host() as host:
    # It writes a workspace into the working directory as it is imported.
    from swarms import Agent

    def run(*call):
        script(call)
        return str(Agent(model_name="gpt-4.1", tools=host.functions(), max_loops=1, print_on=False).run("Go.")) + sent()

    assert "ababab" in run("repeat", {"text": "ab", "times": 3})
    assert "Error: failed with" in run("leak", {})
    assert "None" in run("awkward", {"config": "true", "run_manager": "None", "from_": AWKWARD["from"]})
    script()
    Agent(model_name="gpt-4.1", tools=host.functions(), max_loops=1, print_on=False).run("Go.")
    assert offered() == {tool.name for tool in host.tools}

check_example("swarms, and plain functions", says="42")
