//! Tells whether a file has changed, without reading it.

use std::fs::Metadata;
use std::time::{Duration, SystemTime};

/// What changes whenever a file does. On Unix, that holds even if a copy keeps its size and its modification time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// In bytes.
    pub size: u64,
    modified: Option<SystemTime>,
    /// Its device and inode.
    identity: (u64, u64),
    /// The time of its last change, which no program can set.
    changed: Option<SystemTime>,
    /// By its owner.
    pub executable: bool,
}

impl Stamp {
    /// Of the file that has this `metadata`.
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;

        let changed =
            u64::try_from(metadata.ctime()).map(|seconds| Duration::new(seconds, metadata.ctime_nsec() as u32));
        Self {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            identity: (metadata.dev(), metadata.ino()),
            changed: changed.ok().and_then(|changed| SystemTime::UNIX_EPOCH.checked_add(changed)),
            executable: metadata.mode() & 0o100 != 0,
        }
    }

    /// Of the file that has this `metadata`.
    #[cfg(windows)]
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            identity: (0, 0),
            changed: None,
            executable: false,
        }
    }

    /// Whether the next change is sure to give another stamp. Some file systems count in seconds.
    pub fn is_settled(&self) -> bool {
        self.changed.is_some_and(|changed| changed.elapsed().is_ok_and(|age| age > Duration::from_secs(2)))
    }
}
