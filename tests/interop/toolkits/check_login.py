"""`toolbay login`: at a server of the official SDK, at one that rotates its refresh token, and in the conformance suite."""

import concurrent.futures
import http.client
import http.server
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from harness import Session, eventually, free_port, is_listening, new_user, output, refusal, started
from toolkits.login_client import log_in

MODULES = Path(os.environ["NPM_FOLDER"], "node_modules")
SCENARIOS = """metadata-default metadata-var1 metadata-var2 metadata-var3 scope-from-www-authenticate
    scope-from-scopes-supported scope-omitted-when-undefined scope-step-up scope-retry-limit token-endpoint-auth-basic
    token-endpoint-auth-post token-endpoint-auth-none pre-registration 2025-03-26-oauth-metadata-backcompat
    2025-03-26-oauth-endpoint-fallback resource-mismatch offline-access-scope offline-access-not-supported
    authorization-server-migration iss-supported iss-not-advertised iss-supported-missing iss-wrong-issuer iss-unexpected
    iss-normalized metadata-issuer-mismatch"""


class Rotating(http.server.BaseHTTPRequestHandler):
    """Takes only its newest tokens. A refresh token that comes twice ends the login, as at many real services."""

    number, is_valid, has_ended = 0, False, False
    seen_elsewhere = None

    def answer(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        if self.path.startswith("/authorize"):
            self.answer(302, location=f"{query['redirect_uri']}?code=a&state={query['state']}")
        elif self.path == "/.well-known/oauth-authorization-server":
            endpoints = {f"{kind}_endpoint": f"{url}/{path}" for kind, path in ENDPOINTS.items()}
            self.answer(200, {"issuer": url, "code_challenge_methods_supported": ["S256"], **endpoints})
        elif self.path.startswith("/.well-known/oauth-protected-resource"):
            self.answer(200, {"resource": f"{url}/mcp", "authorization_servers": [url]})
        else:
            self.answer(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/register":
            self.answer(201, {"client_id": "a", "redirect_uris": []})
        elif self.path == "/token":
            self.give_tokens(dict(parse_qsl(body)))
        elif self.path != "/mcp":
            Rotating.seen_elsewhere = self.headers.get("authorization", "none")
            self.answer(401)
        elif not self.is_valid or self.headers["authorization"] != f"Bearer access-{self.number}":
            self.answer(401, www_authenticate="Bearer")
        else:
            self.speak_mcp(json.loads(body))

    def give_tokens(self, form):
        time.sleep(0.3)
        assert form["resource"] == f"{url}/mcp"
        if form["grant_type"] == "refresh_token" and (
            self.has_ended or form["refresh_token"] != f"refresh-{self.number}"
        ):
            Rotating.has_ended = True
            return self.answer(400, {"error": "invalid_grant"})
        Rotating.number, Rotating.is_valid, Rotating.has_ended = self.number + 1, True, False
        tokens = {f"{kind}_token": f"{kind}-{self.number}" for kind in ["access", "refresh"]}
        return self.answer(200, {"token_type": "bearer", "expires_in": 3600, **tokens})

    def speak_mcp(self, message):
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "a", "version": "1"},
        }
        result = {
            "initialize": hello,
            "tools/list": {"tools": [{"name": "tide", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "high"}]},
        }.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        self.answer(*((200, {"jsonrpc": "2.0", "id": message["id"], **answer}) if "id" in message else (202,)))

    def log_message(self, *_):
        pass


def paste_instead(address):
    """As with a browser on another machine. A stranger's answer, which comes first, ends nothing."""
    browser = http.client.HTTPConnection(urlsplit(address).netloc)
    browser.request("GET", address.removeprefix(url))
    ended_on = browser.getresponse().headers["location"]
    stranger = http.client.HTTPConnection(urlsplit(ended_on).netloc)
    stranger.request("GET", "/callback?code=b&state=guessed")
    assert stranger.getresponse().status == 404
    return f"nonsense\n {ended_on}\r\n"


def run_scenario(name):
    client = f"{sys.executable} -B -m toolkits.login_client"
    command = [MODULES / ".bin/conformance", "client", "--command", client, "--scenario", f"auth/{name}"]
    ran = subprocess.run([*command, "--timeout", "90000"], capture_output=True, text=True, check=False)
    return "" if ran.returncode == 0 else f"\n== {name}\n{(ran.stdout + ran.stderr)[-1500:]}"


ENDPOINTS = {"authorization": "authorize", "token": "token", "registration": "register"}
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Rotating)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}"

with new_user() as home:
    output("sh", "-ec", "mkdir project; cd project; toolbay init")
    os.chdir("project")
    Path("client.json").write_text(json.dumps({"mcpServers": {"far": {"url": f"{url}/mcp"}}}))
    assert "needs a login; run `toolbay login far`" in output("toolbay", "import", "client.json", "--yes")
    settings = Path(".toolbay/config.toml")
    imported = settings.read_text()
    settings.write_text(imported + "\n[toolkits.own]\nplugin = 'mcp'\nconfig.headers.Authorization = 'Bearer mine'\n")
    assert "sends its own Authorization" in refusal("toolbay", "login", "own")
    settings.write_text(imported)
    early = Session("toolbay", "serve")
    log_in("far", visit=paste_instead)
    eventually("a running server has its tools", lambda: early.call("tide") == "high", 20)

    sessions = [early, *(Session("toolbay", "serve") for _ in range(3))]
    for _ in range(3):
        Rotating.is_valid = False
        with concurrent.futures.ThreadPoolExecutor() as pool:
            assert list(pool.map(lambda session: session.call("tide"), sessions)) == ["high"] * 4
    assert Rotating.number == 4
    [kept] = output("grep", "-rl", "refresh-4", home).split()
    assert ".local/share/toolbay/logins/" in kept and os.stat(kept).st_mode & 0o077 == 0

    Rotating.is_valid, Rotating.has_ended = False, True
    assert "`toolbay login far`" in early.call("tide")
    log_in("far")
    assert early.call("tide") == "high"
    for session in sessions[1:]:
        session.close()

    # Neither another toolkit of the same server, nor the same toolkit at another URL, gets the token.
    assert "toolbay login twin" in output("sh", "-c", f"toolbay install mcp+{url}/mcp --name twin --yes 2>&1")
    output("toolbay", "remove", "twin")
    output("toolbay", "logout", "far")
    assert "`toolbay login far`" in early.call("tide")
    early.close()
    log_in("far")
    settings = Path(".toolbay/config.toml")
    settings.write_text(settings.read_text().replace('/mcp"', '/other"'))
    refusal("toolbay", "status")
    assert Rotating.seen_elsewhere == "none"
    output("toolbay", "remove", "far")
    assert not list(home.glob(".local/share/toolbay/logins/*/*/*"))
    assert "no remote server" in refusal("toolbay", "login", "far")

with new_user():
    ports = free_port(), free_port()
    example = MODULES / "@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js"
    with started(
        "env", f"MCP_PORT={ports[0]}", f"MCP_AUTH_PORT={ports[1]}", "node", example, "--oauth", "--oauth-strict"
    ):
        eventually("the server listens", lambda: all(map(is_listening, ports)))
        output("toolbay", "install", f"mcp+http://localhost:{ports[0]}/mcp", "--name", "demo", "--yes")
        log_in("demo")
        assert "Hello, Ada" in output("toolbay", "call", "greet", "name=Ada")

with concurrent.futures.ThreadPoolExecutor(2) as pool:
    failures = "".join(pool.map(run_scenario, sys.argv[1:] or SCENARIOS.split()))
assert not failures, failures
