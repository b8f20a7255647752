//! The record of a guarded root. It is in the user's data folder, which no grant includes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::rights::RootRights;
use crate::load::{discover, hash_folder};
use crate::lockfile::Texts;
use crate::model::{Error, Root};
use crate::os;

pub(super) const FOLDER: &str = "guarded";

/// What has been agreed to.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub(super) rights: RootRights,
    /// The plugins folders that git could write in.
    pub(super) folders: BTreeSet<PathBuf>,
    /// The hashes of the plugins that may load from those.
    pub(super) builds: BTreeSet<String>,
}

pub(crate) fn is_guarded(root: &Root) -> bool {
    root.record_in(FOLDER).is_ok_and(|file| file.exists())
}

impl Record {
    /// `None` if the root is not guarded.
    pub(super) fn read(root: &Root) -> Result<Option<Self>, Error> {
        let Ok(file) = root.record_in(FOLDER) else { return Ok(None) };
        match fs::read(&file) {
            Ok(json) => serde_json::from_slice(&json).map(Some).map_err(|error| {
                let message = format!("this record is damaged ({error}); check .toolbay/, and run `toolbay trust`");
                Error::Settings { file, line: None, message }
            }),
            // A folder that this user cannot enter holds no record of theirs.
            Err(_) if !file.exists() => Ok(None),
            Err(error) => Err(Error::io("read", &file)(error)),
        }
    }

    /// Lets `change` make a new record from the one that is there, while no other process can.
    pub(super) fn change(
        root: &Root,
        change: impl FnOnce(Result<Option<Self>, Error>) -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        let file = root.record_in(FOLDER)?;
        let _alone = lock_beside(&file).map_err(Error::io("write", &file))?;
        let record = change(Self::read(root))?;
        record.write(&file).map_err(Error::io("write", &file))?;
        Ok(record)
    }

    fn write(&self, file: &Path) -> io::Result<()> {
        toolbay_system::replace_file(file, &serde_json::to_vec(self)?, toolbay_system::Access::Private)
    }

    /// The root as it is now, with the plugins of these `folders` beside its own.
    fn of(root: &Root, folders: BTreeSet<PathBuf>) -> Result<Self, Error> {
        let mut record = Self { rights: RootRights::of(root, &Texts::read(root)?)?, ..Self::default() };
        for folder in folders.into_iter().chain([root.plugins()]) {
            record.add_folder(folder);
        }
        Ok(record)
    }

    pub(super) fn add_folder(&mut self, folder: PathBuf) {
        let found = discover::scan(std::slice::from_ref(&folder));
        if self.folders.insert(folder) {
            self.builds.extend(found.iter().filter_map(|found| hash_folder(&found.path).ok()));
        }
    }
}

fn lock_beside(file: &Path) -> io::Result<File> {
    fs::create_dir_all(file.parent().ok_or(ErrorKind::NotFound)?)?;
    let lock = os::lock_file(&file.with_file_name("lock"))?;
    lock.lock()?;
    Ok(lock)
}

/// Makes a root guarded, with all that it holds now accepted.
pub(super) fn guard(root: &Root) -> Result<(), Error> {
    if !is_guarded(root) {
        Record::change(root, |there| there?.map_or_else(|| Record::of(root, BTreeSet::new()), Ok))?;
    }
    Ok(())
}

pub(super) fn accept_all(root: &Root) -> Result<(), Error> {
    accept(root, |old| Record::of(root, old.ok().flatten().unwrap_or_default().folders))
}

/// In a guarded root, accepts what `texts` give to the toolkits of `plugin`. It is for a command that wrote them.
pub fn accept_plugin(root: &Root, texts: &Texts, plugin: &str) -> Result<(), Error> {
    accept(root, |old| {
        let mut record = old?.unwrap_or_default();
        let now = RootRights::of(root, texts)?;
        for name in now.names_for(plugin) {
            let rights = now.get(&name).clone();
            record.rights.toolkits.insert(name, rights);
        }
        Ok(record)
    })
}

/// In a guarded root, accepts the plugin at `path`. It is for a command that put it there.
pub fn accept_build(root: &Root, path: &Path) -> Result<(), Error> {
    accept(root, |old| {
        let mut record = old?.unwrap_or_default();
        record.builds.extend(hash_folder(path));
        Ok(record)
    })
}

fn accept(
    root: &Root,
    change: impl FnOnce(Result<Option<Record>, Error>) -> Result<Record, Error>,
) -> Result<(), Error> {
    if !is_guarded(root) {
        return Ok(());
    }
    Record::change(root, change)?;
    // Running hosts watch these files, and not the record.
    let touch = |file: &PathBuf| File::options().append(true).open(file)?.set_modified(SystemTime::now());
    let _ = [root.lock_file(), root.settings()].iter().any(|file| touch(file).is_ok());
    Ok(())
}
