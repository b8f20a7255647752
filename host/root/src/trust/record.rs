//! What this user has accepted of a root. The record is in their data folder, which no grant includes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbay_system::sha256;

use super::choices::{Choices, chosen_isolation, key_of_toolkit};
use super::rights::RootRights;
use super::tracked::tree_of;
use super::{stored, version_0_1};
use crate::lockfile::Texts;
use crate::plugin::{discover, hash_folder};
use crate::{Error, Isolation, Root};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// The root's path, once the user has run `init` or `trust` there.
    pub(super) trusted: Option<String>,
    /// A toolkit has had the repository's `.git`, so every file counts as one that others can change.
    #[serde(rename = "is_guarded")]
    pub(super) is_exposed: bool,
    pub(super) rights: RootRights,
    /// The hashes of the settings, `.env` and the lock file that gave those rights.
    pub(super) texts: [String; 3],
    /// Which of the three were tracked then.
    pub(super) tracked: [bool; 3],
    /// In an exposed root, the plugins folders that git could write in.
    pub(super) folders: BTreeSet<PathBuf>,
    /// The hashes of the plugins that may load from those, or from tracked files.
    pub(super) builds: BTreeSet<String>,
    choices: Choices,
    /// By plugin and toolkit, for those whose tools someone else defines.
    tools: BTreeMap<String, BTreeMap<String, AcceptedTools>>,
}

/// The definitions of a toolkit's tools, as the user has accepted them.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct AcceptedTools {
    /// Of the code whose tools they are.
    pub code: Option<String>,
    /// By the name of the tool.
    pub definitions: BTreeMap<String, Value>,
}

pub(super) fn hashes_of(texts: &Texts) -> [String; 3] {
    [&texts.settings, &texts.variables, &texts.lock].map(|text| sha256(text.as_bytes()))
}

/// Whether all its files count as tracked. They do if its record cannot be read.
pub fn is_exposed(root: &Root) -> bool {
    Record::read(root).map_or(true, |record| record.is_exposed)
}

impl Record {
    /// A root without a record has accepted what it would have with no files at all.
    pub(super) fn read(root: &Root) -> Result<Self, Error> {
        if let Some(record) = stored::read(root)? {
            return Ok(record);
        }
        if !version_0_1::is_trusted(root) && version_0_1::guarded_record::<Self>(root)?.is_none() {
            return Self::empty(root);
        }
        // A data folder that cannot be written must not stop a root that was trusted.
        Self::change(root, |there| there).or_else(|_| Self::migrated(root))
    }

    fn empty(root: &Root) -> Result<Self, Error> {
        let none = Texts::default();
        Ok(Self { rights: RootRights::of(root, &none)?, texts: hashes_of(&none), ..Self::default() })
    }

    /// What the user had agreed to with version 0.1 still holds: an exposed root's record, or all of a trusted root.
    fn migrated(root: &Root) -> Result<Self, Error> {
        let trusted = version_0_1::is_trusted(root).then(|| root.path().display().to_string());
        if let Some(record) = version_0_1::guarded_record(root)? {
            let mut record = Self { trusted, is_exposed: true, ..record };
            if let Ok(now) = Texts::read(root).and_then(|texts| RootRights::of(root, &texts)) {
                record.rights.add_what_version_0_1_left_out(&now);
            }
            return Ok(record);
        }
        let mut record = Self { trusted, ..Self::empty(root)? };
        if record.trusted.is_some() {
            record.accept_all(root)?;
        }
        Ok(record)
    }

    /// Lets `change` make a new record from the one that is there, while no other process can.
    pub(super) fn change(
        root: &Root,
        change: impl FnOnce(Result<Self, Error>) -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        let record =
            stored::replace(root, || change(stored::read(root).transpose().unwrap_or_else(|| Self::migrated(root))))?;
        let _ = fs::remove_file(root.record_in(version_0_1::GUARDED)?);
        Ok(record)
    }

    /// The same for a change that needs the record to be whole.
    pub(super) fn edit(root: &Root, edit: impl FnOnce(&mut Self)) -> Result<(), Error> {
        let changed = Self::change(root, |there| {
            let mut record = there?;
            edit(&mut record);
            Ok(record)
        });
        changed.map(drop)
    }

    /// Takes the root as it is now.
    fn accept_all(&mut self, root: &Root) -> Result<(), Error> {
        let texts = Texts::read(root)?;
        (self.rights, self.texts) = (RootRights::of(root, &texts)?, hashes_of(&texts));
        if self.is_exposed {
            self.folders.insert(root.plugins());
        }
        self.builds = builds_in(&self.folders.iter().cloned().chain([root.plugins()]).collect::<Vec<_>>());
        Ok(())
    }

    /// Takes in each plugins folder in the repository that the user names for the first time.
    pub(super) fn add_folders_in_tree(&mut self, root: &Root, folders: &[PathBuf]) {
        let tree = tree_of(root.path()).unwrap_or(root.path());
        for folder in folders {
            let is_in_tree =
                folder.starts_with(tree) || dunce::canonicalize(folder).is_ok_and(|real| real.starts_with(tree));
            if is_in_tree && self.folders.insert(folder.clone()) {
                self.builds.extend(builds_in(std::slice::from_ref(folder)));
            }
        }
    }

    /// What was chosen for one server must not pass to the next that gets its name.
    pub(super) fn forget_choices_for_removed_tables(&mut self, now: &RootRights) {
        for name in self.rights.toolkits.keys().filter(|name| !now.toolkits.contains_key(*name)) {
            self.choices.isolation.remove(&key_of_toolkit(name));
            self.choices.may_lack_broker.remove(name);
        }
    }

    /// Takes in the rights that were given up, so that getting them back is a gain.
    pub(super) fn take_in_losses(&mut self, now: &RootRights, texts: &Texts) {
        let mut has_gained = !now.changed_host_keys(&self.rights).is_empty();
        for (name, gains) in now.gains(&self.rights) {
            let rights = now.get(&name);
            if !gains.is_empty() || rights.is_partial {
                has_gained = true;
            } else if rights.written != self.rights.get(&name).written {
                self.rights.toolkits.insert(name, rights.clone());
            }
        }
        if now.others.gains(&self.rights.others).is_empty() {
            self.rights.others = now.others.clone();
        } else {
            has_gained = true;
        }
        // While something waits, no texts are the accepted ones. Going back to earlier ones could else undo a loss.
        self.texts = if has_gained { Default::default() } else { hashes_of(texts) };
    }
}

fn builds_in(folders: &[PathBuf]) -> BTreeSet<String> {
    discover::scan(folders).iter().filter_map(|found| hash_folder(&found.path).ok()).collect()
}

pub(super) fn accept_all(root: &Root, is_exposed: bool) -> Result<(), Error> {
    Record::change(root, |old| {
        // A damaged record may have been an exposed one.
        let mut record = old.unwrap_or(Record { is_exposed: true, ..Record::default() });
        record.is_exposed |= is_exposed;
        record.trusted = Some(root.path().display().to_string());
        record.accept_all(root)?;
        Ok(record)
    })?;
    tell_hosts(root);
    Ok(())
}

/// Accepts what `texts` give to the toolkits of `plugin`. It is for a command that wrote them.
pub fn accept_plugin(root: &Root, texts: &Texts, plugin: &str) -> Result<(), Error> {
    let now = RootRights::of(root, texts)?;
    accept(root, |record| {
        for name in now.names_for(plugin) {
            let rights = now.get(&name).clone();
            record.rights.toolkits.insert(name, rights);
        }
        record.take_in_losses(&now, texts);
    })
}

/// Accepts the plugin at `path`. It is for a command that put it there.
pub fn accept_build(root: &Root, path: &Path) -> Result<(), Error> {
    accept(root, |record| record.builds.extend(hash_folder(path)))
}

/// Agrees that the programs of the toolkit `name` run with a write grant where there can be no broker.
pub fn accept_lack_of_broker(root: &Root, name: &str) -> Result<(), Error> {
    Record::edit(root, |record| _ = record.choices.may_lack_broker.insert(name.to_owned()))?;
    tell_hosts(root);
    Ok(())
}

/// Records how `build` may run. It takes effect at once.
pub fn choose_isolation(root: &Root, build: &str, isolation: Isolation) -> Result<(), Error> {
    if chosen_isolation(root, build) == isolation {
        return Ok(());
    }
    Record::edit(root, |record| match isolation {
        Isolation::Sandbox => _ = record.choices.isolation.remove(build),
        weaker => _ = record.choices.isolation.insert(build.to_owned(), weaker.to_string()),
    })?;
    version_0_1::forget_isolation(root, build)
}

/// `None` if the toolkit has not run yet.
pub fn accepted_tools(root: &Root, plugin: &str, toolkit: &str) -> Result<Option<AcceptedTools>, Error> {
    match Record::read(root)?.tools.remove(plugin).and_then(|mut toolkits| toolkits.remove(toolkit)) {
        Some(tools) => Ok(Some(tools)),
        None => version_0_1::tools(root, plugin, toolkit),
    }
}

/// Replaces what was accepted of the toolkit.
pub fn accept_tools(root: &Root, plugin: &str, toolkit: &str, tools: AcceptedTools) -> Result<(), Error> {
    Record::edit(root, |record| {
        _ = record.tools.entry(plugin.to_owned()).or_default().insert(toolkit.to_owned(), tools)
    })
}

/// Forgets the accepted tools of each toolkit of `plugin`.
pub fn forget_tools(root: &Root, plugin: &str) -> Result<(), Error> {
    Record::edit(root, |record| _ = record.tools.remove(plugin))?;
    version_0_1::forget_tools(root, plugin)
}

fn accept(root: &Root, change: impl FnOnce(&mut Record)) -> Result<(), Error> {
    let is_needed = is_exposed(root) || tree_of(&root.private()).is_some();
    let changed = Record::edit(root, change);
    // Outside a repository, the record only serves once the root is in one.
    if is_needed {
        changed?;
        tell_hosts(root);
    }
    Ok(())
}

/// Has running hosts reload, after a change to something that they do not watch, such as the record.
pub fn tell_hosts(root: &Root) {
    let touch = |file: &PathBuf| File::options().append(true).open(file)?.set_modified(SystemTime::now());
    let plugins = discover::scan(&[root.plugins()]).into_iter().map(|found| found.path);
    let _ = [root.lock_file(), root.settings()].into_iter().chain(plugins).any(|file| touch(&file).is_ok());
}
