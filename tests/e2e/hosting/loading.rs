use std::fs;

use serde_json::json;
use toolbay::State;
use toolbay_tests::{Scratch, assert_has, cc, library};

use crate::{cause, err, ok, status};

#[test]
fn two_plugins_each_give_their_own_answer_in_either_order() {
    for (first, second) in [("a", "b"), ("b", "a")] {
        let s = Scratch::default();
        let host = s.c_plugin("1.so", first, &[]).c_plugin("2.so", second, &[]).host();
        assert_eq!([ok(&host, "a", json!({})), ok(&host, "b", json!({}))], ["a", "b"]);
    }
}

#[test]
fn each_broken_file_has_its_own_cause_and_the_good_plugin_works() {
    let (s, math) = (Scratch::default(), fs::read(library("math")).unwrap());
    let mut other_cpu = math.clone();
    other_cpu[18] = 243;
    s.plugin("math").c_plugin("bare.so", "x", &["-DNO_FACTORY", "-DNO_MANIFEST"]).c_plugin(
        "anon.so",
        "x",
        &["-DNO_MANIFEST"],
    );
    s.c_plugin("next.so", "x", &["-DABI=\"2\""]).c_plugin("named.so", "a.b", &[]);
    let files: [(_, &[u8]); 6] = [
        ("empty.so", b""),
        ("text.so", b"hello"),
        ("cpu.so", &other_cpu),
        ("win.dll", b"MZ\x90\0"),
        ("head.so", &math[..4096]),
        ("most.so", &math[..math.len() * 9 / 10]),
    ];
    files.iter().for_each(|(name, bytes)| fs::write(s.plugin_path(name), bytes).unwrap());
    std::os::unix::fs::symlink("gone", s.plugin_path("link.so")).unwrap();
    let host = s.host();
    assert_eq!(ok(&host, "add", json!({"a": 1, "b": 2})), "3");
    for (file, why) in [
        ("empty.so", "is empty"),
        ("text.so", "not a shared library"),
        ("bare.so", "does not export `create_tools`"),
        ("anon.so", "no manifest"),
        ("cpu.so", "another CPU, riscv64"),
        ("next.so", "needs ABI version 2, and this host has version 1"),
        ("named.so", "its name"),
        ("win.dll", "built for Windows"),
        ("head.so", "incomplete"),
        ("most.so", "incomplete"),
        ("link.so", "broken link"),
    ] {
        assert_has!(cause(&host, file), why);
    }
}

#[test]
fn a_plugin_that_is_cut_anywhere_is_refused() {
    let s = Scratch::default();
    let whole = fs::read(s.c_plugin("whole.so", "whole", &[]).plugin_path("whole.so")).unwrap();
    for length in (4..whole.len()).step_by(211).chain([whole.len() - 1]) {
        fs::write(s.plugin_path(&format!("{length}.so")), &whole[..length]).unwrap();
    }
    for status in s.host().catalog().statuses().iter().filter(|status| status.name != "whole") {
        assert_has!(status.cause.as_ref().unwrap(), "incomplete");
    }
}

#[test]
fn other_files_are_ignored_without_noise() {
    let s = Scratch::default();
    for name in ["README.md", "libx.d", ".libx.so.swp", "libx.so.part", ".hidden.so", "notes/a.txt"] {
        s.write(s.plugin_path(name), "x");
    }
    s.write(s.plugin_path(".cargo-lock"), "")
        .write(s.plugin_path("deps/libmath.so"), fs::read(library("math")).unwrap());
    let ran = s.plugin("math").cli(&["status", "--json"]).exits(0);
    assert_eq!((ran.json().as_array().unwrap().len(), ran.err.as_str()), (1, ""));
}

#[test]
fn a_refused_plugin_runs_none_of_its_code() {
    let s = Scratch::default();
    s.c_plugin("x.so", "x", &["-DAT_LOAD=abort()"]).c_plugin("y.so", "y", &["-DAT_LOAD=abort()", "-DABI=\"2\""]);
    assert_eq!(status(&s.settings("[toolkits.x]\nenabled = false").host(), "x").state, State::Disabled);
}

/// A folder with a plugin, and a library `soname` that answers `answer`.
pub fn folder_with_library(s: &Scratch, name: &str, soname: &str, answer: &str) {
    let linked = s.plugin_path(name).join(soname);
    cc("linked.c", &linked, &[&format!("-DANSWER=\"{answer}\""), &format!("-Wl,-soname,{soname}")]);
    s.c_plugin(&format!("{name}/plugin.so"), name, &["-DLINKED", linked.to_str().unwrap()]);
}

in_each_mode!(a_folder_brings_its_libraries_and_data);
fn a_folder_brings_its_libraries_and_data(s: &Scratch) {
    folder_with_library(s, "with", "libwith.so.1", "linked");
    folder_with_library(s, "without", "libwithout.so", "");
    fs::remove_file(s.plugin_path("without/libwithout.so")).unwrap();
    s.write(s.plugin_path("kit/kit.so"), fs::read(library("kit")).unwrap())
        .write(s.plugin_path("kit/data/a.txt"), "data");
    let host = s.table("with", "", "").table("without", "", "").table("kit", "", "").host();
    assert_eq!(ok(&host, "with", json!({})), "linked");
    assert_eq!(ok(&host, "data", json!({"name": "data/a.txt"})), "data");
    assert_has!(cause(&host, "without"), "libwithout.so", "put it in a folder with the plugin");
}

in_each_mode!(an_unresolved_symbol_fails_at_load);
fn an_unresolved_symbol_fails_at_load(s: &Scratch) {
    let host = s.c_plugin("x.so", "x", &["-DLINKED"]).table("x", "", "").host();
    assert_has!(cause(&host, "x"), "undefined symbol: linked_answer");
}

in_each_mode!(a_panic_at_the_start_or_the_end_is_a_named_error);
fn a_panic_at_the_start_or_the_end_is_a_named_error(s: &Scratch) {
    s.toolkit("kit", "", "config = { panic_in = 'drop' }").table(
        "bad",
        "",
        "plugin = 'kit'\nconfig = { panic_in = 'create' }",
    );
    let ran = s.cli(&["call", "twin"]).exits(0);
    assert_eq!(ran.out, "sync\n");
    assert_has!(ran.err, "did not start: it panicked: no start", "panicked while it was dropped: in drop");
}

in_each_mode!(what_a_plugin_prints_goes_to_standard_error_and_it_reads_nothing);
fn what_a_plugin_prints_goes_to_standard_error_and_it_reads_nothing(s: &Scratch) {
    let ran = toolbay_tests::Ran::of(&mut s.toolkit("kit", "", "").command(&["call", "noisy"]), "private").exits(0);
    assert_eq!(ran.out, "read \"\"\n");
    assert_has!(ran.err, "printed at load", "printed in a call");
}

in_each_mode!(a_plugin_that_breaks_the_contract_gets_an_error);
fn a_plugin_that_breaks_the_contract_gets_an_error(s: &Scratch) {
    s.c_plugin("a.so", "mute", &["-DIN_CALL=return"]).c_plugin("b.so", "junk", &["-DANSWER=\"\\\"\""]);
    let host = s.table("mute", "", "").table("junk", "", "").host();
    assert_has!(err(&host, "mute", json!({})), "without an answer");
    assert_has!(err(&host, "junk", json!({})), "not a valid result");
    assert_eq!(ok(&host, "mute_ask", json!({})), "unknown");
}

#[test]
fn a_plugin_never_runs_on_another_plugins_library() {
    let s = Scratch::default();
    for (name, answer) in [("a", "first"), ("b", "second"), ("c", "first"), ("d", "")] {
        folder_with_library(&s, name, "libshared.so", answer);
    }
    fs::remove_file(s.plugin_path("d/libshared.so")).unwrap();
    let host = s.host();
    assert_eq!([ok(&host, "a", json!({})), ok(&host, "c", json!({}))], ["first", "first"]);
    assert_has!(cause(&host, "b"), "libshared.so", "`a`", "isolation = \"process\"");
    assert_has!(cause(&host, "d"), "libshared.so", "does not bring it");
}

#[test]
fn a_thread_that_outlives_a_toolkit_ends_cleanly() {
    let thread = std::thread::spawn(|| {
        let s = Scratch::default();
        let host = s.plugin("kit").host();
        ok(&host, "keep", json!({"text": "kept"}));
        fs::remove_file(s.plugin_path("libkit.so")).unwrap();
        host.reload().unwrap();
        host.catalog().tools().len()
    });
    assert_eq!(thread.join().unwrap(), 0);
}

#[test]
fn a_bad_or_taken_tool_name_costs_only_that_tool() {
    let s = Scratch::default();
    s.c_plugin("1.so", "zeta", &["-DTOOL=\"lookup\""]).c_plugin("2.so", "alpha", &["-DTOOL=\"lookup\""]);
    s.c_plugin("3.so", "notes", &["-DTOOL=\"notes.add\""]).c_plugin("4.so", "p", &["-DTOOL=\"eleven_long\""]);
    s.c_plugin("5.so", "list", &[r#"-DSCHEMA="{\"type\":\"array\"}""#]);
    let host = s.settings(format!("[toolkits.p]\nprefix = '{}'", "p".repeat(59))).host();
    assert_eq!(ok(&host, "lookup", json!({})), "alpha");
    for (toolkit, parts) in [
        ("zeta", ["both `alpha` and `zeta`", "`prefix`"]),
        ("notes", ["`notes.add`", "letters"]),
        ("p", ["`eleven_long`", "at most 64"]),
        ("list", ["`list`", "\"object\" at its root"]),
    ] {
        let status = status(&host, toolkit);
        assert_has!(status.diagnostics[0], parts[0], parts[1]);
        assert_eq!(ok(&host, &status.tools[0], json!({})), "unknown");
    }
}

#[test]
fn two_files_with_one_name_are_an_error_that_names_both() {
    let s = Scratch::default();
    let host = s.c_plugin("one.so", "same", &[]).c_plugin("two.so", "same", &[]).host();
    assert_has!(cause(&host, "same"), "one.so", "two.so");
    assert!(host.catalog().tools().is_empty());
}

#[test]
fn two_plugin_crates_link_into_one_app_and_win_over_files() {
    let s = Scratch::default();
    s.c_plugin("a.so", "aaa", &["-DTOOL=\"add\""])
        .plugin("math")
        .settings("[toolkits.api]\nconfig.base_url = 'http://127.0.0.1:1'");
    let host =
        s.builder().toolkit(toolbay_linked_math::plugin()).toolkit(toolbay_linked_api::plugin()).build().unwrap();
    assert_eq!(ok(&host, "add", json!({"a": 1, "b": 2})), "3");
    assert_eq!(status(&host, "api").tools, ["fetch_data", "post_data"]);
    assert_has!(status(&host, "aaa").diagnostics[0], "both `math` and `aaa`");
    assert_has!(cause(&host, "libmath.so"), "the app itself");
}

#[test]
fn private_copies_are_checked_and_pruned() {
    let s = Scratch::default();
    let copies = || {
        fs::read_dir(s.outside("home/.cache/toolbay/copies"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_dir())
    };
    s.c_plugin("x.so", "x", &[]).cli(&["call", "x"]).exits(0);
    fs::write(copies().next().unwrap().join("files/x.so"), "changed").unwrap();
    assert_eq!(s.cli(&["call", "x"]).out, "x\n");

    let holding = s.host();
    s.c_plugin("x.so", "x", &["-DANSWER=\"2\""]).cli(&["call", "x"]).exits(0);
    assert_eq!(copies().count(), 2);
    drop(holding);
    s.c_plugin("x.so", "x", &["-DANSWER=\"3\""]).cli(&["call", "x"]).exits(0);
    assert_eq!(copies().count(), 1);

    fs::set_permissions(s.outside("home/.cache/toolbay/copies"), std::os::unix::fs::PermissionsExt::from_mode(0o777))
        .unwrap();
    assert_has!(cause(&s.host(), "x.so"), "another user can write", "TOOLBAY_CACHE_DIR");
}

#[test]
fn a_remembered_hash_is_dropped_when_the_plugin_or_its_copy_changes() {
    let s = Scratch::default();
    for name in ["a", "b"] {
        s.c_plugin(&format!("{name}.so"), name, &["-DANSWER=\"old\""]);
    }
    let (copies, answer) = (s.outside("home/.cache/toolbay/copies"), |tool| s.cli(&["call", tool]).exits(0).out);
    toolbay_tests::eventually("both hashes are remembered", || {
        answer("a") == "old\n" && copies.join("memos").read_dir().is_ok_and(|memos| memos.count() == 2)
    });
    // In place, with the same size and the same time of modification.
    let tamper = |path: &std::path::Path| {
        let (mut bytes, time) = (fs::read(path).unwrap(), path.metadata().unwrap().modified().unwrap());
        let at = bytes.windows(4).position(|window| window == b"old\0").unwrap();
        bytes[at..at + 3].copy_from_slice(b"new");
        fs::write(path, bytes).and_then(|()| fs::File::open(path)?.set_modified(time)).unwrap();
    };
    let hash = s.cli(&["status", "--json"]).json()[1]["hash"].as_str().unwrap().to_owned();
    tamper(&copies.join(hash).join("files/b.so"));
    tamper(&s.plugin_path("a.so"));
    assert_eq!([answer("a"), answer("b")], ["new\n", "old\n"]);
}
