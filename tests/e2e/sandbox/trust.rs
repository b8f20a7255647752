//! In a root where a toolkit may write `.git`, a change that adds rights waits for `toolbay trust`.

use serde_json::json;
use toolbay_tests::{Ran, Scratch, Stdio, assert_has, binary, cc, eventually};

use crate::sandbox::git::{MAY_COMMIT, repository, serve};

/// The toolkit stages `file` as `path`, and the user's git puts it in place.
fn smuggle(s: &Scratch, inside: &mut Stdio, file: &str, path: &str) {
    inside.sh(&format!("git update-index --add --cacheinfo 100644,$(git hash-object -w {file}),{path}")).unwrap();
    s.sh("git restore .");
    eventually("the server has seen it", || inside.log().contains("toolbay trust"));
}

#[test]
fn staged_settings_or_a_staged_lock_file_wait_for_trust() {
    for (path, gain) in
        [(".toolbay/config.toml", "no longer sandboxed"), (".toolbay/toolbay.lock", "it may read and write")]
    {
        let s = repository(MAY_COMMIT);
        let folder = s.write("../open/a", "").outside("open");
        let wider = s.read(path).replace("write = [\".\"]", &format!("write = [\".\", {folder:?}]"));
        s.write("staged", wider.replace("[toolkits.shell]", "[toolkits.shell]\nisolation = 'none'"));
        let mut inside = serve(&s);
        smuggle(&s, &mut inside, "staged", path);

        let touch = "touch ../open/marker";
        assert!(inside.sh(touch).is_err() && serve(&s).sh(touch).is_err());
        assert_has!(s.cli(&["status"]).exits(1).out, "waits for `toolbay trust`", gain);
        // No other command accepts it in passing.
        assert_has!(s.cli(&["update", "--yes"]).exits(1).err, "waits for `toolbay trust`");
        s.install("math").cli(&["init"]).exits(0);
        assert!(serve(&s).sh(touch).is_err() && !folder.join("marker").exists());

        assert_has!(s.cli(&["trust"]).exits(0).err, "accepted these changes", gain);
        eventually("the server takes it", || inside.sh(touch).is_ok());
    }
}

#[test]
fn a_staged_plugin_does_not_load_even_after_the_grant_is_gone() {
    let s = repository(MAY_COMMIT);
    let mark = format!(r#"-DAT_LOAD=creat("{}", 0600)"#, s.outside("marker").display());
    cc("answer.c", &s.root.join("added.so"), &[&mark]);
    let mut inside = serve(&s);
    smuggle(&s, &mut inside, "added.so", ".toolbay/plugins/added.so");
    assert_has!(s.settings("").cli(&["status"]).exits(1).out, "added.so is new or has changed");
    // Nor do broken settings get it past a running server.
    s.settings("not toml");
    eventually("the server has seen it", || inside.log().contains("invalid TOML"));
    assert!(!s.outside("marker").exists());
    assert_has!(
        s.settings("").cli(&["trust"]).exits(0).err,
        "answer 1.0.0 (.toolbay/plugins/added.so) runs with all your rights"
    );
    eventually("it loads", || inside.call("answer", json!({})) == "answer");
}

#[test]
fn only_a_change_that_adds_rights_waits() {
    let start =
        "[toolkits.shell]\nalso_allow = { write = ['.git'], protect = ['notes.txt'] }\nconfirm = ['list_files']\n";
    let s = repository(start);
    s.cli(&["status"]).exits(0);
    for (settings, told) in [
        (start.replace(", protect = ['notes.txt']", ""), "lost `notes.txt` in `protect`"),
        (start.replace("confirm = ['list_files']", ""), "lost `list_files` in `confirm`"),
        (format!("{start}prefix = '${{KEY}}'"), "the variable KEY"),
        (format!("{start}[toolkits.twin]\nplugin = 'shell'\nprefix = 'x'"), "instance of another plugin"),
    ] {
        assert_has!(s.settings(settings).cli(&["status"]).exits(1).out, told);
    }
    for table in
        ["[audit]\nfile = '../planted'", "[agent]\nbase_url = 'http://127.0.0.1:1'", "[agent]\nmodel = '${KEY}'"]
    {
        assert_has!(s.settings(format!("{start}{table}")).cli(&["list"]).exits(2).err, "toolbay trust");
    }
    assert!(!s.outside("planted").exists());

    let harmless = format!("{start}timeout = '9s'\nprefix = 'x_'\nconfig = {{ working_directory = '.' }}");
    s.settings(harmless).cli(&["status"]).exits(0);
    s.install("math").cli(&["remove", "math"]).exits(0);
    s.install("math").cli(&["status"]).exits(0);
    // What was given up does not come back unasked.
    s.settings(start.replace("write = ['.git'], ", "")).cli(&["status"]).exits(0);
    assert_has!(s.settings(start).cli(&["status"]).exits(1).out, r#"it may read and write ".git""#);
}

#[test]
fn a_root_that_never_granted_git_takes_each_untracked_change_at_once() {
    let s = repository("");
    s.sh("git rm -qr --cached .toolbay");
    s.settings("[toolkits.shell]\nisolation = 'none'").c_plugin("x.so", "x", &[]).cli(&["status"]).exits(0);
    assert!(!s.outside("home/.local/share/toolbay/guarded").exists());
}

#[test]
fn init_and_trust_name_the_plugins_and_run_none() {
    let s = Scratch::default();
    let mark = format!(r#"-DAT_LOAD=creat("{}", 0600)"#, s.outside("marker").display());
    s.install("journal").c_plugin("found.so", "found", &[&mark]);
    for command in ["init", "trust"] {
        assert_has!(
            s.cli(&[command]).exits(0).err,
            "found 1.0.0 (.toolbay/plugins/found.so) runs with all your rights",
            r#"is sandboxed, and may read and write "journal""#
        );
    }
    assert!(!s.outside("marker").exists());
}

#[test]
fn trusted_roots_in_any_working_tree_of_the_repository_are_guarded_too() {
    let s = repository("");
    let toolbay = |root: &str, command| {
        Ran::of(s.program(binary("toolbay")).arg("--root").arg(s.root.join(root)).arg(command), "")
    };
    s.sh("git worktree add -q ../earlier");
    toolbay("../earlier", "trust").exits(0);
    s.settings(MAY_COMMIT).cli(&["trust"]).exits(0);
    s.cli(&["status"]).exits(0);
    toolbay("later", "init").exits(0);
    for root in ["../earlier", "later"] {
        cc("answer.c", &s.root.join(root).join(".toolbay/plugins/added.so"), &[]);
        assert_has!(toolbay(root, "status").exits(1).out, "added.so is new or has changed");
    }
}
