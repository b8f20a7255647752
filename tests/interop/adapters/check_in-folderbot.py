"""`toolbay.folderbot`, through Folderbot's agent loop."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

from adapters.frameworks import SETTINGS, check_types, scratch_root
from folderbot.config import Config
from folderbot.llm_client import AgentResponse, LLMClient
from harness import eventually
from manual import example


def chat(*calls):
    """The model's last request."""
    replies = [AgentResponse(tool_calls=[{"name": name, "arguments": given}]) for name, given in calls]
    requests = []

    async def model(response_model, **request):
        requests.append(json.dumps(request))
        return (replies.pop(0) if replies else AgentResponse(answer="done")), None

    client._client = SimpleNamespace(create_with_completion=model)
    answer, used, *_ = asyncio.run(client.chat("Go.", client.tools.create_context(user_id=17), []))
    assert (answer, used) == ("done", [name for name, _ in calls])
    return requests[-1]


with scratch_root() as folder:
    Path(".folderbot").mkdir()
    Path(".folderbot/tools.py").write_text(example("Folderbot"))
    client = LLMClient(Config(telegram_token="", root_folder=folder, allowed_user_ids=[17], model="openai/gpt-5"))

    request = chat(("repeat", {"text": "ab", "times": 3}), ("leak", {}), ("guarded", {}))
    assert "Repeats a text." in request and "ababab" in request and "failed with" in request
    assert "did not run" in request and "### my_add" not in request, request[-2000:]
    assert client.tools.execute("leak", {}).is_error

    Path(".toolbay/config.toml").write_text(f"{SETTINGS}[toolkits.math]\nprefix = 'my_'")
    eventually("the new tools are offered", lambda: "### my_add" in chat())
    assert "1234" in chat(("my_add", {"a": 1200, "b": 34}))

check_types("folderbot")
