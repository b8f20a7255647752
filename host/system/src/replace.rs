//! The one way in which the host replaces a file. A crash or a loss of power leaves the old content or the new.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Who may read a file that is replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access<'a> {
    /// Whoever could read the old file, or whom the umask allows if there is none.
    Unchanged,
    /// Only this user.
    Private,
    /// The same, and the draft that a crash may leave is in this other folder, wherever that can be.
    PrivateWithDraftIn(&'a Path),
}

/// Replaces the file at `path`, or what it links to, and waits until that is on disk. It makes missing folders.
pub fn replace_file(path: &Path, bytes: &[u8], access: Access<'_>) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut draft =
        new_draft(if let Access::PrivateWithDraftIn(other) = access { other } else { folder }, &path, access)?;
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_all()?;
    match draft.persist(&path) {
        Err(failed)
            if failed.error.kind() == ErrorKind::CrossesDevices && matches!(access, Access::PrivateWithDraftIn(_)) =>
        {
            replace_file(&path, bytes, Access::Private)
        }
        Err(failed) => Err(failed.error),
        Ok(_) => sync_folder(folder),
    }
}

/// Makes a folder's entries survive a loss of power.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

#[cfg(unix)]
fn new_draft(folder: &Path, path: &Path, access: Access<'_>) -> io::Result<NamedTempFile> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let old = path.metadata().ok();
    let mode = if access == Access::Unchanged && old.is_none() { 0o666 } else { 0o600 };
    let draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
    let Some(old) = old else { return Ok(draft) };
    // Under `sudo`, the file would become root's. Only root may give one away, but others may give it a group.
    let _ = fchown(draft.as_file(), None, Some(old.gid()));
    let _ = fchown(draft.as_file(), Some(old.uid()), None);
    if access == Access::Unchanged {
        // An ACL is one of these, and the draft may have inherited its folder's.
        let _ = xattr::remove(draft.path(), "system.posix_acl_access");
        for name in xattr::list(path).into_iter().flatten() {
            let copied =
                xattr::get(path, &name).and_then(|value| xattr::set(draft.path(), &name, &value.unwrap_or_default()));
            if name.as_encoded_bytes().starts_with(b"system.") {
                copied?;
            }
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok(draft)
}

#[cfg(not(unix))]
fn new_draft(folder: &Path, _: &Path, _: Access<'_>) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
}
