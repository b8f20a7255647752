//! Plugin folders that wrap a C library.

use toolbay::Isolation;
use toolbay_tests::{Scratch, assert_has, cc};

const SONAME: &str = "-Wl,-soname,libdep.so";

fn wrap(s: &Scratch, flags: &[&str]) {
    let folder = s.plugin_path("wrapper");
    std::fs::create_dir_all(folder.join("modules")).unwrap();
    cc("runtime.c", &folder.join("libdep.so"), flags);
    cc("runtime.c", &folder.join("modules/ext.so"), &["-DMODULE"]);
    s.c_plugin("wrapper/plugin.so", "answer", &["-DLINKED", &format!("-L{}", folder.display()), "-ldep"]);
    s.table("answer", "", "");
}

in_each_mode!(a_library_without_a_soname_is_told_how_to_get_one);
fn a_library_without_a_soname_is_told_how_to_get_one(s: &Scratch) {
    wrap(s, &[]);
    assert_has!(s.cli(&["status"]).exits(1).out, "libdep.so", "lacks that name as its SONAME", "-Wl,-soname");
}

in_each_mode!(a_library_with_static_tls_is_told_another_model);
fn a_library_with_static_tls_is_told_another_model(s: &Scratch) {
    wrap(s, &[SONAME, "-DPOOL", "-ftls-model=initial-exec"]);
    assert_has!(s.cli(&["status"]).exits(1).out, "-ftls-model=global-dynamic", "--disable-initial-exec-tls");
}

in_each_mode!(only_in_a_worker_does_a_module_see_its_runtimes_symbols);
fn only_in_a_worker_does_a_module_see_its_runtimes_symbols(s: &Scratch) {
    wrap(s, &[SONAME]);
    let expected = if s.mode == Isolation::None { "no module\n" } else { "from the module\n" };
    assert_eq!(s.cli(&["call", "answer"]).exits(0).out, expected);
}
