//! The files that say what a root runs, read so that an install is never seen half done.

use std::path::PathBuf;

use toolbay_system::sha256;

use super::Lock;
use crate::{Error, Isolation, Root, read_text};

/// The texts of those files.
#[derive(Clone, Default, PartialEq)]
pub struct Texts {
    /// Of `config.toml`.
    pub settings: String,
    /// Of `.env`.
    pub variables: String,
    /// Of `toolbay.lock`.
    pub lock: String,
}

/// A root as an install would leave it, for a host to try.
#[derive(Clone)]
pub struct Proposal {
    /// In place of the root's own.
    pub texts: Texts,
    /// The new build's hash.
    pub build: String,
    /// Where its files are until it is installed.
    pub folder: PathBuf,
    /// How it is to run.
    pub isolation: Isolation,
}

/// The folder with a folder for each installed build.
pub fn installed_folder(root: &Root) -> PathBuf {
    root.private().join("installed")
}

/// An install changes both the settings and the lock file, and only one can be replaced at a time. So it
/// first writes the new settings here, under a name that fits only the old settings with the new lock file.
pub fn staged_settings(root: &Root, old_settings: &str, new_lock: &str) -> PathBuf {
    installed_folder(root).join(format!(".settings-{}", sha256([old_settings, "\0", new_lock].concat().as_bytes())))
}

impl Texts {
    /// A missing file is empty.
    pub fn read(root: &Root) -> Result<Self, Error> {
        // In the reverse of the order in which an install writes them.
        let lock = read_text(&root.lock_file())?;
        let mut settings = read_text(&root.settings())?;
        if !lock.is_empty() {
            let staged = read_text(&staged_settings(root, &settings, &lock))?;
            // If none is staged, an install may have just put it in place.
            settings = if staged.is_empty() { read_text(&root.settings())? } else { staged };
        }
        Ok(Self { settings, variables: read_text(&root.variables())?, lock })
    }

    /// `root` names the file in an error.
    pub fn parse_lock(&self, root: &Root) -> Result<Lock, Error> {
        Lock::parse(&self.lock, root)
    }
}
