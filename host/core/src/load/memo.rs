//! Remembers a plugin's hash for as long as its files and their private copy keep their stamps.
//!
//! Hashing both is most of the time that a start takes. A stamp holds the time of a file's last
//! change, which no program can set back. Windows has no such time, so there a plugin is always hashed.
//!
//! Only a write through a memory mapping can get past the stamps; `touch` the file then.

use std::fs;
use std::path::{Path, PathBuf};

use toolbay_root::plugin::discover::SourceFile;
use toolbay_system::{Stamp, entries_of, sha256};

use crate::os::{self};

/// The folder of memos, among the copies.
pub(super) const FOLDER: &str = "memos";
/// The folder in a copy that holds the plugin's files.
pub(super) const FILES: &str = "files";

/// Where the copy named `hash` has the plugin's files.
pub(super) fn files_of(copies: &Path, hash: &str) -> PathBuf {
    copies.join(hash).join(FILES)
}

pub(super) struct Memo<'a> {
    copies: &'a Path,
    files: &'a [SourceFile],
    /// `None` if a change might not show: a file is very new, or on a network file system.
    path: Option<PathBuf>,
}

impl<'a> Memo<'a> {
    /// Make it before the files are read.
    pub(super) fn of(copies: &'a Path, files: &'a [SourceFile]) -> Self {
        let is_settled = files.iter().all(|file| file.stamp.is_settled());
        let path = match files.first() {
            Some(first) if is_settled && !os::lacks_file_events(&first.path) => {
                Some(copies.join(FOLDER).join(sha256(first.path.as_os_str().as_encoded_bytes())))
            }
            _ => None,
        };
        Self { copies, files, path }
    }

    pub(super) fn recall(&self) -> Option<String> {
        let text = fs::read_to_string(self.path.as_ref()?).ok()?;
        let (hash, _) = text.split_once(' ')?;
        (self.text(hash)? == text).then(|| hash.to_owned())
    }

    /// Without its memo, a plugin is just hashed again.
    pub(super) fn keep(&self, hash: &str) {
        if let Some(path) = &self.path
            && let Some(text) = self.text(hash)
        {
            let _ = fs::create_dir_all(self.copies.join(FOLDER)).and_then(|()| fs::write(path, text));
        }
    }

    fn text(&self, hash: &str) -> Option<String> {
        let copy = files_of(self.copies, hash);
        let mut stamps = String::new();
        for file in self.files {
            let copied = Stamp::of(&copy.join(&file.name).metadata().ok()?);
            stamps += &format!("{file:?}{copied:?}");
        }
        Some(format!("{hash} {}", sha256(stamps.as_bytes())))
    }
}

/// Removes the memos whose copies are gone.
pub(super) fn prune(copies: &Path) {
    for memo in entries_of(&copies.join(FOLDER)) {
        let text = fs::read_to_string(&memo).unwrap_or_default();
        if !text.split_once(' ').is_some_and(|(hash, _)| files_of(copies, hash).exists()) {
            let _ = fs::remove_file(memo);
        }
    }
}
