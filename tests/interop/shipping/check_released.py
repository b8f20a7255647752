"""Plugins that were built from the last release run in today's host, and what its command trusted still holds."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import new_user, output, root, toolbay_json

RELEASED = Path(os.environ["RELEASED_PLUGINS"])
ALLOW = {"math": "", "clock": "", "journal": "write = ['notes']", "shell": "run = true, env = ['PATH']"}


def call(*words):
    return output("toolbay", "--root", ".", "call", *words)


for isolation in ["none", "process", "sandbox"]:
    with root():
        for library in [
            *RELEASED.glob("*clock.so"),
            *(RELEASED / f"libtoolbay_{name}.so" for name in ALLOW if name != "clock"),
        ]:
            shutil.copy(library, ".toolbay/plugins")
        tables = [f"[toolkits.{name}]\nallow = {{ {allow} }}\n" for name, allow in ALLOW.items()]
        Path(".toolbay/config.toml").write_text(f"[defaults]\nisolation = '{isolation}'\n{''.join(tables)}")
        statuses = toolbay_json("status", "--json")
        assert {status["name"]: status["state"] for status in statuses} == dict.fromkeys(ALLOW, "ready"), statuses
        assert call("add", "a=2", "b=40") == "42\n"
        assert call("run_shell_command", '{"args": ["echo", "ahoy"]}').strip() == "ahoy"
        [clock] = [status for status in statuses if status["name"] == "clock"]
        assert call(clock["tools"][0]).strip()

for grant in ["", "also_allow = { write = ['.git'] }"]:
    with new_user():
        Path("project").mkdir()
        os.chdir("project")
        output("git", "init", "--quiet")
        old = [RELEASED / "toolbay", "--root", "."]
        output(*old, "init")
        output(*old, "install", "shell", "--yes")
        output(*old, "install", "journal", "--yes", "--isolation", "process")
        shutil.copy(RELEASED / "libtoolbay_math.so", ".toolbay/plugins")
        Path(".toolbay/config.toml").write_text(f"[agent]\nmodel = 'ollama:m'\n[toolkits.shell]\n{grant}")
        output(*old, "status")
        output("git", "add", "--all")

        statuses = {status["name"]: status for status in toolbay_json("status", "--json")}
        assert [statuses[name]["isolation"] for name in ["shell", "journal", "math"]] == ["sandbox", "process", "none"]
        assert statuses["shell"]["version"] != "0.1.0" == statuses["math"]["version"], statuses
        # It was accepted once, and not for good.
        Path(".toolbay/config.toml").write_text("[toolkits.shell]\nisolation = 'none'")
        assert subprocess.run(["toolbay", "status"], capture_output=True, check=False).returncode != 0
