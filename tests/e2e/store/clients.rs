//! `import` and `connect --write`, on the file of each client.

use serde_json::{Value, json};
use toolbay_tests::{Ran, Scratch, assert_has, workspace};

/// Each has the server `odd`, of which the client offers `echo` and not `crash`.
const FILES: [(&str, &str, &str); 6] = [
    (
        "codex",
        ".codex/config.toml",
        "# Mine.\r\nmodel = 'a'\r\n\r\n[mcp_servers.odd]\r\ncommand = 'python3'\r\nargs = [SERVER]\r\nenv_vars = ['PASSED']\r\n\
         enabled_tools = ['echo', 'crash']\r\ndisabled_tools = ['crash']\r\n\r\n[mcp_servers.far]\r\nurl = 'http://127.0.0.1:1/mcp'\r\n\
         bearer_token_env_var = 'FAR_TOKEN'\r\nenabled = false\r\n",
    ),
    (
        "gemini",
        ".gemini/settings.json",
        r#"{ // Mine.
          "mcp": {"excluded": ["far"]},
          "tools": {"exclude": ["odd__crash", "run_shell_command(rm)", "write_file"]},
          "mcpServers": {"odd": {"command": "python3", "args": [SERVER], "env": {"PASSED": "$PASSED"}, "includeTools": ["echo", "crash"]},
            "far": {"httpUrl": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "Bearer $FAR_TOKEN"}}}}"#,
    ),
    (
        "windsurf",
        ".codeium/windsurf/mcp_config.json",
        r#"{"mcpServers": { /* Mine. */
            "odd": {"command": "python3", "args": [SERVER], "env": {"PASSED": "${env:PASSED}"}, "disabledTools": ["crash"]},
            "far": {"serverUrl": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "Bearer ${env:FAR_TOKEN}"}, "disabled": true}}}"#,
    ),
    (
        "zed",
        ".config/zed/settings.json",
        r#"// Mine.
        {"agent": {"profiles": {"write": {"context_servers": {"odd": {"tools": {"crash": false}}}}}},
         "context_servers": {"odd": {"command": {"path": "python3", "args": [SERVER], "env": {"PASSED": "${PASSED}"}}},
            "far": {"url": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "Bearer ${FAR_TOKEN}"}, "enabled": false},},}"#,
    ),
    (
        "opencode",
        ".config/opencode/opencode.jsonc",
        r#"{"tools": {"odd_cr*": false, "far*": false}, // Mine.
            "mcp": {"odd": {"type": "local", "command": ["python3", SERVER], "environment": {"PASSED": "{env:PASSED}"}},
            "far": {"type": "remote", "url": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "Bearer {env:FAR_TOKEN}"}}}}"#,
    ),
    (
        "goose",
        ".config/goose/config.yaml",
        "# Mine.\nextensions:\n  developer:\n    type: builtin\n    enabled: true\n  odd:\n    type: stdio\n    cmd: python3\n    args:\n    \
         - SERVER\n    env_keys: [PASSED]\n    available_tools: [echo]\n    enabled: true\n  far:\n    type: streamable_http\n    \
         uri: http://127.0.0.1:1/mcp\n    headers:\n      Authorization: Bearer ${FAR_TOKEN}\n    enabled: false\nGOOSE_MODEL: a\n",
    ),
];

#[test]
fn each_clients_servers_are_imported_with_its_precautions_and_then_replaced_by_toolbay() {
    let source = std::fs::read_to_string(workspace().join("tests/fixtures/python/server.py")).unwrap();
    for (client, file, text) in FILES {
        let s = Scratch::default();
        let (file, server) = (s.outside("home").join(file), s.outside("odd/server.py"));
        let text = text.replace("SERVER", &json!(server).to_string());
        s.write(server, format!("import os; os.environ['NOTES'] = os.devnull\n{source}")).write(&file, &text);
        let run = |args: &[&str]| {
            let variables = [("PATH", "/usr/bin:/bin"), ("PASSED", "a"), ("FAR_TOKEN", "b")];
            Ran::of(s.command(args).envs(variables).env_remove("XDG_CONFIG_HOME").env_remove("CODEX_HOME"), "").exits(0)
        };
        let import = ["import", file.to_str().unwrap(), "--yes"];
        let report = run(&import).out;
        assert_has!(report, "odd: ready, with", "echo", "far: switched off");
        assert!(!report.contains("crash") && !report.contains("developer"), "{client}: {report}");
        assert!(!s.read(".toolbay/config.toml").contains("write_file"));
        assert_has!(s.read(".toolbay/config.toml"), "\"${PASSED}\"", "\"Bearer ${FAR_TOKEN}\"");

        let said = run(&["connect", client, "--write"]).err;
        assert_has!(said, "serves all projects", "still starts odd by itself");
        let copy = said.split("kept as ").nth(1).unwrap().lines().next().unwrap().trim_end_matches('.');
        assert_eq!(s.read(copy), text);
        assert_has!(run(&["connect", client, "--write", "--yes"]).err, "kept as");
        let after = std::fs::read_to_string(&file).unwrap();
        assert_has!(after, "Mine.", "127.0.0.1:1/mcp", "server.py", "PASSED", "\"serve\"");
        assert!(!after.contains("PUT THE VALUE"), "{after}");
        let again = run(&["connect", client, "--write"]).err;
        assert!(!again.contains("kept as") && !again.contains("still starts"), "{client}: {again}");
        assert_has!(run(&import).out, "toolbay: skipped, as it is Toolbay itself");
    }
}

#[test]
fn connect_makes_a_missing_file_keeps_what_the_user_added_and_leaves_a_broken_one_alone() {
    let s = Scratch::default();
    assert_has!(s.cli(&["connect", "cursor", "--write"]).exits(0).err, "in a file for all projects");
    let written =
        s.read(".cursor/mcp.json").replace("\"serve\"", "\"old\"").replacen("\"type\"", "\"mine\": 1, \"type\"", 1);
    s.write(".cursor/mcp.json", written).cli(&["connect", "cursor", "--write"]).exits(0);
    assert_has!(s.read(".cursor/mcp.json"), "\"mine\": 1", "\"serve\"");
    for broken in ["{\"mcpServers\": {", "{\"mcpServers\": []}", "[]"] {
        assert_has!(s.write(".mcp.json", broken).cli(&["connect", "claude-code", "--write"]).exits(1).err, ".mcp.json");
        assert_eq!(s.read(".mcp.json"), broken);
    }
}

/// A client's file with the fixture server as `odd`, which gets these arguments and variables.
fn with_odd(s: &Scratch, file: &str, arguments: &[&str], env: Value) {
    let source = std::fs::read_to_string(workspace().join("tests/fixtures/python/server.py")).unwrap();
    let server = s.outside("odd/server.py");
    let args = [&[server.to_str().unwrap()], arguments].concat();
    s.write(&server, format!("import os; os.environ['NOTES'] = os.devnull\n{source}"));
    s.write(
        file,
        json!({"mcpServers": {"odd": {"command": "/usr/bin/python3", "args": args, "env": env}}}).to_string(),
    );
}

#[test]
fn connect_switches_off_only_an_entry_that_toolbay_really_runs() {
    let s = Scratch::default();
    with_odd(&s, ".mcp.json", &[], json!({}));
    let servers: Value = serde_json::from_str(&s.read(".mcp.json")).unwrap();
    let broken = json!({"command": "/bin/false"});
    s.write(".mcp.json", json!({"mcpServers": {"odd": servers["mcpServers"]["odd"], "broken": broken}}).to_string());
    s.cli(&["import", "my café/.mcp.json", "--yes"]).exits(1);
    s.write(".cursor/mcp.json", json!({"mcpServers": {"odd": {"command": "docker", "args": ["run"]}}}).to_string());
    assert!(!s.cli(&["connect", "cursor", "--write", "--yes"]).exits(0).err.contains("own entries"));
    assert_has!(s.read(".cursor/mcp.json"), "docker");
    assert_has!(s.cli(&["connect", "claude-code", "--write", "--yes"]).exits(0).err, "entries for odd are removed");
    assert_has!(s.read(".mcp.json"), "/bin/false");
}

#[test]
fn an_imported_table_has_no_secret_and_no_path_of_this_machines_root_or_home() {
    let s = Scratch::default();
    let arguments =
        ["--conn", "Server=${UNSET:-db};Password=hunter2;", "--db-path=~/a.db", "dir=~/e", "${userHome}/b c/d.txt"];
    let env = json!({"OUT_DIR": "${workspaceFolder}/out", "HEADERS": r#"{"Authorization":"Bearer hunter3","V":"${UNSET:-1}"}"#});
    with_odd(&s, ".mcp.json", &arguments, env);
    s.cli(&["import", "my café/.mcp.json", "--yes"]).exits(0);
    let settings = s.read(".toolbay/config.toml");
    assert_has!(settings, "--db-path=${HOME}/a.db", "dir=${HOME}/e", "${HOME}/b c/d.txt", "{toolbay.root}/out");
    assert!(!settings.contains("hunter"), "{settings}");
    assert!(!s.cli(&["connect", "claude-desktop"]).exits(0).out.contains("HOME"));
}

#[test]
fn importing_again_asks_before_it_replaces_a_secret_and_never_leads_to_another_server() {
    let s = Scratch::default();
    let import = |url: &str, flags: &[&str]| {
        with_odd(&s, ".mcp.json", &[url], json!({}));
        s.cli(&[&["import", "my café/.mcp.json"], flags].concat());
        s.read(".toolbay/.env")
    };
    assert_has!(import("postgres://u:first@db.invalid/a", &["--yes"]), "first");
    assert_has!(import("postgres://u:second@other.invalid/a", &["--yes"]), "first");
    assert_has!(import("postgres://u:second@db.invalid/b", &["--yes"]), "first");
    assert_has!(import("postgres://u:second@db.invalid/a", &[]), "first");
    assert_has!(import("postgres://u:second@db.invalid/a", &["--yes"]), "second");
}

#[test]
fn import_offers_a_person_what_the_trial_was_denied_and_a_script_nothing() {
    let s = Scratch::default();
    s.install("mcp").write("../wanted", "text");
    with_odd(&s, ".mcp.json", &[], json!({}));
    let reads = format!("open({})\n", json!(s.outside("wanted")));
    s.write("../odd/server.py", reads + &s.read("../odd/server.py"));
    s.cli(&["import", "my café/.mcp.json", "--yes"]).exits(1);
    assert!(!s.read(".toolbay/config.toml").contains("wanted"));
    let file = s.root.join(".mcp.json");
    let asked = s.on_terminal(&["import", file.to_str().unwrap()], &[("wanted", "y\n")]);
    assert_has!(asked.exits(0).out, "odd: ready");
}

#[test]
fn a_clone_that_lacks_only_a_secret_is_shown_as_sandboxed() {
    let s = Scratch::default();
    with_odd(&s, ".mcp.json", &[], json!({"API_KEY": "private"}));
    s.cli(&["import", "my café/.mcp.json", "--yes"]).exits(0);
    s.write(".toolbay/.env", "");
    let said = s.cli(&["trust"]).exits(0).err;
    assert!(said.contains("mcp 0.") && !said.contains("all your rights"), "{said}");
}
