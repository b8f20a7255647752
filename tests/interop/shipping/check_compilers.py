"""Projects from `toolbay new`, built by the oldest rustc, a newer one, gcc and Go, all in one host."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from harness import BUILT, REPOSITORY, Session, eventually, free_port, is_listening, new_user, output, started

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
        (FIXTURES / "rust/adders/src/lib.rs")
        .read_text()
        .replace('"adders"', f'"{name}"')
        .replace("tools = [", "tools = [fail, ")
    )
    Path(name, "src/lib.rs").write_text(source + '/// Panics.\n#[tool]\nfn fail() { panic!("on purpose") }\n')
    output("cargo", "build", cwd=name, env=env)
    shutil.copy(target / f"debug/lib{name}_toolkit.so", "plugins")


def with_go():
    return first_on_path("GO", GOCACHE=str(BUILT.with_name("compilers") / "go"), GOTOOLCHAIN="local")


def build_with_make(name, language):
    env = with_go()
    output("toolbay", "new", name, "--lang", language)
    output("make", "CC=gcc", cwd=name, env=env)
    output("make", "CC=gcc", "test", cwd=name, env=env)
    if language == "go":
        assert output("gofmt", "-l", name, env=env) == ""
    else:
        output("make", "CC=gcc", "examples", cwd=name, env=env)
    shutil.copy(f"{name}/lib{name}.so", "plugins")


def check_messages_in_go():
    """The Go project again, with tools that use all that it offers, in the sandbox."""
    shutil.copy(FIXTURES / "go/tools.go", "go")
    assert output("gofmt", "-l", "go", env=with_go()) == ""
    output("make", "CC=gcc", cwd="go", env=with_go())
    shutil.copy("go/libgo.so", "plugins")
    Path(".toolbay/config.toml").write_text("""
        [toolkits.go]
        isolation = "sandbox"
        config = { size = 3 }
        allow = { net = ["127.0.0.1"], tools = ["greet"], services = ["*"], events = ["toolbay.*"], state = true }
    """)
    Path("large").write_bytes(bytes(3_000_000))
    port = free_port()
    with started(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)):
        eventually("the web server listens", lambda: is_listening(port))
        host = Session("toolbay", "--plugins", "plugins", "serve", capabilities={"elicitation": {}})
        assert host.call("fetch", text=f"http://127.0.0.1:{port}/large") == "200 3000000"
    assert host.call("setup") == f'{Path.cwd()} {{"size":3}}'
    assert host.call("relay", text="greet") == "Hello, Go!"
    assert "offers no service `orders.get`" in host.call("service", text="orders.get")
    assert host.call("ask", text="Which word?", answer={"word": "this"}) == "this"

    def result(method, **params):
        return host.request(method, params)["result"]

    assert result("prompts/get", name="echo", arguments={"text": "é"})["messages"][0]["content"]["text"] == "é"
    eventually("it has heard", lambda: result("resources/read", uri="go://finished")["contents"][0]["text"] == "true")
    host.call("shrink")
    eventually("its tools change", lambda: "fetch" not in [tool["name"] for tool in result("tools/list")["tools"]])
    host.close()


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
    check_messages_in_go()
