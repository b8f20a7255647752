//! A plugin that has been read, and of which no code has run yet.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolbay_abi::{Builtin, Manifest, Permissions};
use toolbay_root::Isolation;
use toolbay_root::lockfile::Script;
use toolbay_root::plugin::discover::{self, Found};
use toolbay_root::plugin::{LoadError, find_library, needed};
use toolbay_root::trust::Build;
use toolbay_system::locks::Mutex;

use super::copies::{Copies, PrivateCopy};

const INSPECT_BEFORE_COPYING: u64 = 8 << 20;

pub(crate) struct Plugin {
    pub(crate) manifest: Manifest,
    pub(crate) code: Code,
    /// Set if it comes through the lock file.
    pub(crate) installed: Option<Installed>,
    /// Held while a toolkit is made of it in this process: its constructor need not expect a second thread.
    pub(crate) creating: Arc<Mutex<()>>,
}

/// The terms on which a plugin was installed.
#[derive(Clone, PartialEq)]
pub(crate) struct Installed {
    pub(crate) name: String,
    /// `None` for a first-party plugin, which follows the Toolbay that runs.
    pub(crate) hash: Option<String>,
    pub(crate) allow: Permissions,
    pub(crate) isolation: Isolation,
}

pub(crate) enum Code {
    Builtin(Builtin),
    File(PluginFile),
}

pub(crate) struct PluginFile {
    /// Where the user put it.
    pub(crate) source: PathBuf,
    pub(crate) copy: PrivateCopy,
    /// The plugin's own library, in the copy.
    pub(crate) library: PathBuf,
    /// The names of the other files in its folder, which may be libraries.
    pub(crate) other_files: Vec<OsString>,
    /// Of the user's files, which for a script are not all of the copy.
    pub(crate) hash: String,
    /// Set if `library` is that of `mcp`, which is to run this.
    pub(crate) script: Option<Box<Script>>,
}

impl PluginFile {
    /// Whether its library links to one with any of these file names.
    pub(crate) fn links_to_any(&self, names: &HashSet<&OsStr>) -> bool {
        let is_among_them = |needed: &String| Path::new(needed).file_name().is_some_and(|name| names.contains(name));
        !names.is_empty() && needed(&self.library).unwrap_or_default().iter().any(is_among_them)
    }
}

impl Plugin {
    pub(crate) fn builtin(builtin: Builtin) -> Arc<Self> {
        let manifest = builtin.manifest().clone();
        Arc::new(Self { manifest, code: Code::Builtin(builtin), installed: None, creating: Arc::default() })
    }

    /// `before` is what the same file held when it was last read. `mcp` is the library that runs scripts.
    pub(crate) fn read(
        found: &Found,
        installed: Option<&Installed>,
        before: Option<&Self>,
        copies: &Copies,
        mcp: Option<&Path>,
    ) -> Result<Arc<Self>, LoadError> {
        let files = found.files()?;
        // A file that is no plugin shows that in its first bytes, and copying a large one takes seconds.
        if installed.is_none() && files.iter().map(|file| file.stamp.size).sum::<u64>() > INSPECT_BEFORE_COPYING {
            find_library(found, found.folder())?;
        }
        let mut copy = copies.copy(files)?;
        if installed.and_then(|installed| installed.hash.as_ref()).is_some_and(|hash| hash != copy.hash()) {
            return Err(LoadError::HashDiffers);
        }
        let (manifest, mut library) = find_library(found, copy.folder())?;
        if installed.is_some_and(|installed| installed.name != manifest.name) {
            return Err(LoadError::NameDiffers(manifest.name));
        }
        let names = files.iter().filter_map(|file| file.name.file_name());
        let other_files = names.filter(|name| Some(*name) != library.file_name()).map(OsStr::to_owned).collect();
        // A file that was only touched is still the same library.
        let creating = match before {
            Some(before) if before.hash() == Some(copy.hash()) => Arc::clone(&before.creating),
            _ => Arc::default(),
        };
        let hash = copy.hash().to_owned();
        let script = if library.ends_with(Script::FILE) {
            Script::in_folder(copy.folder()).and_then(Result::ok).map(Box::new)
        } else {
            None
        };
        if script.is_some() {
            // A sandbox can read one folder of code.
            let mcp = discover::at(mcp.ok_or(LoadError::NoRunner)?.to_owned());
            let sources = discover::at(copy.folder().to_owned());
            let own = sources.files()?.iter().filter(|file| file.name.starts_with(Script::SOURCES));
            let mut both: Vec<_> = own.chain(mcp.files()?).cloned().collect();
            both.sort_by(|one, other| one.name.cmp(&other.name));
            copy = copies.copy(&both)?;
            library = copy.folder().join(mcp.path.file_name().unwrap_or_default());
        }
        let code = Code::File(PluginFile { source: found.path.clone(), copy, library, other_files, hash, script });
        Ok(Arc::new(Self { manifest, code, installed: installed.cloned(), creating }))
    }

    pub(crate) fn is_same_build(&self, other: &Self) -> bool {
        self.hash() == other.hash() && self.name() == other.name()
    }

    pub(crate) fn name(&self) -> &str {
        &self.manifest.name
    }

    pub(crate) fn file(&self) -> Option<&PluginFile> {
        if let Code::File(file) = &self.code { Some(file) } else { None }
    }

    /// Where it comes from, for a message.
    pub(crate) fn place(&self) -> String {
        self.file().map_or_else(|| "the app itself".to_owned(), |file| file.source.display().to_string())
    }

    pub(crate) fn hash(&self) -> Option<&str> {
        self.file().map(|file| file.hash.as_str())
    }

    pub(crate) fn build(&self) -> Option<Build<'_>> {
        self.file().map(|file| Build { source: &file.source, hash: &file.hash })
    }

    pub(crate) fn script(&self) -> Option<&Script> {
        self.file()?.script.as_deref()
    }
}
