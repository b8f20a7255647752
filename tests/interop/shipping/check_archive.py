"""The release archive, unpacked in an empty home folder, through to a call of each plugin."""

import os
import subprocess
from pathlib import Path

from harness import new_user, output

with new_user() as home:
    output("tar", "-xzf", os.environ["ARCHIVE"], "--strip-components=1")
    toolbay = home / "bin/toolbay"
    said = subprocess.run([toolbay, "list"], capture_output=True, text=True, check=True).stderr
    assert "toolbay install" in said and "toolbay new" in said, said

    assert "sqlite" in output(toolbay, "search")
    for name in ["math", "shell", "journal", "search", "files"]:
        output(toolbay, "install", name, "--yes")
    output(toolbay, "call", "write_file", "path=a.txt", "content=é")
    assert output(toolbay, "call", "read_file", "path=a.txt") == "é\n"
    output(toolbay, "install", "plugins/libtoolbay_api.so", "--yes", "--set", "base_url=https://api.invalid")
    assert output(toolbay, "call", "add", "a=2", "b=40") == "42\n"
    output(toolbay, "call", "add_journal_entry", "content=Unpacked it.", "mood=glad")
    assert "Unpacked it." in output(toolbay, "call", "search", "query=unpacked")
    assert "fetch_data" in output(toolbay, "list")

    output("cc", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc", "include/toolbay.h")
    assert "_toolbay" in output("bash", "-c", "source share/completions/toolbay.bash && complete -p toolbay")
    assert ".TH toolbay 1" in Path("share/man/man1/toolbay.1").read_text()
    assert "seed" in Path("share/man/man1/toolbay-check.1").read_text()
