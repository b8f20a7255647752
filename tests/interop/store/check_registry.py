"""Push, install and restore through a real OCI registry, open and with credentials."""

import base64
import contextlib
import http.client
import http.server
import json
import os
import shutil
import subprocess
import threading
import urllib.parse
from pathlib import Path

from harness import BUILT, REPOSITORY, eventually, free_port, is_listening, output, refusal, root, started

TOOLBAY = ["toolbay", "--root", "."]


@contextlib.contextmanager
def registry(**more):
    port = free_port()
    settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": f"127.0.0.1:{port}"}, **more}
    Path("registry.yml").write_text(json.dumps(settings))
    with started("docker-registry", "serve", "registry.yml"):
        eventually("the registry listens", lambda: is_listening(port))
        yield f"127.0.0.1:{port}"


def pack(plugin):
    return output("toolbay", "pack", BUILT / f"libtoolbay_{plugin}.so", "--key", "author.key").strip()


def pack_version(version, answer):
    include, source = REPOSITORY / "plugin-api/abi/include", REPOSITORY / "tests/fixtures/c/answer.c"
    defines = [f'-DVERSION="{version}"', f'-DANSWER="{answer}"']
    output("cc", "-shared", "-fPIC", "-I", include, *defines, source, "-o", "answer.so")
    return output("toolbay", "pack", "answer.so", "--unsigned", "--output", f"{version}-{answer}").strip()


@contextlib.contextmanager
def hosted(address):
    """Stands before the registry as a hosted one does: it wants a token from its own service, and takes no chunks."""

    class Front(http.server.BaseHTTPRequestHandler):
        def answer(self, status, headers=(), body=b""):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path == "/token":
                form = urllib.parse.parse_qs(body.decode())
                is_right = form.get("refresh_token") == ["identity"] and form.get("service") == ["front"]
                return self.answer(200, body=b'{"access_token":"access"}') if is_right else self.answer(401)
            if self.headers.get("Authorization") != "Bearer access":
                challenge = f'Bearer realm="http://{self.headers["Host"]}/token",service="front"'
                return self.answer(401, {"WWW-Authenticate": challenge})
            if self.command == "PATCH":
                return self.answer(405)
            behind = http.client.HTTPConnection(address)
            behind.request(self.command, self.path, body, dict(self.headers))
            response = behind.getresponse()
            return self.answer(response.status, response.getheaders(), response.read())

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = serve

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{front.server_port}"


def warnings(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


with root() as folder:
    os.environ["DOCKER_CONFIG"] = os.fspath(folder)
    signer = output("toolbay", "keygen", "author.key").strip()
    with registry() as address:
        name = f"oci://{address}/tools/math"
        version = output("toolbay", "--version").split()[1]
        pinned = output("toolbay", "push", pack("math"), name).strip()
        assert "--signer" in refusal(*TOOLBAY, "install", name, "--yes")
        assert "the tag" in refusal(*TOOLBAY, "install", f"{name}:9", "--yes")
        output(*TOOLBAY, "install", pinned, "--yes")
        output(*TOOLBAY, "remove", "math")
        output(*TOOLBAY, "install", f"{name}:{version}", "--signer", signer, "--yes")
        # A restore goes by the digest, wherever the tag has moved.
        output("toolbay", "push", pack("search"), f"{name}:{version}", "--replace")
        shutil.rmtree(".toolbay/installed")
        output(*TOOLBAY, "install", "--yes")
        assert output(*TOOLBAY, "call", "add", "a=2", "b=40") == "42\n"

        with hosted(address) as front:
            name = f"oci://{front}/answer"
            Path("config.json").write_text(json.dumps({"auths": {front: {"identitytoken": "expired"}}}))
            assert "docker login" in refusal("toolbay", "push", pack_version("1.10.0", "first"), name)
            Path("config.json").write_text(json.dumps({"auths": {front: {"identitytoken": "identity"}}}))
            assert warnings("toolbay", "push", "1.10.0-first", name) == ""
            assert warnings("toolbay", "push", "1.10.0-first", name) == ""
            assert "--replace" in refusal("toolbay", "push", pack_version("1.10.0", "second"), name)
            assert "with other bytes" in warnings("toolbay", "push", "1.10.0-second", name, "--replace")
            assert "`latest` stays at 1.10.0" in warnings("toolbay", "push", pack_version("1.2.0", "old"), name)
            assert "--replace" in refusal("toolbay", "push", "1.2.0-old", f"{name}:1.10.0")
            assert "never moves back" in refusal("toolbay", "push", "1.2.0-old", f"{name}:latest")
            output(*TOOLBAY, "install", name, "--yes", "--unverified")
            assert output(*TOOLBAY, "call", "answer") == "second\n"

    Path("users").write_text(output("htpasswd", "-Bbn", "author", "word"))
    with registry(auth={"htpasswd": {"realm": "tests", "path": "users"}}) as address:
        name, package = f"oci://{address}/journal:1", pack("journal")
        login = {**os.environ, "TOOLBAY_REGISTRY_USER": "author", "TOOLBAY_REGISTRY_PASSWORD": "word"}
        assert "docker login" in refusal("toolbay", "push", package, name, env={**login, "TOOLBAY_REGISTRY": "other"})
        output("toolbay", "push", package, name, env={**login, "TOOLBAY_REGISTRY": address})
        assert "docker login" in refusal(*TOOLBAY, "install", name, "--yes")
        Path("config.json").write_text(
            json.dumps({"auths": {address: {"auth": base64.b64encode(b"author:word").decode()}}})
        )
        output(*TOOLBAY, "install", name, "--yes")
        assert "Added" in output(*TOOLBAY, "call", "add_journal_entry", "content=Pulled.")

        helper = Path("docker-credential-kept")
        helper.write_text(f"""#!/bin/sh\n[ "$(cat)" = {address} ] && echo '{{"Username":"author","Secret":"word"}}'""")
        helper.chmod(0o755)
        for saved in [{"credsStore": "kept", "auths": {address: {}}}, {"credHelpers": {address: "kept"}}]:
            Path("config.json").write_text(json.dumps(saved))
            assert "credential helper" in refusal(*TOOLBAY, "inspect", name)
            output(*TOOLBAY, "inspect", name, env={**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"})
