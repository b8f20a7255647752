"""Popular servers, imported as a client has them, each do an ordinary task in the sandbox. Their services are on loopback."""

import http.server
import json
import os
import re
import shlex
import sys
import threading
from pathlib import Path

from harness import Session, new_user, output, postgres

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


class Service(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_an_api = self.path.startswith(("/api/", "/v1/"))
        body = json.dumps({"name": "From loopback"} if "/v1/" in self.path else []) if is_an_api else "<p>From loopback"
        self.send_response(404 if self.path == "/robots.txt" else 200)
        self.send_header("content-type", "application/json" if is_an_api else "text/html")
        self.send_header("x-total", "7007")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def npx(package, *args, **env):
    return {"command": "npx", "args": ["-y", package, *args], "env": env}


def uvx(*args):
    return {"command": "uvx", "args": list(args)}


def attempt(tool, arguments):
    session = Session("toolbay", "serve")
    answer = session.request("tools/call", {"name": tool, "arguments": arguments})
    session.close()
    return (
        "".join(block.get("text", "") for block in answer["result"]["content"]) if "result" in answer else str(answer)
    )


def check(name, entry, tool, arguments, expected, allows=0):
    """`allows` is how many times it needs the advice of a denial."""
    if len(sys.argv) > 1 and name not in sys.argv:
        return
    (home / name).mkdir()
    os.chdir(home / name)
    Path("a.ts").write_text("export function tide() {}\n")
    output("sh", "-ec", "git init -q; git add a.ts; toolbay init")
    Path("client.json").write_text(json.dumps({"mcpServers": {name: entry}}))
    print(output("toolbay", "import", "client.json", "--yes")[:150], flush=True)
    for _ in range(allows):
        advice = re.search(r"`(toolbay allow [^`]+)`", said := attempt(tool, arguments))
        assert advice, said
        print(advice[1])
        output(*shlex.split(advice[1]))
    assert expected in (said := attempt(tool, arguments)), f"{name}: {said}"


service = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service)
threading.Thread(target=service.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{service.server_port}"

with postgres() as (_, port), new_user() as home:
    home = home.resolve()
    Path(".gitconfig").write_text("[user]\nname = Ada\nemail = a@a.invalid\n")
    official = "@modelcontextprotocol/server-"
    file = {"path": f"{home}/filesystem/b.txt", "content": "b"}
    check("filesystem", npx(f"{official}filesystem", f"{home}/filesystem"), "write_file", file, "Successfully")
    entities = {"entities": [{"name": "tide", "entityType": "thing", "observations": []}]}
    check("memory", npx(f"{official}memory"), "create_entities", entities, "tide")
    thought = {"thought": "a", "nextThoughtNeeded": False, "thoughtNumber": 1, "totalThoughts": 1}
    check("thinking", npx(f"{official}sequential-thinking"), "sequentialthinking", thought, "thoughtNumber")
    gitlab = npx(f"{official}gitlab", GITLAB_PERSONAL_ACCESS_TOKEN="0123456789", GITLAB_API_URL=f"{url}/api/v4")
    check("gitlab", gitlab, "search_repositories", {"search": "a"}, "7007")
    commit = {"repo_path": f"{home}/git", "message": "a"}
    check("git", uvx("mcp-server-git"), "git_commit", commit, "committed successfully")
    database = npx(f"{official}postgres", f"postgresql://tester@localhost:{port}/postgres")
    check("postgres", database, "query", {"sql": "select 77 * 91 as n"}, "7007")
    book = {"path": f"{home}/excel/a.xlsx"}
    check("excel", uvx("excel-mcp-server", "stdio"), "create_workbook", book, json.dumps(book).replace(" ", ""))
    file = {"path": f"{home}/commander/b.txt", "content": "b"}
    check("commander", npx("@wonderwhy-er/desktop-commander"), "write_file", file, "Successfully")
    notion = npx("@notionhq/notion-mcp-server", NOTION_TOKEN="0123456789", BASE_URL=url)
    check("notion", notion, "API-get-self", {}, "From loopback")
    # A grant of every site leaves out this machine's.
    check(
        "fetch", uvx("mcp-server-fetch", "--allow-private-ips"), "fetch", {"url": url, "raw": True}, "From loopback", 1
    )
    browser = npx("@playwright/mcp", "--headless", "--executable-path", "/usr/bin/chromium")
    check("playwright", browser, "browser_navigate", {"url": url}, "Page URL", 1)
    serena = uvx("--from", "serena-agent", "serena", "start-mcp-server", "--project", f"{home}/serena")
    check("serena", serena, "serena_repl", {"session": "a", "code": "s.lsp.get_symbols_overview('a.ts')"}, "tide")
