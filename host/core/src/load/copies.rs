//! Private copies of plugins, named by their content.
//!
//! Writing to a loaded library crashes the process, and opening a path again gives the old code.
//! So the file that the user placed is never the one that is loaded.
//!
//! Processes share the cache. Each holds a shared lock on every copy that it uses, and on the
//! cache while it makes one; pruning takes them exclusively.
//!
//! Copies are in `TOOLBAY_CACHE_DIR`, or else in the user's cache folder, which no other user may be able to replace.
//! Whenever a new one is made, those that no process uses are removed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

use toolbay_root::plugin::discover::SourceFile;
use toolbay_root::plugin::{LoadError, digest, hash};
use toolbay_system::locks::Mutex;
use toolbay_system::{Stamp, entries_of, expand_home, open_for_locking, private_folder};

use super::memo::{self, FILES, Memo, files_of};
use crate::os;

/// The folders of the cache: the copies, the marks of builds that were tried, and the notes of parked toolkits.
pub(crate) const COPIES: &str = "copies";
pub(crate) const PROBED: &str = "probed";
pub(crate) const PARKED: &str = "parked";

const LOCK: &str = "lock";
/// How long it is remembered that a build has been tried in a child.
const MARKS_LAST: std::time::Duration = std::time::Duration::from_secs(90 * 24 * 3600);

pub(crate) struct Copies {
    named: Option<PathBuf>,
    /// Made on first use: a host with only built-in toolkits needs none.
    folder: OnceLock<Result<PathBuf, LoadError>>,
}

pub(crate) struct PrivateCopy {
    cache: PathBuf,
    folder: PathBuf,
    hash: String,
    /// It did not exist before, so it may have replaced one that nobody needs now.
    pub(crate) is_new: bool,
    in_use: Arc<File>,
}

impl PrivateCopy {
    /// The folder that holds the copies, and the host's other notes.
    pub(crate) fn cache_folder(&self) -> &Path {
        &self.cache
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn hash(&self) -> &str {
        &self.hash
    }

    /// For a copy that this process has loaded. Windows cannot remove such a library, so pruning would leave half a copy.
    pub(crate) fn keep_while_mapped(&self) {
        if cfg!(windows) {
            std::mem::forget(self.in_use.try_clone());
        }
    }
}

impl Copies {
    pub(crate) fn new(named: Option<PathBuf>) -> Self {
        Self { named, folder: OnceLock::new() }
    }

    /// The folder that the app or `TOOLBAY_CACHE_DIR` names, or else the user's. In a container, every folder that can be
    /// written may be open to all, so one that is named may be.
    fn choose_folder(&self) -> Result<PathBuf, LoadError> {
        let variable = std::env::var_os("TOOLBAY_CACHE_DIR").filter(|path| !path.is_empty());
        if let Some(named) = self.named.clone().or(variable.map(|path| expand_home(path.into()))) {
            return prepare(&named);
        }
        let unsafe_cache = |folder, cause: &str| LoadError::UnsafeCache { folder, cause: cause.to_owned() };
        let cache = dirs::cache_dir().ok_or_else(|| unsafe_cache("~/.cache".into(), "this user has no home folder"))?;
        let folder = prepare(&cache.join("toolbay"))?;
        if os::can_be_swapped(&folder) {
            return Err(unsafe_cache(folder, "another user could replace it"));
        }
        Ok(folder)
    }

    pub(super) fn copy(&self, files: &[SourceFile]) -> Result<PrivateCopy, LoadError> {
        let copies = self.folder.get_or_init(|| self.choose_folder()).as_ref().map_err(Clone::clone)?;
        let failed = |error: io::Error| LoadError::Copy { folder: copies.clone(), cause: error.to_string() };
        let _no_pruning = hold(copies).map_err(failed)?;
        let memo = Memo::of(copies, files);
        let (hash, is_new) = match memo.recall() {
            Some(hash) => (hash, false),
            None => {
                let (hash, is_new) = copy_into(copies, files, hash(files)?).map_err(failed)?;
                memo.keep(&hash);
                (hash, is_new)
            }
        };
        let in_use = share_with_other_hosts(&copies.join(&hash)).map_err(failed)?;
        os::keep_descriptors_free(&*in_use);
        let cache = copies.parent().unwrap_or(copies).to_owned();
        Ok(PrivateCopy { cache, folder: files_of(copies, &hash), hash, is_new, in_use })
    }

    /// Removes the copies that no process uses. What cannot be removed now is left for next time.
    pub(crate) fn prune(&self) {
        let Some(Ok(copies)) = self.folder.get() else { return };
        let Some(_alone) = lock_alone(copies) else { return };
        for mark in entries_of(&copies.with_file_name(PROBED)) {
            let made = mark.metadata().and_then(|metadata| metadata.modified());
            if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > MARKS_LAST)) {
                let _ = fs::remove_file(&mark).or_else(|_| fs::remove_dir_all(&mark));
            }
        }
        for copy in entries_of(copies) {
            let is_unused = !copy.ends_with(memo::FOLDER) && lock_alone(&copy).is_some();
            if is_unused {
                let _ = fs::remove_dir_all(copy);
            }
        }
        memo::prune(copies);
    }
}

/// Makes the folder of copies in `cache`, which must be this user's alone.
fn prepare(cache: &Path) -> Result<PathBuf, LoadError> {
    let folder = cache.join(COPIES);
    let prepared = private_folder(&folder).and_then(|()| dunce::canonicalize(&folder));
    prepared.map_err(|error| LoadError::UnsafeCache { folder, cause: error.to_string() })
}

/// `None` if another process holds the folder.
fn lock_alone(folder: &Path) -> Option<File> {
    let lock = lock_file(folder).ok()?;
    lock.try_lock().ok()?;
    Some(lock)
}

/// Keeps the copies from being pruned.
fn hold(copies: &Path) -> io::Result<File> {
    // A cache cleaner may have removed it since the host started.
    if !copies.is_dir() {
        private_folder(copies)?;
    }
    share(copies)
}

/// Makes sure of a whole copy. Returns its hash, and whether it is new.
fn copy_into(copies: &Path, files: &[SourceFile], hash: String) -> io::Result<(String, bool)> {
    let is_whole = |hash: &str| {
        digest(files, |file| File::open(files_of(copies, hash).join(&file.name)), None).is_ok_and(|found| found == hash)
    };
    if is_whole(&hash) {
        return Ok((hash, false));
    }
    let draft = tempfile::tempdir_in(copies)?;
    // The source may have changed since it was hashed: what was copied is what counts.
    let hash = digest(files, |file| File::open(&file.path), Some(&draft.path().join(FILES)))?;
    let entry = copies.join(&hash);
    if fs::rename(draft.path(), &entry).is_err() && !is_whole(&hash) {
        fs::remove_dir_all(&entry)?;
        fs::rename(draft.path(), &entry)?;
    }
    Ok((hash, true))
}

fn share(folder: &Path) -> io::Result<File> {
    let lock = lock_file(folder)?;
    lock.lock_shared()?;
    Ok(lock)
}

/// The same, with one descriptor for all the hosts of this process.
fn share_with_other_hosts(folder: &Path) -> io::Result<Arc<File>> {
    static HELD: Mutex<BTreeMap<PathBuf, Weak<File>>> = Mutex::new(BTreeMap::new());
    let lock = Arc::new(share(folder)?);
    // A `fork` may have left it held.
    let Some(mut held) = HELD.try_lock() else { return Ok(lock) };
    held.retain(|_, file| file.strong_count() > 0);
    let stamp = |file: &File| file.metadata().ok().map(|facts| Stamp::of(&facts));
    // The cache may have been deleted since.
    let same = held.get(folder).and_then(Weak::upgrade).filter(|file| stamp(file) == stamp(&lock));
    Ok(same.unwrap_or_else(|| {
        held.insert(folder.to_owned(), Arc::downgrade(&lock));
        lock
    }))
}

fn lock_file(folder: &Path) -> io::Result<File> {
    open_for_locking(&folder.join(LOCK))
}
