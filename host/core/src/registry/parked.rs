//! Lets `toolbay status` see that a toolkit is parked in another process, such as a running server.
//!
//! That host leaves a note in the cache, and holds a lock for as long as it is true. The lock is on a file
//! beside the note, as Windows lets nobody else read a locked file.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::Registry;
use crate::load::copies::PARKED;
use crate::load::hash::sha256;
use crate::os;

impl Registry {
    /// Why `toolkit` is parked, here or elsewhere.
    pub(super) fn parked(&mut self, toolkit: &str) -> Option<String> {
        let backend = &self.toolkits.get(toolkit)?.instance.backend;
        let path = backend.as_native().is_none().then(|| self.note(toolkit))??;
        let lock = path.with_extension("lock");
        let Some(cause) = backend.parked() else {
            File::open(lock).ok()?.try_lock_shared().err()?;
            return fs::read_to_string(path).ok();
        };
        // The note only informs, so a failure to write it costs nothing more.
        let write = || {
            let lock = fs::create_dir_all(path.parent()?).and_then(|()| os::lock_file(&lock)).ok()?;
            lock.try_lock().ok()?;
            let _ = fs::remove_file(&path);
            let mut note = os::append_privately(&path).ok()?;
            write!(note, "in the host with process id {}, {cause}", std::process::id()).ok().map(|()| lock)
        };
        let held = &mut self.toolkits.get_mut(toolkit)?.parked_note;
        *held = held.take().or_else(write);
        Some(cause)
    }

    fn note(&self, toolkit: &str) -> Option<PathBuf> {
        let key = [self.sources.root.path().as_os_str().as_encoded_bytes(), b"\0", toolkit.as_bytes()].concat();
        Some(self.plugins.cache_folder().ok()?.join(PARKED).join(sha256(&key)))
    }
}
