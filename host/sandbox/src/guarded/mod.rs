//! What is guarded or hidden inside the grants when a process starts.
//!
//! The broker judges each name as it is used, so this is for the rest: the secrets that the kernel is to hide, and the
//! files that are guarded though their own names say nothing, as a link or a repository leads to them.
//!
//! `search` looks through the grants, and `git` knows what a repository runs.

mod git;
mod search;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toolbay_abi::names::{Names, is_committed, is_special};

#[cfg(target_os = "linux")]
pub(crate) use self::git::git_folder;
pub use self::git::shared_git_folder;
use crate::paths::{absolute, is_inside_any, real_path};
use crate::{Error, Snapshot, Trace};

/// Collects those paths for one policy.
#[derive(Default)]
pub(crate) struct Guard {
    pub(crate) root: PathBuf,
    pub(crate) names: Names,
    pub(crate) readable: Vec<PathBuf>,
    /// With those that do not exist yet.
    pub(crate) writable: Vec<PathBuf>,
    /// The search adds each `.toolbay` that it finds.
    pub(crate) protected: Vec<PathBuf>,
    /// Not all of them exist.
    pub(crate) read_only: BTreeSet<PathBuf>,
    pub(crate) hidden: BTreeSet<PathBuf>,
    /// A write grant at or inside one of these becomes a read grant.
    pub(crate) withdrawn: Vec<PathBuf>,
    pub(crate) notes: Vec<String>,
    pub(crate) snapshot: Snapshot,
}

impl Guard {
    pub(crate) fn add_defaults(&mut self) -> Result<(), Error> {
        let mut repositories = search::search(self)?;
        if let Some(home) = dirs::home_dir()
            && !self.writable.is_empty()
        {
            // These are often links into a repository of the user's settings.
            let folders = [home.join(".config"), home];
            let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
            for link in entries.map(|entry| entry.path()).filter(|path| is_special(path) && path.is_symlink()) {
                self.keep(&link);
            }
        }
        let around = self.writable.iter().flat_map(|grant| grant.ancestors()).map(|folder| folder.join(".git"));
        repositories.extend(around.filter(|dot_git| dot_git.exists()));
        git::guard(self, repositories)
    }

    /// An entry of `protect`. Its name is judged anyway, so this is for where it leads.
    pub(crate) fn protect(&mut self, entry: &str) {
        let trace = Trace::of(&absolute(&self.root, entry));
        self.withdrawn.extend(trace.end.clone());
        if trace.end.is_some() {
            self.cover(trace);
        }
    }

    /// Keeps `path` read-only, with each link on the way to it, unless `write` names it.
    fn keep(&mut self, path: &Path) {
        if !self.is_named(path) {
            self.cover(Trace::of(path));
        }
    }

    /// Hides what is at `path`, or what that leads to.
    fn hide(&mut self, path: &Path) {
        let Some(real) = Trace::of(path).end else { return };
        let is_named = self.readable.contains(&real) || self.writable.contains(&real);
        let is_granted = is_inside_any(&real, &self.readable) || is_inside_any(&real, &self.writable);
        if real == path || (is_granted && !is_named && !is_committed(&real)) {
            self.hidden.insert(real);
        }
    }

    fn cover(&mut self, trace: Trace) {
        for entry in trace.entries.into_iter().filter(|entry| entry.is_symlink()).chain([trace.destination]) {
            if !is_inside_any(&entry, &self.writable) {
                continue;
            }
            // It may be there, behind a folder that a toolkit has closed.
            if entry.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
                let closed = entry.ancestors().find(|above| search::is_closed_by_its_owner(above));
                self.read_only.extend(closed.map(Path::to_owned));
            }
            self.snapshot.watch_all([entry.clone()]);
            self.read_only.insert(entry);
        }
    }

    fn is_named(&self, path: &Path) -> bool {
        self.writable.contains(&real_path(path))
    }
}
