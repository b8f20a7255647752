//! A host as containers run it: folders that are open to all, single mounted files, and secrets that rotate.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use toolbay_tests::{HttpServer, Ran, Scratch, Stdio, assert_has, binary, eventually};

#[test]
fn a_cache_that_is_open_to_all_is_used_only_if_it_is_named() {
    let s = Scratch::default();
    std::fs::create_dir(s.plugin("math").outside("open")).unwrap();
    std::fs::set_permissions(s.outside("open"), PermissionsExt::from_mode(0o777)).unwrap();
    let with = |name: &str| Ran::of(s.command(&["call", "add", "a=2", "b=40"]).env(name, s.outside("open")), "");
    assert_has!(with("XDG_CACHE_HOME").exits(1).err, "another user could replace it", "TOOLBAY_CACHE_DIR");
    assert_eq!(with("TOOLBAY_CACHE_DIR").exits(0).out, "42\n");
}

#[test]
fn a_mounted_settings_file_is_followed() {
    let s = Scratch::default();
    s.plugin("math").settings("").write("../mounted.toml", "");
    let script = r#"mount --bind mounted.toml "$1/.toolbay/config.toml" && exec "$0" --root "$1" serve"#;
    let mut command = s.program("unshare");
    command.args(["-Urm", "sh", "-c", script]).arg(binary("toolbay")).arg(&s.root);
    let mut session = Stdio::of(&s, &mut command).greet(json!({}));
    for prefix in ["one_", "two_"] {
        std::fs::write(s.outside("mounted.toml"), format!("[toolkits.math]\nprefix = '{prefix}'")).unwrap();
        eventually("the new names", || session.call(&format!("{prefix}add"), json!({"a": 2, "b": 40})) == "42");
    }
}

#[test]
fn a_rotated_token_takes_the_place_of_the_old_one() {
    let s = Scratch::default();
    s.plugin("math").settings("[serve]\ntoken = '${TOKEN}'").write(".toolbay/.env", "TOKEN=first");
    let server = HttpServer::start(&s);
    let status =
        |token| server.call("add", json!({"a": 1, "b": 1})).bearer_auth(token).send().unwrap().status().as_u16();
    assert_eq!((status("first"), status("second")), (200, 401));
    s.write(".toolbay/.env", "TOKEN=second");
    eventually("the token changes", || (status("first"), status("second")) == (401, 200));
}

#[test]
fn a_max_output_that_is_set_holds_for_files_too() {
    let s = Scratch::default();
    let document = || Stdio::open(&s, &[], json!({})).call("document", json!({}));
    s.echo_plugin();
    assert!(document().len() > 2 << 20);
    s.settings("[defaults]\nmax_output = '1KiB'");
    assert_has!(document(), "file:///a.pdf", "was left out: it has 2097150 bytes");
}
