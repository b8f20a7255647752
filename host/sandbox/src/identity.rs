//! Tells a file from one that has taken its place.

use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

#[derive(Debug, PartialEq)]
pub(crate) struct Identity {
    inode: u64,
    created: Option<SystemTime>,
}

impl Identity {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self { inode, created: metadata.created().ok() }
    }

    pub(crate) fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&path.symlink_metadata().ok()?))
    }
}
