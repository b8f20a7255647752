//! The file that holds a root's record.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolbay_system::{Access, entries_of, open_for_locking, replace_file};

use crate::{Error, Root, data_folder};

/// The folder in the data folder that holds a record for each root.
const RECORDS: &str = "roots";

/// It may not exist.
pub fn record_file(root: &Root) -> Result<PathBuf, Error> {
    root.record_in(RECORDS)
}

/// The record, or the part of it that `T` has; `None` if there is none.
pub(super) fn read<T: DeserializeOwned>(root: &Root) -> Result<Option<T>, Error> {
    record_file(root).map_or(Ok(None), read_file)
}

/// That part of every root's record.
pub(super) fn read_all<T: DeserializeOwned>() -> Vec<T> {
    let files = data_folder().map(|data| entries_of(&data.join(RECORDS))).unwrap_or_default();
    files.into_iter().filter_map(|file| read_file(file).ok()?).collect()
}

pub(super) fn read_file<T: DeserializeOwned>(file: PathBuf) -> Result<Option<T>, Error> {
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

/// Writes what `make` returns, while no other process can change the record.
pub(super) fn replace<T: Serialize>(root: &Root, make: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let file = record_file(root)?;
    let _alone = lock_beside(&file).map_err(Error::io("write", &file))?;
    let record = make()?;
    let write = || replace_file(&file, &serde_json::to_vec(&record)?, Access::Private);
    write().map_err(Error::io("write", &file))?;
    Ok(record)
}

fn lock_beside(file: &Path) -> io::Result<File> {
    fs::create_dir_all(file.parent().ok_or(ErrorKind::NotFound)?)?;
    let lock = open_for_locking(&file.with_file_name("lock"))?;
    lock.lock()?;
    Ok(lock)
}
