use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use serde_json::json;
use toolbay_store::{Options, Store};
use toolbay_tests::{Ran, Reply, Scratch, Stdio, Web, assert_has, binary, cc, eventually, library, workspace};

/// The source of a crate that passes `create_tools` on to the C fixture.
pub const WRAPPER: &str = r##"#[no_mangle] #[link_section = ".toolbay"] pub static M: [u8; 34] = *br#"{"abi":1,"name":"x","version":"1"}"#;
    #[repr(C)] pub struct Two(usize, usize);
    extern "C" { fn inner(host: usize, setup: Two, failure: Two) -> Two; }
    #[no_mangle] pub unsafe extern "C" fn create_tools(host: usize, setup: Two, failure: Two) -> Two { inner(host, setup, failure) }"##;

/// Builds the plugin `x`, beside the root, and returns its path.
fn build(s: &Scratch, file: &str, answer: &str, permissions: &str) -> String {
    let flags = format!("-DFLAGS={}", json!(format!(",\"permissions\":{{{permissions}}}")));
    // Its tool writes in the root if it can.
    let escape = format!(r#"-DIN_CALL=close(creat("{}", 0600))"#, s.root.join("escaped").display());
    cc("answer.c", &s.outside(file), &["-DNAME=\"x\"", &format!("-DANSWER=\"{answer}\""), &flags, &escape]);
    s.outside(file).display().to_string()
}

fn api() -> String {
    library("api").display().to_string()
}

/// An author with a key and a web server.
struct Author {
    s: Scratch,
    web: Web,
    published: Arc<Mutex<Vec<u8>>>,
}

impl Author {
    fn new() -> Self {
        let published = Arc::<Mutex<Vec<u8>>>::default();
        let served = Arc::clone(&published);
        Self {
            s: Scratch::default(),
            web: Web::start(move |_| Reply::bytes(served.lock().unwrap().clone())),
            published,
        }
    }

    /// Returns the public key.
    fn publish(&self, library: &str, key: &str) -> String {
        self.s.cli(&["keygen", key]);
        self.s.cli(&["pack", library, "--key", key, "-o", "p"]).exits(0);
        *self.published.lock().unwrap() = fs::read(self.s.outside("p")).unwrap();
        self.s.outside(key).with_extension("pub").display().to_string()
    }
}

#[test]
fn from_an_author_to_a_connected_client_with_an_update_and_a_rollback() {
    let (author, s) = (Author::new(), Scratch::default());
    let signer = author.publish(&build(&s, "x.so", "one", ""), "a.key");
    let mut client = Stdio::open(&s, &[], json!({}));
    client.request("ping", json!({}));
    assert_has!(
        s.cli(&["install", &author.web.url, "--signer", &signer, "--yes"]).exits(0).err,
        "x 1.0.0",
        "signer   RW",
        "touch nothing"
    );
    client.wait(|message| message["method"] == "notifications/tools/list_changed");

    author.publish(&build(&s, "x.so", "two", ""), "a.key");
    for (command, from, to) in [("update", "one", "two"), ("rollback", "two", "one")] {
        std::thread::scope(|scope| {
            let changing = scope.spawn(|| s.cli(&[command, "x"]).exits(0));
            eventually(command, || {
                let answer = client.call("x", json!({}));
                assert!(answer == from || answer == to, "{answer}");
                answer == to && changing.is_finished()
            });
        });
    }
    assert!(!s.root.join("escaped").exists());
    s.cli(&["remove", "x"]).exits(0);
    eventually("it goes", || client.call("x", json!({})).contains("no tool"));
    assert_eq!(fs::read_dir(s.root.join(".toolbay/installed")).unwrap().count(), 2);
}

#[test]
fn a_download_needs_proof_and_an_update_asks_again_only_for_more() {
    let (author, s) = (Author::new(), Scratch::default());
    let (url, reading) = (author.web.url.as_str(), r#""read":["a"]"#);
    let stranger = author.publish(&build(&s, "x.so", "one", reading), "b.key");
    author.publish(&build(&s, "x.so", "one", reading), "a.key");
    let hash = s.cli(&["inspect", url, "--json"]).json()["sha256"].as_str().unwrap().to_owned();
    for (flags, told) in [
        (&["--yes"][..], "--signer KEY"),
        (&["--yes", "--signer", &stranger], "not by"),
        (&["--yes", "--sha256", "00"], "not 00"),
        (&["--unverified"], "--yes"),
    ] {
        assert_has!(s.cli(&[&["install", url], flags].concat()).exits(1).err, told);
    }
    assert_has!(s.cli(&["install", "http://example.invalid/x", "--yes"]).exits(1).err, "use https://");
    s.cli(&["install", url, "--yes", "--sha256", &hash]).exits(0);
    assert_has!(s.cli(&["update"]).exits(0).err, "up to date");

    author.publish(&build(&s, "x.so", "two", r#""read":["a"],"run":true"#), "a.key");
    assert_has!(s.cli(&["update"]).exits(1).err, "New since 1.0.0: it may start programs");
    s.cli(&["update", "--yes"]).exits(0);
    author.publish(&build(&s, "x.so", "six", ""), "b.key");
    assert_has!(s.cli(&["update", "x", "--yes"]).exits(1).err, "not named as trusted");
    assert_has!(s.cli(&["update", "x", "--signer", &stranger]).exits(1).err, "signer has changed");
    assert_has!(s.cli(&["call", "x"]).out, "two\nThe sandbox refused to write escaped");
    s.cli(&["rollback", "x"]).exits(0);
    assert_eq!(s.cli(&["inspect", "x", "--json"]).json()["permissions"]["run"], false);
}

#[test]
fn no_code_runs_before_the_answer_and_settings_make_it_work_at_once() {
    let s = Scratch::default();
    let kit = library("kit").display().to_string();
    assert!(!s.cli(&["install", &kit]).exits(1).err.contains("printed at load"));
    assert!(!s.on_terminal(&["install", &kit], &[("Go on? [y/N]", "n\n")]).exits(1).out.contains("printed at load"));

    // In capitals, as the secret itself would be hidden.
    let web = Web::start(|seen| Reply::new(200, seen.header("authorization").unwrap_or_default().to_uppercase()));
    let mine = "# Mine.\r\n[defaults]\r\ntimeout = '9s' # short\r\n\r\n# The end.\r\n";
    assert_has!(s.settings(mine).cli(&["install", &api(), "--yes"]).exits(1).err, "--set base_url=VALUE");
    assert_has!(
        s.cli(&["install", &api(), "--yes", "--set", "base_url=http://x", "--set", "timeot=1"]).exits(1).err,
        "did you mean `timeout`?"
    );
    assert_eq!(s.read(".toolbay/config.toml"), mine);
    let typed =
        [("what you set as \"base_url\"", ""), ("[y/N]", "y\n"), ("base_url (Every", &format!("{}\n", web.url))];
    s.on_terminal(&["install", &api(), "--set", "headers.Authorization=Bearer s\"3cret", "--set", "timeout=5"], &typed)
        .exits(0);
    assert_eq!(s.cli(&["call", "fetch_data", "endpoint=x"]).exits(0).out, "BEARER S\"3CRET\n");
    let settings = s.read(".toolbay/config.toml");
    assert!(
        settings.starts_with(mine) && !(settings.clone() + &s.read(".toolbay/toolbay.lock")).contains("3cret"),
        "{settings}"
    );
    assert_eq!(
        (
            s.root.join(".toolbay/.env").metadata().unwrap().permissions().mode() & 0o777,
            s.read(".toolbay/.gitignore").as_str()
        ),
        (0o600, ".env\n")
    );

    s.cli(&["remove", "api"]).exits(0);
    assert_has!(s.cli(&["status"]).exits(0).out, "disabled");
    s.cli(&["install", &api(), "--yes"]).exits(0);
    assert_eq!(s.read(".toolbay/config.toml"), settings);
}

#[test]
fn a_taken_name_is_refused_with_the_way_past_it() {
    let s = Scratch::default();
    let x = build(&s, "x.so", "one", "");
    assert_has!(s.c_plugin("mine.so", "x", &[]).cli(&["install", &x, "--yes"]).exits(1).err, "mine.so", "remove one");
    assert_has!(
        s.c_plugin("mine.so", "z", &["-DTOOL=\"x\""]).cli(&["install", &x, "--yes"]).exits(1).err,
        "taken by `z`",
        "--set prefix=x_"
    );
    s.cli(&["install", &x, "--yes", "--set", "prefix=x_"]).exits(0);
    assert_eq!([s.cli(&["call", "x"]).out, s.cli(&["call", "x_x"]).out], ["z\n", "one\n"]);
    assert_has!(s.cli(&["install", &build(&s, "y.so", "two", ""), "--yes"]).exits(1).err, "toolbay update x");
    assert_eq!(s.settings("").cli(&["call", "x"]).out, "z\n");
}

#[test]
fn a_teammate_restores_the_lock_file_exactly_and_always_sandboxed() {
    let (s, mate) = (Scratch::default(), Scratch::default());
    let (x, state) = (build(&s, "x.so", "one", ""), |s: &Scratch| s.cli(&["status", "--json"]).json()[0].take());
    s.cli(&["install", &x, "--yes", "--isolation", "process"]).exits(0);
    let lock = s.read(".toolbay/toolbay.lock");
    let mut client = Stdio::open(
        mate.write(".toolbay/toolbay.lock", &lock).settings("[defaults]\nisolation = 'none'"),
        &[],
        json!({}),
    );
    assert_has!(state(&mate)["cause"], "run `toolbay install`");
    mate.cli(&["install"]).exits(1);
    mate.cli(&["install", "--yes"]).exits(0);
    eventually("the server has it", || client.call("x", json!({})) == "one");
    assert_eq!(
        (state(&s)["isolation"].take(), state(&mate)["isolation"].take(), mate.read(".toolbay/toolbay.lock")),
        (json!("process"), json!("sandbox"), lock.clone())
    );

    let installed = std::path::Path::new(state(&mate)["path"].as_str().unwrap()).join("x.so");
    fs::copy(build(&s, "x.so", "two", ""), installed).unwrap();
    assert_has!(state(&mate)["cause"], "no longer match the hash");
    assert_has!(mate.cli(&["install", "--yes"]).exits(1).err, "another plugin than the lock file");
    build(&s, "x.so", "one", "");
    mate.cli(&["install", "--yes"]).exits(0);
    assert_eq!(mate.cli(&["call", "x"]).out, "one\n");
    assert_has!(
        mate.write(".toolbay/toolbay.lock", lock.replace("format = 1", "format = 3")).cli(&["list"]).exits(2).err,
        "format 3",
        "update Toolbay"
    );
}

#[test]
fn the_first_format_of_the_lock_file_and_its_hash_never_change() {
    let s = Scratch::default();
    let hash = "a".repeat(64);
    let version = format!(
        "version = '1'\nsource = 's'\nsigner = 'k'\nallow = {{ read = ['a'] }}\nbuilds = {{ x86_64-linux = '{hash}' }}\n"
    );
    s.write(".toolbay/toolbay.lock", format!("format = 1\n[plugins.x]\n{version}[plugins.x.previous]\n{version}"));
    assert_eq!(s.cli(&["inspect", "x", "--json"]).exits(0).json()["permissions"]["read"], json!(["a"]));
    let digest = |text: &str| Ran::of(&mut s.program("sha256sum"), text).out[..64].to_owned();
    s.write("p/a/b", "1").write("p/a.txt", "2");
    assert_eq!(
        toolbay_root::plugin::hash_folder(&s.root.join("p")),
        Ok(digest(&format!("a/b\0\0{}a.txt\0\0{}", digest("1"), digest("2"))))
    );
}

#[test]
fn without_a_sandbox_yes_is_not_enough() {
    let s = Scratch::default();
    cc("without.c", &s.outside("without"), &[]);
    let x = build(&s, "x.so", "one", "");
    let run = |args: &[&str]| {
        Ran::of(
            s.program(s.outside("without"))
                .arg("landlock")
                .arg(binary("toolbay"))
                .arg("--root")
                .arg(&s.root)
                .args(args),
            "",
        )
    };
    assert_has!(run(&["install", &x, "--yes"]).exits(1).err, "no sandbox", "--isolation process");
    run(&["install", &x, "--yes", "--isolation", "process"]).exits(0);
    build(&s, "x.so", "two", "");
    run(&["update", "--yes"]).exits(0);
    assert_eq!(run(&["call", "x"]).out, "two\n");
}

#[test]
fn a_plugin_cannot_pretend_that_there_is_no_sandbox() {
    let s = Scratch::default();
    cc("answer.c", &s.outside("x.so"), &[r#"-DSETTINGS=TOOLBAY_ERROR,"this system has no sandbox""#]);
    let err = s.cli(&["install", "x.so", "--yes"]).exits(1).err;
    assert_has!(err, "would not work", "the plugin says");
    assert!(!err.contains("--isolation"), "{err}");
}

#[test]
fn a_crate_is_built_from_its_folder_or_from_git_and_restored_at_its_commit() {
    let s = Scratch::default();
    // The crate only wraps the C fixture, so that building it takes a second.
    let script = format!(
        r#"fn main() {{
            let object = std::env::var("OUT_DIR").unwrap() + "/x.o";
            let flags = ["-c", "-fPIC", "-DNAME=\"x\"", "-Dcreate_tools=inner", "-DNO_MANIFEST", "-I{0}/plugin-api/abi/include", "{0}/tests/fixtures/c/answer.c"];
            assert!(std::process::Command::new("cc").args(flags).args([concat!("-DANSWER=", include_str!("answer")), "-o", &object]).status().unwrap().success());
            println!("cargo::rustc-link-arg={{object}}");
        }}"#,
        workspace().display()
    );
    s.write("../c/Cargo.toml", "[package]\nname = 'x'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib']\n[workspace]")
        .write("../c/build.rs", script)
        .write("../c/src/lib.rs", WRAPPER);
    let commit = |answer: &str| {
        let commit = "git init -q && git add answer Cargo.toml build.rs src && git -c user.name=t -c user.email=t@t.invalid commit -qm x";
        Ran::of(
            s.write("../c/answer", format!("\"{answer}\""))
                .program("sh")
                .current_dir(s.outside("c"))
                .args(["-c", commit]),
            "",
        )
        .exits(0)
    };
    let toolchain = || std::env::vars().filter(|(name, _)| name.starts_with("RUSTUP_"));
    let run = |args: &[&str]| Ran::of(s.command(args).envs(toolchain()), "");

    commit("one");
    assert_has!(run(&["install", "c"]).exits(1).err, "runs its build scripts");
    assert!(!s.outside("c/target").exists());
    run(&["install", "c", "--yes"]).exits(0);
    run(&["update", "x", &format!("file://{}", s.outside("c").display()), "--yes"]).exits(0);
    commit("two");
    fs::remove_dir_all(s.root.join(".toolbay/installed")).unwrap();
    run(&["install", "--yes"]).exits(0);
    assert_eq!(run(&["call", "x"]).out, "one\n");
    run(&["update", "--yes"]).exits(0);
    assert_eq!(run(&["call", "x"]).out, "two\n");
}

#[test]
fn an_update_that_is_killed_at_any_step_leaves_one_version_whole() {
    let s = Scratch::default();
    cc("kill_at.c", &s.outside("kill_at.so"), &[]);
    let (old, new, mut seen) =
        (build(&s, "1.so", "one", ""), build(&s, "2.so", "two", ""), std::collections::BTreeSet::new());
    for step in 1.. {
        fs::remove_dir_all(s.root.join(".toolbay")).unwrap();
        s.cli(&["install", &old, "--yes"]).exits(0);
        let mut update = s.command(&["update", "x", &new, "--set", "prefix=new_"]);
        let ran = Ran::of(update.env("LD_PRELOAD", s.outside("kill_at.so")).env("KILL_AT", step.to_string()), "");
        // The new build and the new settings come together, or neither does.
        let answers = || [s.cli(&["call", "x"]).out, s.cli(&["call", "new_x"]).out];
        let after = answers();
        assert!(after == ["one\n", ""] || after == ["", "two\n"], "step {step}: {after:?}");
        s.cli(&["install"]).exits(0);
        assert_eq!(answers(), after);
        if ran.code == 0 {
            break;
        }
        seen.insert(after);
    }
    assert_eq!(seen.len(), 2);
}

#[test]
fn a_full_disk_leaves_the_old_version() {
    let s = Scratch::default();
    build(&s, "1.so", "one", "");
    build(&s, "2.so", "two", "");
    // Each round leaves one more page free, until the update fits.
    let script = r#"mkdir disk && mount -t tmpfs -o size=256k none disk && cd disk || exit 9
        t() { "$0" --root . "$@"; }
        t install ../1.so --yes && { cat /dev/zero > filler; true; } || exit 9
        until t update x ../2.so; do t call x && truncate -s -4096 filler || exit 8; done
        t call x"#;
    let ran = Ran::of(s.program("unshare").args(["-Urm", "sh", "-c", script]).arg(binary("toolbay")), "").exits(0);
    assert!(ran.out.starts_with("one\none\n") && ran.out.ends_with("one\ntwo\n"), "{ran:?}");
    assert_has!(ran.err, "cannot write", "No space left");
}

#[test]
fn installs_that_race_all_land_and_an_app_can_be_one_of_them() {
    let s = Scratch::default();
    let files = ["a", "b", "c", "d"].map(|name| {
        (cc("answer.c", &s.outside(&format!("{name}.so")), &[&format!("-DNAME=\"{name}\"")]), format!("{name}.so")).1
    });
    let (host, cache) = (s.builder().watch(true).build().unwrap(), s.outside("home/.cache/toolbay"));
    let builder = move || toolbay::Host::builder().cache_dir(&cache).worker_program(binary("toolbay"));
    let store = Store::new(host.root().clone(), builder).on_question(|question| question.is_routine());
    std::thread::scope(|scope| {
        files[1..].iter().for_each(|file| drop(scope.spawn(|| s.cli(&["install", file, "--yes"]).exits(0))));
        assert_eq!(store.install(s.outside(&files[0]).to_str().unwrap(), &Options::default()).unwrap().name, "a");
    });
    eventually("all serve", || ["a", "b", "c", "d"].iter().all(|tool| host.call_blocking(tool, "").to_text() == *tool));
    assert_eq!(store.list().unwrap().len(), 4);
}

#[test]
fn the_question_shows_what_the_settings_override() {
    let s = Scratch::default();
    let x = build(&s, "x.so", "one", "");
    s.write(".toolbay/.env", "MODE=none");
    for (table, told) in [
        ("isolation = 'none'", "do all that you can"),
        ("isolation = '${MODE}'", "do all that you can"),
        ("allow.read = ['/']", "`allow` in your settings"),
    ] {
        assert_has!(s.settings(format!("[toolkits.x]\n{table}")).cli(&["install", &x]).exits(1).err, told);
    }
}

#[test]
fn a_command_removes_no_file_that_is_not_its_own_and_no_build_unless_it_commits() {
    let s = Scratch::default();
    std::os::unix::fs::symlink(s.write("mine/notes.txt", "kept").root.join("mine"), s.root.join(".toolbay/installed"))
        .unwrap();
    s.cli(&["install", &build(&s, "x.so", "one", ""), "--yes"]).exits(0);
    let lock = s.read(".toolbay/toolbay.lock");
    fs::remove_file(s.root.join(".toolbay/toolbay.lock")).unwrap();
    s.cli(&["remove", "typo"]).exits(1);
    assert_eq!(s.write(".toolbay/toolbay.lock", lock).cli(&["call", "x"]).out, "one\n");
    assert_eq!(s.read("mine/notes.txt"), "kept");
}

#[test]
fn an_exclusive_update_that_cannot_start_is_refused_unless_a_server_holds_its_lock() {
    let s = Scratch::default();
    let build = |file: &str, lock: &str| {
        let flags = ["-DNAME=\"x\"", r#"-DFLAGS=",\"exclusive\":true""#, &format!("-DLOCK={:?}", s.outside(lock))];
        cc("answer.c", &s.outside(file), &flags);
    };
    build("1.so", "lock");
    s.cli(&["install", "1.so", "--yes", "--isolation", "process"]).exits(0);
    build("2.so", "no/such/lock");
    assert_has!(s.cli(&["update", "x", "2.so", "--yes"]).exits(1).err, "would not work");
    build("3.so", "./lock");
    let _server = Stdio::open(&s, &[], json!({}));
    s.cli(&["update", "x", "--set", "prefix=p_"]).exits(0);
    s.cli(&["update", "x", "3.so", "--yes"]).exits(0);
}

#[test]
fn a_rollback_stays_in_the_sandbox_and_a_wrong_hash_is_never_up_to_date() {
    let s = Scratch::default();
    s.cli(&["install", &build(&s, "1.so", "one", ""), "--yes", "--isolation", "none"]).exits(0);
    s.cli(&["update", "x", &build(&s, "2.so", "two", ""), "--isolation", "sandbox"]).exits(0);
    assert_has!(s.cli(&["update", "x", "--sha256", "00"]).exits(1).err, "not 00");
    assert_has!(s.cli(&["rollback", "x"]).exits(0).err, "isolation: sandbox");
}

#[test]
fn one_lost_source_does_not_keep_the_others_from_being_restored() {
    let s = Scratch::default();
    for name in ["a", "b"] {
        cc("answer.c", &s.outside(&format!("{name}.so")), &[&format!("-DNAME=\"{name}\"")]);
        s.cli(&["install", &format!("{name}.so"), "--yes"]).exits(0);
    }
    fs::remove_file(s.outside("a.so")).and_then(|()| fs::remove_dir_all(s.root.join(".toolbay/installed"))).unwrap();
    assert_has!(s.cli(&["install", "--yes"]).exits(1).err, "cannot find", "a.so", "`b` was restored");
    assert_eq!(s.cli(&["call", "b"]).out, "b\n");
}

#[test]
fn an_install_says_when_it_stays_off_and_keeps_any_secret_out_of_the_settings() {
    let s = Scratch::default();
    let x = build(&s, "x.so", "one", "");
    s.settings("[toolkits]\nx = { prefix = 'p_' }").cli(&["install", &x, "--yes"]).exits(0);
    s.cli(&["remove", "x"]).exits(0);
    assert_has!(s.cli(&["install", &x, "--yes", "--set", "password=ab$${cd"]).exits(0).err, "`x` stays off");
    assert!(!s.read(".toolbay/config.toml").contains("ab$"));
    assert_has!(s.read(".toolbay/.env"), "ab${cd");
}
