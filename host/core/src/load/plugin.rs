//! A plugin that has been read, and of which no code has run yet.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use toolbay_abi::{Builtin, Manifest, Permissions};

use super::copies::{Copies, PrivateCopy};
use super::discover::{self, Found};
use super::{LoadError, inspect};
use crate::model::Isolation;

pub(crate) struct Plugin {
    pub(crate) manifest: Manifest,
    pub(crate) code: Code,
    /// Set if it comes through the lock file.
    pub(crate) installed: Option<Installed>,
    /// Held while a toolkit is made of it in this process: its constructor need not expect a second thread.
    pub(crate) creating: Mutex<()>,
}

/// The terms on which a plugin was installed.
#[derive(Clone, PartialEq)]
pub(crate) struct Installed {
    pub(crate) name: String,
    pub(crate) hash: String,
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
    /// Whether its folder holds other files, which may be libraries that it links to.
    pub(crate) has_other_files: bool,
}

impl Plugin {
    pub(crate) fn builtin(builtin: Builtin) -> Arc<Self> {
        let manifest = builtin.manifest().clone();
        Arc::new(Self { manifest, code: Code::Builtin(builtin), installed: None, creating: Mutex::default() })
    }

    pub(crate) fn read(found: &Found, installed: Option<&Installed>, copies: &Copies) -> Result<Arc<Self>, LoadError> {
        let files = found.files()?;
        let copy = copies.copy(files)?;
        if installed.is_some_and(|installed| installed.hash != copy.hash()) {
            return Err(LoadError::HashDiffers);
        }
        let (manifest, library) = find_library(found, copy.folder())?;
        if installed.is_some_and(|installed| installed.name != manifest.name) {
            return Err(LoadError::NameDiffers(manifest.name));
        }
        let file = PluginFile { source: found.path.clone(), copy, library, has_other_files: files.len() > 1 };
        Ok(Arc::new(Self {
            manifest,
            code: Code::File(file),
            installed: installed.cloned(),
            creating: Mutex::default(),
        }))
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
        self.file().map(|file| file.copy.hash())
    }
}

/// The manifest and the library of the plugin that is the file or the folder `path`, which is not copied.
pub fn plugin_at(path: &Path) -> Result<(Manifest, PathBuf), LoadError> {
    let found = discover::at(path.to_owned());
    find_library(&found, if found.is_folder { path } else { path.parent().unwrap_or(path) })
}

/// The one plugin among the files of `found`, as `folder` has them.
fn find_library(found: &Found, folder: &Path) -> Result<(Manifest, PathBuf), LoadError> {
    let mut plugins = Vec::new();
    let mut causes = Vec::new();
    for file in found.files()? {
        if found.is_folder && !discover::is_own_library(&file.name) {
            continue;
        }
        let library = folder.join(&file.name);
        match inspect::plugin(&library) {
            Ok(manifest) => plugins.push((manifest, library)),
            Err(cause) if found.is_folder => causes.push(cause.in_library(file.name.display())),
            Err(cause) => return Err(cause),
        }
    }
    match plugins.as_slice() {
        [only] => Ok(only.clone()),
        [(first, _), .., (last, _)] => Err(LoadError::TwoPlugins(first.name.clone(), last.name.clone())),
        [] if causes.is_empty() => Err(LoadError::NoLibrary),
        [] => Err(LoadError::NoPlugin(causes)),
    }
}
