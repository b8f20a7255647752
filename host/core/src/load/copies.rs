//! Private copies of plugins, named by their content.
//!
//! Writing to a loaded library crashes the process, and opening a path again gives the old code.
//! So the file that the user placed is never the one that is loaded.
//!
//! Processes share the cache. Each holds a shared lock on every copy that it uses, and on the
//! cache while it makes one; pruning takes them exclusively.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use super::discover::SourceFile;
use super::memo::{self, Memo};
use crate::os;

const LOCK: &str = "lock";
const FILES: &str = "files";
/// How long it is remembered that a build has been tried in a child.
const MARKS_LAST: std::time::Duration = std::time::Duration::from_secs(90 * 24 * 3600);

pub(crate) struct Copies {
    named: Option<PathBuf>,
    /// Made on first use: a host with only built-in toolkits needs none.
    folder: OnceLock<Result<PathBuf, String>>,
}

pub(crate) struct PrivateCopy {
    folder: PathBuf,
    hash: String,
    /// It did not exist before, so it may have replaced one that nobody needs now.
    pub(crate) is_new: bool,
    _in_use: File,
}

impl PrivateCopy {
    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn hash(&self) -> &str {
        &self.hash
    }
}

impl Copies {
    pub(crate) fn new(named: Option<PathBuf>) -> Self {
        Self { named, folder: OnceLock::new() }
    }

    /// Uses `named`, `TOOLBAY_CACHE_DIR` or the user's cache folder; failing the last, a temporary one.
    fn choose_folder(&self) -> Result<PathBuf, String> {
        let prepare = |base: PathBuf| {
            let folder = base.join("copies");
            os::private_folder(&folder).and_then(|()| dunce::canonicalize(&folder)).map_err(|error| {
                format!(
                    "cannot keep private copies in {}: {error}; set TOOLBAY_CACHE_DIR to a folder of your own",
                    folder.display()
                )
            })
        };
        let named = self
            .named
            .clone()
            .or_else(|| std::env::var_os("TOOLBAY_CACHE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from));
        match named {
            Some(base) => prepare(base),
            None => dirs::cache_dir()
                .and_then(|cache| prepare(cache.join("toolbay")).ok())
                .map_or_else(|| prepare(std::env::temp_dir().join(format!("toolbay-{}", os::user_id()))), Ok),
        }
    }

    fn copies(&self) -> Result<&PathBuf, String> {
        self.folder.get_or_init(|| self.choose_folder()).as_ref().map_err(Clone::clone)
    }

    /// The folder that holds the copies, and the host's other notes.
    pub(crate) fn cache_folder(&self) -> Result<PathBuf, String> {
        self.copies().map(|copies| copies.parent().unwrap_or(copies).to_owned())
    }

    pub(crate) fn copy(&self, files: &[SourceFile]) -> Result<PrivateCopy, String> {
        let cache = self.copies()?;
        let failed = |error| format!("cannot copy it to {}: {error}", cache.display());
        let (_no_pruning, memo) = (hold(cache).map_err(failed)?, Memo::of(cache, files));
        let (hash, is_new) = match memo.recall() {
            Some(hash) => (hash, false),
            None => copy_into(cache, files, hash(files)?).inspect(|(hash, _)| memo.keep(hash)).map_err(failed)?,
        };
        let _in_use = share(&cache.join(&hash)).map_err(failed)?;
        Ok(PrivateCopy { folder: files_of(cache, &hash), hash, is_new, _in_use })
    }

    /// Removes the copies that no process uses. What cannot be removed now is left for next time.
    pub(crate) fn prune(&self) {
        let Some(Ok(cache)) = self.folder.get() else { return };
        let Some(_alone) = lock_file(cache).ok().filter(|lock| lock.try_lock().is_ok()) else {
            return;
        };
        for mark in cache.with_file_name("probed").read_dir().into_iter().flatten().flatten() {
            if mark
                .metadata()
                .and_then(|mark| mark.modified())
                .is_ok_and(|made| made.elapsed().is_ok_and(|age| age > MARKS_LAST))
            {
                let _ = fs::remove_file(mark.path());
            }
        }
        for entry in cache.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !entry.ends_with(memo::FOLDER) && lock_file(&entry).is_ok_and(|lock| lock.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry);
            }
        }
        memo::prune(cache);
    }
}

/// Keeps the cache from being pruned.
fn hold(cache: &Path) -> io::Result<File> {
    // A cache cleaner may have removed it since the host started.
    if !cache.is_dir() {
        os::private_folder(cache)?;
    }
    share(cache)
}

/// Makes sure of a whole copy. Returns its hash, and whether it is new.
fn copy_into(cache: &Path, files: &[SourceFile], hash: String) -> io::Result<(String, bool)> {
    let is_whole = |hash: &str| {
        digest(files, |file| File::open(files_of(cache, hash).join(&file.name)), None).is_ok_and(|found| found == hash)
    };
    if is_whole(&hash) {
        return Ok((hash, false));
    }
    let draft = tempfile::tempdir_in(cache)?;
    // The source may have changed since it was hashed: what was copied is what counts.
    let hash = digest(files, |file| File::open(&file.path), Some(&draft.path().join(FILES)))?;
    let entry = cache.join(&hash);
    if fs::rename(draft.path(), &entry).is_err() && !is_whole(&hash) {
        fs::remove_dir_all(&entry)?;
        fs::rename(draft.path(), &entry)?;
    }
    Ok((hash, true))
}

pub(super) fn files_of(cache: &Path, hash: &str) -> PathBuf {
    cache.join(hash).join(FILES)
}

fn share(folder: &Path) -> io::Result<File> {
    lock_file(folder).and_then(|lock| lock.lock_shared().map(|()| lock))
}

fn lock_file(folder: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(folder.join(LOCK))
}

/// Hashes names and contents, and writes the files to `target` on the way.
fn digest(
    files: &[SourceFile],
    open: impl Fn(&SourceFile) -> io::Result<File>,
    target: Option<&Path>,
) -> io::Result<String> {
    let (mut whole, mut buffer) = (TreeHash::default(), vec![0; 128 << 10]);
    for file in files {
        let (mut source, mut content) = (open(file)?, Sha256::new());
        let create = |path: PathBuf| {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            os::create_new(&path, file.stamp.executable)
        };
        let mut copy = target.map(|target| create(target.join(&file.name))).transpose()?;
        while let count @ 1.. = source.read(&mut buffer)? {
            content.update(&buffer[..count]);
            copy.as_mut().map_or(Ok(()), |copy| copy.write_all(&buffer[..count]))?;
        }
        whole.add(&file.name, file.stamp.executable, &hex(&content.finalize()));
    }
    Ok(whole.finish())
}

pub(crate) fn hash(files: &[SourceFile]) -> Result<String, String> {
    digest(files, |file| File::open(&file.path), None).map_err(|error| format!("cannot read it: {error}"))
}

/// The hash of a plugin's files. Lock files hold it, so it never changes.
#[derive(Default)]
pub struct TreeHash(Sha256);

impl TreeHash {
    /// Adds a file by the hex of its SHA-256. Files come in the order of their paths, compared part by part.
    pub fn add(&mut self, name: &Path, executable: bool, content: &str) {
        self.0.update(name.iter().map(|part| part.as_encoded_bytes()).collect::<Vec<_>>().join(&b'/'));
        self.0.update([0, u8::from(executable)]);
        self.0.update(content);
    }

    /// In hex.
    pub fn finish(self) -> String {
        hex(&self.0.finalize())
    }
}

/// In hex.
pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
