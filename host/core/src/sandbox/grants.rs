//! `allow`, as real paths; and the host's own files, which no grant includes.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolbay_abi::Permissions;

use crate::watch::interest::Interest;

/// Every path is absolute and has no link in it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Grants {
    pub(super) root: PathBuf,
    /// The private copy of the plugin.
    pub(super) own: PathBuf,
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    /// Those of the host's own that exist. None is inside another.
    pub(super) protected: Vec<PathBuf>,
    env: Vec<String>,
    pub(super) run: bool,
    pub(super) sockets: bool,
}

impl Grants {
    /// `folders` are those from which the host loads code or keeps its state, and `files` the same.
    pub(crate) fn new(
        allow: &Permissions,
        root: &Path,
        own: &Path,
        folders: &[PathBuf],
        files: &[PathBuf],
    ) -> Result<Self, String> {
        // A toolkit could have planted a link wherever it may write, to widen its next worker's grants.
        let could_write: Vec<_> =
            allow.write.iter().filter_map(|path| absolute(root, path).canonicalize().ok()).collect();
        let resolve_all = |paths: &[String], create| {
            paths
                .iter()
                .filter_map(|path| resolve(root, path, create, &could_write).transpose())
                .collect::<Result<Vec<_>, _>>()
        };
        let (write, read) = (resolve_all(&allow.write, true)?, resolve_all(&allow.read, false)?);
        let is_writable = |path: &Path| write.iter().any(|grant| path.starts_with(grant));

        // What does not exist cannot be covered, and the toolkit could create it.
        for folder in folders.iter().filter(|folder| !folder.exists() && is_writable(&existing_part(folder))) {
            fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        }
        let mut protected: Vec<PathBuf> = Vec::new();
        for path in Interest::of(folders, files).into_entries() {
            if protected.iter().any(|above| path.starts_with(above)) {
                continue;
            }
            // A link cannot be covered, and a file loses its cover when a build or a log rotation replaces it.
            if is_writable(&path) && (path.is_symlink() || !path.is_dir()) {
                let path = path.display();
                return Err(format!(
                    "`allow.write` includes {path}, which the host itself uses; grant a narrower folder, or move that into .toolbay/"
                ));
            } else if path.exists() && !path.is_symlink() {
                protected.push(path);
            }
        }
        if let Some(grant) = read.iter().chain(&write).find(|grant| protected.iter().any(|own| grant.starts_with(own)))
        {
            return Err(format!("`allow` names {}, which is the host's own and cannot be granted", grant.display()));
        }
        Ok(Self {
            root: root.to_owned(),
            own: own.to_owned(),
            read,
            write,
            protected,
            env: allow.env.clone(),
            run: allow.run,
            sockets: allow.sockets,
        })
    }

    pub(crate) fn environment(&self) -> impl Iterator<Item = (&str, OsString)> {
        let granted = self.env.iter().filter_map(|name| Some((name.as_str(), std::env::var_os(name)?)));
        std::iter::once(("TMPDIR", super::mounts::TEMPORARY.into())).chain(granted)
    }

    /// The host's own paths inside `folder`.
    pub(super) fn protected_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.protected.iter().filter(move |own| own.starts_with(folder))
    }
}

fn absolute(root: &Path, granted: &str) -> PathBuf {
    granted.strip_prefix("~/").zip(dirs::home_dir()).map_or_else(|| root.join(granted), |(rest, home)| home.join(rest))
}

fn existing_part(path: &Path) -> PathBuf {
    path.ancestors().find_map(|above| above.canonicalize().ok()).unwrap_or_default()
}

/// `None` for a path to read that does not exist, and is not made.
fn resolve(
    root: &Path,
    granted: &str,
    is_for_writing: bool,
    could_write: &[PathBuf],
) -> Result<Option<PathBuf>, String> {
    let path = absolute(root, granted);
    let is_meant_inside = path.starts_with(root) && !path.components().any(|part| part == Component::ParentDir);
    let failed = |error| format!("cannot use `{granted}` of `allow`: {error}");
    // Another toolkit, or a cloned repository, could have planted this one.
    if is_meant_inside && !existing_part(&path).starts_with(root) {
        return Err(format!(
            "`{granted}` of `allow` is a link that leads out of the root; grant its target by its full path"
        ));
    }
    let on_the_way = Interest::of(&[], std::slice::from_ref(&path)).into_entries();
    if on_the_way.iter().any(|link| link.is_symlink() && could_write.iter().any(|grant| link.starts_with(grant))) {
        return Err(format!(
            "`{granted}` of `allow` goes through a link that the toolkit can change; grant its target instead"
        ));
    }
    if is_meant_inside && path.strip_prefix(root).is_ok_and(|inside| inside.starts_with(crate::root::PRIVATE)) {
        return Err(format!("`allow` names `{granted}`, which is the host's own and cannot be granted"));
    }
    // A missing `notes.txt` to read is more likely a file than a folder.
    if !path.exists() && (is_for_writing || (is_meant_inside && path.extension().is_none())) {
        fs::create_dir_all(&path).map_err(failed)?;
    }
    path.exists().then(|| path.canonicalize().map_err(failed)).transpose()
}
