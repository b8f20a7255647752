"""`[serve.oauth]`, with the official Python SDK's client and an issuer on loopback."""

import asyncio
import base64
import hashlib
import http.server
import json
import threading
import time
import urllib.parse
from pathlib import Path

import httpx2
import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from harness import eventually, free_port, is_listening, root, started
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

PORT = free_port()
URL = f"http://127.0.0.1:{PORT}/mcp"
KEYS = {"first": rsa.generate_private_key(65537, 2048), "second": ec.generate_private_key(ec.SECP256R1())}
ALGORITHMS = {"first": "RS256", "second": "ES256"}
published = ["first"]
asked = {}


def token(key="first", **claims):
    usual = {"iss": ISSUER, "aud": URL, "sub": "u1", "exp": time.time() + 300, "scope": "sums"}
    claims = {name: value for name, value in (usual | claims).items() if value is not None}
    return jwt.encode(claims, KEYS[key], ALGORITHMS[key], headers={"kid": key})


def public(key):
    return jwt.get_algorithm_by_name(ALGORITHMS[key]).to_jwk(KEYS[key].public_key(), as_dict=True) | {"kid": key}


class Issuer(http.server.BaseHTTPRequestHandler):
    """It signs in the user `u1`, for whichever resource and scopes the client asks."""

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if path == "/keys":
            self.answer({"keys": [public(key) for key in published]})
        elif path == "/authorize":
            asked.update(urllib.parse.parse_qsl(query))
            self.answer({}, 302, Location=f"{asked['redirect_uri']}?code=1&state={asked['state']}")
        elif path == "/.well-known/oauth-authorization-server/tenant":
            self.answer({"issuer": f"{ISSUER}/tenant"})
        elif path == "/tenant/.well-known/openid-configuration":
            self.answer({"issuer": f"{ISSUER}/tenant", "jwks_uri": f"{ISSUER}/keys"})
        elif path == "/.well-known/oauth-authorization-server":
            paths = {
                "authorization_endpoint": "authorize",
                "token_endpoint": "token",
                "registration_endpoint": "register",
                "jwks_uri": "keys",
            }
            supported = {
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none"],
            }
            self.answer({"issuer": ISSUER, **supported, **{name: f"{ISSUER}/{path}" for name, path in paths.items()}})
        else:
            self.answer({}, 404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/register":
            self.answer(json.loads(body) | {"client_id": "check"}, 201)
            return
        form = dict(urllib.parse.parse_qsl(body))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        assert proof.decode() == asked["code_challenge"]
        self.answer({"access_token": token(aud=form["resource"], scope=asked["scope"]), "token_type": "Bearer"})

    def log_message(self, *_):
        pass


async def sign_in_and_call(mode):
    async def browse(url):
        threading.Thread(target=lambda: httpx2.get(url, follow_redirects=True), daemon=True).start()

    async with (
        httpx2.AsyncClient(auth=BrowserAuth("check", open_url=browse)) as web,
        Client(streamable_http_client(URL, http_client=web), mode=mode) as client,
    ):
        assert {tool.name for tool in (await client.list_tools()).tools} == {"add", "context", "count"}
        assert json.loads((await client.call_tool("context", {})).content[0].text)[1] == "u1"


def open_session(token):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "check", "version": "1"}}
    return post(token, "initialize", hello)


def post(token, method, params, session=None):
    headers = {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
    headers |= {"mcp-session-id": session} if session else {}
    return httpx2.post(URL, headers=headers, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


def check_refusals():
    header, claims, signature = token().split(".")
    for refused, words in [
        (token(aud="http://127.0.0.1:1/mcp"), "audience"),
        (token(aud=None), "aud"),
        (token(iss="http://127.0.0.1:1"), "issuer"),
        (token(exp=time.time() - 30), "expired"),
        (token(exp=None), "exp"),
        (token(nbf=int(time.time()) + 300), "not valid yet"),
        (token(sub=None), "no user"),
        (token("second"), "none of the issuer's keys"),
        (f"{header}.{token(sub='root').split('.')[1]}.{signature}", "none of the issuer's keys"),
        (jwt.encode({"sub": "u1"}, "k" * 32, "HS256"), "published keys"),
        (jwt.encode({"sub": "u1"}, None, "none"), "no JWT"),
        (claims, "no JWT"),
    ]:
        answer = open_session(refused)
        assert answer.status_code == 401 and words in answer.text, (words, answer.text)
        assert 'error="invalid_token", resource_metadata="' in answer.headers["www-authenticate"]
    answer = open_session(token(scope="other"))
    assert answer.status_code == 403 and "insufficient_scope" in answer.headers["www-authenticate"]


def check_sessions():
    session = open_session(token()).headers["mcp-session-id"]
    assert '"text":"3"' in post(token(), "tools/call", {"name": "add", "arguments": {"a": 1, "b": 2}}, session).text
    assert "There is no tool" in post(token(), "tools/call", {"name": "count"}, session).text
    assert post(token(sub="u2"), "tools/list", {}, session).status_code == 404
    # The stream ends with its token. Otherwise this would time out.
    brief = {"authorization": f"Bearer {token(exp=time.time() + 3)}", "accept": "text/event-stream"}
    assert httpx2.get(URL, headers=brief | {"mcp-session-id": session}, timeout=12).status_code == 200


def check_audience_that_is_no_url(audience):
    """As Entra ID and Okta issue them."""
    scopes = "{ Admin = ['*'], 'api://app/sums' = ['add'] }"
    settings = f"issuer = '{ISSUER}/tenant'\naudience = '{audience}'\nresource = '{URL}'\nscopes = {scopes}"
    Path(".toolbay/config.toml").write_text(f"[serve.oauth]\n{settings}")
    with started("toolbay", "--root", ".", "serve", "--no-token", "--http", str(PORT)):
        eventually("the server listens", lambda: is_listening(PORT))
        assert open_session("none").headers["www-authenticate"].endswith('scope="api://app/sums"')
        usual = {"iss": f"{ISSUER}/tenant", "aud": audience, "scope": None, "nbf": int(time.time()) + 5}
        for claims, status in [({"scp": "sums"}, 200), ({"roles": ["Admin"]}, 200), ({"scp": "other"}, 403)]:
            assert open_session(token(**usual, **claims)).status_code == status, claims
        assert open_session(token(**usual | {"aud": URL, "scp": "sums"})).status_code == 401


issuer = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Issuer)
ISSUER = f"http://127.0.0.1:{issuer.server_port}"
threading.Thread(target=issuer.serve_forever, daemon=True).start()
with root("math", "fixture_kit"):
    check_audience_that_is_no_url("6e74172b-be56-4843-9ff4-e66a39bb12e3")
    check_audience_that_is_no_url("api://default")
    scopes = "{ sums = ['add'], counts = ['co*'] }"
    Path(".toolbay/config.toml").write_text(
        f"[serve.oauth]\nissuer = '{ISSUER}'\naudience = '{URL}'\nscopes = {scopes}\ndefault_scopes = ['sums', 'counts']"
    )
    with started("toolbay", "--root", ".", "serve", "--no-token", "--http", str(PORT)):
        eventually("the server listens", lambda: is_listening(PORT))
        asyncio.run(sign_in_and_call("legacy"))
        asyncio.run(sign_in_and_call("auto"))
        check_refusals()
        check_sessions()
        published[:] = ["second"]
        assert open_session(token("second")).status_code == 200
        assert open_session(token("first")).status_code == 401
        issuer.shutdown()
        issuer.server_close()
        assert open_session(token("second")).status_code == 200
        assert open_session(token("first")).status_code == 503
