"""A scratch root with real plugins, and the `toolbay` binary on the PATH."""

import contextlib
import faulthandler
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
REPOSITORY = HERE.resolve().parents[1]
BUILT = Path(os.environ["TOOLBAY_BUILT"])
os.environ["PATH"] = f"{BUILT}{os.pathsep}{os.environ['PATH']}"
os.environ["NO_PROXY"] = "127.0.0.1,localhost"
# A check that hangs says where, and fails.
faulthandler.dump_traceback_later(1500, exit=True)


@contextlib.contextmanager
def root(*plugins):
    """Makes the root the working directory meanwhile."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path(".toolbay/plugins").mkdir(parents=True)
        for name in plugins:
            file = f"libtoolbay_{name}.so"
            Path(".toolbay/plugins", file).symlink_to(BUILT / file)
        yield Path(folder)


@contextlib.contextmanager
def new_user(programs=BUILT):
    """An empty home as the working directory, and `programs` first on the PATH. Only the compilers stay."""
    before, home = dict(os.environ), Path.home()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in [name for name in os.environ if name.startswith(("XDG_", "TOOLBAY_", "CARGO_TARGET_DIR"))]:
            del os.environ[name]
        os.environ.setdefault("CARGO_HOME", str(home / ".cargo"))
        os.environ.setdefault("RUSTUP_HOME", str(home / ".rustup"))
        os.environ.update(HOME=folder, PATH=f"{Path(folder, programs)}{os.pathsep}{os.environ['PATH']}")
        try:
            yield Path(folder)
        finally:
            os.environ.clear()
            os.environ.update(before)


class Session:
    """An MCP server on stdio, spoken to in raw JSON-RPC."""

    def __init__(self, *command, capabilities=None):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
        self.notices = []
        client = {"name": "check", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": capabilities or {}, "clientInfo": client}
        self.hello = self.request("initialize", hello)["result"]
        self.send({"method": "notifications/initialized"})

    def send(self, message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, params, answer=None):
        """`answer` is what the user fills in, if the server asks."""
        self.send({"id": 1, "method": method, "params": params})
        for message in map(json.loads, self.process.stdout):
            if message.get("method") == "elicitation/create":
                self.send({"id": message["id"], "result": {"action": "accept", "content": answer}})
            elif "method" not in message:
                return message
            else:
                self.notices.append(message)
        raise AssertionError("the server ended")

    def call(self, tool, answer=None, **arguments):
        answer = self.request("tools/call", {"name": tool, "arguments": arguments}, answer)
        return answer["result"]["content"][0]["text"] if "result" in answer else answer["error"]["message"]

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0


def output(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, timeout=1200, check=False, **options)
    assert ran.returncode == 0, f"{command}\n{ran.stdout}\n{ran.stderr}"
    return ran.stdout


def sandboxed(script, **allow):
    """Runs a script through the `shell` plugin of this root, in the sandbox. Returns whether it failed, and its text."""
    grants = {"run": True, "env": ["PATH"], "write": ["out"], **allow}
    keys = ", ".join(f"{key} = {json.dumps(value)}" for key, value in grants.items())
    Path(".toolbay/config.toml").write_text(f"[toolkits.shell]\nisolation = 'sandbox'\nallow = {{ {keys} }}")
    command = ["toolbay", "--root", ".", "call", "run_shell_command", json.dumps({"args": ["sh", "-ec", script]})]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    return ran.returncode != 0, ran.stdout + ran.stderr


def toolbay_json(*args):
    return json.loads(output("toolbay", "--root", ".", *args))


def eventually(what, find, patience=60):
    deadline = time.monotonic() + patience
    while not (found := find()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.02)
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def refusal(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert ran.returncode == 1, f"{command}\n{ran.stdout}\n{ran.stderr}"
    return ran.stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def started(*command):
    """Yields the process, and a function that reads its log."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process, Path(log.name).read_text
        finally:
            process.terminate()


def nginx(folder, site):
    """Runs in `folder`, which must be the working directory, with `site` as its `http` block."""
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    logs = "log_format replica $upstream_addr; access_log access.log replica;"
    main = f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {scratch} {logs} {site} }}"
    Path("nginx.conf").write_text(main)
    return started("nginx", "-p", os.fspath(folder), "-c", "nginx.conf", "-e", "stderr")


@contextlib.contextmanager
def http_server():
    with started("toolbay", "--root", ".", "serve", "--no-token", "--http", "0") as (process, log):
        yield process, eventually("the server listens", lambda: re.search(r"http://\S+/mcp", log()))[0]


def check_snippet(name, run=None):
    """Runs a client that the manual shows word for word. Each lists the tools, and adds 2 and 40."""
    snippet = HERE / "clients" / name
    assert snippet.read_text() in (HERE / "../../docs/mcp.md").read_text(), f"docs/mcp.md lacks {name}"
    with root("math", "shell", "journal", "search"):
        listed, result = (run(snippet) if run else output(sys.executable, snippet)).splitlines()
        assert set(re.findall(r"\w+", listed)) == {tool["name"] for tool in toolbay_json("list", "--format", "mcp")}
        assert result == "42", result


def newest_glibc(file):
    """The newest version that a Linux program or library names."""
    versions = re.findall(r"Name: GLIBC_(\d+)\.(\d+)", output("readelf", "--version-info", "--wide", file))
    return max((int(major), int(minor)) for major, minor in versions)


def on_old_glibc(program):
    """The start of a command that runs `program` with the loader and the libraries of glibc 2.28."""
    old = Path(os.environ["OLD_GLIBC"])
    return [old / "ld-linux-x86-64.so.2", "--library-path", old, program]


def start_wine():
    """Wine's services would hold the pipes of the command that starts them."""
    os.environ.update(WINEDEBUG="-all", WINEDLLOVERRIDES="mscoree=;mshtml=", LC_ALL="C.UTF-8")
    Path(os.environ["WINEPREFIX"]).mkdir(parents=True, exist_ok=True)
    for start in [["wineserver", "-p60"], ["wine", "wineboot"]]:
        subprocess.run(start, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=start[0] == "wine")


@contextlib.contextmanager
def postgres():
    """Yields the folder of its programs, and the port of a server with the user `tester`."""
    port = free_port()
    # Postgres does not run as root, and its folder may be closed to anyone else.
    user = {"user": 65534} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
        os.chmod(place, 0o777)
        installed = Path(shutil.copytree(Path(os.environ["POSTGRES"]).parent, Path(place, "postgres"), symlinks=True))
        output(installed / "bin/initdb", "--username=tester", "--auth=trust", "data", **user)
        command = [installed / "bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **user) as server:
            try:
                ready = [installed / "bin/pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
                eventually("Postgres is ready", lambda: subprocess.run(ready, check=False).returncode == 0)
                yield installed, port
            finally:
                server.terminate()
