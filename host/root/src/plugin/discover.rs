//! Finds what looks like a plugin, without opening any file.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toolbay_system::Stamp;

use super::LoadError;
use crate::lockfile::Script;
use crate::plugin::FILES_PER_PLUGIN;

/// A library, or a folder with one. It compares equal for as long as none of its files changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// Where it is.
    pub path: PathBuf,
    /// Otherwise it is a library alone.
    pub is_folder: bool,
    files: Result<Vec<SourceFile>, LoadError>,
}

impl Found {
    /// A folder that should hold a plugin, and cannot be used.
    pub fn unusable(path: PathBuf, cause: LoadError) -> Self {
        Self { path, is_folder: true, files: Err(cause) }
    }

    /// The folder from which its files are named.
    pub fn folder(&self) -> &Path {
        if self.is_folder { &self.path } else { self.path.parent().unwrap_or(&self.path) }
    }

    /// In the order of their paths.
    pub fn files(&self) -> Result<&[SourceFile], LoadError> {
        self.files.as_deref().map_err(Clone::clone)
    }
}

/// One file of a plugin.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its path inside the plugin.
    pub name: PathBuf,
    /// As of when it was listed.
    pub stamp: Stamp,
}

/// What is in `folders`, by name. A folder that does not exist yet is empty.
pub fn scan(folders: &[PathBuf]) -> Vec<Found> {
    let mut found = Vec::new();
    for folder in folders {
        match visible(folder) {
            Ok(paths) => found.extend(paths.into_iter().filter_map(examine)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => found.push(Found::unusable(folder.clone(), LoadError::ListFolder(error.to_string()))),
        }
    }
    // One file that is reached in two ways is one plugin.
    let mut seen = HashSet::new();
    found.retain(|found| seen.insert(found.path.canonicalize().unwrap_or_else(|_| found.path.clone())));
    found
}

/// A file or a folder that is taken to be a plugin.
pub fn at(path: PathBuf) -> Found {
    let is_folder = path.is_dir();
    // The files of a folder are named from inside it.
    let name = if is_folder { Path::new("") } else { Path::new(path.file_name().unwrap_or_default()) };
    let mut files = Vec::new();
    let listed = list(&path, name, &mut files);
    Found { files: listed.map(|()| files), path, is_folder }
}

/// `folders`, and each folder and link that is visible in them, at any depth. What is loaded from
/// `folders` depends on where each of these leads.
pub fn folders_and_links(folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut visited = HashSet::new();
    let mut unvisited = folders.to_vec();
    while let Some(path) = unvisited.pop() {
        if let Ok(real) = dunce::canonicalize(&path)
            && let Ok(entries) = real.read_dir()
            && visited.insert(real)
        {
            let not_files = entries.flatten().filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_file()));
            unvisited.extend(not_files.map(|entry| entry.path()).filter(|inner| !is_hidden(inner)));
        }
        paths.push(path);
    }
    paths
}

/// Whether `name`, inside a plugin's folder, may be the plugin's own library.
pub(super) fn is_own_library(name: &Path) -> bool {
    name.components().count() == 1
        && name.extension().is_some_and(|end| end.eq_ignore_ascii_case(std::env::consts::DLL_EXTENSION))
}

/// Hidden entries; and Cargo's working folders, with their second copy of each library, so that `target/debug` can be a plugins folder.
pub fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_cargos = || {
        ["build", "deps", "examples", "incremental"].iter().any(|own| name == *own)
            && path.with_file_name(".cargo-lock").exists()
    };
    name.as_encoded_bytes().starts_with(b".") || is_cargos()
}

fn examine(path: PathBuf) -> Option<Found> {
    if path.extension().is_some_and(|end| end == "py") {
        let name = path.file_name().unwrap_or_default().display().to_string();
        return Some(Found { files: Err(LoadError::Python(name)), path, is_folder: false });
    }
    let is_plugin = if path.is_dir() {
        visible(&path).map_or(true, |inside| {
            inside
                .iter()
                .filter_map(|file| file.file_name())
                .any(|file| is_own_library(file.as_ref()) || file == Script::FILE)
        })
    } else {
        path.extension().is_some_and(|end| ["so", "dll", "dylib"].iter().any(|known| end.eq_ignore_ascii_case(known)))
    };
    is_plugin.then(|| at(path))
}

fn list(path: &Path, name: &Path, files: &mut Vec<SourceFile>) -> Result<(), LoadError> {
    let unreadable = |error: io::Error| {
        if path.is_symlink() {
            return LoadError::BrokenLink { path: path.to_owned(), cause: error.to_string() };
        }
        LoadError::read(path, &error)
    };
    let metadata = path.metadata().map_err(unreadable)?;
    if files.len() >= FILES_PER_PLUGIN {
        return Err(LoadError::TooManyFiles);
    }
    if metadata.is_dir() {
        for inner in visible(path).map_err(unreadable)? {
            list(&inner, &name.join(inner.file_name().unwrap_or_default()), files)?;
        }
    } else if metadata.is_file() {
        files.push(SourceFile { path: path.to_owned(), name: name.to_owned(), stamp: Stamp::of(&metadata) });
    } else {
        return Err(LoadError::NotAFile(path.to_owned()));
    }
    Ok(())
}

fn visible(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| !is_hidden(path));
    paths.sort();
    Ok(paths)
}
