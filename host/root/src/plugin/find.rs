//! Which of a plugin's files is its library.

use std::path::{Path, PathBuf};

use toolbay_abi::Manifest;

use super::LoadError;
use super::discover::{self, Found};
use super::inspect::for_this_system;
use crate::lockfile::Script;

/// The manifest and the library of the plugin that is the file or the folder `path`, which is not copied.
pub fn plugin_at(path: &Path) -> Result<(Manifest, PathBuf), LoadError> {
    let found = discover::at(path.to_owned());
    find_library(&found, found.folder())
}

/// The one plugin among the files of `found`, as `folder` has them.
pub fn find_library(found: &Found, folder: &Path) -> Result<(Manifest, PathBuf), LoadError> {
    if found.is_folder
        && let Some(script) = Script::in_folder(folder)
    {
        return Ok((script.map_err(LoadError::Script)?.manifest, folder.join(Script::FILE)));
    }
    let mut plugins = Vec::new();
    let mut causes = Vec::new();
    for file in found.files()? {
        if found.is_folder && !discover::is_own_library(&file.name) {
            continue;
        }
        let library = folder.join(&file.name);
        match for_this_system(&library) {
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
