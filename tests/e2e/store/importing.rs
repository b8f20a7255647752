//! `toolbay import`, on clients' settings and on plain Python. `interop python-tools` tries the frameworks.

use serde_json::json;
use toolbay_tests::{Ran, Scratch, Stdio, assert_has, eventually, workspace};

/// With only the system's programs, so that `python3` is the same everywhere.
fn import(s: &Scratch, file: &str) -> Ran {
    let file = s.root.join(file);
    Ran::of(s.command(&["import", file.to_str().unwrap(), "--yes"]).env("PATH", "/usr/bin:/bin"), "")
}

fn with_server() -> Scratch {
    let s = Scratch::default();
    s.write(s.outside("odd/server.py"), std::fs::read(workspace().join("tests/fixtures/python/server.py")).unwrap());
    s.write("out/notes.jsonl", "");
    s
}

#[test]
fn a_clients_servers_become_sandboxed_toolkits_and_its_secrets_move_to_env() {
    let s = &with_server();
    let server = json!(s.outside("odd/server.py"));
    let text = format!(
        "\u{feff}// Mine.\r\n{{\"mcpServers\": {{\r\n\
         /* the first */ \"My Server.1\": {{\"command\": \"python3\", \"args\": [{server}, \"--api-key\", \"hunter2-a\"],\r\n\
           \"env\": {{\"NOTES\": \"out/notes.jsonl\", \"SLACK_TOKEN\": \"hunter2-b$x\\\"\", \"PORT\": 8080,}}, \"autoApprove\": []}},\r\n\
         \"twin\": {{\"command\": \"python3\", \"args\": [{server}], \"env\": {{\"NOTES\": \"out/notes.jsonl\"}}}},\r\n\
         \"off\": {{\"url\": \"http://127.0.0.1:1/mcp\", \"headers\": {{\"Authorization\": \"Bearer hunter2-c\"}}, \"disabled\": true}},\r\n\
         \"bay\": {{\"command\": \"/opt/bin/toolbay\", \"args\": [\"--root\", \"/x\", \"serve\"]}},\r\n\
         }}}}"
    );
    s.write("claude.json", &text);
    let file = s.root.join("claude.json");
    assert_has!(s.cli(&["import", file.to_str().unwrap()]).exits(1).err, "--yes");
    assert_eq!(s.read(".toolbay/config.toml"), "");

    let ran = import(s, "claude.json").exits(0);
    assert_has!(ran.err, "not carried over: autoApprove", "odd", "those of `twin` start with `twin_`");
    assert_has!(ran.out, "My_Server_1: ready, with", "bay: skipped, as it is Toolbay itself", "off: switched off");
    let settings = s.read(".toolbay/config.toml");
    assert!(![&settings, &ran.err, &ran.out].iter().any(|text| text.contains("hunter2")), "{settings}");
    assert_has!(settings, r#"PORT = "8080""#, r#"write = ["out"]"#, r#"isolation = "sandbox""#);
    assert_has!(s.read(".toolbay/.env"), "hunter2-a", r#"hunter2-b$x\""#, "Bearer hunter2-c");
    assert_eq!(s.read("claude.json"), text);
    assert_eq!(s.cli(&["call", "twin_echo"]).exits(0).out, "echo {}\n");
    assert_has!(s.cli(&["call", "read", "path=claude.json"]).exits(1).err, "PermissionError");

    assert_has!(import(s, "claude.json").exits(0).err, "has a table already");
    assert_eq!(s.read(".toolbay/config.toml"), settings);
}

#[test]
fn the_variables_of_each_client_are_rewritten_and_connect_names_those_that_are_needed() {
    let s = &with_server();
    let env = json!({
        "NOTES": "${workspaceFolder}/out/notes.jsonl", "A": "${env:FROM_OUTSIDE}", "LOG_LEVEL": "${UNSET:-plain}", "C": "${input:api-key}",
    });
    let servers = json!({
        "odd": {"type": "stdio", "command": "python3", "args": [s.outside("odd/server.py"), "--header", "X:${A}"], "env": env},
        "old": {"type": "sse", "url": "http://127.0.0.1:1/sse"},
        "editor": {"command": "x", "args": ["${command:pickFile}"]},
        "version": {"command": "x", "args": [3.10]},
    });
    s.write(
        ".vscode/mcp.json",
        json!({"inputs": [{"id": "api-key", "password": true}], "servers": servers}).to_string(),
    );
    let out = import(s, ".vscode/mcp.json").exits(1).out;
    assert_has!(
        out,
        "old SSE transport",
        "${command:pickFile}",
        "put it in quotes",
        "odd: does not start",
        "${FROM_OUTSIDE}"
    );
    assert_has!(
        s.read(".toolbay/config.toml"),
        "X:$${A}",
        r#"LOG_LEVEL = "plain""#,
        "${TOOLBAY_ODD_API_KEY}",
        "{toolbay.root}/out/notes.jsonl"
    );

    s.write(".toolbay/.env", "TOOLBAY_ODD_API_KEY=k\n");
    let connected = s.cli(&["connect", "vscode"]).exits(0);
    assert_eq!(connected.json()["servers"]["toolbay"]["env"], json!({"FROM_OUTSIDE": "${env:FROM_OUTSIDE}"}));
    assert_eq!(Ran::of(s.command(&["call", "echo"]).env("FROM_OUTSIDE", "a"), "").exits(0).out, "echo {}\n");
}

#[test]
fn claude_codes_file_gives_the_servers_of_this_project_and_a_wrong_file_changes_nothing() {
    let s = &Scratch::default();
    for (text, said) in [
        ("{\"mcpServers\": {\n\"a\": {“command”: 1}}}", "curly quotes"),
        (r#"{"mcpServers": {"a": {"command": "C:\tools\x.exe"}}}"#, "each backslash"),
        ("{\"theme\": \"dark\"}", "names no server"),
        ("", "names no server"),
    ] {
        assert_has!(import(s.write("wrong.json", text), "wrong.json").exits(1).err, said);
    }
    assert_eq!(s.read(".toolbay/toolbay.lock"), "");

    let off = |name: &str| json!({"mcpServers": {name: {"command": "true", "disabled": true}}});
    let mut settings = off("sqlite");
    settings["projects"] = json!({s.root.to_str().unwrap(): off("here"), "/elsewhere": off("there")});
    let ran = import(s.write(".claude.json", settings.to_string()), ".claude.json").exits(0);
    assert_eq!(ran.out, "here: switched off\nsqlite_mcp: switched off\n");
    assert_has!(ran.err, "/elsewhere");
}

const TOOLS: &str = r#"
from __future__ import annotations
import asyncio, dataclasses, datetime, enum, os, sqlite3, typing
from os.path import join
from helper import GREETING

print("imported")
memory = sqlite3.connect(":memory:")

class Size(enum.Enum):
    SMALL = "small"

@dataclasses.dataclass
class Tree:
    size: Size
    children: list[Tree] = dataclasses.field(default_factory=list)

def greet(name: str, times: int = 1) -> str:
    """Greet someone.

    Args:
        name: Who it is, which may take
            two lines.
        times (int): How often.
    """
    print("no line end", end="")
    os.system("echo from a child")
    memory.execute("select 1")
    return f"{GREETING} {name}" * times

async def plant(tree: Tree, day: typing.Optional[datetime.date] = None, /) -> dict:
    """Plant a tree."""
    await asyncio.sleep(0)
    return {"child": tree.children[0].size.name, "weekday": day.weekday(), "nan": float("nan")}

def peek(path: str):
    """Read a file."""
    return open(path).read()

def undocumented(): ...
def _private(): """Not a tool."""
"#;

#[test]
fn python_functions_run_sandboxed_and_follow_edits() {
    let s = &Scratch::default();
    s.write("py/calendar.py", TOOLS).write("py/helper.py", "GREETING = 'Hello'").write("secret.txt", "hidden");
    assert_eq!(import(s, "py/calendar.py").exits(0).out, "calendar: ready, with greet, plant, peek\n");
    let described = s.cli(&["list", "greet", "--format", "mcp"]).json()[0].take();
    assert_eq!(described["description"], "Greet someone.");
    assert_eq!(
        described["inputSchema"]["properties"]["name"],
        json!({"type": "string", "description": "Who it is, which may take two lines."})
    );

    let mut session = Stdio::open(s, &[], json!({}));
    assert_eq!(session.call("greet", json!({"name": "é", "times": "2"})), "Hello éHello é");
    let tree = json!({"tree": {"size": "small", "children": [{"size": "small"}]}, "day": "2026-01-05"});
    assert_eq!(session.call("plant", tree), r#"{"child": "SMALL", "weekday": 0, "nan": "NaN"}"#);
    assert_has!(session.call("peek", json!({"path": s.root.join("secret.txt")})), "PermissionError");

    s.write("py/helper.py", "GREETING = 'Howdy'");
    eventually("the edit is taken up", || session.call("greet", json!({"name": "a"})) == "Howdy a");
    s.write("py/calendar.py", format!("{TOOLS}\ndef broken(:\n"));
    eventually("the traceback is shown", || session.log().contains("SyntaxError"));
    assert_has!(session.log(), "calendar.py", "def broken(:", "last good version");
    assert_eq!(session.call("greet", json!({"name": "b"})), "Howdy b");
    s.write("py/calendar.py", format!("{TOOLS}\ndef added():\n    'Is new.'\n    return 7\n"));
    eventually("the new tool is callable", || session.call("added", json!({})) == "7");
    assert!(!s.cli(&["status"]).exits(0).out.contains("toolbay trust"));
}

#[test]
fn a_package_runs_in_its_projects_environment_and_even_its_import_is_confined() {
    let s = &Scratch::default();
    s.sh(
        "/usr/bin/python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo 'ANSWER = 42' > only_here.py",
    );
    s.write("shop/__init__.py", "from .orders import count\n");
    s.write("shop/orders.py", "import only_here\ndef count() -> int:\n    'Count.'\n    return only_here.ANSWER\n");
    import(s, "shop").exits(0);
    assert_eq!(s.cli(&["call", "count"]).exits(0).out, "42\n");

    let marker = s.outside("ran");
    s.write("more/escape.py", format!("open({}, 'w')\n", json!(marker))).write("more/empty.py", "x = 1\n");
    assert_has!(import(s, "more/escape.py").exits(1).out, "escape.py\", line 1", "Error");
    assert!(!marker.exists());
    assert_has!(import(s, "more/empty.py").exits(1).out, "has no tools", "docstring");
}

#[test]
fn a_python_file_in_a_plugins_folder_is_not_run() {
    let s = &Scratch::default();
    s.write(".toolbay/plugins/tools.py", format!("open({}, 'w')\n", json!(s.outside("ran"))));
    assert_has!(s.cli(&["status"]).exits(0).out, "toolbay import tools.py");
    assert!(!s.outside("ran").exists());
}

#[test]
fn disabled_tools_stay_disabled_under_their_new_names_and_no_password_stays_in_the_settings() {
    let s = &with_server();
    let args = json!([s.outside("odd/server.py"), "--password", "-hunter2", "postgres://app:hunter2@${env:PATH}/db"]);
    let disabled = json!(["files/read.all", "repos/get", "a_name_that_goes_on_".repeat(4)]);
    let server =
        json!({"command": "python3", "args": args, "env": {"NOTES": "out/notes.jsonl"}, "disabledTools": disabled});
    s.write("one.json", json!({"mcpServers": {"文件": server}}).to_string());
    import(s, "one.json").exits(0);
    assert!(!s.read(".toolbay/config.toml").contains("hunter2"));
    let listed = s.cli(&["list"]).exits(0).out;
    assert_eq!(["files_read_all", "repos_get", "a_name_that"].map(|name| listed.matches(name).count()), [1, 0, 0]);

    s.write("two.json", json!({"mcpServers": {"搜索": {"command": "other", "disabled": "true"}}}).to_string());
    assert_has!(import(s, "two.json").exits(0).out, "switched off");
}

#[test]
fn python_values_arrive_as_annotated_and_come_back_whole() {
    let s = &Scratch::default();
    s.write(
        "py/values.py",
        r#"
import dataclasses, datetime, sqlite3
from typing import NamedTuple, Union

@dataclasses.dataclass
class Cat:
    lives: int

@dataclasses.dataclass
class Dog:
    breed: str

class Point(NamedTuple):
    x: int

def take(pet: Union[Cat, Dog], day: Union[datetime.date, str], at: datetime.time, point: Point, words: dict[bool, str]):
    """Take.

    Args:
        pet: Any.

    Warning: It bites.
    """
    return f"{pet} {day} {at.hour} {point.x} {words}"

def give():
    """Give."""
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return [database.execute("select 1 as n").fetchall(), map(str, [1]), b"\x89P", {datetime.date(2020, 1, 2): 3}]
"#,
    );
    import(s, "py/values.py").exits(0);
    assert_eq!(s.cli(&["list", "take", "--format", "mcp"]).json()[0]["description"], "Take.\n\nWarning: It bites.");
    let mut session = Stdio::open(s, &[], json!({}));
    let given = json!({"pet": {"breed": "pug"}, "day": "today", "at": "10:30", "point": {"x": 1}, "words": {"false": "no", "true": "yes"}});
    assert_eq!(session.call("take", given), "Dog(breed='pug') today 10 1 {False: 'no', True: 'yes'}");
    assert_eq!(session.call("give", json!({})), r#"[[{"n": 1}], ["1"], {"base64": "iVA="}, {"2020-01-02": 3}]"#);
}

/// Runs the command as on a disk that has room for no file of more than `blocks` times 512 bytes.
fn with_little_room(s: &Scratch, blocks: u32, args: &[&str]) -> Ran {
    let mut command = s.program("sh");
    command.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]);
    command.arg(toolbay_tests::binary("toolbay")).arg("--root").arg(&s.root).args(args);
    Ran::of(command.env("PATH", "/usr/bin:/bin"), "")
}

#[test]
fn an_import_on_a_full_disk_takes_effect_only_if_it_succeeds() {
    let s = Scratch::default();
    s.cli(&["install", "toolbay:mcp", "--yes"]).exits(0);
    // There is room for neither file at first, and then for the settings alone.
    s.settings(format!("# {}\n", "x".repeat(1500)));
    s.write(".toolbay/toolbay.lock", format!("# {}\n{}", "x".repeat(5000), s.read(".toolbay/toolbay.lock")));
    s.write("tools.py", "def double(a: int) -> int:\n    'Doubles.'\n    return 2 * a\n");
    let file = s.root.join("tools.py");
    let import = ["import", file.to_str().unwrap(), "--yes"];

    assert_has!(with_little_room(&s, 2, &import).exits(1).err, "cannot write");
    assert!(!s.cli(&["status"]).out.contains("tools"));

    assert_has!(with_little_room(&s, 6, &import).exits(0).out, "tools: ready");
    // Python has saved parts of what it compiled. A full disk is seen beforehand; this limit only once a start has failed.
    let call = || Ran::of(s.command(&["call", "double", "a=21"]).env("PATH", "/usr/bin:/bin"), "");
    call();
    assert_eq!(call().exits(0).out, "42\n");
}
