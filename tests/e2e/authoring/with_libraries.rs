//! `dev` and `pack`, for a project whose plugin has a library and data beside it.

use std::fs;

use rustix::process::Signal;
use serde_json::json;
use toolbay_tests::{Ran, Scratch, Started, Stdio, assert_has, cc, eventually};

/// Its plugin calls a library beside it as it loads.
fn project(s: &Scratch) {
    s.cli(&["new", "kit", "--lang", "c"]).exits(0);
    let source = s.read("../kit/toolkit.c");
    let checked = "const char *linked_answer(void);\n\
                   __attribute__((constructor)) static void check(void) { if (!linked_answer()) abort(); }\n";
    s.write("../kit/toolkit.c", source + checked).write("../kit/bundle/data/words.txt", "first");
    s.write("../kit/Makefile", format!("LDLIBS := -L. -lhelper -Wl,-rpath,'$$ORIGIN'\n{}", s.read("../kit/Makefile")));
    cc("linked.c", &s.outside("kit/libhelper.so"), &["-DANSWER=\"a\"", "-Wl,-soname,libhelper.so"]);
}

#[test]
fn dev_serves_the_libraries_and_the_data_and_follows_an_edit_of_the_data() {
    let s = Scratch::default();
    project(&s);
    let mut server = Stdio::open(&s, &[], json!({}));
    let mut dev = Started(s.command(&["dev", "kit"]).spawn().unwrap());
    eventually("it is served", || server.call("greet", json!({"name": "you"})) == "Hello, you!");
    let words = || s.read(".toolbay/plugins/kit.dev.d/data/words.txt");
    assert_eq!(words(), "first");
    s.write("../kit/bundle/data/words.txt", "second");
    eventually("the data is new", || words() == "second");
    assert_eq!(server.call("greet", json!({"name": "you"})), "Hello, you!");
    dev.signal(Signal::TERM);
    dev.exit_code();
    assert_eq!(fs::read_dir(s.plugin_path("")).unwrap().count(), 0);
}

#[test]
fn pack_builds_checks_and_signs_all_of_it() {
    let s = Scratch::default();
    project(&s);
    let pack = |flags: &[&str]| Ran::of(s.command(&["pack"]).args(flags).current_dir(s.outside("kit")), "");
    assert_has!(pack(&[]).exits(2).err, "keygen");
    let key = s.cli(&["keygen"]).exits(0).out;
    assert_has!(pack(&["--target", "arm"]).exits(2).err, "aarch64-unknown-linux-gnu");
    pack(&["--output", "../kit.toolbay"]).exits(0);
    assert_has!(s.sh("tar tzf ../kit.toolbay"), "/libkit.so", "/libhelper.so", "/data/words.txt");
    s.cli(&["install", "kit.toolbay", "--signer", key.trim(), "--yes"]).exits(0);
    assert_eq!(s.cli(&["call", "greet", "name=you"]).exits(0).out, "Hello, you!\n");

    s.write("../kit/toolkit.c", s.read("../kit/toolkit.c").replace("!linked_answer()", "linked_answer()"));
    pack(&["--output", "../broken.toolbay"]).exits(1);
    assert!(!s.outside("broken.toolbay").exists());
}

#[test]
fn a_library_that_is_named_is_checked_and_packed_with_those_that_it_links_to() {
    let s = Scratch::default();
    project(&s);
    s.sh("make -C ../kit");
    s.cli(&["check", "kit/libkit.so"]).exits(0);
    assert_has!(s.cli(&["pack", "kit/libkit.so", "--unsigned", "--output", "kit.toolbay"]).exits(0).err, "lifecycle");
    assert_has!(s.sh("tar tzf ../kit.toolbay"), "/libkit.so", "/libhelper.so");

    s.write("../kit/toolkit.c", s.read("../kit/toolkit.c").replace("!linked_answer()", "linked_answer()"));
    s.sh("make -B -C ../kit");
    s.cli(&["pack", "kit/libkit.so", "--unsigned", "--output", "broken.toolbay"]).exits(1);
    assert!(!s.outside("broken.toolbay").exists());
}

#[test]
fn pack_names_each_hidden_file_that_it_leaves_out() {
    let s = Scratch::default();
    project(&s);
    s.write("../kit/bundle/lib/.libs/x", "").write("../built/lib/.libs/x", "");
    let in_the_project = Ran::of(s.command(&["pack", "--unsigned"]).current_dir(s.outside("kit")), "");
    assert_has!(in_the_project.exits(0).err, "bundle/lib/.libs is left out");
    s.sh("cp ../kit/libkit.so ../kit/libhelper.so ../built");
    assert_has!(s.cli(&["pack", "built", "--unsigned"]).exits(0).err, "built/lib/.libs is left out");
}
