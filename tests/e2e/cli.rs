use std::fs;

use serde_json::json;
use toolbay_tests::{Ran, Scratch, assert_has, binary};

#[test]
fn a_root_found_upward_runs_nothing_until_it_is_trusted() {
    let s = Scratch::default();
    s.plugin("kit").write("deep/er/file", "");
    let inside =
        |args: &[&str]| Ran::of(s.program(binary("toolbay")).current_dir(s.root.join("deep/er")).args(args), "");
    let refused = inside(&["list"]).exits(2);
    assert_has!(refused.err, "toolbay trust");
    assert!(!refused.err.contains("printed at load"));
    Ran::of(s.program(binary("toolbay")).env("TOOLBAY_ROOT", &s.root).args(["call", "twin"]), "").exits(0);
    inside(&["list"]).exits(2);
    inside(&["trust"]).exits(0);
    assert_eq!(inside(&["call", "twin"]).exits(0).out, "sync\n");
    assert_eq!(fs::read_dir(s.root.join(".toolbay")).unwrap().count(), 1);
}

#[test]
fn with_no_root_it_uses_its_own_folder_and_init_makes_one() {
    let s = Scratch::default();
    let here = |args: &[&str]| Ran::of(s.program(binary("toolbay")).args(args), "");
    assert_has!(here(&["list"]).exits(0).err, "No plugins yet", ".local/share/toolbay/root/.toolbay/plugins");
    let folder = s.plugin("math").plugin_path("");
    assert_eq!(here(&["--plugins", folder.to_str().unwrap(), "call", "add", "a=1", "b=2"]).out, "3\n");
    assert_has!(here(&["--plugins", "nowhere", "list"]).exits(2).err, "nowhere");
    assert_has!(here(&["--root", "nowhere", "list"]).exits(2).err, "nowhere");
    here(&["trust"]).exits(2);

    here(&["init"]).exits(0);
    assert_has!(here(&["list"]).exits(0).err, s.outside(".toolbay/plugins").display());
    let file = s.outside(".toolbay/config.toml");
    let uncommented =
        fs::read_to_string(&file).unwrap().split_once("\n\n").unwrap().1.replace("\n# ", "\n").replacen("# ", "", 1);
    fs::write(&file, &uncommented).unwrap();
    here(&["init"]).exits(0);
    assert_eq!(fs::read_to_string(&file).unwrap(), uncommented);
    s.plugin("api")
        .plugin("shell")
        .settings(uncommented)
        .write(".toolbay/.env", "GITHUB_TOKEN=none")
        .cli(&["status"])
        .exits(0);
}

#[test]
fn call_takes_json_pairs_or_standard_input() {
    let s = Scratch::default();
    s.plugin("math").plugin("kit");
    for args in
        [&["add", r#"{"a": 1, "b": 2}"#][..], &["add", "a=1", "b=2"], &["add", "-"], &["repeat", "text=3", "times=1"]]
    {
        assert_eq!(Ran::of(s.command(&["call"]).args(args), r#"{"a": 1, "b": 2}"#).exits(0).out, "3\n");
    }
    assert_eq!(s.cli(&["call", "repeat", "text=1.10=x", "times=1"]).out, "1.10=x\n");
    assert_eq!(s.cli(&["call", "twin", "--async"]).out, "async\n");
    assert_eq!(s.cli(&["call", "login", "name=a", "pin=007"]).out, "a:007\n");
    assert_has!(s.cli(&["call", "add", "a=1", "2"]).exits(2).err, "key=value");

    let failed = s.cli(&["call", "add", "a=1"]).exits(1);
    assert_eq!((failed.out.as_str(), failed.err.contains("`b` is missing")), ("", true));
    assert_eq!(
        s.cli(&["call", "ad", "--json"]).exits(1).json(),
        json!({"content": [{"type": "text", "text": "There is no tool `ad`; did you mean `add`?"}], "isError": true})
    );
    assert_eq!(s.cli(&["call", "media", "--json"]).json()["_meta"]["toolbay/artifacts"]["rows"][0], "for the app");
}

#[test]
fn list_and_status_serve_people_and_programs() {
    let s = Scratch::default();
    s.plugin("math").plugin("shell").plugin("api").write(s.plugin_path("bad.so"), "");
    insta::assert_snapshot!(
        [s.cli(&["list"]).exits(0).out, s.cli(&["list", "run_shell_command"]).out, s.cli(&["status"]).exits(1).out]
            .join("\n")
    );
    assert_eq!(
        s.cli(&["list", "add", "--format", "anthropic"]).json()[0]["input_schema"]["required"],
        json!(["a", "b"])
    );
    assert_has!(s.cli(&["list", "ad"]).exits(1).err, "did you mean `add`?");
    assert_eq!(s.cli(&["status", "--json"]).json()[2]["tools"], json!(["add"]));
    assert_has!(s.cli(&["completions", "bash"]).exits(0).out, "--plugins");
}

#[test]
fn call_asks_on_a_terminal_and_otherwise_needs_yes() {
    let s = Scratch::default();
    s.plugin("kit");
    assert_has!(Ran::of(&mut s.command(&["call", "guarded"]), "y\n").exits(1).err, "--yes");
    assert_eq!(s.cli(&["call", "guarded", "--yes"]).out, "1\n");
    let asked =
        |answer| s.on_terminal(&["call", "guarded", "what=it"], &[(r#"guarded with {"what":"it"}? [y/N] "#, answer)]);
    assert!(asked("y\n").exits(0).out.ends_with("1\r\n"));
    assert_has!(asked("\n").exits(1).out, "not confirmed");
    asked("\x03").exits(130);
    assert_has!(s.on_terminal(&["call", "login", "name=a"], &[("pin (Your password): ", "42\n")]).exits(0).out, "a:42");
}

#[test]
fn a_terminal_shows_progress_and_no_raw_control_character() {
    let s = Scratch::default();
    s.plugin("kit");
    assert_has!(s.on_terminal(&["call", "hang"], &[("50% hanging", "\x03")]).exits(130).out, "cancelled");
    let args = ["call", "repeat", "text=\x1b[2J", "times=1"];
    assert_has!(s.on_terminal(&args, &[]).out, "\\u{1b}[2J");
    assert_eq!(s.cli(&args).out, "\x1b[2J\n");
}

#[test]
fn connect_prints_settings_that_start_a_working_server() {
    let s = Scratch::default();
    s.plugin("math");
    for (client, key) in [
        ("claude-desktop", "mcpServers"),
        ("claude-code", "mcpServers"),
        ("cursor", "mcpServers"),
        ("vscode", "servers"),
    ] {
        let server = s.cli(&["connect", client]).exits(0).json()[key]["toolbay"].take();
        let mut command = s.program(server["command"].as_str().unwrap());
        command.current_dir("/").args(server["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": toolbay_tests::stateless(json!({}), json!({}))});
        assert_eq!(Ran::of(&mut command, &request.to_string()).exits(0).json()["result"]["tools"][0]["name"], "add");
    }
}

#[test]
fn the_help_has_each_command_once_and_in_a_group() {
    let s = Scratch::default();
    let help = s.cli(&["--help"]).exits(0).out;
    assert_has!(help, "Get tools:", "Write and publish a toolkit:", "--root");
    s.cli(&["manual", s.root.to_str().unwrap()]).exits(0);
    let pages = s.sh("ls toolbay-*.1");
    assert!(pages.lines().count() > 25);
    for command in pages.lines().map(|page| page.trim_start_matches("toolbay-").trim_end_matches(".1")) {
        assert_eq!(help.matches(&format!("\n  {command} ")).count(), 1, "{command}");
    }
}

#[test]
fn the_example_app_runs() {
    let s = Scratch::default();
    let ran = Ran::of(s.plugin("math").program(binary("examples/embed")).arg(s.plugin_path("")), "").exits(0);
    assert_has!(ran.out, "The basket of u-17 holds: tea", r#"calling add with {"a":2,"b":3}"#, r#""text":"5""#);
}
