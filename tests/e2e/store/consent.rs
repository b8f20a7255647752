//! What a person is shown before an install or an update is what then holds.

use toolbay_tests::{Ran, Reply, Scratch, Web, assert_has, cc, library};

pub fn build(s: &Scratch, name: &str, version: &str) -> String {
    let file = format!("{name}.so");
    cc("answer.c", &s.outside(&file), &[&format!("-DNAME=\"{name}\""), &format!("-DVERSION=\"{version}\"")]);
    file
}

#[test]
fn the_question_shows_the_real_folder_and_the_tool_can_read_it() {
    let set = |value| vec!["--set", value];
    for (flags, settings, shown, answer) in [
        (vec![], "", "notes", "root"),
        (set("folder=~/notes"), "", "~/notes", "home"),
        (set("folder=~"), "", "~", "top"),
        (set("folder=../tax-papers"), "", "../tax-papers", "tax"),
        (vec![], "[toolkits.reader]\nconfig = { folder = '${WHERE}' }", "../tax-papers", "tax"),
    ] {
        let s = Scratch::default();
        cc("reader.c", &s.outside("reader.so"), &[]);
        s.write("notes/a.txt", "root").write("../home/notes/a.txt", "home").write("../home/a.txt", "top");
        s.write("../tax-papers/a.txt", "tax").write(".toolbay/.env", "WHERE=../tax-papers").settings(settings);
        let asked = s.cli(&[&["install", "reader.so"], &flags[..]].concat()).exits(1).err;
        assert_has!(asked, &format!("may      read {shown:?}"));
        assert!(!asked.contains("printed at load") && s.read(".toolbay/config.toml") == settings, "{asked}");
        s.cli(&[&["install", "reader.so", "--yes"], &flags[..]].concat()).exits(0);
        assert_eq!(s.cli(&["call", "read"]).out.trim(), answer);
        assert!(!s.root.join("~").exists());
    }
}

#[test]
fn also_allow_adds_to_what_was_accepted_and_is_shown() {
    let s = Scratch::default();
    s.write("../extra", "more").install("shell").settings("[toolkits.shell]\nalso_allow = { read = ['../extra'] }");
    assert_eq!(s.cli(&["call", "run_shell_command", r#"args=["sh","-c","cp ../extra a; cat a"]"#]).out, "more\n");
    assert_has!(s.cli(&["inspect", "shell"]).out, "read \"../extra\"", "start programs");
}

#[test]
fn the_question_says_why_a_signer_is_trusted() {
    let s = Scratch::default();
    let key = s.cli(&["keygen", "k.key"]).out;
    for name in ["one", "two"] {
        s.cli(&["pack", &build(&s, name, "1.0.0"), "--key", "k.key", "-o", name]).exits(0);
    }
    let folder = s.outside("");
    let web = Web::start(move |seen| Reply::bytes(std::fs::read(folder.join(&seen.path[1..])).unwrap()));
    let first = s.cli(&["install", &format!("{}/one", web.url), "--signer", key.trim(), "--yes"]);
    assert_has!(first.exits(0).err, "trusted, as you named it");
    assert_has!(s.cli(&["install", &format!("{}/two", web.url), "--yes"]).exits(0).err, "trusted, as it signed `one`");
}

#[test]
fn an_older_version_or_a_weaker_isolation_asks_on_a_terminal_and_is_refused_elsewhere() {
    let s = Scratch::default();
    let version = || s.cli(&["inspect", "one", "--json"]).json()["version"].take();
    s.cli(&["install", &build(&s, "one", "1.9.0"), "--yes"]).exits(0);
    build(&s, "one", "1.10.0");
    assert!(!s.on_terminal(&["update"], &[]).exits(0).out.contains("warning"));
    build(&s, "one", "1.2.0");
    s.on_terminal(&["update"], &[("1.2.0 is older than 1.10.0", ""), ("[y/N]", "n\n")]).exits(1);
    assert_eq!(version(), "1.10.0");
    assert_has!(s.cli(&["update", "--yes"]).exits(1).err, "one 1.2.0 is older than 1.10.0", "--allow-older");
    s.cli(&["update", "--allow-older"]).exits(0);

    s.cli(&["update", "one", "--isolation", "none"]).exits(0);
    build(&s, "one", "2.0.0");
    s.on_terminal(&["update"], &[("all your rights", ""), ("[y/N]", "n\n")]).exits(1);
    assert_eq!(version(), "1.2.0");
    assert_has!(s.cli(&["update"]).exits(1).err, "runs with all your rights");
    s.cli(&["update", "--yes"]).exits(0);
}

#[test]
fn an_update_needs_no_setting_that_only_an_instance_or_the_server_has() {
    let s = Scratch::default();
    // Bytes after its end make another build of a library.
    let build = |mark: &str| s.write("../api.so", [std::fs::read(library("api")).unwrap(), mark.into()].concat());
    build("1").settings("[toolkits.work]\nplugin = 'api'\nconfig = { base_url = 'http://127.0.0.1:1' }");
    s.cli(&["install", "api.so", "--yes"]).exits(0);
    assert_has!(build("2").cli(&["update"]).exits(0).err, "Updated to");
    build("3").settings("[toolkits.api]\nconfig = { base_url = '${URL}' }");
    assert_has!(s.cli(&["update"]).exits(0).err, "`api` could not be tried, as ${URL} is not set", "Updated to");
    assert_has!(Ran::of(s.command(&["list"]).env("URL", "http://127.0.0.1:1"), "").out, "fetch_data");
}

#[test]
fn a_restore_shows_the_grants_of_a_cloned_allow_and_leaves_nothing_to_commit() {
    let s = Scratch::default();
    s.install("math").settings("[toolkits.math]\nallow = { read = ['~/private'], sockets = true }");
    s.sh("git init -q; git add .; git commit -qm x; rm -r .toolbay/installed");
    assert_has!(s.cli(&["install", "--yes"]).exits(0).err, "read \"~/private\"", "connect to any address");
    assert_eq!(s.sh("git status --porcelain"), "");
}
