//! The folders in which a change can alter what a host loads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolbay_root::plugin::discover::{folders_and_links, is_hidden};
use toolbay_sandbox::Trace;
use toolbay_system::entries_of;

use crate::os;

/// All paths are real, with no link before their last part.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Interest {
    /// Folders of which every visible entry matters.
    contents: BTreeSet<PathBuf>,
    /// Single entries that matter: links on the way, the first missing part of a path, and its end.
    entries: BTreeSet<PathBuf>,
    /// Files that are mounted from elsewhere. Their folders hear nothing of a change that is made there.
    mounted: BTreeSet<PathBuf>,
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
        let contents = interest.contents.iter().flat_map(|folder| entries_of(folder));
        let all = contents.chain(interest.entries.iter().cloned());
        interest.mounted = all.filter(|path| os::is_mount_point(path) && path.is_file()).collect();
        interest
    }

    /// The folders and files to watch.
    pub(super) fn watched(&self) -> BTreeSet<&Path> {
        let parents = self.entries.iter().filter_map(|entry| entry.parent());
        parents.chain(self.contents.iter().chain(&self.mounted).map(PathBuf::as_path)).collect()
    }

    pub(super) fn covers(&self, path: &Path) -> bool {
        let is_content = path.parent().is_some_and(|parent| self.contents.contains(parent)) && !is_hidden(path);
        is_content || self.entries.iter().any(|entry| entry.starts_with(path))
    }
}
