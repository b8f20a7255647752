//! Runs programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

/// The folder of debug builds, where this program is too.
pub fn built() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.parent().ok_or("this program has no folder")?.to_owned())
}

/// A folder under `target/`.
pub fn target(name: &str) -> Result<PathBuf> {
    Ok(built()?.with_file_name(name))
}

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(workspace());
    command
}

pub fn cargo() -> Command {
    let mut cargo = command(env!("CARGO"));
    // `cargo run` sets these for this program. Build scripts watch them, and would run again.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    cargo
}

/// With the same features as the tests, so that nothing is compiled twice.
pub fn build() -> Result {
    run(cargo().args(["build", "--workspace", "--exclude", "xtask"]))
}

pub fn run(command: &mut Command) -> Result {
    let status =
        command.status().map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed with {status}").into()) }
}
