//! From a folder to code that can run, in this order: `discover` the files, copy them to the
//! `copies`, `inspect` the copy, and open it as a `library` after those that it is `linked` to.
//! A copy is named by its `hash`, which a `memo` keeps while the file does not change.
//!
//! Each step's error is one line with the cause and the fix, for a plugin's status.

pub(crate) mod copies;
pub(crate) mod discover;
pub(crate) mod hash;
pub(crate) mod inspect;
pub(crate) mod library;
mod linked;
mod memo;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolbay_abi::{Builtin, Manifest};

use self::copies::{Copies, PrivateCopy};
use self::discover::Found;

/// A plugin of which no code has run yet.
pub(crate) struct Plugin {
    pub(crate) manifest: Manifest,
    pub(crate) code: Code,
    /// Set if it comes through the lock file.
    pub(crate) installed: Option<Installed>,
}

/// The terms on which a plugin was installed.
#[derive(Clone, PartialEq)]
pub(crate) struct Installed {
    pub(crate) name: String,
    pub(crate) hash: String,
    pub(crate) allow: toolbay_abi::Permissions,
    pub(crate) isolation: crate::Isolation,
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
}

impl Plugin {
    pub(crate) fn builtin(builtin: Builtin) -> Arc<Self> {
        Arc::new(Self { manifest: builtin.manifest().clone(), code: Code::Builtin(builtin), installed: None })
    }

    pub(crate) fn read(found: &Found, installed: Option<&Installed>, copies: &Copies) -> Result<Arc<Self>, String> {
        let files = found.files.as_ref().map_err(Clone::clone)?;
        let copy = copies.copy(files)?;
        if installed.is_some_and(|installed| installed.hash != copy.hash()) {
            return Err(
                "its files no longer match the hash in the lock file; run `toolbay install` to restore them".to_owned()
            );
        }
        let (manifest, library) = pick(found, copy.folder())?;
        if installed.is_some_and(|installed| installed.name != manifest.name) {
            return Err(format!(
                "the lock file has it under another name than its own, `{}`; install it again",
                manifest.name
            ));
        }
        Ok(Arc::new(Self {
            installed: installed.cloned(),
            manifest,
            code: Code::File(PluginFile { source: found.path.clone(), copy, library }),
        }))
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
pub fn plugin_at(path: &Path) -> Result<(Manifest, PathBuf), String> {
    let found = discover::at(path.to_owned());
    pick(&found, if found.is_folder { path } else { path.parent().unwrap_or(path) })
}

/// The one plugin among the files of `found`, as `folder` has them.
fn pick(found: &Found, folder: &Path) -> Result<(Manifest, PathBuf), String> {
    let names = found.files.as_ref().map_err(Clone::clone)?.iter().map(|file| &file.name);
    let (mut plugins, mut causes) = (Vec::new(), Vec::new());
    for name in names.filter(|name| !found.is_folder || discover::is_own_library(name)) {
        let library = folder.join(name);
        match inspect::plugin(&library) {
            Ok(manifest) => plugins.push((manifest, library)),
            Err(cause) if found.is_folder => causes.push(format!("{}: {cause}", name.display())),
            Err(cause) => causes.push(cause),
        }
    }
    match (plugins.pop(), plugins.first()) {
        (Some((one, _)), Some((other, _))) => {
            Err(format!("the folder holds two plugins, `{}` and `{}`; give each its own", other.name, one.name))
        }
        (Some(only), None) => Ok(only),
        (None, _) if causes.is_empty() => Err("the folder holds no library; build the plugin first".to_owned()),
        (None, _) => Err(causes.join("; ")),
    }
}
