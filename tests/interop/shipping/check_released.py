"""Plugins that were built from the last release run in today's host, with each isolation."""

import os
import shutil
from pathlib import Path

from harness import output, root, toolbay_json

RELEASED = Path(os.environ["RELEASED_PLUGINS"])
ALLOW = {"math": "", "clock": "", "journal": "write = ['notes']", "shell": "run = true, env = ['PATH']"}


def call(*words):
    return output("toolbay", "--root", ".", "call", *words)


for isolation in ["none", "process", "sandbox"]:
    with root():
        for library in [*RELEASED.glob("*clock.so"), *(RELEASED / f"libtoolbay_{name}.so" for name in ALLOW if name != "clock")]:
            shutil.copy(library, ".toolbay/plugins")
        tables = [f"[toolkits.{name}]\nallow = {{ {allow} }}\n" for name, allow in ALLOW.items()]
        Path(".toolbay/config.toml").write_text(f"[defaults]\nisolation = '{isolation}'\n{''.join(tables)}")
        statuses = toolbay_json("status", "--json")
        assert {status["name"]: status["state"] for status in statuses} == dict.fromkeys(ALLOW, "ready"), statuses
        assert call("add", "a=2", "b=40") == "42\n"
        assert call("run_shell_command", '{"args": ["echo", "ahoy"]}').strip() == "ahoy"
        [clock] = [status for status in statuses if status["name"] == "clock"]
        assert call(clock["tools"][0]).strip()
