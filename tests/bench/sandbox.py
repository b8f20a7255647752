"""Ordinary work in the sandbox, against the same work in a worker with no sandbox."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

TOOLBAY = str(Path(os.environ["TOOLBAY_BUILT"], "toolbay"))
ROUNDS = 9
FILES = 4000
WORK = {
    "start Node with the MCP SDK": "node -e \"require('@modelcontextprotocol/sdk/server/mcp.js')\"",
    "a pytest run": f"{sys.executable} -m pytest -q tests",
    "compile a C project": "cd c && for file in *.c; do cc -O1 -c $file; done && cc *.o -o program",
    "git status": "git status --porcelain",
    "grep -r": "grep -r needle tree",
    "unpack and remove 4,000 files": "mkdir unpacked && tar -xf tree.tar -C unpacked && rm -r unpacked",
}


def run(*words):
    subprocess.run(words, check=True, capture_output=True)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


class Server:
    def __init__(self):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([TOOLBAY, "--root", ".", "serve"], text=True, **streams)
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        print('{"jsonrpc":"2.0","method":"notifications/initialized"}', file=self.process.stdin, flush=True)

    def ask(self, method, params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=self.process.stdin)
        self.process.stdin.flush()
        return next(answer for answer in map(json.loads, self.process.stdout) if "id" in answer)["result"]

    def sh(self, tool, script):
        result = self.ask("tools/call", {"name": tool, "arguments": {"args": ["sh", "-ec", script]}})
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    def seconds(self, tool, script):
        """Timed from inside, as the tool looks only now and then whether its program has ended."""
        began, ended = self.sh(tool, f"date +%s%N; ({script}) > /dev/null; date +%s%N").split()[:2]
        return (int(ended) - int(began)) / 1e9

    def close(self):
        self.process.stdin.close()
        self.process.wait()


def make_project():
    for number in range(FILES):
        write(f"tree/{number // 20}/{number}.txt", f"line {number} of some text\n" * 100 + "needle\n" * (number == 7))
    with tarfile.open("tree.tar", "w") as packed:
        packed.add("tree")
    for number in range(20):
        write(f"tests/test_{number}.py", "".join(f"def test_{at}(): assert {at} >= 0\n" for at in range(10)))
        name = "main" if number == 0 else f"part{number}"
        write(f"c/{number}.c", f'#include <stdio.h>\n#include <stdlib.h>\nint {name}(void) {{ return puts("a"); }}\n')
    shutil.copytree(Path(os.environ["NPM_FOLDER"], "node_modules"), "node_modules", symlinks=True)
    write(".gitignore", "node_modules\n.env\n.toolbay\n")
    write(".env", "KEY=private")
    run("sh", "-ec", "git init -q; git add .; git -c user.name=t -c user.email=t@t.invalid commit -qm first")


def start(folder):
    os.chdir(folder)
    began = time.perf_counter()
    server = Server()
    server.sh("run_shell_command", "true")
    seconds = time.perf_counter() - began
    server.close()
    return seconds


def show(name, pairs):
    inside, outside = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"| {name} | {inside * 1000:.0f} ms | {outside * 1000:.0f} ms | {inside / outside:.2f}× |", flush=True)


with tempfile.TemporaryDirectory() as top:
    os.environ.update(XDG_DATA_HOME=f"{top}/data", TOOLBAY_CACHE_DIR=f"{top}/cache")
    for name in ["empty", "large", "project"]:
        os.mkdir(f"{top}/{name}")
        os.chdir(f"{top}/{name}")
        run(TOOLBAY, "--root", ".", "install", "shell", "--yes")
    make_project()
    run(TOOLBAY, "--root", ".", "allow", "shell", "--read", sys.prefix, "--read", sys.base_prefix)
    with open(".toolbay/config.toml", "a") as settings:
        settings.write("[toolkits.free]\nplugin = 'shell'\nprefix = 'free_'\nisolation = 'process'\n")

    print("| Work | In the sandbox | Without | Ratio |\n|---|---:|---:|---:|")
    server = Server()
    for name, script in WORK.items():
        tools = ["run_shell_command", "free_run_shell_command"]
        show(name, [[server.seconds(tool, script) for tool in tools] for _ in range(ROUNDS + 1)][1:])
    server.close()

    for number in range(100_000):
        os.makedirs(f"{top}/large/node_modules/{number // 300}/{number}")
    pairs = [(start(f"{top}/large"), start(f"{top}/empty")) for _ in range(ROUNDS)]
    show("start, with 100,000 folders of dependencies and with none", pairs)
    os.chdir("/")
