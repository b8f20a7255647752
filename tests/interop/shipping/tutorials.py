"""Follows a tutorial. Each command must succeed, and print the lines under it, in which `…` stands for anything."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from harness import REPOSITORY, eventually, started


def shows(text, expected):
    return all(re.search(".*".join(map(re.escape, line.split("…"))), text) for line in expected)


def run(command, expected, dev):
    if command.startswith("cd "):
        os.chdir(command[3:])
    elif command == 'export HOME="$PWD"':
        os.environ["HOME"] = os.getcwd()
    elif command == "toolbay dev":
        _, log = dev.enter_context(started("toolbay", "dev"))
        # The first build is a cold one.
        eventually("a build", lambda: re.search("^error", log(), re.MULTILINE) or shows(log(), expected), patience=600)
        assert shows(log(), expected), log()
        return log
    else:
        ran = subprocess.run(command, shell=True, text=True, input="", capture_output=True, check=False)
        assert ran.returncode == 0 and shows(ran.stdout + ran.stderr, expected), ran
    return None


def follow(page, files):
    """`files` has a file's name for each language. Its first block replaces that file, and later ones are added to it."""
    texts, log = {}, None
    blocks = re.findall(rf"```(console|{'|'.join(files)})\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)
    with contextlib.ExitStack() as dev:
        for kind, block in blocks:
            if kind in files:
                texts[kind] = f"{texts[kind]}\n{block}" if kind in texts else block
                built = lambda log=log: len(re.findall("is ready| failed: ", log()))
                before = built()
                Path(files[kind]).write_text(texts[kind])
                eventually("the next build", lambda built=built, before=before: built() > before)
                continue
            if block.startswith("^C"):
                dev.close()
            for command, *expected in map(str.splitlines, re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]):
                log = run(command, expected, dev) or log
