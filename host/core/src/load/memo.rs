//! Remembers a plugin's hash for as long as its files and their private copy keep their stamps.
//!
//! Hashing both is most of the time that a start takes. A stamp holds the time of a file's last
//! change, which no program can set back. Windows has no such time, so there a plugin is always hashed.

use std::fs;
use std::path::{Path, PathBuf};

use super::copies::files_of;
use super::discover::SourceFile;
use super::hash::sha256;
use crate::os::{self, Stamp};

/// The folder of memos, among the copies.
pub(super) const FOLDER: &str = "memos";

pub(super) struct Memo<'a> {
    copies: &'a Path,
    files: &'a [SourceFile],
    /// `None` if a change might not show: a file is very new, or on a network file system.
    path: Option<PathBuf>,
}

impl<'a> Memo<'a> {
    /// Make it before the files are read.
    pub(super) fn of(copies: &'a Path, files: &'a [SourceFile]) -> Self {
        let first = files.first().filter(|_| files.iter().all(|file| file.stamp.is_settled()));
        let first = first.filter(|file| !os::lacks_file_events(&file.path));
        let path = first.map(|file| copies.join(FOLDER).join(sha256(file.path.as_os_str().as_encoded_bytes())));
        Self { copies, files, path }
    }

    pub(super) fn recall(&self) -> Option<String> {
        let text = fs::read_to_string(self.path.as_ref()?).ok()?;
        let (hash, _) = text.split_once(' ')?;
        (self.text(hash)? == text).then(|| hash.to_owned())
    }

    /// Without its memo, a plugin is just hashed again.
    pub(super) fn keep(&self, hash: &str) {
        if let Some((path, text)) = self.path.as_ref().zip(self.text(hash)) {
            let _ = fs::create_dir_all(self.copies.join(FOLDER)).and_then(|()| fs::write(path, text));
        }
    }

    fn text(&self, hash: &str) -> Option<String> {
        let copy = files_of(self.copies, hash);
        let stamps =
            |file: &SourceFile| Some(format!("{file:?}{:?}", Stamp::of(&copy.join(&file.name).metadata().ok()?)));
        Some(format!("{hash} {}", sha256(self.files.iter().map(stamps).collect::<Option<String>>()?.as_bytes())))
    }
}

/// Removes the memos whose copies are gone.
pub(super) fn prune(copies: &Path) {
    for memo in copies.join(FOLDER).read_dir().into_iter().flatten().flatten().map(|memo| memo.path()) {
        let text = fs::read_to_string(&memo).unwrap_or_default();
        if !text.split_once(' ').is_some_and(|(hash, _)| files_of(copies, hash).exists()) {
            let _ = fs::remove_file(memo);
        }
    }
}
