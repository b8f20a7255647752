//! The paths that no grant includes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::paths::{existing_part, is_inside_any};
use crate::{Error, Trace};

/// Paths to keep out of reach, with each link on the way to them. It can serve many policies, for as long as
/// those links stay as they are.
#[derive(Debug, Default)]
pub struct Protected {
    folders: Vec<PathBuf>,
    /// In order, and none is inside another.
    entries: Vec<PathBuf>,
    pub(crate) never_writable: Vec<PathBuf>,
    /// A root inside one of the folders.
    pub(crate) except: Option<PathBuf>,
}

impl Protected {
    /// One of `folders` that a process could create is created first, so that it can be hidden. `paths` are
    /// files, and links inside those folders. All are absolute.
    pub fn new(folders: Vec<PathBuf>, paths: &[PathBuf]) -> Self {
        let named: BTreeSet<&PathBuf> = folders.iter().chain(paths).collect();
        let others = named.into_iter().filter(|path| !folders.contains(path));
        Self {
            entries: outermost(others.flat_map(|path| Trace::of(path).entries).collect()),
            folders,
            ..Self::default()
        }
    }

    /// Adds real paths that a grant to read may include, and that stay read-only in one to write.
    #[must_use]
    pub fn never_writable(self, paths: Vec<PathBuf>) -> Self {
        Self { never_writable: paths, ..self }
    }

    /// Leaves out the real path of a `root` that lies in one of the folders. What is listed inside it stays protected.
    #[must_use]
    pub fn except(self, root: PathBuf) -> Self {
        Self { except: Some(root), ..self }
    }

    /// The real paths to keep from a process with these grants. Only a broker can keep those in a write grant that
    /// are no folders.
    pub(crate) fn resolve(&self, readable: &[PathBuf], writable: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
        let mut entries: BTreeSet<PathBuf> = self.entries.iter().cloned().collect();
        for folder in &self.folders {
            if !folder.exists() && is_inside_any(&existing_part(folder), writable) {
                fs::create_dir_all(folder).map_err(Error::create(folder))?;
            }
            entries.extend(Trace::of(folder).entries);
        }
        let (excepted, others) = entries.into_iter().partition(|path| is_inside_any(path, self.except.as_slice()));
        let mut protected = [outermost(others), outermost(excepted)].concat();
        protected.retain(|path| {
            let is_near_a_grant = readable.iter().any(|grant| path.starts_with(grant) || grant.starts_with(path));
            is_inside_any(path, writable) || !is_near_a_grant || (path.exists() && !path.is_symlink())
        });
        Ok(protected)
    }
}

/// Whether `path` is at or in one of the `protected` paths, leaving out those around the root `except`.
pub(crate) fn is_protected(path: &Path, protected: &[PathBuf], except: Option<&Path>) -> bool {
    let own_root = except.filter(|root| path.starts_with(root));
    protected.iter().any(|above| path.starts_with(above) && own_root.is_none_or(|root| above.starts_with(root)))
}

/// Those that are inside no other. The end of a trace that leads nowhere holds nothing.
fn outermost(paths: BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let mut kept: Vec<PathBuf> = Vec::new();
    // In this order, what is in a folder follows that folder directly.
    for path in paths {
        if !kept.last().is_some_and(|folder| path.starts_with(folder) && folder.exists()) {
            kept.push(path);
        }
    }
    kept
}
