//! The state of the files on which a policy rests.
//!
//! Rights and read-only mounts cling to files, not to names. An editor that saves by renaming, or a `git init`,
//! leaves a confined process with the wrong ones, and nothing can change those. So it must be replaced.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::guarded::Placeholder;
use crate::identity::Identity;

/// The most entries of a folder that is listed before each call.
const SMALL_FOLDER: usize = 60;

/// Keep it until the confined process is gone.
#[derive(Debug, Default)]
pub struct Basis {
    /// `None` for a path at which there is nothing.
    paths: BTreeMap<PathBuf, Option<Identity>>,
    /// For a small folder, the names that are not in it. Listing it is quicker than asking for each.
    missing: BTreeMap<PathBuf, Vec<&'static str>>,
    /// The folders that, without namespaces, are granted entry by entry.
    folders: BTreeMap<PathBuf, Listing>,
    pub(crate) placeholders: Vec<Placeholder>,
}

type Listing = BTreeMap<OsString, Option<Identity>>;

impl Basis {
    /// Whether a process that was confined on this basis still has the right view. It costs a `stat` for each path.
    pub fn holds(&self, has_namespaces: bool) -> bool {
        self.paths.iter().all(|(path, identity)| Identity::at(path) == *identity)
            && self.missing.iter().all(|(folder, names)| lacks_all(folder, names))
            && (has_namespaces || self.folders.iter().all(|(folder, listing)| list(folder) == *listing))
    }

    pub(crate) fn watch_all(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            let identity = Identity::at(&path);
            self.paths.insert(path, identity);
        }
    }

    /// Each of these `names` in `folder`, whether it exists or not.
    pub(crate) fn watch_names(&mut self, folder: &Path, names: &[&'static str]) {
        let is_small = names_in_small(folder).is_some();
        for name in names {
            if is_small && Identity::at(&folder.join(name)).is_none() {
                self.missing.entry(folder.to_owned()).or_default().push(name);
            } else {
                self.watch_all([folder.join(name)]);
            }
        }
    }

    /// For a `protected` path inside a `grant`.
    pub(crate) fn watch_around(&mut self, grant: &Path, protected: &Path) {
        self.watch_all([protected.to_owned()]);
        for folder in protected.ancestors().skip(1).take_while(|above| above.starts_with(grant)) {
            self.folders.entry(folder.to_owned()).or_insert_with(|| list(folder));
        }
    }
}

fn list(folder: &Path) -> Listing {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name(), entry.metadata().ok().as_ref().map(Identity::of))).collect()
}

/// `None` if `folder` is not small, or cannot be listed.
fn names_in_small(folder: &Path) -> Option<Vec<OsString>> {
    let entries = folder.read_dir().ok()?.take(SMALL_FOLDER + 1);
    let names: Vec<OsString> = entries.map(|entry| Some(entry.ok()?.file_name())).collect::<Option<_>>()?;
    if names.len() > SMALL_FOLDER { None } else { Some(names) }
}

fn lacks_all(folder: &Path, names: &[&str]) -> bool {
    // Some file systems ignore case, so only the system can say whether a similar name is the same.
    let listed = names_in_small(folder);
    let may_be_there =
        |name: &&&str| listed.as_ref().is_none_or(|all| all.iter().any(|it| it.eq_ignore_ascii_case(name)));
    names.iter().filter(may_be_there).all(|name| Identity::at(&folder.join(name)).is_none())
}
