"""How often `search_tools` has the right tool in its first five, among the tools of eleven real servers.

The servers run in the sandbox with no network, and are only asked for their tools. The requests in `finding/` are
model-labelled. Each line has a sentence, the same wish as keywords, and the tools that count as right. The ranking
was tuned on `tuning.txt`. `held-out.txt` was written without sight of the code, and must not be used to tune it.
"""

import json
import os
import sys
from pathlib import Path

from harness import HERE, Session, new_user, root, toolbay_json

NPM, PIP = Path(os.environ["NPM_FOLDER"]), Path(sys.executable).parents[1]
NOWHERE = "http://127.0.0.1:9"
# All but "docs", for which the server would ask the web.
SUPABASE = "account,database,debugging,development,functions,branching,storage"
ATLASSIAN = {"URL": NOWHERE, "PERSONAL_TOKEN": "none"}
SERVERS = {
    "filesystem": (["mcp-server-filesystem", str(NPM)], {}),
    "memory": (["mcp-server-memory"], {}),
    "github": (["mcp-server-github"], {}),
    "gitlab": (
        ["mcp-gitlab"],
        {"GITLAB_PERSONAL_ACCESS_TOKEN": "none", "GITLAB_API_URL": NOWHERE, "GITLAB_TOOLSETS": "all"},
    ),
    "slack": (["mcp-server-slack"], {"SLACK_BOT_TOKEN": "none", "SLACK_TEAM_ID": "none"}),
    "notion": (["notion-mcp-server"], {}),
    "playwright": (["playwright-mcp", "--caps", "vision,pdf,devtools,network,storage,testing"], {}),
    "supabase": (["mcp-server-supabase", "--access-token", "none", "--api-url", NOWHERE, "--features", SUPABASE], {}),
    "firecrawl": (["firecrawl-mcp"], {"FIRECRAWL_API_KEY": "none", "FIRECRAWL_API_URL": NOWHERE}),
    "kubernetes": (["mcp-server-kubernetes"], {}),
    "atlassian": (
        ["mcp-atlassian"],
        {"TOOLSETS": "all"}
        | {f"{app}_{key}": value for app in ["JIRA", "CONFLUENCE"] for key, value in ATLASSIAN.items()},
    ),
}
TARGETS = {"sentences": 0.85, "keywords": 0.95}


def mount():
    node = next(folder for folder in os.get_exec_path() if Path(folder, "node").exists())
    read = [str(NPM), str(PIP), str(Path(node).parent), sys.base_prefix]
    tables = []
    for name, ([program, *args], env) in SERVERS.items():
        folder = PIP / "bin" if name == "atlassian" else NPM / "node_modules/.bin"
        variables = ", ".join(f'{key} = "{value}"' for key, value in env.items())
        tables.append(
            f"[toolkits.{name}]\nplugin = 'mcp'\nisolation = 'sandbox'\n"
            + ("prefix = 'gl_'\n" if name == "gitlab" else "")
            + f"allow = {{ run = true, state = true, env = ['PATH'], read = {json.dumps(read)} }}\n"
            f"config = {{ command = {json.dumps([str(folder / program), *args])}, env = {{ {variables} }} }}\n"
        )
    Path(".toolbay/config.toml").write_text("\n".join(tables))


def share_found(session, requests):
    missed = 0
    for query, right in requests:
        found = [tool["name"] for tool in json.loads(session.call("search_tools", query=query))["tools"]]
        if not right & set(found):
            missed += 1
            print(f"  missed: {query} -> {' '.join(found)}")
    return 1 - missed / len(requests)


with new_user(), root("mcp"):
    mount()
    # It waits for every server, and `list` does not.
    toolbay_json("status", "--json")
    tools = toolbay_json("list", "--format", "mcp")
    names = {tool["name"] for tool in tools}
    session = Session("toolbay", "--root", ".", "serve", "--search")
    short = []
    for file in sorted((HERE / "serving/finding").glob("*.txt")):
        lines = [line.split(" | ") for line in file.read_text().splitlines()]
        assert not (unknown := {tool for line in lines for tool in line[2].split()} - names), unknown
        for column, (kind, target) in enumerate(TARGETS.items()):
            share = share_found(session, [(line[column], set(line[2].split())) for line in lines])
            print(f"{file.stem}: {share:.1%} of {len(lines)} {kind}, among {len(names)} tools")
            if share < target:
                short.append(f"{file.stem}: {kind}")
    session.close()
    assert not short, short
