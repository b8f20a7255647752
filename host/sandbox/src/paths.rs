//! One grant as a real path.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use crate::guarded::is_run_by_a_tool;
use crate::{Error, Trace};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The real path of a grant; `None` if it does not exist, and is not made.
pub(crate) fn resolve(
    grant: &str,
    access: Access,
    root: &Path,
    private: &Path,
    was_writable: &[PathBuf],
) -> Result<Option<PathBuf>, Error> {
    let path = absolute(root, grant);
    let is_meant_inside = path.starts_with(root) && !path.components().any(|part| part == Component::ParentDir);
    // Another process, or a cloned repository, could have planted this link.
    if is_meant_inside && !existing_part(&path).starts_with(root) {
        return Err(Error::LinkLeavesRoot(grant.to_owned()));
    }
    if Trace::of(&path).entries.iter().any(|entry| entry.is_symlink() && is_inside_any(entry, was_writable)) {
        return Err(Error::WritableLink(grant.to_owned()));
    }
    if is_meant_inside && path.starts_with(private) {
        return Err(Error::GrantIsProtected(format!("`{grant}`")));
    }

    let unusable = |error: io::Error| Error::UnusableGrant { grant: grant.to_owned(), cause: error.to_string() };
    if !path.exists() {
        // An empty `.git` or `.envrc` would mislead the program that looks for it.
        let is_for_a_tool = Path::new(grant).iter().any(is_run_by_a_tool);
        if access == Access::Read || is_for_a_tool {
            return Ok(None);
        }
        create(&path, path.extension().is_some() && !grant.ends_with('/')).map_err(unusable)?;
    }
    path.canonicalize().map(Some).map_err(unusable)
}

/// A right can be given only on what exists.
fn create(path: &Path, is_file: bool) -> io::Result<()> {
    match path.parent() {
        Some(folder) if is_file => {
            fs::create_dir_all(folder)?;
            File::options().append(true).create(true).open(path).map(drop)
        }
        _ => fs::create_dir_all(path),
    }
}

/// What a grant names: it is relative to `root`, absolute, or from `~`.
pub fn absolute(root: &Path, grant: &str) -> PathBuf {
    match (Path::new(grant).strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.components().chain(rest.components()).collect(),
        _ => root.join(grant),
    }
}

/// How a grant would name `path`.
pub(crate) fn as_grant(root: &Path, path: &Path) -> String {
    match path.strip_prefix(root) {
        Ok(relative) if relative == Path::new("") => ".".to_owned(),
        Ok(relative) => relative.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// The real path of as much of `path` as exists.
pub(crate) fn existing_part(path: &Path) -> PathBuf {
    path.ancestors().find_map(|above| above.canonicalize().ok()).unwrap_or_default()
}

pub(crate) fn is_inside_any(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// The first `limit` bytes of a regular file, as text; empty for all else. A toolkit may have made the file.
pub(crate) fn start_of(path: &Path, limit: u64) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
