//! One grant as a real path.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use toolbay_abi::names::{PRIVATE, is_special};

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
    if path.ancestors().take_while(|above| !root.starts_with(above)).any(|part| part.ends_with(PRIVATE)) {
        return Err(Error::GrantIsProtected(format!("`{grant}`")));
    }

    let unusable = |error: io::Error| Error::UnusableGrant { grant: grant.to_owned(), cause: error.to_string() };
    if !path.exists() {
        // An empty `.git` or `.envrc` would mislead the program that looks for it.
        let is_for_a_tool = path.ancestors().take_while(|above| !above.exists()).any(is_special);
        let can_be_made_later = is_inside_any(&real_path(&path), was_writable);
        if access == Access::Read || is_for_a_tool || can_be_made_later {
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
pub fn as_grant(root: &Path, path: &Path) -> String {
    as_grant_with(root, dirs::home_dir().as_deref(), path)
}

/// The same, in a process that does not have the user's environment.
pub(crate) fn as_grant_with(root: &Path, home: Option<&Path>, path: &Path) -> String {
    let home = home.filter(|home| home.parent().is_some());
    match (path.strip_prefix(root), home.and_then(|home| path.strip_prefix(home).ok())) {
        (Ok(relative), _) if relative == Path::new("") => ".".to_owned(),
        (Ok(relative), _) if relative.starts_with("~") => format!("./{}", relative.display()),
        (Ok(relative), _) => relative.display().to_string(),
        (_, Some(relative)) if relative == Path::new("") => "~".to_owned(),
        (_, Some(relative)) => format!("~/{}", relative.display()),
        (Err(_), None) => path.display().to_string(),
    }
}

/// Where `path` leads, or would once it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    Trace::of(path).destination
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

/// Sends paths whatever bytes their names have, as a toolkit may have chosen those.
pub(crate) mod as_bytes {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| path.as_os_str()))
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<OsString>::deserialize(deserializer)?.into_iter().map(PathBuf::from).collect())
    }
}
