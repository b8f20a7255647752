//! The state of the files on which a policy rests.
//!
//! Rights and mounts cling to files, not to names. An editor that saves by renaming leaves a confined process with
//! the wrong ones, and nothing can change those. So it must be replaced.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use crate::identity::Identity;

/// Keep it until the confined process is gone.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// `None` for a path at which there is nothing.
    paths: BTreeMap<PathBuf, Option<Identity>>,
    /// The folders that, without namespaces, are granted entry by entry.
    folders: BTreeMap<PathBuf, Listing>,
}

/// Each entry, and whether it is a program or could hold one.
type Listing = BTreeMap<OsString, (Identity, bool)>;

/// Which new entries in a folder that is granted entry by entry only a new process can use.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Missed {
    /// Mounts hide what must be hidden, or the broker opens files for a process that runs none.
    #[default]
    None,
    /// The broker cannot run a file for it.
    Programs,
    All,
}

impl Snapshot {
    /// Whether a process that was confined with this snapshot still has the right view. It costs a `stat` for each path.
    pub(crate) fn holds(&self, missed: Missed) -> bool {
        let is_as_it_was = |(folder, before): (&PathBuf, &Listing)| {
            let mut now = list(folder).into_iter().filter(|(_, (_, may_run))| *may_run || missed == Missed::All);
            now.all(|(name, (identity, _))| before.get(&name).is_some_and(|(known, _)| *known == identity))
        };
        self.paths.iter().all(|(path, identity)| Identity::at(path) == *identity)
            && (missed == Missed::None || self.folders.iter().all(is_as_it_was))
    }

    pub(crate) fn watch_all(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            let identity = Identity::at(&path);
            self.paths.insert(path, identity);
        }
    }

    /// For a `hidden` path inside a `grant`.
    pub(crate) fn watch_around(&mut self, grant: &Path, hidden: &Path) {
        self.watch_all([hidden.to_owned()]);
        for folder in hidden.ancestors().skip(1).take_while(|above| above.starts_with(grant)) {
            self.folders.entry(folder.to_owned()).or_insert_with(|| list(folder));
        }
    }
}

fn list(folder: &Path) -> Listing {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let with_facts = entries.filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?)));
    with_facts.map(|(name, facts)| (name, (Identity::of(&facts), may_run(&facts)))).collect()
}

#[cfg(unix)]
fn may_run(facts: &Metadata) -> bool {
    !facts.is_symlink() && std::os::unix::fs::MetadataExt::mode(facts) & 0o111 != 0
}

#[cfg(not(unix))]
fn may_run(_facts: &Metadata) -> bool {
    true
}
