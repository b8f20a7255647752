//! The system calls behind a replacement, on Windows. A new file would not have the old one's ACL, so the old one is
//! always written over.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};

use cap_std::fs::{Dir, OpenOptions};

#[derive(PartialEq)]
pub enum Swap {
    Exchanged,
    Replaced,
}

/// A lock would keep readers out too. The check for changes guards the file alone.
pub fn try_lock(_: &File) -> bool {
    true
}

pub fn is_at(file: &File, folder: &Dir, name: &OsStr) -> bool {
    let created = |file: &File| file.metadata().and_then(|metadata| metadata.created()).ok();
    folder.open(name).is_ok_and(|named| created(&named.into_std()) == created(file))
}

pub fn sync(_: &Dir) -> io::Result<()> {
    Ok(())
}

pub fn mode_of(_: &File) -> io::Result<u32> {
    Ok(0)
}

pub fn create(folder: &Dir, name: &OsStr, _mode: u32) -> io::Result<File> {
    Ok(folder.open_with(name, OpenOptions::new().read(true).write(true).create_new(true))?.into_std())
}

pub fn stand_in_for(_draft: &File, _old: &File) -> bool {
    false
}

pub fn swap(folder: &Dir, draft: &OsStr, name: &OsStr) -> io::Result<Swap> {
    folder.rename(draft, folder, name).map(|()| Swap::Replaced)
}

pub fn rename_to_new(from_folder: &Dir, from: &OsStr, to_folder: &Dir, to: &OsStr) -> io::Result<()> {
    match from_folder.hard_link(from, to_folder, to) {
        Ok(()) => from_folder.remove_file(from),
        Err(_) if to_folder.symlink_metadata(to).is_ok() => Err(ErrorKind::AlreadyExists.into()),
        Err(_) => from_folder.rename(from, to_folder, to),
    }
}

pub fn create_unnamed(_: &Dir, _mode: u32) -> Option<File> {
    None
}

pub fn link(_: &File, _: &Dir, _: &OsStr) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub fn is_open_for_writing(_: &File) -> bool {
    false
}
