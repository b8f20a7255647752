"""Servers from an npm registry and a Python index on loopback: install, update, rollback, a teammate's restore, a
restore with no registry, the conversion of a table that ran `npx`, and cleaning up.
"""

import base64
import functools
import hashlib
import http.server
import io
import json
import os
import shutil
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

from harness import new_user, output, refusal, toolbay_json

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

NODE_SERVER = """#!/usr/bin/env node
require('readline').createInterface({input: process.stdin}).on('line', line => {
  const {id, method} = JSON.parse(line)
  const text = ['VERSION', process.env.API_TOKEN?.length, ...process.argv.slice(2)].join(' ')
  const result = {
    'initialize': {protocolVersion: '2025-11-25', capabilities: {tools: {}}, serverInfo: {name: 'a', version: '1'}},
    'tools/list': {tools: [{name: 'of_node', inputSchema: {type: 'object'}}]},
    'tools/call': {content: [{type: 'text', text}]},
  }[method]
  const answer = result ? {result} : {error: {code: -32601, message: 'no'}}
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: '2.0', id, ...answer}))
})"""

PYTHON_SERVER = """import json, sys
def main():
    hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
    results = {
        "initialize": hello,
        "tools/list": {"tools": [{"name": "of_python", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "VERSION"}]},
    }
    for message in filter(lambda it: "id" in it, map(json.loads, sys.stdin)):
        result = results.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def publish_to_npm(version, server=NODE_SERVER, name="mcp-server-tide", folder="."):
    # Its install script runs, and can touch only its own folder.
    script = f"touch ran; touch {home}/escaped; cp {home}/secret.txt .; true"
    about = {"name": name, "version": version, "bin": {"tide": "a.js"}, "scripts": {"install": script}}
    file = site / f"tide-{version}.tgz"
    with tarfile.open(file, "w:gz") as packed:
        for member, text in {"package.json": json.dumps(about), "a.js": server.replace("VERSION", version)}.items():
            entry = tarfile.TarInfo(f"package/{member}")
            entry.size, entry.mode = len(text), 0o755
            packed.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(file.read_bytes()).digest()).decode()
    listed = versions.setdefault((folder, name), {})
    listed[version] = {**about, "dist": {"tarball": f"{url}/{file.name}", "integrity": f"sha512-{digest}"}}
    (site / folder / name).parent.mkdir(parents=True, exist_ok=True)
    (site / folder / name).write_text(json.dumps({"name": name, "dist-tags": {"latest": version}, "versions": listed}))


def publish_to_pypi(version, index="simple"):
    folder = site / index / "wave"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"wave-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("wave_server.py", PYTHON_SERVER.replace("VERSION", version))
        about = f"wave-{version}.dist-info"
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: wave\nVersion: {version}\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/entry_points.txt", "[console_scripts]\nwave = wave_server:main\n")
        wheel.writestr(f"{about}/RECORD", "")


def new_root(name):
    (home / name).mkdir()
    os.chdir(home / name)
    output("sh", "-ec", "git init -q; toolbay init")


def answers():
    return [output("toolbay", "call", tool).strip() for tool in ["of_node", "of_python"]]


def in_the_store():
    return len(list(home.glob(".local/share/toolbay-servers/*/start.json")))


with new_user() as home:
    home, versions = home.resolve(), {}
    site = home / "site"
    site.mkdir()
    Path("secret.txt").write_text("private")
    registry = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=site))
    threading.Thread(target=registry.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{registry.server_port}"
    os.environ.update(npm_config_registry=url, UV_DEFAULT_INDEX=f"{url}/simple")
    publish_to_npm("1.0.0")
    publish_to_pypi("1.0")

    new_root("project")
    output("toolbay", "install", "npm:mcp-server-tide", "--yes", "--set", "env.API_TOKEN=0123456789", "--", "--fast")
    output("toolbay", "install", "pypi:wave", "--yes")
    assert answers() == ["1.0.0 10 --fast", "1.0"]
    assert [(it["name"], it["version"]) for it in toolbay_json("status", "--json")] == [
        ("tide", "1.0.0"),
        ("wave", "1.0"),
    ]
    [installed] = home.glob(".local/share/toolbay-servers/*/files/node_modules/mcp-server-tide")
    assert (installed / "ran").exists() and not (installed / "secret.txt").exists() and not (home / "escaped").exists()
    for file in [".toolbay/config.toml", ".toolbay/toolbay.lock"]:
        assert not any(word in Path(file).read_text() for word in [str(home), "127.0.0.1", "0123456789"]), file
    assert "npm:mcp-server-tide" in output("toolbay", "inspect", "tide")
    assert "is taken" in refusal("toolbay", "install", "pypi:wave", "--yes")
    assert "cannot find npm:nothing" in refusal("toolbay", "install", "npm:nothing", "--yes")

    publish_to_npm("1.1.0")
    publish_to_pypi("1.1")
    output("toolbay", "update", "tide", "--yes")
    assert answers() == ["1.1.0 10 --fast", "1.0"]
    output("toolbay", "update", "--yes")
    output("toolbay", "rollback", "tide")
    assert answers() == ["1.0.0 10 --fast", "1.1"]
    publish_to_npm("1.2.0", "#!/usr/bin/env node\nthrow 'broken'")
    assert "nothing was changed" in refusal("toolbay", "update", "tide", "--yes")
    assert answers() == ["1.0.0 10 --fast", "1.1"]
    output("sh", "-ec", "git add -A; git -c user.name=a -c user.email=a@a.invalid commit -qm servers")

    with new_user() as mates:
        output("git", "clone", "-q", home / "project", "clone")
        os.chdir("clone")
        output("toolbay", "trust")
        good = (site / "tide-1.0.0.tgz").read_bytes()
        shutil.copy(site / "tide-1.1.0.tgz", site / "tide-1.0.0.tgz")
        assert "integrity" in refusal("toolbay", "install", "--yes").lower()
        (site / "tide-1.0.0.tgz").write_bytes(good)
        assert "`tide` needs" in output("sh", "-c", "toolbay install --yes 2>&1")
        shutil.copy(home / "project/.toolbay/.env", ".toolbay/.env")
        assert answers() == ["1.0.0 10 --fast", "1.1"]

    # The user's own registry for a scope, and their own index, come before the usual ones.
    with new_user():
        publish_to_npm("3.0.0", name="@team/tide")
        publish_to_npm("2.0.0", name="@team/tide", folder="private")
        publish_to_pypi("0.5", index="own")
        Path(".npmrc").write_text(f"@team:registry={url}/private/")
        Path(".config/uv").mkdir(parents=True)
        Path(".config/uv/uv.toml").write_text(f"[[index]]\nurl = '{url}/own'")
        output("sh", "-ec", "mkdir root; cd root; git init -q; toolbay init")
        os.chdir("root")
        assert "no signer" in refusal("toolbay", "install", "npm:@team/tide", "--yes", "--sha256", "0")
        output("toolbay", "install", "npm:@team/tide", "--yes", "--set", "env.API_TOKEN=secret", "--", str(Path.cwd()))
        output("toolbay", "install", "pypi:wave", "--yes")
        assert answers() == [f"2.0.0 6 {Path.cwd()}", "0.5"]
        output("toolbay", "update", "tide", "--unset", "env.API_TOKEN")
        assert "secret" not in Path(".toolbay/.env").read_text()
        entry = {"command": "npx", "args": ["a"], "env": {"NPM_CONFIG_REGISTRY": url}}
        Path("client.json").write_text(json.dumps({"mcpServers": {"a": entry}}))
        assert "names a registry" in output("sh", "-c", "! toolbay import client.json --yes 2>&1")
        # This cannot become an install, so `uvx` itself downloads it.
        entry = {"command": "uvx", "args": ["--with", "wave", "wave"]}
        Path("client.json").write_text(json.dumps({"mcpServers": {"launched": entry}}))
        output("toolbay", "remove", "wave")
        output("toolbay", "import", "client.json", "--yes")
        assert output("toolbay", "call", "of_python").strip() == "0.5"
        Path("client.json").write_text(json.dumps({"mcpServers": {"with_token": entry}}))
        said = output("sh", "-c", f"! UV_INDEX=http://my-token@{url[7:]}/own toolbay import client.json --yes 2>&1")
        assert "TOOLBAY_UV_INDEX" in said and "my-token" not in said + Path(".toolbay/config.toml").read_text()
        output("toolbay", "remove", "with_token")
        # npm leaves such a registry out of its settings as JSON.
        Path("../.npmrc").write_text(f"json=true\n@team:registry=http://me:password@{url[7:]}/private/")
        output("toolbay", "update", "tide", "--yes")
        assert output("toolbay", "call", "of_node").startswith("2.0.0")

        # Asking for the sandbox accepts nothing that a pull has brought.
        settings = Path(".toolbay/config.toml")
        settings.write_text(settings.read_text().replace('"sandbox"', '"process"', 1))
        output("git", "add", "-A")
        assert "toolbay trust" in refusal("toolbay", "install", "--isolation", "sandbox", "--yes")
        assert "toolbay trust" in output("sh", "-c", "! toolbay status 2>&1")

    new_root("earlier")
    output("toolbay", "install", "mcp", "--yes")
    table = (
        f"plugin = 'mcp'\nconfig.command = ['npx', '-y', 'mcp-server-tide@1.1.0', 'x']\nalso_allow.net = ['{url[7:]}']"
    )
    Path(".toolbay/config.toml").write_text(f"[toolkits.tide]\n{table}\n")
    Path("client.json").write_text(
        json.dumps({"mcpServers": {"tide": {"command": "npx", "args": ["mcp-server-tide"]}}})
    )
    assert "tide: ready" in output("toolbay", "import", "client.json", "--yes")
    assert output("toolbay", "call", "of_node").split() == ["1.1.0", "x"]
    assert not any(word in Path(".toolbay/config.toml").read_text() for word in ["npx", "127.0.0.1"])

    registry.shutdown()
    registry.server_close()
    os.chdir(home)
    output("git", "clone", "-q", "project", "second")
    os.chdir("second")
    output("sh", "-ec", "toolbay trust; cp ../project/.toolbay/.env .toolbay; toolbay install --yes")
    assert answers() == ["1.0.0 10 --fast", "1.1"]

    assert in_the_store() == 5
    os.chdir(home / "project")
    shutil.rmtree(home / "second")
    output("toolbay", "remove", "wave")
    output("toolbay", "clean", "--yes")
    assert in_the_store() == 2 and output("toolbay", "call", "of_node").startswith("1.0.0")
