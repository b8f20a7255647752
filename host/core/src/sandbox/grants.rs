//! `allow`, as real paths; and the host's own files, which no grant includes.

use std::collections::BTreeSet;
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
        let resolve_all = |paths: &[String], create| {
            paths.iter().filter_map(|path| resolve(root, path, create).transpose()).collect::<Result<Vec<_>, _>>()
        };
        let (write, read) = (resolve_all(&allow.write, true)?, resolve_all(&allow.read, false)?);
        let is_writable = |path: &Path| write.iter().any(|grant| path.starts_with(grant));

        // What does not exist cannot be covered, and the toolkit could create it.
        for path in folders
            .iter()
            .chain(files)
            .filter(|path| !path.exists() && !path.starts_with(root.join(crate::root::PRIVATE)))
        {
            if path.ancestors().find_map(|above| above.canonicalize().ok()).is_some_and(|above| is_writable(&above)) {
                let is_file = files.contains(path);
                let made = fs::create_dir_all(path.parent().filter(|_| is_file).unwrap_or(path));
                made.and_then(|()| if is_file { crate::os::append_privately(path).map(drop) } else { Ok(()) })
                    .map_err(|error| format!("cannot create {}: {error}", path.display()))?;
            }
        }
        if is_writable(root) {
            fs::create_dir_all(root.join(crate::root::PRIVATE))
                .map_err(|error| format!("cannot create .toolbay: {error}"))?;
        }
        let all: BTreeSet<PathBuf> = Interest::of(folders, files).into_entries();
        let mut protected: Vec<PathBuf> = Vec::new();
        for path in all {
            if protected.iter().any(|above| path.starts_with(above)) {
                continue;
            } else if path.exists() && !path.is_symlink() {
                protected.push(path);
            } else if is_writable(&path) {
                let path = path.display();
                return Err(format!(
                    "`allow.write` would let it replace {path}, a link on the way to the host's own files; grant a narrower folder"
                ));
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

    pub(crate) fn environment(&self) -> impl Iterator<Item = (&String, OsString)> {
        self.env.iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
    }

    /// The host's own paths inside `folder`.
    pub(super) fn protected_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.protected.iter().filter(move |own| own.starts_with(folder))
    }
}

/// `None` for a path to read that does not exist and is outside the root.
fn resolve(root: &Path, granted: &str, is_for_writing: bool) -> Result<Option<PathBuf>, String> {
    let path = match granted.strip_prefix("~/").zip(dirs::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => root.join(granted),
    };
    let is_meant_inside = path.starts_with(root) && !path.components().any(|part| part == Component::ParentDir);
    let failed = |error| format!("cannot use `{granted}` of `allow`: {error}");
    // A toolkit that may write in the root could have planted the link.
    let existing = path.ancestors().find_map(|above| above.canonicalize().ok()).unwrap_or_default();
    if is_meant_inside && !existing.starts_with(root) {
        return Err(format!(
            "`{granted}` of `allow` is a link that leads out of the root; grant its target by its full path"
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
