"""The whole agent loop, against a real Ollama. It tests the wire, not the model's judgement."""

import json
import os
import urllib.request
from pathlib import Path

import small_model
from harness import HERE, eventually, free_port, is_listening, output, refusal, root, started, toolbay_json

model, port = Path(os.environ["MODEL_FILE"]), free_port()
if not model.exists():
    small_model.write(model)

with root("math") as folder:
    os.environ.update(HOME=str(folder), OLLAMA_HOST=f"127.0.0.1:{port}", OLLAMA_NO_CLOUD="1")
    template = (HERE / "models/small_model.tmpl").read_text()
    Path("Modelfile").write_text(f'FROM {model}\nTEMPLATE """{template}"""\nPARAMETER num_thread 1\n')
    with started("ollama", "serve"):
        eventually("Ollama listens", lambda: is_listening(port))
        output("ollama", "create", "small")
        flags = ["--model", "ollama:small", "--temperature", "0", "--max-tokens", "80", "--json"]
        # It is found by OLLAMA_HOST, and by a base URL for its imitation of OpenAI.
        for where in [[], ["--base-url", f"http://127.0.0.1:{port}/v1"]]:
            run = toolbay_json("run", "What is 1234 plus 4321?", *flags, *where, "--context-size", "2048")
            _, wish, outcome, _ = run["messages"]
            assert [(call["name"], call["arguments"]) for call in wish["calls"]] == [("add", {"a": 1234, "b": 4321})]
            assert outcome["results"][0]["result"]["content"][0]["text"] == "5555", run
            assert "5555" in run["answer"] and run["usage"]["output"] > 0, run
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/ps") as loaded:
            assert json.load(loaded)["models"][0]["context_length"] == 2048
        too_long = refusal("toolbay", "--root", ".", "run", "word " * 3000, *flags, "--context-size", "2048")
        assert "context" in too_long, too_long
print(run["answer"])
