//! What an install leaves for version control.

use toolbay_tests::{Ran, Reply, Scratch, Web, assert_has, cc, library};

use crate::store::consent::build;

const LOCK: &str = ".toolbay/toolbay.lock";

#[test]
fn a_path_is_stored_from_the_root_or_the_home_folder() {
    let s = Scratch::default();
    s.write("../home/two.so", std::fs::read(s.outside(&build(&s, "two", "1"))).unwrap());
    s.cli(&["install", &build(&s, "one", "1"), "--yes"]).exits(0);
    s.cli(&["install", s.outside("home/two.so").to_str().unwrap(), "--yes"]).exits(0);
    assert_has!(s.read(LOCK), "source = \"../one.so\"", "source = \"~/two.so\"");
    s.sh("rm -r .toolbay/installed");
    assert_has!(s.cli(&["install", "--yes"]).exits(0).err, "Restored one", "Restored two");
}

#[test]
fn keys_that_it_does_not_know_stay() {
    let s = Scratch::default();
    s.cli(&["install", &build(&s, "one", "1"), "--yes"]).exits(0);
    let later =
        s.read(LOCK).replace("format = 1", "format = 1\nmirror = 'a'") + "index = 'team'\n[later]\nwhen = 2030-01-02\n";
    s.write(LOCK, later);
    for args in [["install", &build(&s, "two", "1"), "--yes"], ["update", "one", "--yes"], ["rollback", "one", "--yes"]]
    {
        s.cli(&args).exits(0);
        build(&s, "one", "2");
        let read = "import tomllib; l = tomllib.load(open('.toolbay/toolbay.lock', 'rb'))
print(l['mirror'], l['plugins']['one']['index'], l['later']['when'])";
        assert_eq!(s.sh(&format!("python3 -c \"{read}\"")), "a team 2030-01-02\n");
    }
}

#[test]
fn a_token_in_a_url_is_used_and_not_stored() {
    let s = Scratch::default();
    let bytes = std::fs::read(s.outside(&build(&s, "one", "1"))).unwrap();
    let web = Web::start(move |_| Reply::bytes(bytes.clone()));
    let url = web.url.replace("//", "//HUSH@") + "/one.so?v=1&token=HUSH";
    assert_has!(s.cli(&["install", &url, "--yes", "--unverified"]).exits(0).err, "without its secret");
    assert!(web.seen()[0].header("authorization").is_some() && web.seen()[0].path.ends_with("HUSH"));
    assert!(!s.read(LOCK).contains("HUSH") && s.read(LOCK).contains("/one.so?v=1\""));
    for source in ["ssh://git@host.invalid/x.git", "git@host.invalid:x.git"] {
        assert_has!(s.cli(&["install", source]).exits(1).err, source, "runs its build scripts");
    }
}

#[test]
fn an_install_that_is_killed_leaves_no_secret_for_git_to_add() {
    let s = Scratch::default();
    cc("kill_at.c", &s.outside("kill_at.so"), &[]);
    let other = build(&s, "one", "1");
    s.sh("git init -q");
    let mut drafts_seen = 0;
    for step in 1.. {
        assert!(step < 1000, "the install fails even when it is not killed");
        s.sh("rm -rf .toolbay; mkdir .toolbay; echo HUSH > .toolbay/.tmpAbC123");
        let mut install =
            s.command(&["install", library("api").to_str().unwrap(), "--yes", "--set", "base_url=http://x"]);
        install.args(["--set", "headers.Authorization=HUSH"]).env("LD_PRELOAD", s.outside("kill_at.so"));
        let ran = Ran::of(install.env("KILL_AT", step.to_string()), "");
        let holders = || s.sh("grep -rl HUSH .toolbay | grep -v '/.env$' | grep -v AbC123 || true");
        if ran.code == 0 {
            break;
        }
        if !holders().is_empty() {
            drafts_seen += 1;
            assert!(!s.sh("git add --dry-run .").contains(holders().trim()));
            s.cli(&["install", &other, "--yes"]).exits(0);
            assert_eq!(holders(), "");
        }
    }
    assert!(drafts_seen > 0 && !s.root.join(".toolbay/.tmpAbC123").exists());
}
