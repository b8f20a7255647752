//! A plugin from its source, with git and cargo.
//!
//! Git and cargo run without the variables that name a repository or change a build, such as `GIT_DIR` and `RUSTFLAGS`,
//! and without Toolbay's own. So an install works in a git hook too.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_metadata::{CrateType, Message};

use super::naming::without_secrets;
use super::{Fetched, read_file};
use crate::error::{Error, Result, io};
use crate::files;

/// What git sets for a hook, or a user for one repository. With these, git would work on the user's own.
#[rustfmt::skip]
const GIT_VARIABLES: [&str; 16] = [
    "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE", "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_REPLACE_REF_BASE", "GIT_NO_REPLACE_OBJECTS",
];
/// What would make another library of the same source.
const CARGO_VARIABLES: [&str; 5] =
    ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_RUSTFLAGS", "CARGO_BUILD_TARGET", "CARGO_INCREMENTAL"];

/// A command without those variables, and without Toolbay's own, which hold passwords. It keeps all that says how
/// to reach a server, or where a compiler is.
fn clean_command(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        let is_listed = GIT_VARIABLES.contains(&&*text) || CARGO_VARIABLES.contains(&&*text);
        if is_listed || text.starts_with("CARGO_PROFILE_") || text.starts_with("TOOLBAY_") {
            command.env_remove(&name);
        }
    }
    command
}

/// How the lock file names a repository.
pub(super) fn git_source(url: &str, revision: Option<&str>) -> String {
    let url = without_secrets(url);
    let prefix = if url.contains("://") { "git+" } else { "" };
    match revision {
        Some(revision) => format!("{prefix}{url}#{revision}"),
        None => format!("{prefix}{url}"),
    }
}

/// Clones a repository and builds its library, which is pinned to its commit.
pub(super) fn from_git(url: &str, revision: Option<&str>) -> Result<Fetched> {
    let checkout = files::temp_folder()?;
    let git = |args: &[&str]| {
        run(clean_command("git").args(["-c", "protocol.ext.allow=never"]).args(args).current_dir(checkout.path()))
    };
    git(&["clone", "--quiet", "--", url, "."])?;
    if let Some(revision) = revision {
        let find =
            |name: &str| git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]);
        let commit = find(revision).or_else(|_| find(&format!("origin/{revision}"))).map_err(|_| {
            Error::Source(format!("{} has no branch, tag or commit `{revision}`", without_secrets(url)))
        })?;
        git(&["checkout", "--quiet", commit.trim()])?;
    }
    // Only a repository on this machine may name others that are.
    let local = if url.starts_with("file://") { "protocol.file.allow=always" } else { "protocol.file.allow=never" };
    git(&["-c", local, "submodule", "--quiet", "update", "--init", "--recursive"])?;
    let commit = git(&["rev-parse", "HEAD"])?;
    // A commit stands for its dependencies too, if it names them.
    let flags: &[&str] = if checkout.path().join("Cargo.lock").exists() { &["--locked"] } else { &[] };
    Ok(Fetched { bytes: from_crate(checkout.path(), flags)?, pinned: Some(git_source(url, Some(commit.trim()))) })
}

/// Builds the crate in `folder`, and returns its library's bytes.
pub(super) fn from_crate(folder: &Path, cargo_flags: &[&str]) -> Result<Vec<u8>> {
    let folder = dunce::canonicalize(folder).map_err(io("open", folder))?;
    // With this machine's paths left out, the same compiler makes the same bytes anywhere, which a restore needs.
    let mut flags = toml_edit::Array::new();
    if let Some(home) = cargo_home() {
        flags.push(format!("--remap-path-prefix={}=/cargo", home.display()));
    }
    flags.push(format!("--remap-path-prefix={}=/plugin", folder.display()));

    let mut cargo = clean_command("cargo");
    cargo.args(["build", "--release", "--config", &format!("build.rustflags={flags}")]).args(cargo_flags);
    cargo.arg("--target-dir").arg(folder.join("target/toolbay-install"));
    read_file(&cargo_library(&mut cargo, &folder)?)
}

fn cargo_home() -> Option<PathBuf> {
    match std::env::var_os("CARGO_HOME") {
        Some(home) => Some(home.into()),
        None => Some(dirs::home_dir()?.join(".cargo")),
    }
}

/// Runs `cargo`, which is a `cargo build` command, for the crate in `folder`, and returns the library that it made.
/// `folder` must be canonical, as it is compared with the paths that cargo reports.
pub fn cargo_library(cargo: &mut Command, folder: &Path) -> Result<PathBuf> {
    cargo.args(["--message-format", "json-render-diagnostics", "--manifest-path"]).arg(folder.join("Cargo.toml"));
    let output = run(cargo.current_dir(folder))?;
    let mut libraries = Vec::new();
    for message in Message::parse_stream(output.as_bytes()) {
        let Ok(Message::CompilerArtifact(artifact)) = message else { continue };
        if artifact.target.crate_types.contains(&CrateType::CDyLib) && artifact.manifest_path.starts_with(folder) {
            libraries.extend(
                artifact.filenames.into_iter().filter(|file| matches!(file.extension(), Some("so" | "dll" | "dylib"))),
            );
        }
    }
    match libraries.as_slice() {
        [library] => Ok(library.into()),
        [] => {
            Err(Error::Source("the crate builds no plugin; it needs crate-type = [\"cdylib\"] under [lib]".to_owned()))
        }
        _ => Err(Error::Source("that workspace builds several libraries; name the folder of one crate".to_owned())),
    }
}

/// Runs a program, and returns its standard output. Its standard error goes straight to the user.
fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| Error::Source(format!("cannot run {name}, which this source needs: {error}")))?;
    if !output.status.success() {
        return Err(Error::Source(format!("{name} failed; its own message is above")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
