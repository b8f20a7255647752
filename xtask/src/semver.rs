//! Compares the crates' APIs with those of the last release. Whatever the version numbers say, only additions
//! are allowed.
//!
//! Left to itself, `cargo-semver-checks` builds every dependency again for each crate and version. So it is given
//! rustdoc's JSON, made in the usual target folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::places::{empty, target, workspace};
use crate::shell::{Result, cargo, command, run, run_each};
use crate::tools;

const RELEASED: &str = "c3130e1";
/// Its library crates, but for the macros, which have no API that rustdoc can show.
const CRATES: [&str; 6] = ["toolbay", "toolbay_abi", "toolbay_plugin", "toolbay_mcp", "toolbay_agent", "toolbay_store"];

/// JSON is an unstable feature. If cargo itself were given the variable, it would build the dependencies again.
const RUSTDOC: &str = "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n";
const JSON: &str =
    "-Zunstable-options --output-format=json --document-private-items --document-hidden-items --cap-lints=allow";

pub fn check() -> Result {
    let tool = tools::cargo_semver_checks()?;
    let folder = empty(target("semver")?)?;
    let rustdoc = folder.join("rustdoc");
    fs::write(&rustdoc, RUSTDOC)?;
    run(command("chmod").arg("+x").arg(&rustdoc))?;

    let archive = folder.join("released.tar");
    let sources = empty(folder.join("sources"))?;
    run(command("git").args(["archive", RELEASED, "--output"]).arg(&archive))?;
    run(command("tar").args(["--extract", "--touch", "--file"]).arg(&archive).current_dir(&sources))?;

    let released = describe(&sources, &rustdoc, folder.join("released"))?;
    let current = describe(workspace(), &rustdoc, folder.join("current"))?;
    run_each(&CRATES.map(|name| (name, ())), &[], |name, ()| {
        let file = format!("{name}.json");
        let mut check = command(&tool);
        check.args(["semver-checks", "--release-type", "minor"]);
        run(check.arg("--baseline-rustdoc").arg(released.join(&file)).arg("--current-rustdoc").arg(current.join(&file)))
    })
}

/// Moves the JSON of each crate in the workspace at `sources` to `folder`, and returns that.
fn describe(sources: &Path, rustdoc: &Path, folder: PathBuf) -> Result<PathBuf> {
    let mut doc = cargo();
    doc.current_dir(sources).args(["doc", "--locked", "--workspace", "--no-deps"]);
    // Cargo would take the two workspaces' crates for the same. Another profile keeps them apart, and the
    // dependencies have this setting anyway.
    if sources != workspace() {
        doc.arg("--config=profile.dev.debug=false");
    }
    run(doc.arg("--target-dir").arg(target("")?).env("RUSTDOC", rustdoc).env("RUSTDOCFLAGS", JSON))?;
    let folder = empty(folder)?;
    for name in CRATES {
        let file = format!("{name}.json");
        fs::rename(target("doc")?.join(&file), folder.join(&file))?;
    }
    Ok(folder)
}
