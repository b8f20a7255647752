//! Finds what looks like a plugin, without opening any file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::limits::FILES_PER_PLUGIN;
use crate::os::Stamp;

/// A library, or a folder with one. It compares equal for as long as none of its files changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Found {
    pub(crate) path: PathBuf,
    pub(crate) is_folder: bool,
    pub(crate) files: Result<Vec<SourceFile>, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SourceFile {
    pub(crate) path: PathBuf,
    /// Its path inside the plugin.
    pub(crate) name: PathBuf,
    pub(crate) stamp: Stamp,
}

/// What is in `folders`, by name. A folder that does not exist yet is empty.
pub(crate) fn scan(folders: &[PathBuf]) -> Vec<Found> {
    let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for folder in folders {
        match visible(folder) {
            Ok(paths) => found.extend(paths.into_iter().filter_map(examine)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                found.push(Found {
                    path: folder.clone(),
                    is_folder: true,
                    files: Err(format!("cannot list this folder: {error}")),
                });
            }
        }
    }
    // One file that is reached in two ways is one plugin.
    found.retain(|found| seen.insert(found.path.canonicalize().unwrap_or_else(|_| found.path.clone())));
    found
}

/// A file or a folder that is taken to be a plugin.
pub(crate) fn at(path: PathBuf) -> Found {
    let (is_folder, mut files) = (path.is_dir(), Vec::new());
    let name = path.file_name().filter(|_| !is_folder).unwrap_or_default();
    Found { files: list(&path, name.as_ref(), &mut files).map(|()| files), path, is_folder }
}

/// Whether `name`, inside a plugin's folder, may be the plugin's own library.
pub(super) fn is_own_library(name: &Path) -> bool {
    name.components().count() == 1
        && name.extension().is_some_and(|end| end.eq_ignore_ascii_case(std::env::consts::DLL_EXTENSION))
}

/// Hidden entries; and Cargo's working folders, with their second copy of each library, so that `target/debug` can be a plugins folder.
pub(crate) fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_cargos = || {
        ["build", "deps", "examples", "incremental"].iter().any(|own| name == *own)
            && path.with_file_name(".cargo-lock").exists()
    };
    name.as_encoded_bytes().starts_with(b".") || is_cargos()
}

fn examine(path: PathBuf) -> Option<Found> {
    let is_plugin = if path.is_dir() {
        visible(&path).map_or(true, |inside| {
            inside.iter().filter_map(|file| file.file_name()).any(|file| is_own_library(file.as_ref()))
        })
    } else {
        path.extension().is_some_and(|end| ["so", "dll", "dylib"].iter().any(|known| end.eq_ignore_ascii_case(known)))
    };
    is_plugin.then(|| at(path))
}

fn list(path: &Path, name: &Path, files: &mut Vec<SourceFile>) -> Result<(), String> {
    let unreadable = |error: io::Error| match path.is_symlink() {
        true => format!("{} is a broken link ({error}); mend or remove it", path.display()),
        false => format!("cannot read {}: {error}", path.display()),
    };
    let metadata = path.metadata().map_err(unreadable)?;
    if files.len() >= FILES_PER_PLUGIN {
        return Err(format!(
            "the folder holds more than {FILES_PER_PLUGIN} files; keep only the plugin and its data there"
        ));
    } else if metadata.is_dir() {
        for inner in visible(path).map_err(unreadable)? {
            list(&inner, &name.join(inner.file_name().unwrap_or_default()), files)?;
        }
    } else if metadata.is_file() {
        files.push(SourceFile { path: path.to_owned(), name: name.to_owned(), stamp: Stamp::of(&metadata) });
    } else {
        return Err(format!("{} is not a regular file; remove it", path.display()));
    }
    Ok(())
}

fn visible(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| !is_hidden(path));
    paths.sort();
    Ok(paths)
}
