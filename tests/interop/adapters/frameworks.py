"""What the checks of the Python adapters share: a host, and a scripted stand-in for OpenAI's service."""

import atexit
import contextlib
import itertools
import json
import logging
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import toolbay
from harness import BUILT, REPOSITORY, new_user, output, root
from manual import example

# No framework reports to its makers, or fetches anything.
os.environ.update(
    AGNO_TELEMETRY="false",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    SWARMS_TELEMETRY_ON="false",
)

INSTRUCTIONS = "Use the kit with care."
PNG = "cG5n"
ARTIFACTS = {"rows": ["for the app"]}
AWKWARD = {"config": "true", "run_manager": "None", "from": "false"}
"""For `awkward`: names that frameworks keep for themselves, and texts that they take for other types."""

SETTINGS = """
[toolkits.kit]
return_direct = ["repeat"]
external = ["tree", "keep"]
confirm = ["keep"]
[toolkits.extension]
include = ["awkward", "sign"]
confirm = ["sign"]
allow = {}
"""


class Model(BaseHTTPRequestHandler):
    """Makes the calls of `script` step by step, and then says "done"."""

    script = ()
    requests = ()
    ids = itertools.count(1)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        Model.requests.append(request)
        step = Model.script.pop(0) if Model.script else None
        while callable(step):
            step = step() or Model.script.pop(0)
        steps = step if isinstance(step, list) else [step] if step else []
        calls = {f"call_{next(self.ids)}": {"name": name, "arguments": json.dumps(given)} for name, given in steps}
        body = response(calls) if self.path.endswith("/responses") else completion(calls)
        data = json.dumps({"id": f"r{next(self.ids)}", "model": request["model"], **body}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def completion(calls):
    made = [{"id": id, "type": "function", "function": call} for id, call in calls.items()]
    message = {"role": "assistant", **({"content": None, "tool_calls": made} if calls else {"content": "done"})}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def response(calls):
    text = {"type": "output_text", "text": "done", "annotations": []}
    items = [{"type": "function_call", "id": f"item_{id}", "call_id": id, **call} for id, call in calls.items()]
    items = items or [{"type": "message", "id": "item", "role": "assistant", "content": [text]}]
    output = [item | {"status": "completed"} for item in items]
    return {"object": "response", "created_at": 1, "status": "completed", "output": output, "tools": []}


server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
atexit.register(server.shutdown)
URL = f"http://127.0.0.1:{server.server_port}/v1"
os.environ.update(OPENAI_BASE_URL=URL, OPENAI_API_BASE=URL, OPENAI_API_KEY="unused")
# A request for any other host ends here too, and is refused.
os.environ.update(HTTPS_PROXY=URL, https_proxy=URL)
logging.getLogger("toolbay").setLevel(logging.ERROR)


def script(*steps):
    """Each step is a tool's name and its arguments; a list of those; or a function to run before the next."""
    Model.script, Model.requests = list(steps), []


def sent():
    """The model's last request, as JSON."""
    return json.dumps(Model.requests[-1])


def outputs():
    """The text of each tool's output in that request."""
    last = Model.requests[-1]
    found = [item["content"] for item in last.get("messages", []) if item["role"] == "tool"]
    found += [item["output"] for item in last.get("input", []) if item.get("type") == "function_call_output"]
    return [one if isinstance(one, str) else one[0]["text"] for one in found]


def offered():
    """The names of the tools in that request."""
    return {tool.get("function", tool)["name"] for tool in Model.requests[-1].get("tools", [])}


@contextlib.contextmanager
def scratch_root():
    """The working directory meanwhile, for a new user. `math` is there to be enabled."""
    with new_user(), root("fixture_kit", "fixture_extension", "math") as folder:
        Path(".toolbay/config.toml").write_text(f"{SETTINGS}[toolkits.math]\nenabled = false")
        yield folder


@contextlib.contextmanager
def open_host(**options):
    with scratch_root() as folder, toolbay.Host(folder, **options) as host:
        yield host


def check_example(heading, says="done"):
    """The model gets the sum, unless the framework returns that without another request."""
    script(("add", {"a": 2, "b": 40}))
    with new_user(BUILT):
        assert says in output(sys.executable, "-c", example(heading))
    assert says == "42" or outputs() == ["42"], sent()


def check_types(adapter):
    """Against the framework's own types, which `cargo xtask lint` does not have."""
    cache = Path(sys.prefix, "mypy-cache")
    command = [sys.executable, "-m", "mypy", "--cache-dir", cache, f"package/toolbay/{adapter}.py"]
    output(*command, cwd=REPOSITORY / "host/python", env=os.environ | {"PYTHONPATH": ""})
