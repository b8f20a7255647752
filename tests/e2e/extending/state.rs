//! A toolkit's private folder. These run the command, which has a home folder of the test's own.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;
use toolbay::Isolation;
use toolbay_tests::{Ran, Scratch, assert_has};

use crate::extending::app::{extension, extension_table};

/// The file and all its text.
fn keep(s: &Scratch, tool: &str, text: &str) -> (PathBuf, String) {
    let kept: Value = serde_json::from_str(&s.cli(&["call", tool, &format!("text={text}")]).exits(0).out).unwrap();
    (kept["file"].as_str().unwrap().into(), kept["text"].as_str().unwrap().to_owned())
}

in_each_mode!(state_lasts_outside_the_root_and_needs_its_grant);
fn state_lasts_outside_the_root_and_needs_its_grant(s: &Scratch) {
    extension(s, "state = true", "");
    keep(s, "keep", "a");
    let (file, text) = keep(s, "keep", "b");
    assert_eq!(text, "ab");
    assert!(file.starts_with(s.outside("home")), "{file:?}");
    assert_eq!(file.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);

    extension_table(s, "", "");
    assert_has!(s.cli(&["call", "keep", "text=c"]).exits(1).err, "no private folder", "state = true");
}

#[test]
fn no_grant_includes_another_toolkits_state() {
    let s = Scratch::new(Isolation::Sandbox);
    for (lacks, grant) in [(None, "read"), (None, "write"), (Some("namespaces"), "read")] {
        let _ = std::fs::remove_file(s.plugin_path("libextension.so"));
        let spy = format!("state = true, {grant} = [\"~/.local\"]");
        extension(&s, "state = true", "").table("spy", &spy, "plugin = \"extension\"\nprefix = \"spy_\"");
        let (theirs, _) = keep(&s, "keep", "secret");
        let (own, _) = keep(&s, "spy_keep", "mine");
        let pry = |file: &PathBuf| {
            let args = ["call", "spy_pry", &format!("file={}", file.display())];
            Ran::of(&mut lacks.map_or_else(|| s.command(&args), |lacks| s.command_without(lacks, &args)), "")
        };
        assert_has!(pry(&own).exits(0).out, "mine");
        assert!(!pry(&theirs).exits(1).err.contains("secret"));
    }
}

#[test]
fn install_shows_the_new_permissions_and_only_purge_deletes_the_state() {
    let s = Scratch::default();
    let library = toolbay_tests::library("extension");
    let install = || s.cli(&["install", library.to_str().unwrap(), "--yes"]).exits(0);
    let installed = install();
    assert_has!(
        installed.out + &installed.err,
        "use the app's service \"orders.*\"",
        "call the tool \"*\", which is every one",
        "hear the event \"order.*\"",
        "keep files in a private folder",
    );
    let (file, _) = keep(&s, "keep", "a");

    s.cli(&["remove", "extension"]).exits(0);
    install();
    assert_eq!(keep(&s, "keep", "b").1, "ab");
    s.cli(&["remove", "extension"]).exits(0);
    assert!(file.exists());
    s.cli(&["remove", "extension", "--purge"]).exits(0);
    assert!(!file.exists());

    install();
    assert_eq!(keep(&s, "keep", "c").1, "c");
    assert_has!(s.cli(&["remove", "..", "--purge"]).exits(1).err, "not installed");
    s.cli(&["remove", "extension", "--purge"]).exits(0);
    assert!(!file.exists() && !s.read(".toolbay/toolbay.lock").contains("extension"));
}
