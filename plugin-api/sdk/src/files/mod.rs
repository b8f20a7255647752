//! Files that people and other programs use too. It needs the feature `files`.
//!
//! ```
//! use toolbay_plugin::files::Replacement;
//!
//! # let path = std::env::temp_dir().join(format!("toolbay-doc-{}.txt", std::process::id()));
//! let replacement = Replacement::of(&path)?;
//! let old = replacement.read()?;
//! replacement.commit(&[&old, b"One more line.\n"])?;
//! # assert_eq!(std::fs::read(&path)?, b"One more line.\n");
//! # std::fs::remove_file(path)?;
//! # Ok::<_, std::io::Error>(())
//! ```

mod replacement;
#[cfg(unix)]
#[path = "unix.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use unicode_normalization::UnicodeNormalization;

pub use self::replacement::Replacement;

/// `path`, from `folder`, with each name as it is stored. `é` may be stored as one character or as two, and a model
/// cannot see which. It checks nothing else, so pass the result to [`Context::path`](crate::Context::path).
pub fn as_stored(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut stored = PathBuf::new();
    for name in path.as_ref() {
        match other_spelling(&folder.join(&stored), name) {
            Some(spelling) => stored.push(spelling),
            None => stored.push(name),
        }
    }
    stored
}

fn other_spelling(folder: &Path, name: &OsStr) -> Option<OsString> {
    if name.is_ascii() || folder.join(name).symlink_metadata().is_ok() {
        return None;
    }
    let name = name.to_str()?;
    let mut names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
    names.find(|stored| stored.to_str().is_some_and(|stored| stored.nfc().eq(name.nfc())))
}

/// Renames `from` to `to`, both within `folder`, and waits until that is on disk. It never replaces what is at `to`.
pub fn rename(folder: &Dir, from: &Path, to: &Path) -> io::Result<()> {
    let (from_folder, from_name) = open_parent(folder, from)?;
    let (to_folder, to_name) = open_parent(folder, to)?;
    system::rename_to_new(&from_folder, from_name, &to_folder, to_name)?;
    system::sync(&to_folder)?;
    system::sync(&from_folder)
}

/// Makes the folders above `path` within `folder`, and waits until they are on disk.
pub fn make_parents(folder: &Dir, path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|parent| !parent.as_os_str().is_empty() && !folder.is_dir(parent)) else {
        return Ok(());
    };
    make_parents(folder, parent)?;
    folder.create_dir_all(parent)?;
    system::sync(&open_parent(folder, parent)?.0)
}

fn open_parent<'a>(folder: &Dir, path: &'a Path) -> io::Result<(Dir, &'a OsStr)> {
    let name = path.file_name().ok_or(io::ErrorKind::InvalidInput)?;
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    Ok((folder.open_dir(parent.unwrap_or(Path::new(".")))?, name))
}
