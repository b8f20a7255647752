//! A toolkit's project, which `dev` and `pack` build with cargo, or else with make.
//!
//! `release` builds it for other people's machines, and `bundle` gathers what goes with its library.

pub mod bundle;
pub mod release;

use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use toolbay::{Host, Root};
use toolbay_store::{ScriptBuilder, Store};

use crate::Usage;

/// The nearest folder, from `start` upwards, that is a project.
pub fn find(start: &Path) -> Result<PathBuf> {
    let start = dunce::canonicalize(start).with_context(|| format!("cannot open {}", start.display()))?;
    for folder in start.ancestors() {
        if is_one(folder) {
            return Ok(folder.to_owned());
        }
    }
    let start = start.display();
    Err(Usage(format!("{start} is in no project with a Cargo.toml, a Makefile, or a `toolbay` table in its pyproject.toml or package.json; `toolbay new DIR` makes one")).into())
}

/// Whether `folder` is a project.
pub fn is_one(folder: &Path) -> bool {
    is_rust(folder) || toolbay_store::is_a_scripted_project(folder) || folder.join("Makefile").is_file()
}

fn is_rust(project: &Path) -> bool {
    project.join("Cargo.toml").is_file()
}

/// Builds a project in Python or TypeScript, and makes `to` its plugin's folder.
pub fn build_script(project: &Path, to: &Path) -> Result<()> {
    let store = Store::new(Root::at(project)?, Host::builder).on_notice(|text| eprintln!("{text}"));
    Ok(ScriptBuilder::default().build(&store, project, to)?)
}

/// A quick build for this machine. Returns the library. The compiler's messages go to standard error.
pub fn build(project: &Path, changed: &[PathBuf]) -> Result<PathBuf> {
    if is_rust(project) {
        return Ok(toolbay_store::cargo_library(Command::new("cargo").args(["build", "--lib"]), project)?);
    }
    let mut command = Command::new("make");
    // A file that was saved during the last build is older than the library, so make must be told of it.
    for file in changed.iter().filter_map(|file| file.strip_prefix(project).ok()) {
        command.arg("-W").arg(file);
    }
    make(&mut command, project, DLL_EXTENSION)
}

/// Runs `command`, and returns the plugin that it leaves in the project's folder with this `extension`.
fn make(command: &mut Command, project: &Path, extension: &str) -> Result<PathBuf> {
    let status = command.arg("--silent").current_dir(project).status().context("cannot run make")?;
    ensure!(status.success(), "make failed; its own message is above");

    let files = fs::read_dir(project)?.flatten().map(|entry| entry.path());
    let mut libraries: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == extension)).collect();
    // The others are those that it links to.
    if libraries.len() > 1 {
        libraries.retain(|path| fs::read(path).is_ok_and(|bytes| toolbay_root::plugin::inspect(&bytes).is_ok()));
    }
    match libraries.as_slice() {
        [library] => Ok(library.clone()),
        all => bail!(
            "make must leave one .{extension} file in {} that is a plugin, and there are {}",
            project.display(),
            all.len()
        ),
    }
}
