//! The folders in which a change can alter what a host loads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolbay_sandbox::Trace;

use crate::load::discover::{folders_and_links, is_hidden};

/// All paths are real, with no link before their last part.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Interest {
    /// Folders of which every visible entry matters.
    contents: BTreeSet<PathBuf>,
    /// Single entries that matter: links on the way, the first missing part of a path, and its end.
    entries: BTreeSet<PathBuf>,
}

impl Interest {
    pub(super) fn of(folders: &[PathBuf], files: &[PathBuf]) -> Self {
        let mut interest = Self::default();
        for file in files {
            interest.entries.extend(Trace::of(file).entries);
        }
        for path in folders_and_links(folders) {
            let trace = Trace::of(&path);
            interest.entries.extend(trace.entries);
            interest.contents.extend(trace.end.filter(|end| end.is_dir()));
        }
        interest
    }

    /// The folders to watch.
    pub(super) fn folders(&self) -> BTreeSet<&Path> {
        let parents = self.entries.iter().filter_map(|entry| entry.parent());
        parents.chain(self.contents.iter().map(PathBuf::as_path)).collect()
    }

    pub(super) fn covers(&self, path: &Path) -> bool {
        let is_content = path.parent().is_some_and(|parent| self.contents.contains(parent)) && !is_hidden(path);
        is_content || self.entries.iter().any(|entry| entry.starts_with(path))
    }
}
