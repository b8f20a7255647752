//! Writes files so that a crash or a loss of power leaves none half written.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use tempfile::{NamedTempFile, TempDir};
pub(crate) use toolbay_system::{Access, sync_folder};

use crate::error::{Result, io};

/// An empty folder in the system's temporary folder, which is removed on drop.
pub(crate) fn temp_folder() -> Result<TempDir> {
    tempfile::tempdir().map_err(io("make a folder in", &std::env::temp_dir()))
}

/// Creates a file with its folders, and waits until it is on disk. The file must not exist.
#[cfg_attr(not(unix), allow(unused_variables, reason = "only Unix has such a bit"))]
pub(crate) fn create(path: &Path, bytes: &[u8], executable: bool) -> Result<()> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o755 } else { 0o644 });
    let write = || {
        fs::create_dir_all(parent_folder(path))?;
        let mut file = options.open(path)?;
        file.write_all(bytes)?;
        file.sync_all()
    };
    write().map_err(io("write", path))
}

/// Creates a file that only this user can read, and never replaces one.
pub(crate) fn create_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        fs::create_dir_all(parent_folder(path))?;
        let mut draft = NamedTempFile::new_in(parent_folder(path))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(path)?;
        Ok(())
    };
    write().map_err(io("write", path))
}

/// Replaces a file, or what it links to, whole or not at all.
pub(crate) fn replace(path: &Path, bytes: &[u8], access: Access<'_>) -> Result<()> {
    toolbay_system::replace_file(path, bytes, access).map_err(io("write", path))
}

/// Like [`replace`], and writes CRLF line ends if the old file has them.
pub(crate) fn replace_text(path: &Path, text: &str, access: Access<'_>) -> Result<()> {
    let has_crlf = fs::read(path).is_ok_and(|old| old.windows(2).any(|pair| pair == b"\r\n"));
    let text = if has_crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
    replace(path, text.as_bytes(), access)
}

fn parent_folder(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}
