"""toolbay.exe and the plugins as DLLs, under wine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import REPOSITORY, Session, eventually, output, refusal, root, start_wine

WINDOWS = Path(os.environ["WINDOWS_BUILT"])
GCC = "x86_64-w64-mingw32-gcc"
TOOLBAY = ["wine", WINDOWS / "toolbay.exe", "--root", "."]


def toolbay(*args):
    return output(*TOOLBAY, *args, stdin=subprocess.DEVNULL)


def statuses():
    return subprocess.run([*TOOLBAY, "status"], capture_output=True, text=True, timeout=300, check=False).stdout


def drop_in(greeting):
    """Builds the C project with this greeting, and with a crash for a name that starts with `!`."""
    crash = "if (name.len && name.ptr[0] == '!') _Exit(7);\n    size_t size"
    Path("kit/toolkit.c").write_text(TEMPLATE.replace("Hello", greeting).replace("size_t size", crash))
    output("make", "--always-make", "-C", "kit", "OS=Windows_NT", f"CC={GCC}")
    shutil.copy("kit/libkit.dll", ".toolbay/plugins")


def check_calls():
    assert toolbay("call", "add", "a=2", "b=40") == "42\n"
    assert toolbay("call", "add_async", "a=2", "b=40") == "42\n"
    toolbay("call", "add_journal_entry", "content=Ran under wine.", "mood=glad")
    assert "Ran under wine." in toolbay("call", "search", "query=wine")
    assert "journal" in toolbay("call", "list_files", "directory=.")
    assert "from cmd" in toolbay("call", "run_shell_command", '{"args": ["cmd", "/c", "echo from cmd"]}')
    for path in ["..", "C:\\", ".toolbay", ".TOOLBAY\\plugins", ".toolbay."]:
        refusal(*TOOLBAY, "call", "list_files", f"directory={path}")


def check_serving(is_isolated):
    drop_in("Hello")
    host = Session(*TOOLBAY, "serve")
    assert (host.call("add", a=2, b=40), host.call("greet", name="é")) == ("42", "Hello, é!")
    drop_in("Howdy")
    eventually("the new build serves", lambda: host.call("greet", name="you") == "Howdy, you!")
    if is_isolated:
        assert "worker ended" in host.call("greet", name="!")
        assert host.call("greet", name="again") == "Howdy, again!"
        for _ in range(5):
            host.call("greet", name="!")
        eventually("another process sees it parked", lambda: "parked" in statuses())
    host.close()


output(
    GCC,
    "-Wall",
    "-Wextra",
    "-Werror",
    "-shared",
    REPOSITORY / "tests/fixtures/c/process_prng.c",
    "-ladvapi32",
    "-o",
    WINDOWS / "bcryptprimitives.dll",
)
start_wine()

with root():
    for name in ["math", "shell", "api", "journal", "search", "fixture_adders"]:
        shutil.copy(WINDOWS / f"toolbay_{name}.dll", ".toolbay/plugins")
    toolbay("new", "kit", "--lang", "c")
    TEMPLATE = Path("kit/toolkit.c").read_text()
    for mode in ["none", "process"]:
        settings = f'[defaults]\nisolation = "{mode}"\n[toolkits.api]\nconfig.base_url = "https://api.invalid"\n'
        Path(".toolbay/config.toml").write_text(settings)
        assert {(status["state"], status["isolation"]) for status in json.loads(toolbay("status", "--json"))} == {
            ("ready", mode)
        }
        assert "fetch_data" in toolbay("list")
        check_calls()
        check_serving(mode == "process")
    for plugin in ["kit/libkit.dll", ".toolbay/plugins/toolbay_fixture_adders.dll"]:
        toolbay("check", plugin, "--call")

with root():
    shutil.copy(WINDOWS / "toolbay_math.dll", ".")
    assert "--isolation process" in refusal(*TOOLBAY, "install", "toolbay_math.dll", "--yes")
    toolbay("install", "toolbay_math.dll", "--yes", "--isolation", "process")
    assert toolbay("call", "add", "a=2", "b=40") == "42\n"

with root():
    Path("plugin/data").mkdir(parents=True)
    Path("plugin/data/note.txt").write_text("kept")
    shutil.copy(WINDOWS / "toolbay_math.dll", "plugin")
    toolbay("pack", "plugin", "--unsigned", "--output", "math.toolbay")
    assert '"data/note.txt"' in output("tar", "-xOf", "math.toolbay", "package.json")
    toolbay("install", "math.toolbay", "--yes", "--isolation", "process")
    assert 'source = "./math.toolbay"' in Path(".toolbay/toolbay.lock").read_text()
