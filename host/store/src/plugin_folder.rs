//! A folder that holds one plugin: its library, and any files that go with it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use toolbay_abi::Manifest;
use toolbay_root::plugin::CLibrary;

use crate::error::{Error, Result, io};
use crate::files;

/// The platform of a toolkit in Python or TypeScript.
pub(crate) const ANY_PLATFORM: &str = "any";

/// The platforms under which a lock file lists a build for `platform`.
pub(crate) fn platforms_of(platform: &str) -> Vec<String> {
    if platform != ANY_PLATFORM {
        return vec![platform.to_owned()];
    }
    let systems = ["linux", "macos", "windows"];
    ["x86_64", "aarch64"].iter().flat_map(|processor| systems.map(|system| format!("{processor}-{system}"))).collect()
}

/// What a library says of itself, read without running it.
pub(crate) struct Library {
    pub(crate) manifest: Manifest,
    /// Such as `x86_64-linux`.
    pub(crate) platform: String,
}

/// One file of a plugin.
pub(crate) struct Entry {
    /// Its path inside the folder.
    pub(crate) name: PathBuf,
    pub(crate) executable: bool,
}

/// The newest C library that any library in the folder needs.
pub(crate) fn needs(folder: &Path) -> Result<Option<CLibrary>> {
    let mut newest = None;
    for entry in list(folder)? {
        if entry.name.to_string_lossy().contains(".so") {
            newest = newest.max(toolbay_root::plugin::c_library_of(&read(&folder.join(entry.name))?));
        }
    }
    Ok(newest)
}

pub(crate) fn list(folder: &Path) -> Result<Vec<Entry>> {
    let files = toolbay_root::plugin::list_folder(folder).map_err(|error| Error::Invalid(error.to_string()))?;
    Ok(files.into_iter().map(|(name, executable)| Entry { name, executable }).collect())
}

/// The hash of all the files, which names a build.
pub(crate) fn hash(folder: &Path) -> Result<String> {
    toolbay_root::plugin::hash_folder(folder).map_err(|error| Error::Invalid(error.to_string()))
}

/// Finds the one library at the top of the folder that is a plugin.
pub(crate) fn inspect(folder: &Path) -> Result<Library> {
    if let Some(script) = toolbay_root::lockfile::Script::in_folder(folder) {
        return Ok(Library { manifest: script.map_err(Error::Invalid)?.manifest, platform: ANY_PLATFORM.to_owned() });
    }
    let mut plugins = Vec::new();
    let mut cause = "it holds no library".to_owned();
    for entry in list(folder)? {
        if !is_top_level_library(&entry.name) {
            continue;
        }
        match toolbay_root::plugin::inspect(&read(&folder.join(entry.name))?) {
            Ok((manifest, platform)) => plugins.push(Library { manifest, platform }),
            Err(error) => cause = error.to_string(),
        }
    }
    if plugins.len() > 1 {
        return Err(Error::Invalid("the folder holds several plugins; name one library".to_owned()));
    }
    plugins.pop().ok_or_else(|| Error::Invalid(format!("that is no plugin: {cause}")))
}

fn is_top_level_library(name: &Path) -> bool {
    let extension = name.extension().and_then(OsStr::to_str);
    name.iter().count() == 1 && matches!(extension, Some("so" | "dll" | "dylib"))
}

/// Copies a library, or a plugin's folder, into the empty folder `to`.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        return write_library(&read(from)?, to);
    }
    for entry in list(from)? {
        let bytes = read(&from.join(&entry.name))?;
        files::create(&to.join(&entry.name), &bytes, entry.executable)?;
    }
    Ok(())
}

/// The file is named for its plugin, so that the folder's hash does not depend on what the download was called.
pub(crate) fn write_library(bytes: &[u8], folder: &Path) -> Result<()> {
    let (manifest, platform) = toolbay_root::plugin::inspect(bytes)
        .map_err(|error| Error::Invalid(format!("that is neither a package nor a plugin: {error}")))?;
    let extension = if platform.ends_with("windows") {
        "dll"
    } else if platform.ends_with("macos") {
        "dylib"
    } else {
        "so"
    };
    files::create(&folder.join(format!("{}.{extension}", manifest.name)), bytes, false)
}

/// A relative path as every system reads it, for a package or the lock file.
pub(crate) fn with_slashes(path: &Path) -> OsString {
    path.iter().collect::<Vec<_>>().join(OsStr::new("/"))
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).map_err(io("read", file))
}
