//! An install from git leaves the user's own repository alone.

use toolbay_tests::{Ran, Scratch, assert_has, binary, workspace};

/// A repository with a crate that wraps the C fixture, and takes its answer from a submodule. Returns its URL.
fn plugin_repository(s: &Scratch) -> String {
    let script = format!(
        r#"fn main() {{
            let object = std::env::var("OUT_DIR").unwrap() + "/x.o";
            let flags = ["-c", "-fPIC", "-DNAME=\"x\"", "-Dcreate_tools=inner", "-DNO_MANIFEST", "-I{0}/plugin-api/abi/include", "{0}/tests/fixtures/c/answer.c"];
            assert!(std::env::var_os("GIT_INDEX_FILE").is_none() && std::env::var_os("TOOLBAY_KEY_PASSWORD").is_none());
            assert!(std::process::Command::new("cc").args(flags).args([concat!("-DANSWER=", include_str!("part/answer")), "-o", &object]).status().unwrap().success());
            println!("cargo::rustc-link-arg={{object}}");
        }}"#,
        workspace().display()
    );
    s.write("../c/Cargo.toml", "[package]\nname = 'x'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib']\n[workspace]")
        .write("../c/build.rs", script)
        .write("../c/src/lib.rs", crate::store::installing::WRAPPER)
        .write("../part/answer", "\"from the submodule\"")
        .sh("cd ../part; git init -q; git add .; git commit -qm part
             cd ../c; git init -qb main; git -c protocol.file.allow=always submodule -q add ../part part
             git add .; git commit -qm plugin");
    format!("file://{}", s.outside("c").display())
}

fn toolchain() -> impl Iterator<Item = (String, String)> {
    std::env::vars().filter(|(name, _)| name.starts_with("RUSTUP_"))
}

#[test]
fn the_users_git_variables_lead_nowhere_and_submodules_come_along() {
    let s = Scratch::default();
    let url = plugin_repository(&s);
    s.write("notes.txt", "one").sh("git init -qb main; git add notes.txt; git commit -qm first");
    let state = || s.sh("find .git -type f | sort | xargs sha256sum");
    let before = state();
    let mut install = s.command(&["install", &format!("{url}#main"), "--yes"]);
    install.env("GIT_DIR", s.root.join(".git")).env("GIT_INDEX_FILE", s.root.join(".git/index"));
    Ran::of(install.env("TOOLBAY_KEY_PASSWORD", "word").envs(toolchain()), "").exits(0);
    assert_eq!(state(), before);
    assert_eq!(s.cli(&["call", "x"]).out, "from the submodule\n");
    assert_has!(s.read(".toolbay/toolbay.lock"), s.sh("git -C ../c rev-parse HEAD").trim());

    let exports: String = toolchain().map(|(name, value)| format!("export {name}='{value}'\n")).collect();
    let hook = format!("#!/bin/sh\n{exports}exec {:?} --root . update x {url} --yes\n", binary("toolbay"));
    s.write(".git/hooks/pre-commit", hook)
        .write("notes.txt", "two")
        .sh("chmod +x .git/hooks/*; git commit -qam second");
    assert_eq!(s.sh("git ls-tree -r --name-only HEAD; git show HEAD:notes.txt"), "notes.txt\ntwo");
}

#[test]
fn a_commit_is_built_with_the_dependencies_that_it_pins() {
    let s = Scratch::default();
    let url = plugin_repository(&s);
    s.write("../c/Cargo.lock", "version = 4\n").sh("cd ../c; git add .; git commit -qm stale");
    assert_has!(Ran::of(s.command(&["install", &url, "--yes"]).envs(toolchain()), "").exits(1).err, "--locked");
}
