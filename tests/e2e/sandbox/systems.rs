//! Docker, Ubuntu 24.04 and older kernels, each simulated by denying the system calls that it denies. Faking an older
//! kernel takes the one listener, so those tests are of a sandbox with no broker.

use serde_json::json;
use toolbay_tests::{Ran, Scratch, Stdio, assert_has, binary, library};

#[test]
fn each_system_and_each_landlock_abi_keeps_a_toolkit_from_files_and_processes() {
    let s = Scratch::default();
    s.plugin("unruly").write("in/a", "kept").write("../secret", "kept");
    s.settings("[toolkits.unruly]\nisolation = 'sandbox'\nallow = { read = ['in'], write = ['out'], run = true }");
    Ran::of(&mut s.command_without("listener", &["trust", "unruly"]), "").exits(0);
    let systems = ["docker", "ubuntu", "nothing"].into_iter().flat_map(|lacks| (1..=6).map(move |abi| (lacks, abi)));
    for (lacks, abi) in systems.filter(|(lacks, abi)| *lacks == "docker" || [1, 4].contains(abi)) {
        let mut command = s.command_without(lacks, &["serve"]);
        let mut session = Stdio::of(&s, command.env("LANDLOCK_ABI", abi.to_string())).greet(json!({}));
        let host = session.process.0.id().to_string();
        let mut works = |what: &str, a: &str| {
            let arguments = json!({"what": what, "a": a, "b": "x"});
            let answer = session.request("tools/call", json!({"name": "attempt", "arguments": arguments}));
            assert!(answer["result"].is_object(), "{answer}\n{}", session.log());
            answer["result"]["isError"] != true
        };
        assert!(works("read", "in/a") && works("write", "out/a"), "{lacks} {abi}");
        for (what, a) in [("read", "../secret"), ("write", "in/a"), ("signal", &host), ("chmod", "in/a")] {
            assert!(!works(what, a), "{lacks} {abi}: {what}");
        }
        let ways = format!(
            "import fcntl, os\nfor way in [lambda: os.truncate('../secret', 0), lambda: os.open('in/a', os.O_TRUNC), \
             lambda: os.open('../secret', os.O_TRUNC | 3), lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {host})]:\n\
             \ttry: way(); print('worked')\n\texcept OSError: print('denied')"
        );
        s.write("in/ways.py", ways);
        let said = session.call("attempt", json!({"what": "run", "a": "/usr/bin/python3 in/ways.py; mktemp"}));
        // From ABI 6, an owner can be set, and Landlock stops the signal.
        assert!(said.starts_with(&"denied\n".repeat(if abi < 6 { 4 } else { 3 })), "{lacks} {abi}: {said}");
        let temporary = std::path::Path::new(said.lines().last().unwrap()).to_owned();
        assert!(temporary.is_absolute(), "{said}");
        session.finish();
        assert!(!temporary.exists());
        assert_eq!([s.read("in/a"), s.read("../secret")], ["kept", "kept"]);
    }
}

#[test]
fn an_install_is_confined_or_its_refusal_names_the_fix() {
    for (lacks, fix) in [("docker", "--security-opt seccomp=unconfined"), ("ubuntu", "AppArmor profile")] {
        let s = Scratch::default();
        let run = |args: &[&str]| Ran::of(s.command_without(lacks, args).env("LANDLOCK_ABI", "4"), "");
        let install = |name| run(&["install", library(name).to_str().unwrap(), "--yes"]);
        assert_has!(install("math").exits(0).err, "isolation: sandbox");
        assert_eq!(run(&["call", "add", "a=2", "b=40"]).out, "42\n");
        assert_has!(install("shell").exits(1).err, fix, "toolbay doctor");

        s.plugin("shell").write("work/.envrc", "");
        let table = "[toolkits.shell]\nisolation = 'sandbox'\nallow = { run = true, write = ['work'] }";
        s.settings(table);
        assert_has!(run(&["status"]).exits(1).out, "\"work/.envrc\" cannot stay read-only", fix);
        s.settings(table.replace("'work'", "'work', 'work/.envrc'"));
        run(&["trust", "shell"]).exits(0);
        assert_eq!(run(&["call", "run_shell_command", r#"args=["echo","ran"]"#]).exits(0).out, "ran\n");
    }
}

#[test]
fn without_namespaces_a_read_grant_follows_the_top_of_the_root() {
    let s = Scratch::default();
    s.write("old.txt", "apple").install("search");
    let mut session = Stdio::of(&s, &mut s.command_without("docker", &["serve"])).greet(json!({}));
    for (file, word) in [("old.txt", "apple"), ("new.txt", "pear"), ("folder/a.txt", "plum"), ("old.txt", "quince")] {
        s.write(file, word);
        assert_has!(session.call("search", json!({"query": word})), file);
    }
}

#[test]
fn doctor_says_what_is_enforced_and_prints_the_fix() {
    let s = Scratch::default();
    let doctor = |lacks, flags: &[&str]| Ran::of(s.command_without(lacks, &["doctor"]).args(flags), "");
    let here = doctor("nothing", &["--json"]).exits(0).json();
    assert_eq!((&here["sandbox"], &here["fixes"]), (&json!("full"), &json!([])));
    assert_eq!(doctor("network", &["--json"]).json()["network_namespaces"], false);
    assert_has!(doctor("docker", &[]).exits(0).out, "partial", "--security-opt seccomp=unconfined", "seccompProfile");
    let profile = format!("profile toolbay {:?} flags=(unconfined) {{\n  userns,\n}}", binary("toolbay"));
    assert_has!(doctor("ubuntu", &[]).exits(0).out, &profile, "apparmor_parser -r");
    assert_has!(doctor("landlock", &[]).exits(1).out, "none", "lsm=");
    let old = Ran::of(s.command_without("docker", &["doctor", "--json"]).env("LANDLOCK_ABI", "1"), "").json();
    assert_eq!((&old["landlock_abi"], old["limits"].as_array().unwrap().len()), (&json!(1), 7));
    assert_has!(doctor("listener", &[]).exits(0).out, "partial", "Broker              no", "WSL");
}
