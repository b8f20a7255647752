"""Toolbay as a user drives it: add a remote server, and log in whenever it says so. The conformance suite runs this."""

import json
import os
import subprocess
import sys
import urllib.request

from harness import new_user, output

MOST_LOGINS = 3


def log_in(name, *flags, visit=lambda address: urllib.request.urlopen(address).close()):
    """`visit` is the browser. What it returns is pasted."""
    command = ["toolbay", "login", name, "--no-browser", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as login:
        if address := login.stdout.readline().strip():
            login.stdin.write(visit(address) or "")
    assert login.returncode == 0


def attempt():
    status = subprocess.run(["toolbay", "status"], capture_output=True, text=True, check=False)
    tools = json.loads(output("toolbay", "list", "--format", "mcp"))
    calls = [["toolbay", "call", tool["name"], *(["a=2", "b=3"] if "add" in tool["name"] else [])] for tool in tools]
    ran = [subprocess.run([*call, "--yes"], capture_output=True, text=True, check=False) for call in calls]
    return status.stdout + "".join(it.stdout + it.stderr for it in ran)


if __name__ == "__main__":
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with new_user():
        os.environ["TOOLBAY_CLIENT_SECRET"] = context.get("client_secret", "")
        subprocess.run(["toolbay", "install", f"mcp+{sys.argv[1]}", "--name", "far", "--yes"], check=False)
        for _ in range(MOST_LOGINS):
            if "toolbay login far" not in attempt():
                break
            log_in("far", *(["--client-id", context["client_id"]] if "client_id" in context else []))
