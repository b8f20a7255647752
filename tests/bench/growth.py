"""Inputs that could make the cost grow faster than they do, each at one and at ten times its size.

A shape sets up the root that is the working directory, and talks to a server on it. The server's processor time and
the peak memory of its largest process may grow 20 times, which leaves room for sorting and for noise. A shape past a
limit must be refused in words that name it.
"""

import contextlib
import http.server
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

import openpyxl
from reportlab.pdfgen.canvas import Canvas

BUILT = Path(os.environ["TOOLBAY_BUILT"])
PLAIN_SERVER = Path(__file__).resolve().parents[1] / "fixtures/python/plain_server.py"
MOST_GROWTH = 20
# Below these, a start costs more than the input.
LEAST_SECONDS, LEAST_MIB = 0.1, 32


def add_toolkit(library, name, allow, more=""):
    file = f"libtoolbay_{library}.so"
    if not Path(".toolbay/plugins", file).exists():
        Path(".toolbay/plugins", file).symlink_to(BUILT / file)
    with open(".toolbay/config.toml", "a") as settings:
        print(f"[toolkits.{name}]\nisolation = 'sandbox'\ntimeout = 300\nallow = {{ {allow} }}\n{more}", file=settings)


class Server:
    """Starts with the first call."""

    def __init__(self):
        self.process = None

    def request(self, method, params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=self.process.stdin)
        self.process.stdin.flush()
        return next(message for message in map(json.loads, self.process.stdout) if "method" not in message)

    def call(self, tool, **arguments):
        if self.process is None:
            # A process inherits its parent's peak of memory, so GNU time, which is small, measures it.
            command = ["/usr/bin/time", "-f", "%U %S %M", "-o", "../cost", BUILT / "toolbay", "--root", ".", "serve"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            self.process = subprocess.Popen(command, text=True, **pipes)
            client = {"name": "growth", "version": "1"}
            self.request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        answer = self.request("tools/call", {"name": tool, "arguments": arguments})
        return answer["result"]["content"][0]["text"] if "result" in answer else answer["error"]["message"]

    def cost(self):
        """Ends it. Returns its seconds and its MiB."""
        self.process.stdin.close()
        assert self.process.wait(60) == 0
        user, system, peak = map(float, Path("../cost").read_text().split())
        return user + system, peak / 1024


def has(text, pattern):
    assert re.search(pattern, text), f"no {pattern!r} in {text[:500]!r}"


def serve_body(body, kind):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Site(http.server.ThreadingHTTPServer):
        request_queue_size = 1024

    site = Site(("127.0.0.1", 0), Handler)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{site.server_port}"


def add_api(schemas, bodies):
    paths = {}
    for number, schema in enumerate(bodies):
        body = {"content": {"application/json": {"schema": schema}}}
        paths[f"/{number}"] = {"post": {"operationId": f"op{number}", "requestBody": body}}
    Path("api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}}))
    url = serve_body(b"", "text/plain")
    config = f"config = {{ spec = 'api.json', base_url = '{url}' }}"
    add_toolkit("openapi", "openapi", f"read = ['.'], net = ['{url}']", config)


def reference(name):
    return {"$ref": f"#/components/schemas/{name}"}


def recursive_arguments(server, times):
    def form(**properties):
        return {"type": "object", "properties": properties, "required": list(properties)}

    lists = [form(args={"type": "array", "items": reference("F")}, op={"const": op}) for op in ["and", "or", "not"]]
    add_api({"F": {"anyOf": [*lists, form(leaf={"type": "integer"})]}}, [form(x=reference("F"))])
    value = {"leaf": []}
    for _ in range(14 * times):
        value = {"args": [value], "op": "not"}
    has(server.call("op0", body={"x": value}), "takes an integer|limit of 64 levels")


def doubling_links(server, times):
    os.symlink(".", "l0")
    for number in range(1, 30 * times + 1):
        os.symlink(f"l{number - 1}/l{number - 1}", f"l{number}")
    os.symlink(f"l{30 * times}", ".envrc")
    add_toolkit("shell", "shell", "run = true, write = ['.'], env = ['PATH']")
    has(server.call("run_shell_command", args=["echo", "started"]), "started")


def many_responses(server, times):
    url, count = serve_body(b"a" * (23 << 20), "text/plain"), 64 * times
    add_toolkit("fixture_extension", "extension", f"net = ['{url}']")
    has(server.call("flood", url=url, count=count), f"^{count * (23 << 20)}$|at once")


def add_server(name, argument):
    Path("out").mkdir(exist_ok=True)
    shutil.copy(PLAIN_SERVER, "server.py")
    config = f"plugin = 'mcp'\nconfig = {{ command = ['/usr/bin/python3', 'server.py', '{argument}'], cwd = '.' }}"
    add_toolkit("mcp", name, "run = true, state = true, read = ['.'], write = ['out']", config)


def hanging_servers(server, times):
    for number in range(times):
        add_server(f"late{number}", "late")
    add_toolkit("math", "math", "")
    has(server.call("add", a=2, b=40), "^42$")


def vast_result(server, times):
    add_server("plain", "at-end-of-input")
    has(server.call("large", row={"abcde": 1234567}, count=1_000_000 * times), '^{"rows|limit of 64 MiB')
    has(server.call("quick"), "^quick$")


def tangled_api(server, times):
    count = 300 * times
    schemas = {}
    for number in range(count):
        links = {"a": reference(f"S{(number + 1) % count}"), "b": reference(f"S{(number * 7 + 3) % count}")}
        schemas[f"S{number}"] = {"type": "object", "properties": {"name": {"type": "string"}, **links}}
    add_api(schemas, [reference(name) for name in schemas])
    has(server.call("op1", name=[]), "takes a string")


def read_two_in_turn(server, name):
    add_toolkit("documents", "documents", "read = ['.']")
    shutil.copy(name, f"other-{name}")
    for offset in range(0, 100_000, 10_000):
        for path in [name, f"other-{name}"]:
            has(server.call("read_document", path=path, offset=offset), r"\| Rope \d+ \|")


def long_sheet(server, times):
    openpyxl.Workbook().save("empty.xlsx")
    with zipfile.ZipFile("empty.xlsx") as empty, zipfile.ZipFile("long.xlsx", "w", zipfile.ZIP_DEFLATED) as long:
        for name in empty.namelist():
            with long.open(name, "w") as part:
                if name != "xl/worksheets/sheet1.xml":
                    part.write(empty.read(name))
                    continue
                part.write(b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>')
                for row in range(1, 100_000 * times + 1):
                    numbers = "".join(f"<c><v>{row * factor % 99991}</v></c>" for factor in [3, 7, 11, 13, 17])
                    part.write(
                        f'<row r="{row}"><c t="inlineStr"><is><t>Rope {row}</t></is></c>{numbers}</row>'.encode()
                    )
                part.write(b"</sheetData></worksheet>")
    read_two_in_turn(server, "long.xlsx")


def pages_of_tables(server, times):
    canvas = Canvas("tables.pdf")
    for page in range(1000 * times):
        canvas.grid(range(50, 551, 125), range(400, 801, 20))
        for row in range(20):
            for column, text in enumerate([f"Rope {page}", str(row), "12.50", "kg"]):
                canvas.drawString(55 + 125 * column, 405 + 20 * row, text)
        canvas.showPage()
    canvas.save()
    read_two_in_turn(server, "tables.pdf")


def large_index(server, times):
    with contextlib.closing(sqlite3.connect("data.db")) as database, database:
        numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {160_000 * times})"
        database.execute(f"CREATE TABLE t AS {numbers} SELECT printf('%1000d', -i) AS b FROM n")
    add_toolkit("sqlite", "sqlite", "write = ['.'], state = true", "config = { path = 'data.db' }")
    server.call("execute", sql="CREATE INDEX by_b ON t (b)")
    has(server.call("query", sql="SELECT name FROM sqlite_schema"), "by_b")


def nested_page(server, times):
    url = serve_body(b"<div>" * 100_000 * times + b"the core", "text/html")
    add_toolkit("web", "web", f"net = ['{url}']")
    has(server.call("fetch_page", url=url), "the core|deep")


SHAPES = [
    recursive_arguments,
    doubling_links,
    many_responses,
    hanging_servers,
    vast_result,
    tangled_api,
    long_sheet,
    pages_of_tables,
    large_index,
    nested_page,
]


def measure(shape, times):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "root/.toolbay/plugins").mkdir(parents=True)
        os.environ["HOME"] = folder
        with contextlib.chdir(Path(folder, "root")):
            server = Server()
            shape(server, times)
            return server.cost()


def main():
    for name in [name for name in os.environ if name.startswith("XDG_")]:
        del os.environ[name]
    failed = []
    for shape in [shape for shape in SHAPES if shape.__name__ in sys.argv[1:] or not sys.argv[1:]]:
        (seconds, peak), (more_seconds, higher_peak) = measure(shape, 1), measure(shape, 10)
        print(f"{shape.__name__}: {seconds:.2f} s, {peak:.0f} MiB; tenfold {more_seconds:.2f} s, {higher_peak:.0f} MiB")
        if max(more_seconds / max(seconds, LEAST_SECONDS), higher_peak / max(peak, LEAST_MIB)) > MOST_GROWTH:
            failed.append(shape.__name__)
    assert not failed, f"these grow faster than their input: {failed}"


main()
