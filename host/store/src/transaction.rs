//! Changes a root in one step.
//!
//! A build's folder is named by its hash and never changes, and a host loads only what the lock file
//! names. So all is put in place first, and replacing the lock file is the one step that counts.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use toolbay::internal::{self, Lock, Paths, Texts};
use toolbay::{Isolation, Root};

use crate::error::{Error, Result, io};

const HEADING: &str =
    "# Written by `toolbay install`. Keep it in version control: a bare `toolbay install` restores it.\n";

/// The sole right to change a root's installed plugins, until it is dropped.
pub(crate) struct Transaction<'a> {
    root: &'a Root,
    paths: Paths,
    before: Texts,
    /// What `commit` writes.
    pub(crate) texts: Texts,
    pub(crate) lock: Lock,
    _alone: File,
}

impl<'a> Transaction<'a> {
    /// Waits for any other, and finishes what a killed one left.
    pub(crate) fn begin(root: &'a Root) -> Result<Self> {
        let paths = Paths::of(root);
        let alone = fs::create_dir_all(&paths.installed).and_then(|()| File::create(paths.installed.join(".lock")));
        let alone = alone.and_then(|file| file.lock().map(|()| file)).map_err(io("lock", &paths.installed))?;
        let texts = Texts::read(root)?;
        if texts.settings != internal::read_text(&root.settings())? {
            replace_text(&root.settings(), &texts.settings, false)?;
        }
        let transaction =
            Self { root, paths, before: texts.clone(), lock: texts.parse_lock(root)?, texts, _alone: alone };
        transaction.remove_drafts();
        Ok(transaction)
    }

    /// An empty folder for a plugin's files, on the same file system as their final place.
    pub(crate) fn draft(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.paths.installed).map_err(io("make a folder in", &self.paths.installed))
    }

    pub(crate) fn folder_of(&self, build: &str) -> PathBuf {
        self.paths.installed.join(build)
    }

    pub(crate) fn has_whole(&self, build: &str) -> bool {
        internal::hash_folder(&self.folder_of(build)).is_ok_and(|hash| hash == build)
    }

    /// Moves a build to its place.
    pub(crate) fn add(&self, build: &str, draft: &Path) -> Result<()> {
        let folder = self.folder_of(build);
        if self.has_whole(build) {
            return Ok(());
        }
        let _ = fs::remove_dir_all(&folder);
        // A temporary folder is private, and a server may run as another user.
        let moved = self.paths.installed.metadata().and_then(|above| fs::set_permissions(draft, above.permissions()));
        moved
            .and_then(|()| sync(draft))
            .and_then(|()| fs::rename(draft, &folder))
            .and_then(|()| sync(&self.paths.installed))
            .map_err(io("write", &folder))
    }

    pub(crate) fn set_isolation(&self, build: &str, isolation: Isolation) -> Result<()> {
        if internal::consent(self.root, build) == isolation {
            return Ok(());
        }
        let file = internal::consent_file(self.root, build)?;
        match isolation {
            Isolation::Sandbox => fs::remove_file(&file).map_err(io("remove", &file)),
            weaker => replace(&file, weaker.to_string().as_bytes(), true),
        }
    }

    /// The texts as they would be after `commit`.
    pub(crate) fn proposed(&self) -> Result<Texts> {
        let mut document = toml_edit::ser::to_document(&self.lock)
            .map_err(|error| Error::Invalid(format!("cannot write the lock file: {error}")))?;
        // One table a plugin, and one line a key, which merges well.
        let mut plugins = std::mem::take(&mut document["plugins"]).into_table().unwrap_or_default();
        for (_, plugin) in plugins.iter_mut() {
            let mut table = std::mem::take(plugin).into_table().unwrap_or_default();
            if let Some(previous) = table.remove("previous").and_then(|previous| previous.into_table().ok()) {
                table["previous"] = previous.into();
            }
            *plugin = table.into();
        }
        plugins.set_implicit(true);
        document["plugins"] = plugins.into();
        Ok(Texts { lock: format!("{HEADING}{document}"), ..self.texts.clone() })
    }

    /// Asking a person takes time, in which they may have edited a file.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        if Texts::read(self.root)? == self.before {
            return Ok(());
        }
        Err(Error::Unfit("the settings changed meanwhile, so nothing was; run the command again".to_owned()))
    }

    pub(crate) fn commit(self) -> Result<()> {
        let (after, settings) = (self.proposed()?, self.root.settings());
        self.check_unchanged()?;
        replace(&self.paths.installed.join(".gitignore"), b"*\n", false)?;
        if after.variables != self.before.variables {
            self.ignore_variables()?;
            replace_text(&self.paths.variables, &after.variables, true)?;
        }
        let is_edited = after.settings != self.before.settings;
        if is_edited {
            // Blank settings would read as none staged.
            replace(
                &self.paths.staged_settings(&self.before.settings, &after.lock),
                (after.settings.clone() + "\n").as_bytes(),
                true,
            )?;
        }
        replace(&self.paths.lock, after.lock.as_bytes(), false)?;
        // It has happened. If this fails, hosts read the staged settings until the next transaction.
        if !is_edited || replace_text(&settings, &after.settings, false).is_ok() {
            self.remove_drafts();
        }
        self.remove_unnamed_builds();
        Ok(())
    }

    fn ignore_variables(&self) -> Result<()> {
        let file = self.paths.variables.with_file_name(".gitignore");
        let text = internal::read_text(&file)?;
        if text.lines().any(|line| line == ".env") {
            Ok(())
        } else {
            replace_text(&file, format!("{}\n.env\n", text.trim_end()).trim_start(), false)
        }
    }

    /// The folder may be a link to one with other files, so only names that a transaction makes are removed.
    fn remove_where(&self, is_unwanted: impl Fn(&str) -> bool) -> Vec<String> {
        let entries = self.paths.installed.read_dir().into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let names: Vec<_> = names.filter(|name| is_unwanted(name)).collect();
        for path in names.iter().map(|name| self.paths.installed.join(name)) {
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
        names
    }

    fn remove_drafts(&self) {
        self.remove_where(|name| (name.starts_with(".tmp") && name.len() == 10) || name.starts_with(".settings-"));
    }

    /// A running host has its own copies.
    fn remove_unnamed_builds(&self) {
        let versions =
            self.lock.plugins.values().flat_map(|locked| [Some(locked), locked.previous.as_deref()]).flatten();
        let kept: Vec<&str> = versions.flat_map(|locked| locked.builds.values()).map(String::as_str).collect();
        let is_build = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        for build in self.remove_where(|name| is_build(name) && !kept.contains(&name)) {
            let _ = self.set_isolation(&build, Isolation::Sandbox);
        }
    }
}

/// Keeps the file's kind of line ends.
fn replace_text(path: &Path, text: &str, is_private: bool) -> Result<()> {
    let has_crlf = fs::read(path).is_ok_and(|old| old.windows(2).any(|pair| pair == b"\r\n"));
    replace(path, if has_crlf { text.replace('\n', "\r\n") } else { text.to_owned() }.as_bytes(), is_private)
}

/// Replaces a file, or what it links to, whole or not at all.
fn replace(path: &Path, bytes: &[u8], is_private: bool) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || {
        let draft = draft_of(&path, bytes)?;
        if !is_private {
            #[cfg(unix)]
            draft.as_file().set_permissions(
                path.metadata()
                    .map_or_else(|_| std::os::unix::fs::PermissionsExt::from_mode(0o644), |old| old.permissions()),
            )?;
        }
        draft.persist(&path)?;
        sync(folder_above(&path))
    };
    write().map_err(io("write", &path))
}

/// Creates a file that only this user can read, and never replaces one.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    draft_of(path, bytes).and_then(|draft| Ok(draft.persist_noclobber(path)?)).map(drop).map_err(io("write", path))
}

fn draft_of(path: &Path, bytes: &[u8]) -> std::io::Result<tempfile::NamedTempFile> {
    let mut draft =
        fs::create_dir_all(folder_above(path)).and_then(|()| tempfile::NamedTempFile::new_in(folder_above(path)))?;
    draft.as_file_mut().write_all(bytes).and_then(|()| draft.as_file().sync_all()).map(|()| draft)
}

fn folder_above(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a folder's entries survive a loss of power.
fn sync(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
