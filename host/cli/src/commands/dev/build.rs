//! Builds a project with cargo, or else with make.

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

/// Returns the library. The compiler's messages go to standard error.
pub fn run(project: &Path, changed: &[PathBuf]) -> Result<PathBuf> {
    if project.join("Cargo.toml").is_file() {
        return Ok(toolbay_store::cargo_library(Command::new("cargo").args(["build", "--lib"]), project)?);
    }
    let mut make = Command::new("make");
    // A file that was saved during the last build is older than the library, so make must be told of it.
    for file in changed.iter().filter_map(|file| file.strip_prefix(project).ok()) {
        make.arg("-W").arg(file);
    }
    let status = make.arg("--silent").current_dir(project).status().context("cannot run make")?;
    ensure!(status.success(), "make failed; its own message is above");

    let files = fs::read_dir(project)?.flatten().map(|entry| entry.path());
    let libraries: Vec<_> = files.filter(|path| path.to_string_lossy().ends_with(DLL_SUFFIX)).collect();
    match libraries.as_slice() {
        [library] => Ok(library.clone()),
        all => bail!("make must leave one {DLL_SUFFIX} file in {}, and there are {}", project.display(), all.len()),
    }
}
