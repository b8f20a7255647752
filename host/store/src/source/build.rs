//! A plugin from its source, with git and cargo.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::read_file;
use crate::error::{Error, Result, io};

pub(super) fn git_source(url: &str, revision: Option<&str>) -> String {
    let prefix = if url.contains("://") { "git+" } else { "" };
    format!("{prefix}{url}{}", revision.map(|revision| format!("#{revision}")).unwrap_or_default())
}

/// The library, and the source pinned to its commit.
pub(super) fn from_git(url: &str, revision: Option<&str>) -> Result<(Vec<u8>, String)> {
    let checkout = tempfile::tempdir().map_err(io("make a folder in", &std::env::temp_dir()))?;
    let git = |args: &[&str]| {
        output(Command::new("git").args(["-c", "protocol.ext.allow=never"]).args(args).current_dir(checkout.path()))
    };
    git(&["clone", "--quiet", "--", url, "."])?;
    if let Some(revision) = revision {
        let find =
            |name: &str| git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]);
        let commit = find(revision).or_else(|_| find(&format!("origin/{revision}")));
        git(&[
            "checkout",
            "--quiet",
            commit.map_err(|_| Error::Source(format!("{url} has no branch, tag or commit `{revision}`")))?.trim(),
        ])?;
    }
    let commit = git(&["rev-parse", "HEAD"])?;
    Ok((from_crate(checkout.path())?, git_source(url, Some(commit.trim()))))
}

pub(super) fn from_crate(folder: &Path) -> Result<Vec<u8>> {
    let folder = dunce::canonicalize(folder).map_err(io("open", folder))?;
    // With this machine's paths left out, the same compiler makes the same bytes anywhere, which a restore needs.
    let home = std::env::var_os("CARGO_HOME").map(Into::into).or_else(|| Some(dirs::home_dir()?.join(".cargo")));
    let remap =
        |(from, to): (&Path, &str)| toml_edit::Value::from(format!("--remap-path-prefix={}={to}", from.display()));
    let flags: toml_edit::Array = home
        .as_deref()
        .map(|home| (home, "/cargo"))
        .into_iter()
        .chain([(folder.as_path(), "/plugin")])
        .map(remap)
        .collect();
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--config", &format!("build.rustflags={flags}"), "--target-dir"]);
    read_file(&cargo_library(cargo.arg(folder.join("target/toolbay-install")), &folder)?)
}

/// Runs `cargo`, a build, for the crate in `folder`, and returns the library that it made. The path must be real.
pub fn cargo_library(cargo: &mut Command, folder: &Path) -> Result<PathBuf> {
    cargo.args(["--message-format", "json-render-diagnostics", "--manifest-path"]).arg(folder.join("Cargo.toml"));
    let messages: Vec<Value> =
        output(cargo.current_dir(folder))?.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let is_ours = |message: &&Value| {
        let is_cdylib =
            message["target"]["crate_types"].as_array().is_some_and(|kinds| kinds.contains(&"cdylib".into()));
        is_cdylib && message["manifest_path"].as_str().is_some_and(|path| Path::new(path).starts_with(folder))
    };
    let files = messages
        .iter()
        .filter(is_ours)
        .filter_map(|message| message["filenames"].as_array())
        .flatten()
        .filter_map(Value::as_str);
    match files.filter(|file| file.ends_with(std::env::consts::DLL_SUFFIX)).collect::<Vec<_>>()[..] {
        [library] => Ok(library.into()),
        [] => {
            Err(Error::Source("the crate builds no plugin; it needs crate-type = [\"cdylib\"] under [lib]".to_owned()))
        }
        _ => Err(Error::Source("that workspace builds several libraries; name the folder of one crate".to_owned())),
    }
}

/// What the program says for people goes straight to standard error.
fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let ended = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    match ended.map_err(|error| Error::Source(format!("cannot run {name}, which this source needs: {error}")))? {
        ended if ended.status.success() => Ok(String::from_utf8_lossy(&ended.stdout).into_owned()),
        _ => Err(Error::Source(format!("{name} failed; its own message is above"))),
    }
}
