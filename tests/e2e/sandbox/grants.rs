//! Grants of single or missing files.

use serde_json::json;
use toolbay::Isolation;
use toolbay_tests::{Scratch, Stdio, assert_has};

fn shell_with(s: &Scratch, allow: &str) -> Stdio {
    let settings =
        format!("[toolkits.shell]\nisolation = 'sandbox'\ntimeout = '5m'\nallow = {{ run = true, {allow} }}");
    Stdio::open(s.settings(settings), &[], json!({}))
}

#[test]
fn a_database_without_its_folder_says_what_to_grant() {
    let s = Scratch::default();
    let python = |sql: &str| {
        format!("/usr/bin/python3 -c \"import sqlite3; sqlite3.connect('data/app.db').executescript('{sql}')\"")
    };
    s.plugin("shell").write("data/other.txt", "other").sh(&python("create table t(a)"));
    for mode in ["delete", "wal"] {
        let insert = python(&format!("pragma journal_mode={mode}; insert into t values (1)"));
        let mut inside = shell_with(&s, "write = ['data/app.db']");
        assert_has!(inside.sh(&insert).unwrap_err(), "toolbay allow shell --write data`");
        assert_has!(s.cli(&["status"]).out, r#"grant its folder, with write = ["data"]"#);
        assert!(inside.sh("cat data/other.txt").is_err());
        shell_with(&s, "write = ['data']").sh(&insert).unwrap();
    }
}

#[test]
fn a_missing_grant_becomes_what_its_name_says_and_one_to_read_is_never_made() {
    let s = Scratch::new(Isolation::Sandbox);
    let allow = "write = ['data/new.db', 'out', 'v1.2/', '.git'], read = ['Makefile', 'docs']";
    let mut inside = shell_with(s.plugin("shell"), allow);
    inside.sh("echo kept > data/new.db && touch out/a v1.2/a").unwrap();
    assert_eq!(s.read("data/new.db"), "kept\n");
    assert!(["Makefile", "docs", ".git"].iter().all(|name| !s.root.join(name).exists()));
    for text in ["made later", "saved by renaming"] {
        s.write("Makefile", text).write("docs/a", text);
        assert_eq!(inside.sh("cmp Makefile docs/a && cat Makefile").unwrap(), text);
    }
}
