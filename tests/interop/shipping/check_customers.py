"""The example app on two uvicorn workers. Each customer uploads a package, sees what it asks for, and uses it at once."""

import json
import os
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from harness import BUILT, REPOSITORY, new_user, output


def post(customer, path, body):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"authorization": f"Bearer key-of-{customer}", "content-type": "application/json"}
    try:
        with urllib.request.urlopen(urllib.request.Request(url + path, data, headers), timeout=120) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read().decode()}"


def upload(customer, plugin):
    output("strip", "-o", f"{plugin}.so", BUILT / f"libtoolbay_{plugin}.so")
    output("toolbay", "pack", f"{plugin}.so", "--unsigned", "--output", "package")
    return post(customer, "/packages", Path("package").read_bytes())


with new_user(), socket.create_server(("127.0.0.1", 0)) as listener:
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    Path("customers.json").write_text(json.dumps({"key-of-ada": "ada", "key-of-bob": "bob"}))
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    command = [sys.executable, "-m", "uvicorn", "app:app", "--workers", "2", "--log-level", "warning"]
    command += ["--app-dir", REPOSITORY / "docs/examples/customers", "--fd", str(listener.fileno())]
    with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
        try:
            assert post("eve", "/tools/add", {}).startswith("401")
            # Both workers have a host before the install, and follow it.
            assert all(post("ada", "/tools/add", {"a": 1, "b": 2})["is_error"] for _ in range(20))
            math = upload("ada", "math")
            assert math["name"] == "math" and not any(math["permissions"].values()), math
            assert post("bob", f"/packages/{math['id']}/install", {}).startswith("404")
            assert post("ada", f"/packages/{math['id']}/install", {}) == "math"
            assert {post("ada", "/tools/add", {"a": 1, "b": 2})["text"] for _ in range(20)} == {"3"}
            assert post("bob", "/tools/add", {"a": 1, "b": 2})["is_error"]

            files = upload("bob", "files")
            assert files["permissions"]["write"]
            said = post("bob", f"/packages/{files['id']}/install", {"folder": "../ada"})
            assert said.startswith("400") and "this app lets no toolkit" in said, said
            api = upload("bob", "api")
            assert "this app lets no toolkit" in post("bob", f"/packages/{api['id']}/install", {"base_url": url})
            assert post("bob", f"/packages/{api['id']}/install", {"base_url": "https://a.invalid"}) == "api"
            # The same plugin again is an update.
            assert post("bob", f"/packages/{api['id']}/install", {"base_url": "https://b.invalid"}) == "api"
            assert "b.invalid" in Path("customers/bob/.toolbay/config.toml").read_text()
        finally:
            server.terminate()
