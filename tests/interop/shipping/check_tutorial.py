"""Follows docs/tutorial.md in an empty home folder, with a copy of the binary.

Each command must succeed, and print the lines under it, in which `…` stands for anything.
The first block of Rust replaces src/lib.rs, and later ones are added to it.
"""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILT, REPOSITORY, eventually, new_user, output, started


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


with new_user("bin"), contextlib.ExitStack() as dev:
    Path("bin").mkdir()
    shutil.copy(BUILT / "toolbay", "bin")
    source, log = "", None
    for kind, block in re.findall(
        r"```(console|rust)\n(.*?)```", (REPOSITORY / "docs/tutorial.md").read_text(), re.DOTALL
    ):
        if kind == "rust":
            source += ("\n" if source else "") + block
            builds = log().count("is ready")
            Path("src/lib.rs").write_text(source)
            eventually("the next build", lambda log=log, builds=builds: log().count("is ready") > builds)
            continue
        if block.startswith("^C"):
            dev.close()
        for command, *expected in map(str.splitlines, re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]):
            log = run(command, expected, dev) or log

    os.chdir("../words")
    size = next(Path("target").glob("**/release/libwords_toolkit.so")).stat().st_size
    print(f"the tutorial's plugin has {size // 1000} kB")
    # A guard against growth. `cargo xtask bench authoring` holds it to the aim.
    assert size < 590_000
    output(Path(os.environ["ACTIONLINT"], "actionlint"), ".github/workflows/release.yml")
    output("rustfmt", "--check", "--edition", "2024", "src/lib.rs")
