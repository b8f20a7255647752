//! The libraries and the binary under test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The folder of the built files. Cargo builds neither another package's binary nor a cdylib for a
/// test, so the first test that needs one does.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace()).args(["build", "--quiet", "--workspace", "--lib", "--bins", "--examples"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    // Build scripts watch these, and would run again.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    assert!(cargo.status().unwrap().success(), "the workspace does not build");
    // A test runs from `target/PROFILE/deps/`.
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
});

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// From the unpacked archive that `TOOLBAY_ARCHIVE` names, if that has it.
fn shipped_or_built(folder: &str, file: &str) -> PathBuf {
    let shipped = std::env::var_os("TOOLBAY_ARCHIVE").map(|archive| Path::new(&archive).join(folder).join(file));
    shipped.filter(|path| path.exists()).unwrap_or_else(|| BUILT.join(file))
}

pub fn binary(name: &str) -> PathBuf {
    shipped_or_built("bin", name)
}

/// A first-party plugin, or a fixture written in Rust.
pub fn library(name: &str) -> PathBuf {
    let mut paths =
        ["", "fixture_"].into_iter().map(|kind| shipped_or_built("plugins", &format!("libtoolbay_{kind}{name}.so")));
    paths.find(|path| path.exists()).unwrap()
}

/// Builds a C fixture: a library, or a program if the output has no extension. The output appears in one step.
pub fn cc(source: &str, output: &Path, flags: &[&str]) {
    std::fs::create_dir_all(output.parent().unwrap()).unwrap();
    let draft = output.with_file_name(".draft");
    let mut cc = Command::new("cc");
    cc.args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-fPIC"]);
    if output.extension().is_some() {
        cc.arg("-shared");
    }
    cc.arg("-I").arg(workspace().join("plugin-api/abi/include"));
    cc.arg(workspace().join("tests/fixtures/c").join(source)).arg("-o").arg(&draft).args(flags);
    assert!(cc.status().unwrap().success(), "{cc:?}");
    std::fs::rename(draft, output).unwrap();
}
