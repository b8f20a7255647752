//! Checks the promise to users of the last release: its manual's examples and its plugin binaries still work.

use std::path::PathBuf;

use crate::places::{empty, target};
use crate::shell::{self, Result, cargo, command, packages, run};
use crate::{interop, python};

const RELEASED: &str = "4332515";

pub fn check() -> Result {
    shell::build()?;
    let sources = unpack()?;

    let mut rust_examples = cargo();
    run(rust_examples.args(["test", "--workspace", "--doc", "Manual"]).env("TOOLBAY_MANUAL", &sources))?;
    let mut python_examples = python::with_package("pytest")?;
    python_examples.args(["-m", "pytest", "--quiet", "-p", "no:cacheprovider", "tests/python/test_manual.py"]);
    run(python_examples.env("TOOLBAY_MANUAL", &sources))?;

    let built = target("released-builds")?;
    let mut build = cargo();
    build
        .current_dir(&sources)
        .args(["build", "--locked", "--config=profile.dev.debug=false", "--target-dir"])
        .arg(&built);
    run(build.args(packages(["cli", "math", "journal", "shell"])))?;
    run(command("make").args(["--silent", "-C"]).arg(sources.join("plugins/c")).env("OUT", built.join("debug")))?;
    interop::script("released", command("python3").env("RELEASED_PLUGINS", built.join("debug")))
}

fn unpack() -> Result<PathBuf> {
    let (archive, sources) = (target("released.tar")?, empty(target("released")?)?);
    run(command("git").args(["archive", RELEASED, "--output"]).arg(&archive))?;
    run(command("tar").args(["--extract", "--file"]).arg(&archive).current_dir(&sources))?;
    Ok(sources)
}
