//! A denial names what was refused and the command that grants it; `allow` and `log`.

use serde_json::{Value, json};
use toolbay_tests::{Reply, Started, Web, assert_has, eventually};

use super::project::{Project, on_each_system};

fn log(p: &Project, toolkit: &str) -> Vec<(String, String)> {
    let lines = p.run(&["log", toolkit, "--json"]).exits(0).out;
    let entries = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries.map(|entry| ["kind", "text"].map(|key| entry[key].as_str().unwrap().to_owned()).into()).collect()
}

#[test]
fn the_command_that_a_denial_names_helps_even_if_the_program_hid_the_error() {
    on_each_system(|p| {
        let web = Web::start(|_| Reply::new(200, "reached"));
        p.write("../it's mine/a b", "text").write("../one/file.txt", "old");
        p.run(&["allow", "shell", "--write", "../one/file.txt"]).exits(0);
        for script in [
            "cat \"../it's mine/a b\"",
            "mkdir ../v1.2 && touch ../v1.2/a || touch ../v1.2/b",
            "sed -i s/old/new/ ../one/file.txt",
            &format!("curl -f {}", web.url),
        ] {
            let quietly = format!("({script}) > /dev/null 2>&1 || {{ echo see the log; exit 1; }}");
            p.follow_advice(&p.serve().sh(&quietly).expect_err(script));
            assert_eq!(p.serve().sh(&quietly), Ok(String::new()));
        }
        assert_has!(p.serve().sh("curl -s http://other.invalid:81; true").unwrap(), "--net other.invalid:81`");
        // No grant would help with these.
        for script in ["cat ../missing", "curl -s localhost:1", "exit 3"] {
            assert!(!p.serve().sh(script).unwrap_err().contains("sandbox"), "{script}");
        }
    });
}

#[test]
fn a_call_is_not_told_what_another_was_denied_meanwhile() {
    let p = Project::new(None);
    p.write("../theirs.txt", "");
    let mut inside = p.serve();
    let waits = json!({"args": ["sh", "-c", "touch began; until test -e done; do sleep 0.02; done; exit 1"]});
    inside.send(json!({"jsonrpc": "2.0", "id": 99, "method": "tools/call", "params": {"name": "run_shell_command", "arguments": waits}}));
    eventually("it runs", || p.root.join("began").exists());
    assert_has!(inside.sh("cat ../theirs.txt").unwrap_err(), "toolbay allow");
    p.write("done", "");
    let other = inside.answer_to(99).to_string();
    assert!(other.contains("toolbay log shell") && !other.contains("theirs"), "{other}");
}

#[test]
fn the_log_has_denials_changes_hosts_and_failures_and_no_arguments_or_results() {
    let p = Project::new(None);
    let web = Web::start(|_| Reply::new(200, "a result"));
    let server = web.url.trim_start_matches("http://");
    p.write(".env", "");
    p.run(&["allow", "shell", "--net", server]).exits(0);
    let follower = Started(
        p.command(&["log", "--follow"]).stdout(std::fs::File::create(p.outside("followed")).unwrap()).spawn().unwrap(),
    );
    let script = format!("echo an argument > new; mkdir -p node_modules/a/b; curl -s {server}; cat .env");
    p.serve().sh(&script).unwrap_err();
    let denied = "refused to read .env, as it may hold secrets";
    let expected = [
        ("changed", "new"),
        ("changed", "node_modules"),
        ("reached", server),
        ("denied", denied),
        ("failed", "run_shell_command: tool_error"),
    ];
    let mut entries = log(&p, "shell");
    entries.dedup();
    assert_eq!(entries, expected.map(|(kind, text)| (kind.to_owned(), text.to_owned())));
    assert_eq!(log(&p, "files"), []);
    eventually("it is followed", || p.read("../followed").contains("toolbay allow shell --read .env"));
    drop(follower);

    p.serve().sh("for n in $(seq 2500); do : > $n-$(printf %0240d 0); done; kill -ABRT $PPID; sleep 9").unwrap_err();
    let entries = log(&p, "shell");
    assert!(entries.len() < 2000 && entries.iter().any(|(_, text)| text == denied));
    assert!(entries.iter().any(|(kind, text)| kind == "crashed" && text.contains("SIGABRT")));
}

#[test]
fn allow_edits_the_settings_and_accepts_only_its_own_edit() {
    let p = Project::new(None);
    let settings = || p.read(".toolbay/config.toml");
    let before = settings();
    let inside_the_root = p.root.join(".vscode").display().to_string();
    let grants = ["--write", &inside_the_root, "--net", "a.invalid", "--net", "b.invalid", "--env", "MY_KEY"];
    let mut inside = p.serve_with(&[("MY_KEY", "given")]);
    assert_has!(inside.sh("echo ${MY_KEY:?}").unwrap_err(), "toolbay allow shell --env MY_KEY`");
    p.run(&[&["allow", "shell"], &grants[..]].concat()).exits(0);
    assert_has!(
        settings(),
        r#"write = [".vscode"]"#,
        r#"net = ["a.invalid", "b.invalid"]"#,
        before.lines().next().unwrap()
    );
    eventually("the running server follows", || inside.sh("mkdir .vscode && echo $MY_KEY") == Ok("given".to_owned()));

    p.run(&[&["allow", "shell", "--remove", "--write", "."], &grants[..]].concat()).exits(0);
    assert_eq!(p.serve().sh("cat notes.txt").unwrap(), "one");
    p.serve().sh("touch new").unwrap_err();
    p.run(&["allow", "shell", "--read", "a${B}"]).exits(0);
    p.run(&["allow", "shell", "--remove", "--read", "a${B}"]).exits(0);
    assert!(!settings().contains("{B}"));
    let before = settings();
    for (words, said) in [
        (&["shell", "--remove", "--read", "sub"][..], "has no grant"),
        (&["shel", "--read", "a"], "no toolkit `shel`"),
        (&["shell", "--net", "a b"], "is not host"),
        (&["shell", "--env", "KEY=private"], "`KEY` is to be a variable's name"),
    ] {
        assert_has!(p.run(&[&["allow"], words].concat()).exits(1).err, said);
    }
    assert_eq!(settings(), before);

    p.settings(before.replace("[toolkits.files]", "[toolkits.files]\nisolation = 'none'"));
    assert_has!(p.run(&["allow", "files", "--read", "a"]).exits(1).err, "waits for `toolbay trust`");
}

#[test]
fn with_no_flag_it_offers_each_recent_denial_and_with_nobody_to_ask_grants_none() {
    let p = Project::new(None);
    assert_has!(p.run(&["allow", "shell"]).exits(0).err, "Nothing");
    p.write(".env", "KEY=private").write("../wanted", "text");
    p.serve().sh("cat .env ../wanted").unwrap_err();
    assert_has!(p.run(&["allow", "shell"]).exits(1).err, "nobody to ask", "toolbay allow shell --read .env --read");
    p.on_terminal(&["allow", "shell"], &[(".env", "n\n"), ("wanted", "y\n")]).exits(0);
    assert_eq!(p.serve().sh("cat ../wanted").unwrap(), "text");
    p.serve().sh("cat .env").unwrap_err();
}
