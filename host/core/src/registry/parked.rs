//! Lets `toolbay status` see that a toolkit is parked in another process, such as a running server.
//!
//! That host leaves a note in the cache, and holds a lock for as long as it is true. The lock is on a file
//! beside the note, as Windows lets nobody else read a locked file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use toolbay_root::{Isolation, Root};
use toolbay_system::{append_privately, open_for_locking, sha256};

use super::entry::Entry;
use crate::load::PARKED;

/// Why the toolkit `name` is parked, here or elsewhere. If it is here, this also tells other processes.
pub(super) fn cause(root: &Root, name: &str, entry: &mut Entry) -> Option<String> {
    let held = entry.parked_lock.take();
    let toolkit = entry.toolkit.as_ref()?;
    let start_options = &toolkit.spec.start_options;
    if start_options.isolation == Isolation::None {
        return None;
    }
    let cache = start_options.plugin.file()?.copy.cache_folder();
    let note = || {
        let key = [root.path().as_os_str().as_encoded_bytes(), b"\0", name.as_bytes()].concat();
        cache.join(PARKED).join(sha256(&key))
    };

    let Some(cause) = toolkit.parked() else {
        drop(held);
        return entry.parked_elsewhere.get_or_init(|| read_note(&note())).clone();
    };
    // The note only informs, so a failure to write it costs nothing more.
    entry.parked_lock = held.or_else(|| write_note(&cache.join(PARKED), &note(), &cause).ok());
    Some(cause)
}

fn read_note(note: &Path) -> Option<String> {
    let lock = File::open(note.with_extension("lock")).ok()?;
    let is_held = lock.try_lock_shared().is_err();
    if is_held { fs::read_to_string(note).ok() } else { None }
}

/// Returns the lock to hold.
fn write_note(folder: &Path, note: &Path, cause: &str) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let lock = open_for_locking(&note.with_extension("lock"))?;
    lock.try_lock()?;
    let _ = fs::remove_file(note);
    write!(append_privately(note)?, "in the host with process id {}, {cause}", std::process::id())?;
    Ok(lock)
}
