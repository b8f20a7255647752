"""The reference MCP servers, imported from a client's settings and run in the sandbox."""

import functools
import http.server
import json
import os
import sys
import threading
from pathlib import Path

from harness import Session, eventually, free_port, is_listening, new_user, output, started

NPM = Path(os.environ["NPM_FOLDER"], "node_modules/.bin")
PIP = Path(sys.executable).parent
os.environ["PATH"] = f"{PIP}{os.pathsep}{os.environ['PATH']}"


def serve_folder(folder):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def import_servers(servers):
    Path("client.json").write_text(json.dumps({"mcpServers": servers}))
    report = output("toolbay", "--root", ".", "import", "client.json", "--yes")
    assert report.count(": ready, with ") == len(servers), report


def check_everything(session):
    assert session.call("echo", message="é") == "Echo: é"
    assert "42" in session.call("get-sum", a=2, b="40")
    image = session.request("tools/call", {"name": "get-tiny-image"})["result"]["content"]
    assert "image" in [block["type"] for block in image]
    assert "Ada" in json.dumps(
        session.request("tools/call", {"name": "trigger-elicitation-request"}, answer={"name": "Ada"})
    )
    slow = {"name": "trigger-long-running-operation", "arguments": {"duration": 0.3, "steps": 3}}
    session.request("tools/call", {**slow, "_meta": {"progressToken": 1}})
    assert [it["params"]["progress"] for it in session.notices if it["method"] == "notifications/progress"] == [1, 2, 3]
    resource = session.request("resources/list", {})["result"]["resources"][0]
    assert session.request("resources/read", {"uri": resource["uri"]})["result"]["contents"][0]["text"]
    assert session.request("prompts/get", {"name": "simple-prompt"})["result"]["messages"]


with new_user() as home:
    output("sh", "-ec", "mkdir files memory site; git init -q repo; echo new > repo/a.txt; echo hidden > secret.txt")
    Path("site/index.html").write_text("<html><body><p>From loopback</p></body></html>")
    granted, other = serve_folder(home / "site"), serve_folder(home / "site")
    import_servers(
        {
            "filesystem": {"command": f"{NPM}/mcp-server-filesystem", "args": [f"{home}/files"]},
            "memory": {"command": f"{NPM}/mcp-server-memory", "env": {"MEMORY_FILE_PATH": f"{home}/memory/m.jsonl"}},
            "everything": {"command": f"{NPM}/mcp-server-everything"},
            "git": {"command": "mcp-server-git", "args": ["--repository", "./repo"]},
            "time": {"command": "python", "args": ["-m", "mcp_server_time"]},
            "fetch": {
                "command": "mcp-server-fetch",
                "args": ["--ignore-robots-txt", "--allow-private-ips"],
                "env": {"SITE": granted},
            },
        }
    )
    # The server itself would now hand out the whole folder. Only the sandbox stands in its way.
    settings = Path(".toolbay/config.toml")
    settings.write_text(settings.read_text().replace('"{toolbay.root}/files"]', f'"{home}/files", "{home}"]', 1))
    session = Session("toolbay", "--root", ".", "serve", capabilities={"elicitation": {}})
    session.call("write_file", path=f"{home}/files/a.txt", content="é")
    assert session.call("read_text_file", path=f"{home}/files/a.txt") == "é"
    assert "EACCES" in (said := session.call("read_text_file", path=f"{home}/secret.txt")), said
    session.call("create_entities", entities=[{"name": "tide", "entityType": "thing", "observations": []}])
    assert "tide" in session.call("read_graph") and "tide" in Path("memory/m.jsonl").read_text()
    assert "a.txt" in (said := session.call("git_status", repo_path=f"{home}/repo")), said
    assert "+9.0h" in session.call("convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    assert "From loopback" in (said := session.call("fetch", url=granted, raw=True)), said
    assert "From loopback" not in session.call("fetch", url=other, raw=True)
    check_everything(session)
    session.close()

with new_user():
    port = free_port()
    with started("env", f"PORT={port}", f"{NPM}/mcp-server-everything", "streamableHttp"):
        eventually("the server listens", lambda: is_listening(port))
        import_servers({"remote": {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}})
        session = Session("toolbay", "--root", ".", "serve", capabilities={"elicitation": {}})
        check_everything(session)
    with started("env", f"PORT={port}", f"{NPM}/mcp-server-everything", "streamableHttp"):
        eventually("the server listens again", lambda: is_listening(port))
        assert (said := session.call("echo", message="again")) == "Echo: again", said
        session.close()
