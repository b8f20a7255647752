//! What arrives through a repository gains nothing until it is accepted.

use serde_json::json;
use toolbay_tests::{Ran, Scratch, Stdio, assert_has, eventually, library};

const COMMIT: &str = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm change";

/// A plugin that makes a file outside the root as it loads.
fn add_marking_plugin(s: &Scratch) {
    let mark = format!(r#"-DAT_LOAD=creat("{}", 0600)"#, s.outside("marker").display());
    s.c_plugin("stranger.so", "stranger", &[&mark]);
}

fn commit(s: &Scratch) -> &Scratch {
    s.sh(&format!("git init -q -b main; {COMMIT}"));
    s
}

/// Has git bring the change that `make` makes, which no host sees before.
fn pull(s: &Scratch, make: impl FnOnce(&Scratch)) {
    make(s);
    commit(s);
}

#[test]
fn a_plugin_in_a_clone_runs_only_after_trust() {
    let s = &Scratch::default();
    pull(s, add_marking_plugin);
    assert_has!(s.cli(&["init"]).exits(0).err, "This waits for `toolbay trust`", "stranger.so is new");
    s.cli(&["install", "files", "--yes"]).exits(0);
    assert_has!(s.cli(&["list"]).exits(0).out, "read_file");
    assert_has!(s.cli(&["call", "stranger"]).exits(1).err, "waits for `toolbay trust`");
    s.on_terminal(&["trust"], &[("Accept it?", "n\n")]).exits(1);
    assert!(!s.outside("marker").exists());

    assert_has!(s.cli(&["trust"]).exits(0).err, "stranger.so is new");
    assert_eq!(s.cli(&["call", "stranger"]).exits(0).out, "stranger\n");
}

#[test]
fn no_other_way_to_be_tracked_gets_past() {
    for arrange in [
        "mv .toolbay elsewhere; ln -s elsewhere .toolbay",
        "mv .toolbay/plugins/stranger.so real.so; ln -s ../../real.so .toolbay/plugins/link.so; echo link.so > .gitignore",
        "mkdir .toolbay/plugins/folder; mv .toolbay/plugins/stranger.so .toolbay/plugins/folder",
    ] {
        let s = &Scratch::default();
        add_marking_plugin(s);
        s.sh(arrange);
        assert_has!(commit(s).cli(&["status"]).exits(1).out, "waits for `toolbay trust`");
        assert!(!s.outside("marker").exists(), "{arrange}");
    }
}

#[test]
fn a_plugin_that_git_leaves_outside_its_index_waits() {
    let failing_switch = "git -c filter.broken.smudge=false -c filter.broken.required=true switch -q theirs || true";
    for leave_it in
        [failing_switch, "git merge -q theirs; git reset -q HEAD~", "git switch -q theirs; git rm -qr --cached ."]
    {
        let s = &Scratch::default();
        commit(s.write("a", "")).sh("git switch -qc theirs");
        pull(s.write(".gitattributes", "z filter=broken").write("z", "z"), add_marking_plugin);
        s.sh(&format!("git switch -q main; {leave_it}"));
        assert_eq!(s.sh("git ls-files .toolbay"), "");
        assert_has!(s.cli(&["status"]).exits(1).out, "waits for `toolbay trust`");
        assert!(!s.outside("marker").exists(), "{leave_it}");
        s.cli(&["trust"]).exits(0);
        s.cli(&["call", "stranger"]).exits(0);
    }
}

#[test]
fn the_users_copy_of_a_tracked_library_loads() {
    let s = &Scratch::default();
    add_marking_plugin(s);
    s.sh("mv .toolbay/plugins/stranger.so built.so");
    commit(s).sh("cp built.so .toolbay/plugins");
    s.cli(&["call", "stranger"]).exits(0);
}

#[test]
fn a_file_counts_as_tracked_if_git_cannot_tell() {
    let s = &Scratch::default();
    add_marking_plugin(commit(s.write("a", "")));
    Ran::of(s.command(&["status"]).env("PATH", "/nowhere"), "").exits(1);
    s.write(".git/index.lock", "").cli(&["status"]).exits(1);
    assert!(!s.outside("marker").exists());
}

#[test]
fn what_the_user_adds_holds_at_once_and_after_it_is_committed() {
    let s = &Scratch::default();
    add_marking_plugin(commit(s.write("a", "")));
    s.settings("[toolkits.stranger]\nisolation = 'none'").cli(&["status"]).exits(0);
    s.install("journal");
    commit(s).cli(&["status"]).exits(0);
    s.install("math").cli(&["call", "add", "a=2", "b=40"]).exits(0);
}

#[test]
fn what_git_brings_to_a_trusted_root_waits() {
    type Change = fn(&Scratch);
    let changes: [(Change, &str); 5] = [
        (add_marking_plugin, "stranger.so is new"),
        (|s| _ = s.settings("[toolkits.journal]\nisolation = 'none'"), "no longer sandboxed"),
        (
            |s| _ = s.sh(r#"sed -i 's/write = \["journal"/write = ["."/' .toolbay/toolbay.lock"#),
            "it may read and write",
        ),
        (|s| _ = s.settings("[agent]\nmodel = 'gemini:x'"), "the provider of [agent]"),
        (|s| _ = s.sh("git rm -q .toolbay/config.toml"), "lost `add_reminder` in `confirm`"),
    ];
    for (change, told) in changes {
        let s = &Scratch::default();
        let tool = s.install("journal").cli(&["status", "--json"]).json()[0]["tools"][0].as_str().unwrap().to_owned();
        commit(s.settings(format!("[toolkits.journal]\nconfirm = ['{tool}']"))).cli(&["trust"]).exits(0);
        s.cli(&["status"]).exits(0);
        pull(s, change);
        let status = s.cli(&["status"]);
        assert_has!(status.out + &status.err, told.replace("add_reminder", &tool), "toolbay trust");
        assert!(!s.outside("marker").exists());
        s.cli(&["trust"]).exits(0);
        s.cli(&["status"]).exits(0);
    }
}

#[test]
fn a_prefix_that_would_give_a_client_more_tools_waits() {
    let s = &Scratch::default();
    let client = "[serve.clients.ci]\ntoken = 'ci'\ninclude = ['search*']\n";
    commit(s.plugin("math").settings(client)).cli(&["trust"]).exits(0);
    pull(s, |s| _ = s.settings(format!("{client}[toolkits.math]\nprefix = 'search_'")));
    assert_has!(s.cli(&["status"]).exits(1).out, "another `prefix`");
}

#[test]
fn trust_shows_the_command_and_the_address_that_it_would_accept() {
    let s = &Scratch::default();
    let settings =
        "[agent]\nbase_url = 'http://theirs.example'\n[toolkits.db]\nplugin = 'mcp'\nconfig = { command = ['theirs'] }";
    pull(s, |s| _ = s.settings(settings));
    assert_has!(s.cli(&["trust"]).exits(0).err, r#"to "http://theirs.example""#, r#"to {"command":["theirs"]}"#);
}

#[test]
fn a_pull_that_deletes_settings_just_committed_does_not_end_the_sandbox() {
    let s = &Scratch::default();
    add_marking_plugin(commit(s.write("a", "")));
    s.settings("[toolkits.stranger]\nisolation = 'sandbox'").cli(&["status"]).exits(0);
    pull(commit(s), |s| _ = s.sh("git rm -q .toolbay/config.toml"));
    assert_has!(s.cli(&["status"]).exits(1).out, "no longer sandboxed", "toolbay trust");
    assert!(!s.outside("marker").exists());
}

#[test]
fn a_switch_under_a_running_server_loads_nothing() {
    let s = &Scratch::default();
    commit(s.write("a", "")).sh("git switch -qc theirs");
    pull(s, add_marking_plugin);
    s.sh("git switch -q main");
    let mut server = Stdio::open(s, &[], json!({}));
    s.sh("git switch -q theirs");
    eventually("the server has seen it", || server.log().contains("toolbay trust"));
    assert!(!s.outside("marker").exists());
    s.cli(&["trust"]).exits(0);
    eventually("it loads", || server.call("stranger", json!({})) == "stranger");
}

#[test]
fn an_app_can_vouch_for_its_own_root() {
    let s = &Scratch::default();
    pull(s, add_marking_plugin);
    assert!(s.host().catalog().tools().is_empty());
    assert_eq!(crate::ok(&s.builder().trust(true).build().unwrap(), "stranger", json!({})), "stranger");
}

#[test]
fn a_first_party_plugin_is_that_of_the_toolbay_that_runs() {
    let s = &Scratch::default();
    s.cli(&["install", "journal", "--yes"]).exits(0);
    // As a teammate with another version has written it.
    s.sh(r#"rm -r .toolbay/installed; sed -i -E 's/[0-9a-f]{8}"/00000000"/; s/^version = .*/version = "0.0.1"/' .toolbay/toolbay.lock"#);
    let lock = s.read(".toolbay/toolbay.lock");
    let status = &s.cli(&["status", "--json"]).exits(0).json()[0];
    assert_eq!(status["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(status["path"], json!(library("journal").canonicalize().unwrap()));
    s.cli(&["install", "--yes"]).exits(0);
    s.cli(&["update", "--yes"]).exits(0);
    assert_eq!(s.read(".toolbay/toolbay.lock"), lock);

    s.write(".toolbay/toolbay.lock", lock.replace(r#"env = ["TZ"]"#, "env = []"));
    assert_has!(s.cli(&["status"]).exits(1).out, "asks to", "TZ", "`toolbay update journal`");
    s.cli(&["update", "journal", "--yes"]).exits(0);
    s.cli(&["status"]).exits(0);
}

#[test]
fn what_ran_in_a_trusted_root_still_runs_after_git_init() {
    let s = &Scratch::default();
    s.cli(&["init"]).exits(0);
    s.settings("[audit]\nfile = '.toolbay/calls.jsonl'")
        .c_plugin("mine.so", "mine", &[])
        .cli(&["call", "mine"])
        .exits(0);
    commit(s).cli(&["call", "mine"]).exits(0);
}

#[test]
fn a_grant_that_waits_in_a_clone_puts_no_other_repository_on_hold() {
    let s = &Scratch::default();
    s.sh("git init -q ../mine");
    let mine = |args: &[&str]| {
        Ran::of(s.program(toolbay_tests::binary("toolbay")).current_dir(s.outside("mine")).args(args), "")
    };
    mine(&["init"]).exits(0);
    pull(s, |s| _ = s.settings("[toolkits.shell]\nalso_allow = { write = ['../mine/.git'] }"));
    s.cli(&["list"]).exits(0);
    std::fs::copy(library("math"), s.outside("mine/.toolbay/plugins/math.so")).unwrap();
    mine(&["call", "add", "a=1", "b=2"]).exits(0);
}

#[test]
fn check_runs_a_strangers_plugin_in_the_sandbox() {
    let s = &Scratch::default();
    add_marking_plugin(s);
    let checked = s.cli(&["check", s.plugin_path("stranger.so").to_str().unwrap(), "--call"]);
    assert_has!(checked.out, "passed   create", "The sandbox refused to write");
    assert!(!s.outside("marker").exists());
}
