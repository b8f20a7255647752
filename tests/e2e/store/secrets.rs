//! A secret goes only where it was meant to, and a guess is never wide.

use serde_json::{Value, json};
use toolbay_tests::{Ran, Reply, Scratch, Web, assert_has, workspace};

fn with_server() -> Scratch {
    let s = Scratch::default();
    s.write(s.outside("odd/server.py"), std::fs::read(workspace().join("tests/fixtures/python/server.py")).unwrap());
    s.write("out/notes.jsonl", "");
    s
}

/// An entry for the fixture's server.
fn server(s: &Scratch, arguments: &[&str], mut env: Value) -> Value {
    env["NOTES"] = "out/notes.jsonl".into();
    let script = s.outside("odd/server.py");
    let arguments = [&[script.to_str().unwrap()], arguments].concat();
    json!({"command": "python3", "args": arguments, "env": env})
}

fn import(s: &Scratch, settings: &Value, flags: &[&str]) -> Ran {
    let file = s.write("client.json", settings.to_string()).root.join("client.json");
    Ran::of(s.command(&["import", file.to_str().unwrap(), "--yes"]).args(flags).env("PATH", "/usr/bin:/bin"), "")
}

#[test]
fn no_secret_reaches_a_file_for_git_and_a_new_one_replaces_the_old() {
    let s = &with_server();
    let settings = |token: &str| {
        let env = json!({"API_KEY_PROD": token, "STRIPE_SK": "hunter-b", "DB_PW": "hunter-c", "ODD": "hunter-d", "LOG_LEVEL": "info"});
        json!({"mcpServers": {"odd": server(s, &["-p", "hunter-e", "--port", "8080"], env)}})
    };
    import(s, &settings("hunter-old"), &[]).exits(0);
    import(s, &settings("hunter-new"), &[]).exits(0);
    for password in ["hunter-gone", "hunter-kept"] {
        s.cli(&["install", "api", "--yes", "--set", &format!("base_url=http://app:{password}@127.0.0.1:1")]).exits(0);
    }
    s.settings(s.read(".toolbay/config.toml") + "\n[audit]\nfile = '.toolbay/audit.jsonl'")
        .cli(&["call", "echo"])
        .exits(0);

    let staged = s.sh("git init -q; git add -A .toolbay; git diff --cached");
    assert!(!staged.contains("hunter") && !staged.contains("b/.toolbay/audit"), "{staged}");
    assert_has!(staged, r#"LOG_LEVEL = "info""#, r#""8080""#);
    let variables = s.read(".toolbay/.env");
    assert_has!(variables, "hunter-new", "hunter-kept");
    assert!(!variables.contains("hunter-old") && !variables.contains("hunter-gone"), "{variables}");
}

#[test]
fn a_setting_that_the_user_makes_up_is_a_secret_unless_it_is_known_to_be_harmless() {
    let s = &with_server();
    let command = json!(["/usr/bin/python3", s.outside("odd/server.py"), "--api-key", "hunter-a", "--port=8080"]);
    s.settings(format!("[toolkits.mcp]\nalso_allow = {{ read = [{:?}] }}", s.outside("odd")));
    let command = format!("command={command}");
    let settings =
        [&command, "env.NOTES=/dev/null", "env.STRIPE_SK=hunter-b", "env.ODD=hunter-c", "env.LOG_LEVEL=info"];
    let flags = settings.iter().flat_map(|setting| ["--set", setting]);
    s.cli(&["install", "mcp", "--yes"].into_iter().chain(flags).collect::<Vec<_>>()).exits(0);
    let written = s.read(".toolbay/config.toml");
    assert!(!written.contains("hunter"), "{written}");
    assert_has!(written, "--api-key", "--port=8080", r#"LOG_LEVEL = "info""#);
    assert_has!(s.read(".toolbay/.env"), "hunter-a", "hunter-b", "hunter-c");
    s.cli(&["call", "echo"]).exits(0);
}

#[test]
fn a_new_token_leaves_the_settings_as_they_are_unless_it_is_for_another_server() {
    let s = Scratch::default();
    let web = Web::start(|seen| Reply::new(200, seen.header("authorization").unwrap().len().to_string()));
    let install = |url: &str, token: &str| {
        let (url, token) = (format!("base_url={url}"), format!("headers.Authorization={token}"));
        s.cli(&["install", "api", "--yes", "--set", &url, "--set", &token]).exits(0);
        s.read(".toolbay/config.toml")
    };
    let first = install(&web.url, "old");
    assert_eq!(install(&web.url, &"n".repeat(4321)), first);
    assert_eq!(s.read(".toolbay/.env").lines().count(), 1);
    assert_has!(s.cli(&["call", "fetch_data", "endpoint=/"]).exits(0).out, "4321");
    assert_has!(install("http://127.0.0.1:1", "other"), "AUTHORIZATION_2");
}

#[test]
fn no_secret_is_written_to_a_file_that_git_would_stage() {
    for arrange in
        ["echo A=1 > .toolbay/.env; git add -f .toolbay/.env", "echo A=1 > shared; ln -s ../shared .toolbay/.env"]
    {
        let s = Scratch::default();
        s.sh(&format!("git init -q; mkdir -p .toolbay; {arrange}"));
        s.cli(&["trust"]).exits(0);
        let ran = s.cli(&["install", "api", "--yes", "--set", "base_url=http://app:hunter@127.0.0.1:1"]).exits(1);
        assert_has!(ran.err, "git does not ignore", "git rm --cached");
        assert_eq!(s.read(".toolbay/.env"), "A=1\n");
    }
}

#[test]
fn the_next_server_of_a_name_gets_neither_the_secret_nor_the_isolation_of_the_last() {
    let s = &with_server();
    s.cli(&["init"]).exits(0);
    let entry = server(s, &[], json!({"KEY": "${input:key}"}));
    let first = json!({"inputs": [{"id": "key", "default": "hunter"}], "servers": {"odd": entry}});
    import(s, &first, &["--isolation", "process"]).exits(0);
    let table = s.read(".toolbay/config.toml");
    s.settings("# Nothing.").cli(&["status"]).exits(0);
    let statuses = s.settings(table).cli(&["status", "--json"]).json();
    assert_eq!((&statuses[0]["name"], &statuses[0]["isolation"]), (&json!("odd"), &json!("sandbox")));

    assert_has!(import(s.settings(""), &json!({"servers": {"odd": entry}}), &[]).exits(1).out, "${TOOLBAY_ODD_KEY_2}");
}

#[test]
fn the_tools_that_claude_code_denies_or_asks_for_stay_so() {
    let s = &with_server();
    let entry = server(s, &[], json!({}));
    let deny = ["mcp__my_db__crash", "mcp__*__sp*", "mcp__off", "mcp__my", "Bash(rm *)"];
    s.write(".claude/settings.json", json!({"permissions": {"deny": deny, "ask": ["mcp__my_db__ho*"]}}).to_string());
    s.write(".mcp.json", json!({"mcpServers": {"my.db": entry, "off": entry}}).to_string());
    let file = s.root.join(".mcp.json");
    let out =
        Ran::of(s.command(&["import", file.to_str().unwrap(), "--yes"]).env("PATH", "/usr/bin:/bin"), "").exits(0).out;
    assert_has!(out, "my_db: ready", "off: switched off");
    s.cli(&["call", "echo"]).exits(0);
    for tool in ["crash", "spawn"] {
        assert_has!(s.cli(&["call", tool]).err, "There is no tool");
    }
    assert_has!(s.cli(&["call", "home"]).exits(1).err, "confirm");
}

#[test]
fn a_file_of_variables_that_was_written_by_hand_is_not_staged() {
    let s = Scratch::default();
    s.write(".toolbay/.env", "KEY=hunter").cli(&["status"]).exits(0);
    assert!(!s.sh("git init -q; git add -A; git diff --cached").contains("hunter"));
}

#[test]
fn a_wide_folder_is_never_guessed_and_what_was_off_stays_off() {
    let s = &with_server();
    s.write(s.outside("home/.config/a"), "");
    let wide = server(s, &["~"], json!({"XDG_CONFIG_HOME": "~/.config", "BASE_PATH": "/"}));
    let mut denied = server(s, &[], json!({}));
    denied["sandbox"] = json!({"filesystem": {"denyRead": ["~/.ssh"]}});
    let servers = json!({"wide": wide, "off": server(s, &[], json!({})), "denied": denied});
    let ran = import(s, &json!({"mcpServers": servers, "disabledMcpServers": ["off"]}), &[]).exits(0);
    assert_has!(ran.err, "holds far more than one server needs");
    assert_has!(ran.out, "wide: ready", "off: switched off", "denied: switched off");
    assert_eq!(s.read(".toolbay/config.toml").matches(r#"write = ["out"]"#).count(), 3);

    let file = s.outside("home/tools.py");
    s.write(&file, "def peek() -> str:\n    'Peeks.'\n    return open(__file__[:-8] + '.config/a').read()\n");
    Ran::of(s.command(&["import", file.to_str().unwrap(), "--yes"]).env("PATH", "/usr/bin:/bin"), "").exits(0);
    s.cli(&["call", "peek"]).exits(1);
}

#[test]
fn less_than_the_sandbox_is_for_one_server_on_one_machine() {
    let s = &with_server();
    import(s, &json!({"mcpServers": {"loose": server(s, &[], json!({}))}}), &["--isolation", "process"]).exits(0);
    let table = s.read(".toolbay/config.toml");
    s.settings(table.clone() + &table.replace("[toolkits.loose]", "[toolkits.by_hand]\nprefix = 'h_'"));
    let isolation = |name: &str| {
        let statuses = s.cli(&["status", "--json"]).json();
        statuses.as_array().unwrap().iter().find(|status| status["name"] == name).unwrap()["isolation"].clone()
    };
    assert_eq!([isolation("loose"), isolation("by_hand")], ["process", "sandbox"]);
    std::fs::remove_dir_all(s.outside("home/.local/share/toolbay")).unwrap();
    assert_eq!(isolation("loose"), "sandbox");
}

#[test]
fn a_success_does_not_repeat_its_toolkits_token() {
    let s = Scratch::default();
    let web =
        Web::start(|seen| Reply::new(200, format!("{} in production", &seen.header("authorization").unwrap()[7..])));
    let headers = "{ Authorization = '${AUTH}', X-Stage = '${STAGE}' }";
    s.toolkit("api", "", &format!("config = {{ base_url = '{}', headers = {headers} }}", web.url));
    s.write(".toolbay/.env", "AUTH=Bearer hunter2hunter2\nSTAGE=production");
    assert_has!(s.cli(&["call", "fetch_data", "endpoint=/"]).exits(0).out, "${AUTH} in production");
}

#[test]
fn a_setting_from_an_app_is_text_and_the_roots_own_secret_wins() {
    let s = Scratch::default();
    let web = Web::start(|_| Reply::new(200, "ok"));
    let mut options = toolbay_store::Options::default();
    options.set = vec![("base_url".into(), web.url.clone()), ("headers.X-Token".into(), "x${HOME}".into())];
    let (cache, worker) = (s.outside("cache"), toolbay_tests::binary("toolbay"));
    let builder = move || toolbay::Host::builder().cache_dir(&cache).worker_program(&worker);
    let store = toolbay_store::Store::new(toolbay::Root::at(&s.root).unwrap(), builder).on_question(|_| true);
    store.install(toolbay_tests::library("api").to_str().unwrap(), &options).unwrap();
    Ran::of(s.command(&["call", "fetch_data", "endpoint=/"]).env("TOOLBAY_API_HEADERS_X_TOKEN", "the app's"), "")
        .exits(0);
    assert_eq!(web.seen()[0].header("x-token"), Some("x${HOME}"));
}

#[test]
fn a_providers_key_goes_to_another_server_only_if_that_is_asked_for() {
    let s = Scratch::default();
    let web = Web::start(|_| Reply::new(400, "{}"));
    for flags in [&[][..], &["--api-key-env", "OPENAI_API_KEY"]] {
        let mut run = s.command(&["run", "Go.", "--model", "openai:m", "--base-url", &web.url]);
        Ran::of(run.args(flags).env("OPENAI_API_KEY", "sk-one"), "").exits(1);
    }
    let seen = web.seen();
    assert_eq!(
        [&seen[0], &seen[seen.len() - 1]].map(|seen| seen.header("authorization")),
        [None, Some("Bearer sk-one")]
    );
}
