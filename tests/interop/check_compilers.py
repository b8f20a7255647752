"""Projects from `toolbay new`, built by the oldest rustc, a newer one, gcc and Go, all in one host."""

import json
import os
import re
import shutil
from pathlib import Path

from harness import BUILT, REPOSITORY, Session, new_user, output

FIXTURES = REPOSITORY / "tests/fixtures"


def first_on_path(variable, **more):
    return {**os.environ, "PATH": f"{os.environ[variable]}{os.pathsep}{os.environ['PATH']}", **more}


def build_rust(name, version):
    """Its own test first; then every kind of tool, with the layout check on."""
    target = BUILT.with_name("compilers") / name
    env = first_on_path(f"{name.upper()}_RUST", CARGO_TARGET_DIR=str(target))
    assert output("rustc", "--version", env=env).startswith(f"rustc {version}")
    output("toolbay", "new", name)
    manifest = Path(name, "Cargo.toml")
    manifest.write_text(manifest.read_text().replace('["async"]', '["async", "layout"]'))
    assert "1 passed" in output("cargo", "test", cwd=name, env=env)
    source = (
        (FIXTURES / "rust/adders/src/lib.rs").read_text().replace('"adders", tools = [', f'"{name}", tools = [fail, ')
    )
    Path(name, "src/lib.rs").write_text(source + '/// Panics.\n#[tool]\nfn fail() { panic!("on purpose") }\n')
    output("cargo", "build", cwd=name, env=env)
    shutil.copy(target / f"debug/lib{name}_toolkit.so", "plugins")


def build_with_make(name, language):
    env = first_on_path("GO", GOCACHE=str(BUILT.with_name("compilers") / "go"), GOTOOLCHAIN="local")
    output("toolbay", "new", name, "--lang", language)
    output("make", "CC=gcc", cwd=name, env=env)
    output("make", "CC=gcc", "test", cwd=name, env=env)
    if language == "go":
        assert output("gofmt", "-l", name, env=env) == ""
    shutil.copy(f"{name}/lib{name}.so", "plugins")


oldest = re.search(r'rust-version = "(.*)"', (REPOSITORY / "plugin-api/sdk/Cargo.toml").read_text())[1]
with new_user():
    Path("plugins").mkdir()
    build_rust("older", oldest)
    build_rust("newer", "1.96")
    build_with_make("gcc", "c")
    build_with_make("go", "go")
    output("gcc", "-shared", "-fPIC", "-o", "plugins/frozen.so", FIXTURES / "c/v1/plugin.c")
    for plugin in Path("plugins").iterdir():
        output("toolbay", "check", plugin)
    output("gcc", "-shared", "-fPIC", "-I", FIXTURES / "c/v1", "-o", "plugins/answer.so", FIXTURES / "c/answer.c")

    output("toolbay", "init")
    tables = "".join(f'[toolkits.{name}]\nprefix = "{name}_"\n' for name in ["older", "newer", "gcc", "go"])
    for mode in [None, "none", "process", "sandbox"]:
        Path(".toolbay/config.toml").write_text((f'[defaults]\nisolation = "{mode}"\n' if mode else "") + tables)
        statuses = json.loads(output("toolbay", "--plugins", "plugins", "status", "--json"))
        modes = {status["name"]: status["isolation"] for status in statuses if status["state"] == "ready"}
        assert modes == dict.fromkeys(["older", "newer", "gcc", "frozen", "answer"], mode or "none") | {
            "go": mode or "process"
        }, statuses

        host = Session("toolbay", "--plugins", "plugins", "serve")
        for name in ["older", "newer"]:
            assert host.call(f"{name}_fail") == "The tool panicked: on purpose"
            assert [host.call(f"{name}_add_{kind}", a=2, b=40) for kind in ["inline", "sync", "async"]] == ["42"] * 3
        assert host.call("gcc_greet", name='é"') == host.call("go_greet", name='é"') == 'Hello, é"!'
        # The first takes no messages, and the second sends one that no host knows.
        assert (host.call("frozen_echo"), host.call("answer_ask")) == ("frozen", "unknown")
        host.close()
