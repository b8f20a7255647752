//! Holds back what others may have changed, and the user has not accepted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::record::{Record, hashes_of, is_exposed};
use super::rights::RootRights;
use super::tracked;
use crate::lockfile::{Texts, installed_folder};
use crate::{Error, Root};

/// How the cause of a toolkit begins that waits to be accepted.
pub const WAITS: &str = "it waits for `toolbay trust`";
const WHY_EXPOSED: &str = "A toolkit here has been granted .git, and so could have made that change through git; \
                           look at it, and run `toolbay trust` if it is yours";
const WHY_TRACKED: &str = "The repository tracks that, so others can change it; `toolbay trust` shows and accepts it";

/// A plugin's files, as a host has read them.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    /// Where the user put them.
    pub source: &'a Path,
    /// Of their content.
    pub hash: &'a str,
}

/// What waits in a root, as of one reading of its files.
pub struct Gate {
    record: Record,
    gains: BTreeMap<String, Vec<String>>,
    gains_of_others: Vec<String>,
    /// The root's plugins that a repository tracks.
    tracked_plugins: Vec<PathBuf>,
}

impl Gate {
    /// `None` if nobody else can change the root. It fails if a setting of the whole host waits. `folders` are the
    /// host's plugins folders.
    pub fn review(root: &Root, texts: &Texts, folders: &[PathBuf]) -> Result<Option<Self>, Error> {
        let Some(record) = in_force(root, texts, folders)? else { return Ok(None) };
        let now = RootRights::of(root, texts)?;
        let changed = now.changed_host_keys(&record.rights);
        if !changed.is_empty() {
            let message = format!("{} has changed. {}", changed.join(" and "), why(&record));
            return Err(Error::Settings { file: root.settings(), line: None, message });
        }
        let (gains, gains_of_others) = (now.gains(&record.rights), now.others.gains(&record.rights.others));
        Ok(Some(Self { record, gains, gains_of_others, tracked_plugins: Vec::new() }))
    }

    /// One that lets no toolkit start or change, for when there is nothing to compare with.
    pub fn closed() -> Self {
        let unknown = vec!["the settings cannot be compared with those that were accepted".to_owned()];
        Self {
            record: Record::default(),
            gains: BTreeMap::new(),
            gains_of_others: unknown,
            tracked_plugins: Vec::new(),
        }
    }

    /// Finds out which of the plugins that have just been read are tracked, and accepts the root's others.
    pub fn look_at(&mut self, root: &Root, builds: &[Build<'_>]) {
        let own: Vec<_> = builds.iter().filter(|file| file.source.starts_with(root.plugins())).collect();
        let new: Vec<_> = own.iter().filter(|file| !self.record.builds.contains(file.hash)).collect();
        if self.record.is_exposed || new.is_empty() {
            return;
        }
        self.tracked_plugins =
            tracked::among_plugins(&new.iter().map(|file| file.source.to_owned()).collect::<Vec<_>>());
        let untracked = new.iter().filter(|file| !self.is_tracked(file.source));
        let builds: BTreeSet<String> = untracked.map(|file| file.hash.to_owned()).collect();
        if !builds.is_empty() {
            // So that they still load once the user has committed them.
            self.record.builds.extend(builds.clone());
            let _ = Record::edit(root, |record| record.builds.extend(builds));
        }
    }

    fn is_tracked(&self, plugin: &Path) -> bool {
        self.tracked_plugins.iter().any(|tracked| tracked == plugin)
    }

    /// Whether the settings or the lock file give the toolkit `name` something that is not accepted.
    pub(super) fn waits(&self, name: &str) -> bool {
        !self.gains.get(name).unwrap_or(&self.gains_of_others).is_empty()
    }

    /// Why the toolkit `name` may not be started from `build`, which is `None` for a built-in.
    pub fn holds_back(&self, name: &str, build: Option<Build<'_>>) -> Option<String> {
        let mut gains = self.gains.get(name).unwrap_or(&self.gains_of_others).clone();
        if let Some(file) = build.filter(|file| !self.record.builds.contains(file.hash)) {
            let is_exposed = self.record.folders.iter().any(|folder| file.source.starts_with(folder));
            if is_exposed || self.is_tracked(file.source) {
                gains.insert(0, format!("{} is new or has changed", file.source.display()));
            }
        }
        if gains.is_empty() { None } else { Some(format!("{WAITS}: {}. {}", gains.join("; "), why(&self.record))) }
    }
}

fn why(record: &Record) -> &'static str {
    if record.is_exposed { WHY_EXPOSED } else { WHY_TRACKED }
}

/// The root's record, with all that needs no accepting taken in; `None` if nobody else can change the root.
pub(super) fn in_force(root: &Root, texts: &Texts, folders: &[PathBuf]) -> Result<Option<Record>, Error> {
    let record = Record::read(root)?;
    // What the user runs in a trusted root is recorded even outside a repository, so that it still holds after `git init`.
    if !record.is_exposed && record.trusted.is_none() && tracked::tree_of(&root.private()).is_none() {
        return Ok(None);
    }
    let now = RootRights::of(root, texts)?;
    let own_changes = if record.is_exposed { None } else { only_own_changes(&record, root, texts) };
    // An editor may have emptied the file for a moment, or a command may be trying other texts.
    let is_on_disk = Texts::read(root).is_ok_and(|on_disk| on_disk == *texts);
    let update = |mut record: Record| {
        if let Some(tracked) = &own_changes {
            if !texts.settings.is_empty() {
                record.forget_choices_for_removed_tables(&now);
            }
            (record.rights, record.texts, record.tracked) = (now.clone(), hashes_of(texts), *tracked);
        } else if is_on_disk && !texts.settings.is_empty() {
            record.take_in_losses(&now, texts);
        }
        if record.is_exposed {
            record.add_folders_in_tree(root, folders);
        }
        record
    };
    let updated = update(record.clone());
    if updated == record || !(is_on_disk || record.is_exposed) {
        return Ok(Some(updated));
    }
    match Record::change(root, |there| Ok(update(there?))) {
        // What holds at once needs no record, so a data folder that cannot be written stops nothing.
        Err(_) if !record.is_exposed => Ok(Some(updated)),
        saved => saved.map(Some),
    }
}

/// If each of the root's texts that others can change is as it was accepted, returns which of them those are.
fn only_own_changes(record: &Record, root: &Root, texts: &Texts) -> Option<[bool; 3]> {
    let files = [root.settings(), root.variables(), root.lock_file()];
    // An install stages settings there.
    let installed = installed_folder(root);
    let tracked = tracked::among(&[&files[..], std::slice::from_ref(&installed)].concat());
    let hashes = hashes_of(texts);
    let mut is_tracked = [false; 3];
    for (at, file) in files.iter().enumerate() {
        // git removes a file from its index as it deletes it, and that may take a limit away.
        let was_deleted = record.tracked[at] && !file.exists();
        is_tracked[at] = tracked.contains(file)
            || (at == 0 && tracked.contains(&installed))
            || was_deleted
            || (hashes[at] != record.texts[at] && tracked::was_left_by_git(file));
        if is_tracked[at] && hashes[at] != record.texts[at] {
            return None;
        }
    }
    Some(is_tracked)
}

/// Whether the root is in a repository, or exposed.
pub fn can_others_change(root: &Root) -> bool {
    tracked::tree_of(&root.private()).is_some() || is_exposed(root)
}
