//! A file that exists only so that a mount can cover its name.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::identity::Identity;
use crate::paths::start_of;

/// Removing the file would take the cover from every sandbox. So each holds a shared lock, and the last removes it.
#[derive(Debug)]
pub(crate) struct Placeholder {
    path: PathBuf,
    file: File,
}

impl Placeholder {
    /// Makes the file, or shares it. `None` if there is one with other content, which needs no placeholder.
    pub(super) fn hold(path: &Path, content: &str) -> io::Result<Option<Self>> {
        for _ in 0..100 {
            if path.symlink_metadata().is_err() {
                create(path, content)?;
            }
            if path.symlink_metadata().is_ok() && start_of(path, 16) != content {
                return Ok(None);
            }
            // Its last holder may be removing it just now.
            if let Ok(file) = File::open(path)
                && file.try_lock_shared().is_ok()
                && Identity::at(path) == Some(Identity::of(&file.metadata()?))
            {
                return Ok(Some(Self { path: path.to_owned(), file }));
            }
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        Err(io::Error::other("another process keeps it locked"))
    }
}

/// It appears with its content, as another program may read it at any moment.
#[cfg(target_os = "linux")]
fn create(path: &Path, content: &str) -> io::Result<()> {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    let readable = fs::Permissions::from_mode(0o644);
    let mut draft = tempfile::Builder::new().permissions(readable).tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(content.as_bytes())?;
    match draft.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

#[cfg(not(target_os = "linux"))]
fn create(_path: &Path, _content: &str) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        let is_still_there = self.file.metadata().is_ok_and(|own| Identity::at(&self.path) == Some(Identity::of(&own)));
        if self.file.try_lock().is_ok() && is_still_there {
            let _ = fs::remove_file(&self.path);
        }
    }
}
