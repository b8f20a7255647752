"""Installed, sandboxed servers, against the same servers as a client starts them: by `npx -y` or `uvx`, with warm caches."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOOLBAY = str(Path(os.environ["TOOLBAY_BUILT"], "toolbay"))
SERVE = [TOOLBAY, "--root", ".", "serve"]
ROUNDS = 5
SERVERS = {
    "npm:@modelcontextprotocol/server-memory": (["npx", "-y"], "read_graph", {}),
    "pypi:mcp-server-time": (["uvx"], "get_current_time", {"timezone": "UTC"}),
}
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def run(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def send(process, method, params, **fields):
    print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}), file=process.stdin, flush=True)


def ask(process, method, params):
    send(process, method, params, id=1)
    return next(answer for answer in map(json.loads, process.stdout) if answer.get("id") == 1)["result"]


def memory_of(process_id):
    """In MiB of PSS, with all that it has started."""
    lists = Path(f"/proc/{process_id}/task").glob("*/children")
    children = [child for file in lists for child in file.read_text().split()]
    own = Path(f"/proc/{process_id}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
    return int(own) / 1024 + sum(map(memory_of, children))


def measure(commands, method, params):
    """Starts them together. Returns the seconds until all have answered, their memory then, and their results."""
    began = time.perf_counter()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    processes = [subprocess.Popen(command, text=True, **streams) for command in commands]
    results = []
    for process in processes:
        client = {"name": "bench", "version": "1"}
        ask(process, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        send(process, "notifications/initialized", {})
        results.append(ask(process, method, params))
        assert not results[-1].get("isError"), results
    seconds = time.perf_counter() - began
    memory = sum(memory_of(process.pid) for process in processes)
    for process in processes:
        process.stdin.close()
        process.wait()
    return seconds, memory, results


def compare(commands, method, params, rounds):
    pairs = [(measure([SERVE], method, params), measure(commands, method, params)) for _ in range(rounds + 1)][1:]
    for ours, theirs in pairs:
        assert len(ours[2][0].get("tools", [])) == sum(len(result.get("tools", [])) for result in theirs[2])
    return [[statistics.median(pair[side][figure] for pair in pairs) for side in (0, 1)] for figure in (0, 1)]


def show_time(work, ours, theirs):
    print(f"| {work} | {ours * 1000:.0f} ms | {theirs * 1000:.0f} ms | {theirs / ours:.1f}× |", flush=True)


def new_root(folder, sources):
    os.mkdir(folder)
    os.chdir(folder)
    for number, source in enumerate(sources):
        run(TOOLBAY, "--root", ".", "install", source, "--name", f"server{number}", "--yes")


def direct(source):
    return [*SERVERS[source][0], source.split(":")[1]]


with tempfile.TemporaryDirectory() as top:
    os.environ.update(XDG_DATA_HOME=f"{top}/data", TOOLBAY_CACHE_DIR=f"{top}/cache")
    print("| Work | Toolbay | Directly | Ratio |\n|---|---:|---:|---:|")
    for source, (launcher, tool, arguments) in SERVERS.items():
        new_root(f"{top}/{launcher[0]}", [source])
        times, _ = compare([direct(source)], "tools/call", {"name": tool, "arguments": arguments}, ROUNDS)
        show_time(f"from cold to a first answer, against `{' '.join(launcher)}`", *times)

    ten = list(SERVERS) * 5
    new_root(f"{top}/ten", ten)
    times, (ours, theirs) = compare(list(map(direct, ten)), "tools/list", {}, 1)
    show_time("ten servers: the list of tools", *times)
    print(f"| ten servers, idle: memory | {ours:.0f} MiB | {theirs:.0f} MiB | {ours / theirs:.2f} of it |")
    before = int(run("du", "-sk", top).split()[0])
    run("cp", "-a", f"{top}/ten", f"{top}/second")
    run(
        "sh",
        "-ec",
        f"cd {top}/second; rm -rf .toolbay/installed; {TOOLBAY} --root . install --yes; {TOOLBAY} --root . list",
    )
    print(
        f"| a second root with those ten: disk | {(int(run('du', '-sk', top).split()[0]) - before) / 1000:.1f} MB | | |"
    )
    os.chdir("/")
