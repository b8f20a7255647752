"""The whole agent loop, against a real llama.cpp server. It tests the wire, not the model's judgement."""

import os
from pathlib import Path

import small_model
from harness import HERE, eventually, free_port, root, started, toolbay_json

model, port = Path(os.environ["MODEL_FILE"]), str(free_port())
if not model.exists():
    small_model.write(model)

server = [os.environ["LLAMA_SERVER"], "--model", model, "--host", "127.0.0.1", "--port", port, "--threads", "1"]
options = [
    "--ctx-size",
    "2048",
    "--parallel",
    "1",
    "--jinja",
    "--chat-template-file",
    HERE / "models/small_model.jinja",
]
with root("math"), started(*server, *options) as (_, log):
    eventually("the model is loaded", lambda: "server is listening" in log())
    flags = ["--model", "openai:small", "--base-url", f"http://127.0.0.1:{port}/v1", "--temperature", "0"]
    run = toolbay_json("run", "What is 1234 plus 4321?", *flags, "--max-tokens", "80", "--json")

_, wish, outcome, _ = run["messages"]
assert [(call["name"], call["arguments"]) for call in wish["calls"]] == [("add", {"a": 1234, "b": 4321})], run
assert outcome["results"][0]["result"]["content"][0]["text"] == "5555", run
assert "5555" in run["answer"] and run["usage"]["output"] > 0, run
print(run["answer"])
