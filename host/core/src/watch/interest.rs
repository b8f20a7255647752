//! The folders in which a change can alter what a host loads.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use crate::load::discover::is_hidden;

/// As many as the system follows.
const MOST_LINKS: usize = 40;

/// All paths are real, with no link before their last part.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Interest {
    /// Folders of which every visible entry matters.
    contents: BTreeSet<PathBuf>,
    /// Single entries that matter: links on the way, the first missing part of a path, and its end.
    entries: BTreeSet<PathBuf>,
}

impl Interest {
    pub(crate) fn of(folders: &[PathBuf], files: &[PathBuf]) -> Self {
        let mut interest = Self::default();
        files.iter().for_each(|file| drop(interest.follow(file, 0)));
        folders.iter().for_each(|folder| interest.add_tree(folder));
        interest
    }

    /// The ends of all paths, and the links on the way to them.
    #[cfg(target_os = "linux")]
    pub(crate) fn into_entries(self) -> BTreeSet<PathBuf> {
        self.entries
    }

    /// The folders to watch.
    pub(super) fn folders(&self) -> impl Iterator<Item = &Path> {
        let parents = self.entries.iter().filter_map(|entry| entry.parent());
        parents.chain(self.contents.iter().map(PathBuf::as_path)).collect::<BTreeSet<_>>().into_iter()
    }

    pub(super) fn covers(&self, path: &Path) -> bool {
        let is_content = path.parent().is_some_and(|parent| self.contents.contains(parent)) && !is_hidden(path);
        is_content || self.entries.iter().any(|entry| entry.starts_with(path))
    }

    fn add_tree(&mut self, path: &Path) {
        let Some(real) = self.follow(path, 0).filter(|real| real.is_dir()) else { return };
        if self.contents.insert(real.clone()) {
            for entry in real.read_dir().into_iter().flatten().flatten() {
                if !is_hidden(&entry.path()) && !entry.file_type().is_ok_and(|kind| kind.is_file()) {
                    self.add_tree(&entry.path());
                }
            }
        }
    }

    /// Resolves `path`, noting each entry on the way whose change would lead elsewhere.
    fn follow(&mut self, path: &Path, links: usize) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(component);
            if let Ok(target) = real.read_link() {
                self.entries.insert(real.clone());
                real.pop();
                real = self.follow(&real.join(target), Some(links + 1).filter(|links| *links < MOST_LINKS)?)?;
            } else if !real.exists() {
                self.entries.insert(real);
                return None;
            }
        }
        self.entries.insert(real.clone());
        Some(real)
    }
}
