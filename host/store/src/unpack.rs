//! Reads a package, which may be damaged or hostile. `package` describes the format.
//!
//! A package is refused if it holds a link, a hidden path, or a path that leads outside it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path};

use toolbay::limits::FILES_PER_PLUGIN;
use toolbay_system::sha256;

use crate::candidate::Candidate;
use crate::error::{Error, Result};
use crate::package::{
    ArchivedFile, FORMAT, FORMAT_OF_SCRIPTS, GZIP_HEADER, INDEX, Index, ListedFile, SIGNATURE, path_in_package,
};
use crate::{files, keys, plugin_folder};

/// The most bytes in a package, or in any other download.
pub(crate) const LARGEST_FILE: u64 = 256 << 20;
/// The most bytes in all the builds of a package, unpacked.
const LARGEST_CONTENT: u64 = 1 << 30;
/// The most bytes in `package.json`, or in its signature.
const LARGEST_INDEX: u64 = 16 << 20;

pub(crate) fn is_package(bytes: &[u8]) -> bool {
    bytes.starts_with(&GZIP_HEADER[..2])
}

pub(crate) fn too_large() -> Error {
    Error::Invalid(format!(
        "the package is too large: the limits are {} MiB, and {} MiB unpacked",
        LARGEST_FILE >> 20,
        LARGEST_CONTENT >> 20
    ))
}

fn damaged(how: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the package is damaged or has been changed: {how}; get it again from its author"))
}

/// Checks every file, and writes this platform's into `folder`.
pub(crate) fn unpack(bytes: &[u8], folder: &Path) -> Result<Candidate> {
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(too_large());
    }
    if !bytes.starts_with(&GZIP_HEADER) {
        return Err(damaged("it does not begin as `toolbay pack` writes one"));
    }
    let decoder = flate2::bufread::GzDecoder::new(bytes).take(LARGEST_CONTENT + 4 * LARGEST_INDEX);
    let mut archive = tar::Archive::new(decoder);
    let mut entries = archive.entries().map_err(damaged)?;
    let index = read_index(&mut entries)?;
    let has_every_file = extract_builds(&mut entries, &index, folder)?;

    // The decoder checks gzip's checksum only when it reaches the end.
    let mut decoder = archive.into_inner();
    io::copy(&mut decoder, &mut io::sink()).map_err(damaged)?;
    let bytes_after_end = decoder.into_inner().into_inner();
    if !has_every_file || !bytes_after_end.is_empty() {
        return Err(damaged("it lacks a file, or has bytes after its end"));
    }

    // The user is shown the manifest in the index, so the library must have the same.
    let this_platform = platform_to_take(&index);
    if index.builds.contains_key(&this_platform) {
        let library = plugin_folder::inspect(folder)?;
        if library.manifest != index.manifest || library.platform != this_platform {
            return Err(damaged("its library has another manifest than its package.json"));
        }
    }
    let mut candidate = Candidate::new(index.manifest.clone(), index.build_hashes(), folder);
    candidate.needs = index.needs;
    candidate.locked.signer = index.signer;
    candidate.locked.sha256 = Some(sha256(bytes));
    Ok(candidate)
}

fn platform_to_take(index: &Index) -> String {
    if index.format == FORMAT_OF_SCRIPTS {
        plugin_folder::ANY_PLATFORM.to_owned()
    } else {
        toolbay_root::lockfile::platform()
    }
}

/// Reads `package.json`, and checks its signature if it names a signer.
fn read_index(entries: &mut tar::Entries<'_, impl Read>) -> Result<Index> {
    let json = match next_file(entries, LARGEST_INDEX)? {
        Some(file) if file.path == Path::new(INDEX) => file.content,
        _ => return Err(damaged("it has no package.json")),
    };
    let index = parse_index(&json)?;
    if let Some(signer) = &index.signer {
        let is_signed = next_file(entries, LARGEST_INDEX)?.is_some_and(|file| {
            file.path == Path::new(SIGNATURE) && keys::verify(signer, &String::from_utf8_lossy(&file.content), &json)
        });
        if !is_signed {
            return Err(damaged("its signature does not match"));
        }
    }
    Ok(index)
}

fn parse_index(json: &[u8]) -> Result<Index> {
    // The format is read first, since the index of another format may not parse as an `Index`.
    let value: serde_json::Value = serde_json::from_slice(json).map_err(damaged)?;
    if let Some(format) = value["format"].as_u64()
        && ![FORMAT, FORMAT_OF_SCRIPTS].map(u64::from).contains(&format)
    {
        return Err(Error::Invalid(format!(
            "the package has format {format}, and this Toolbay reads up to format {FORMAT_OF_SCRIPTS}; update Toolbay"
        )));
    }
    let index: Index = serde_json::from_value(value).map_err(damaged)?;
    for platform in index.builds.keys() {
        if (platform == plugin_folder::ANY_PLATFORM) != (index.format == FORMAT_OF_SCRIPTS) {
            return Err(damaged("its builds do not fit its format"));
        }
        check_path(Path::new(platform))?;
    }
    let mut size = 0u64;
    for (name, file) in index.builds.values().flatten() {
        check_path(name)?;
        size = size.saturating_add(file.size);
    }
    if size > LARGEST_CONTENT || index.builds.values().any(|files| files.len() > FILES_PER_PLUGIN) {
        return Err(too_large());
    }
    Ok(index)
}

/// A file that the index lists, and that the archive has not given yet.
struct Expected<'a> {
    platform: &'a str,
    name: &'a Path,
    listed: &'a ListedFile,
}

/// Checks the rest of the archive against the index, and writes this platform's files into `folder`. Returns whether
/// the archive had every file that the index lists.
fn extract_builds(entries: &mut tar::Entries<'_, impl Read>, index: &Index, folder: &Path) -> Result<bool> {
    let mut expected = BTreeMap::new();
    for (platform, build) in &index.builds {
        for (name, listed) in build {
            expected.insert(path_in_package(platform, name), Expected { platform, name, listed });
        }
    }
    let largest = expected.values().map(|file| file.listed.size).max().unwrap_or(0);
    let this_platform = platform_to_take(index);
    while let Some(ArchivedFile { path, content }) = next_file(entries, largest.max(LARGEST_INDEX))? {
        let Some(Expected { platform, name, listed }) = expected.remove(&path) else {
            return Err(damaged(format_args!("{path:?} is not in its list")));
        };
        if content.len() as u64 != listed.size || sha256(&content) != listed.sha256 {
            return Err(damaged(format_args!("{path:?} does not match its hash")));
        }
        if platform == this_platform {
            files::create(&folder.join(name), &content, listed.executable)?;
        }
    }
    Ok(expected.is_empty())
}

/// `None` at the end of the archive.
fn next_file(entries: &mut tar::Entries<'_, impl Read>, size_limit: u64) -> Result<Option<ArchivedFile>> {
    let Some(entry) = entries.next() else { return Ok(None) };
    let mut entry = entry.map_err(damaged)?;
    let path = entry.path().map_err(damaged)?.into_owned();
    check_path(&path)?;
    if !entry.header().entry_type().is_file() {
        return Err(Error::Invalid(format!("the package is refused: {path:?} is a link or a special file")));
    }
    if entry.size() > size_limit {
        return Err(too_large());
    }
    let mut content = Vec::new();
    entry.read_to_end(&mut content).map_err(damaged)?;
    Ok(Some(ArchivedFile { path, content }))
}

fn check_path(path: &Path) -> Result<()> {
    if path.as_os_str().is_empty() || !path.components().all(is_plain_name) {
        return Err(Error::Invalid(format!("the package is refused: the path {path:?} leaves it, or is hidden")));
    }
    Ok(())
}

/// A build's hash leaves out hidden files, and on Windows a `\` or a `:` can lead out of the folder.
fn is_plain_name(part: Component<'_>) -> bool {
    let Component::Normal(name) = part else { return false };
    name.to_str().is_some_and(|name| !name.starts_with('.') && !name.contains(['\\', ':']))
}
