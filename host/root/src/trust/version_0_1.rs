//! Reads what version 0.1 kept in four folders. It counts until the root's record says otherwise.

use std::fs;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use toolbay_system::{entries_of, sha256};

use super::stored;
use crate::{Error, Root, data_folder};

/// The records of exposed roots. It also marks the repositories whose `.git` has been granted.
pub(super) const GUARDED: &str = "guarded";
const TRUSTED: &str = "trusted";

pub(super) fn is_trusted(root: &Root) -> bool {
    root.record_in(TRUSTED).is_ok_and(|file| file.is_file())
}

pub(super) fn trusted_roots() -> Vec<PathBuf> {
    let files = data_folder().map(|data| entries_of(&data.join(TRUSTED))).unwrap_or_default();
    files.into_iter().filter_map(|file| Some(fs::read_to_string(file).ok()?.strip_suffix('\n')?.into())).collect()
}

pub(super) fn guarded_record<T: DeserializeOwned>(root: &Root) -> Result<Option<T>, Error> {
    root.record_in(GUARDED).map_or(Ok(None), stored::read_file)
}

fn isolation_file(root: &Root, build: &str) -> Option<PathBuf> {
    let key = [root.path().as_os_str().as_encoded_bytes(), b"\0", build.as_bytes()].concat();
    Some(data_folder().ok()?.join("consent").join(sha256(&key)))
}

pub(super) fn isolation(root: &Root, build: &str) -> Option<String> {
    fs::read_to_string(isolation_file(root, build)?).ok()
}

pub(super) fn forget_isolation(root: &Root, build: &str) -> Result<(), Error> {
    let Some(file) = isolation_file(root, build).filter(|file| file.exists()) else { return Ok(()) };
    fs::remove_file(&file).map_err(Error::io("remove", &file))
}

pub(super) fn tools<T: DeserializeOwned>(root: &Root, plugin: &str, toolkit: &str) -> Result<Option<T>, Error> {
    stored::read_file(root.record_in("accepted")?.join(plugin).join(format!("{toolkit}.json")))
}

pub(super) fn forget_tools(root: &Root, plugin: &str) -> Result<(), Error> {
    let folder = root.record_in("accepted")?.join(plugin);
    if folder.exists() { fs::remove_dir_all(&folder).map_err(Error::io("delete", &folder)) } else { Ok(()) }
}
