//! Files and folders that other users must not change. On Windows, a new one takes its rights from its folder, and a
//! user's own folders are private.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

/// Makes a folder, and proves that only this user can write in it.
#[cfg(unix)]
pub fn private_folder(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = path.metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other(format!("another user can write to {}", path.display())));
    }
    Ok(())
}

/// Makes a folder.
#[cfg(windows)]
pub fn private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// Creates a file that only its owner can change.
pub fn create_new(path: &Path, executable: bool) -> io::Result<File> {
    options(if executable { 0o755 } else { 0o644 }).create_new(true).write(true).open(path)
}

/// Opens a file for appending. If it is new, only this user can read it.
pub fn append_privately(path: &Path) -> io::Result<File> {
    options(0o600).create(true).append(true).open(path)
}

/// Opens the file at `path` to take a lock on it, which Windows refuses for one that only appends.
pub fn open_for_locking(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// What is in `folder`, as far as it can be listed.
pub fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = folder.read_dir() else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

#[cfg(unix)]
fn options(mode: u32) -> OpenOptions {
    use std::os::unix::fs::OpenOptionsExt;

    File::options().mode(mode).clone()
}

#[cfg(windows)]
fn options(_mode: u32) -> OpenOptions {
    File::options()
}
