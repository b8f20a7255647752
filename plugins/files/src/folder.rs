//! The folder that the tools may not leave.
//!
//! A path is first resolved by name, for a clear error. It is then opened through the folder's handle, so that a
//! link which is swapped in meanwhile still leads nowhere else.

use std::io::ErrorKind;
use std::path::Component;

use cap_std::fs::{Dir, File};
use toolbay_plugin::files::as_stored;
use toolbay_plugin::prelude::*;

/// It holds the host's settings and secrets.
pub const PRIVATE: &str = ".toolbay";

pub struct Folder {
    pub dir: Dir,
    /// Absolute, and without links.
    pub path: PathBuf,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let path = dunce::canonicalize(path)?;
            std::io::Result::Ok(Self { dir: Dir::open_ambient_dir(&path, cap_std::ambient_authority())?, path })
        };
        open().with_context(|| format!("cannot open {}, which is the setting `folder`", path.display()))
    }

    /// Where `given` leads, from this folder and with no link in it. It need not exist.
    pub fn resolve(&self, given: &str) -> Result<PathBuf> {
        ensure!(
            !given.starts_with("~/") || self.dir.exists("~"),
            "`{given}` starts with ~, which is not expanded; give a path inside the working folder"
        );
        let mut resolved = self.path.clone();
        for part in as_stored(&self.path, given).components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => resolved.push(part),
            }
            // The folder's own path has no links.
            if self.path.starts_with(&resolved) {
                continue;
            }
            // On Windows a file has a short name too, such as `TOOLBA~1`.
            if resolved.is_symlink() || (cfg!(windows) && resolved.exists()) {
                resolved = dunce::canonicalize(&resolved).with_context(|| format!("`{given}` is a broken link"))?;
            }
        }
        self.inside(&resolved, given)
    }

    /// As [`resolve`](Self::resolve), but a link at its end stands for itself.
    pub fn resolve_entry(&self, given: &str) -> Result<PathBuf> {
        let path = Path::new(given);
        let (Some(parent), Some(name)) = (path.parent().and_then(Path::to_str), path.file_name()) else {
            bail!("`{given}` names no file; give its path with its name");
        };
        let parent = self.path.join(self.resolve(parent)?);
        self.inside(&parent.join(as_stored(&parent, name)), given)
    }

    /// The absolute form of a path that was resolved.
    pub fn real(&self, resolved: &Path) -> PathBuf {
        self.path.join(resolved).components().collect()
    }

    fn inside(&self, resolved: &Path, given: &str) -> Result<PathBuf> {
        let Ok(inside) = resolved.strip_prefix(&self.path) else {
            bail!("`{given}` is outside the working folder; give a path inside it, such as \".\"");
        };
        ensure!(!has_part(inside, PRIVATE), "`{given}` is inside {PRIVATE}/, which tools may not touch");
        Ok(if inside.as_os_str().is_empty() { ".".into() } else { inside.to_owned() })
    }

    /// Opens a regular file. Opening a pipe would wait for ever.
    pub fn open_file(&self, path: &Path, given: &str) -> Result<File> {
        let metadata = match self.dir.metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("there is no `{given}`; look for it with find_files and a glob such as \"*name*\"")
            }
            metadata => metadata.with_context(|| format!("cannot read `{given}`"))?,
        };
        ensure!(
            metadata.is_file(),
            "`{given}` is {}, not a file",
            if metadata.is_dir() { "a folder" } else { "a device, a pipe or a socket" }
        );
        self.dir.open(path).with_context(|| format!("cannot read `{given}`"))
    }
}

/// Some file systems ignore case, and Windows also the dots and spaces that end a name.
fn has_part(path: &Path, name: &str) -> bool {
    path.iter().any(|part| part.to_string_lossy().trim_end_matches(['.', ' ']).eq_ignore_ascii_case(name))
}
