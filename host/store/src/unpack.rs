//! Reads a package, believing nothing of it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use toolbay::internal::{platform, sha256};
use toolbay::limits::FILES_PER_PLUGIN;

use crate::candidate::{Candidate, write_file};
use crate::error::{Error, Result};
use crate::keys;
use crate::package::{FORMAT, GZIP_HEADER, INDEX, Index, SIGNATURE};

/// Of a package, or any other download.
pub(crate) const LARGEST_FILE: u64 = 256 << 20;
const LARGEST_CONTENT: u64 = 1 << 30;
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
    } else if !bytes.starts_with(&GZIP_HEADER) {
        return Err(damaged("it does not begin as `toolbay pack` writes one"));
    }
    let mut archive =
        tar::Archive::new(flate2::bufread::GzDecoder::new(bytes).take(LARGEST_CONTENT + 4 * LARGEST_INDEX));
    let mut entries = archive.entries().map_err(damaged)?;
    let mut next = |limit| entries.next().map(|entry| read_entry(entry.map_err(damaged)?, limit)).transpose();

    let json = next(LARGEST_INDEX)?
        .filter(|(path, _)| path == Path::new(INDEX))
        .ok_or_else(|| damaged("it has no package.json"))?
        .1;
    let index = read_index(&json)?;
    if let Some(signer) = &index.signer {
        let signature = next(LARGEST_INDEX)?.filter(|(path, _)| path == Path::new(SIGNATURE)).unwrap_or_default().1;
        if !keys::verify(signer, &String::from_utf8_lossy(&signature), &json) {
            return Err(damaged("its signature does not match"));
        }
    }
    let files = index.builds.iter().flat_map(|(platform, files)| {
        files.iter().map(move |(name, file)| (Path::new("builds").join(platform).join(name), (platform, name, file)))
    });
    let (mut awaited, here): (BTreeMap<_, _>, _) = (files.collect(), platform());
    let largest = awaited.values().map(|(.., file)| file.size).max().unwrap_or(0);
    while let Some((path, content)) = next(largest.max(LARGEST_INDEX))? {
        let (platform, name, file) =
            awaited.remove(&path).ok_or_else(|| damaged(format_args!("{path:?} is not in its list")))?;
        if content.len() as u64 != file.size || sha256(&content) != file.sha256 {
            return Err(damaged(format_args!("{path:?} does not match its hash")));
        } else if *platform == here {
            write_file(&folder.join(name), &content, file.executable)?;
        }
    }
    // The checksum is at the very end.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
    if !awaited.is_empty() || !rest.into_inner().into_inner().is_empty() {
        return Err(damaged("it lacks a file, or has bytes after its end"));
    }
    // What is shown to the user must be what the library says.
    if index.builds.contains_key(&here) && crate::candidate::inspect_folder(folder)? != (index.manifest.clone(), here) {
        return Err(damaged("its library has another manifest than its package.json"));
    }
    let mut candidate = Candidate::new(index.manifest.clone(), index.build_hashes(), folder);
    (candidate.locked.signer, candidate.locked.sha256) = (index.signer, Some(sha256(bytes)));
    Ok(candidate)
}

fn read_entry(mut entry: tar::Entry<'_, impl Read>, limit: u64) -> Result<(PathBuf, Vec<u8>)> {
    let (path, mut content) = (entry.path().map_err(damaged)?.into_owned(), Vec::new());
    check_path(&path)?;
    if !entry.header().entry_type().is_file() {
        return Err(Error::Invalid(format!("the package is refused: {path:?} is a link or a special file")));
    } else if entry.size() > limit {
        return Err(too_large());
    }
    entry.read_to_end(&mut content).map_err(damaged)?;
    Ok((path, content))
}

fn read_index(json: &[u8]) -> Result<Index> {
    let value: serde_json::Value = serde_json::from_slice(json).map_err(damaged)?;
    if let Some(format) = value["format"].as_u64().filter(|format| *format != u64::from(FORMAT)) {
        return Err(Error::Invalid(format!(
            "the package has format {format}, and this Toolbay reads format {FORMAT}; update Toolbay"
        )));
    }
    let index: Index = serde_json::from_value(value).map_err(damaged)?;
    let files = || index.builds.values().flatten();
    index.builds.keys().map(Path::new).chain(files().map(|(name, _)| name.as_path())).try_for_each(check_path)?;
    let size = files().fold(0u64, |sum, (_, file)| sum.saturating_add(file.size));
    if size > LARGEST_CONTENT || index.builds.values().any(|files| files.len() > FILES_PER_PLUGIN) {
        Err(too_large())
    } else {
        Ok(index)
    }
}

/// A hidden file would escape the hash, and `\` and `:` are ways out on Windows.
fn check_path(path: &Path) -> Result<()> {
    let is_plain = |part| matches!(part, Component::Normal(name) if name.to_str().is_some_and(|name| !name.starts_with('.') && !name.contains(['\\', ':'])));
    match path.components().all(is_plain) && !path.as_os_str().is_empty() {
        true => Ok(()),
        false => Err(Error::Invalid(format!("the package is refused: the path {path:?} leaves it, or is hidden"))),
    }
}
