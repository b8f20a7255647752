//! The broker does what the kernel would, and no more than the grants allow.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use toolbay_tests::{assert_has, cc, workspace};

use super::project::{Project, on_each_system};

#[test]
fn each_call_that_it_takes_over_ends_as_it_does_in_the_kernel() {
    on_each_system(|p| {
        p.write("calls.py", std::fs::read(workspace().join("tests/fixtures/python/file_calls.py")).unwrap());
        // In the sandbox, not even root may ignore a file's mode.
        let as_in_the_sandbox =
            if rustix::process::geteuid().is_root() { "setpriv --bounding-set=-all --inh-caps=-all" } else { "" };
        let runs = |folder: &str| format!("for seed in 1 2 3 4; do {folder}$seed $seed 400; done");
        let expected = p.sh(&runs(&format!("{as_in_the_sandbox} /usr/bin/python3 calls.py ../kernel")));
        p.serve().sh(&format!("{} > results", runs("/usr/bin/python3 calls.py broker"))).unwrap();
        let results = p.read("results");
        for (got, wanted) in results.lines().zip(expected.lines()) {
            assert_eq!(got, wanted);
        }
        assert_eq!(results.len(), expected.len());
        for call in ["draft", "mkdir", "unlink", "rmdir", "rename", "renameat2", "link", "symlink", "chmod", "truncate"]
        {
            assert_has!(expected, format!(" {call} done"), format!(" {call} E"));
        }
    });
}

#[test]
fn swapping_a_path_or_a_link_from_another_thread_gains_nothing() {
    on_each_system(|p| {
        cc("swapper.c", &p.root.join("swapper"), &["-pthread"]);
        p.write(".envrc", "kept").write(".env", "private").write("plain0", "").write("open", "public!");
        let mode = || p.root.join(".envrc").metadata().unwrap().permissions().mode();
        let before = mode();
        let said = p.serve().sh("./swapper").unwrap();
        assert!(said.starts_with("the harmless ones worked"), "{said}");
        assert_eq!((p.read(".envrc").as_str(), mode()), ("kept", before));
        assert!(!p.root.join(".agents").exists());
    });
}

#[test]
fn a_pipe_that_waits_holds_up_nothing_and_nothing_outside_the_grants_changes() {
    on_each_system(|p| {
        p.write("../outside/a", "kept");
        p.run(&["allow", "shell", "--read", "../outside"]).exits(0);
        let mut inside = p.serve();
        let through_a_pipe = "mkfifo pipe; echo sent > pipe & sleep 0.2; touch meanwhile; cat pipe; wait";
        assert_eq!(inside.sh(through_a_pipe).unwrap(), "sent");
        assert_eq!(inside.sh("(echo a > /dev/stdout) > out; (echo b >> /dev/fd/3) 3>> out; cat out").unwrap(), "a\nb");
        for way in [
            "ln ../outside/a mine",
            "mv ../outside/a mine",
            "ln -s ../outside/a link && echo x > link",
            "chmod 777 link",
            "touch -d 2001-01-01 link",
            "truncate -s0 link",
            "(echo x > /proc/self/fd/3) 3< link",
            "echo x > /proc/$PPID/mem",
            "mknod device c 1 3",
        ] {
            inside.sh(way).expect_err(way);
        }
        assert_eq!(p.read("../outside/a"), "kept");
    });
}

#[test]
fn with_no_listener_mounts_guard_what_exists_once_the_user_has_agreed_to_the_rest() {
    if std::env::var_os("REAL_SYSTEM").is_some() && Project::new(None).is_limited("from the next call on") {
        // There are no mounts either, so the whole root is refused.
        let p = Project::new(None);
        let said = toolbay_tests::Ran::of(&mut p.command_without("listener", &["status"]), "");
        return assert_has!(said.exits(1).out, "no user namespaces and no broker");
    }
    let p = Project::new(Some("listener"));
    p.write(".env", "KEY=private").write("a/.envrc", "kept");
    assert_has!(p.run(&["status"]).exits(1).out, "no broker", "`toolbay trust shell` accepts that");
    p.run(&["trust"]).exits(0);
    assert!(p.serve().sh("true").is_err());
    assert_has!(p.run(&["trust", "shell"]).exits(0).err, "accepted");
    let mut inside = p.serve();
    for way in ["cat .env", "echo x > a/.envrc", "touch .git/hooks/x", "mv a moved"] {
        inside.sh(way).expect_err(way);
    }
    inside.sh("echo two >> notes.txt").unwrap();
    assert_has!(inside.call("write_file", json!({"path": ".mcp.json", "content": ""})), "refused");
}
