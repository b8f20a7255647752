//! Ordinary programs in the sandbox, and grants of single or missing files.

use serde_json::json;
use toolbay::Isolation;
use toolbay_tests::{Scratch, Stdio, assert_has};

fn shell_with(s: &Scratch, allow: &str) -> Stdio {
    let settings =
        format!("[toolkits.shell]\nisolation = 'sandbox'\ntimeout = '5m'\nallow = {{ run = true, {allow} }}");
    Stdio::open(s.settings(settings), &[], json!({}))
}

#[test]
fn a_compiler_git_and_a_virtual_environment_work() {
    let s = Scratch::default();
    s.plugin("shell")
        .write("a.c", "#include <stdio.h>\nint main(void) { puts(\"built\"); }")
        .write("w/tiny.py", "N = 7");
    s.write("w/tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        .write("w/tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        .write("w/tiny-1.dist-info/RECORD", "")
        .sh("cd w; python3 -m zipfile -c ../tiny-1-py3-none-any.whl *");
    let mut inside = shell_with(&s, "write = ['.']");
    assert_eq!(inside.sh("export PATH=/usr/bin:/bin; cc a.c -o a && ./a").unwrap(), "built");
    inside
        .sh("git init -q new && git -C new -c user.name=t -c user.email=t@t.invalid commit --allow-empty -m x")
        .unwrap();
    inside.sh("/usr/bin/python3 -m venv v && v/bin/pip install --no-index tiny-1-py3-none-any.whl").unwrap();
    assert_eq!(inside.sh("v/bin/python -c 'import tiny; print(tiny.N)'").unwrap(), "7");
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
        assert_has!(inside.sh(&insert).unwrap_err(), "the database's folder");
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
