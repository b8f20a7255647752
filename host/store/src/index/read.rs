//! Gets an index and its packages, and keeps a copy of each in the user's data folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use reqwest::Url;
use serde::Deserialize;
use serde_json::json;
use toolbay::{Root, ToolDefinition};
use toolbay_root::lockfile::Texts;
use toolbay_system::{expand_home, sha256, with_causes};

use super::{FILE, FORMAT, Index, Listed, SIGNATURE};
use crate::error::{Error, Result};
use crate::files::{self, Access};
use crate::keys;
use crate::source::{Progress, Source, download, read_file};

/// Of each plugin, so that a restore needs no network.
const KEPT_DOWNLOADS: usize = 3;

/// One `[indexes.NAME]`.
pub(crate) struct Address {
    pub(crate) name: String,
    place: Place,
    signer: String,
}

/// Of `index.json`.
enum Place {
    File(PathBuf),
    Web(Url),
}

#[derive(Deserialize)]
struct Table {
    url: String,
    signer: String,
}

pub(crate) fn configured(root: &Root, texts: &Texts) -> Result<Vec<Address>> {
    let table = json!({
        "type": "object",
        "properties": {"url": {"type": "string"}, "signer": {"type": "string"}},
        "required": ["url", "signer"],
        "additionalProperties": false,
    });
    let schema = json!({"type": "object", "additionalProperties": table});
    let section = toolbay_root::settings::section(root, &texts.settings, &texts.variables, "indexes", schema)?;
    let tables: BTreeMap<String, Table> = serde_json::from_value(section.unwrap_or_default()).unwrap_or_default();
    tables.into_iter().map(|(name, table)| Address::new(name, &table, root.path())).collect()
}

impl Address {
    fn new(name: String, table: &Table, root: &Path) -> Result<Self> {
        let wrong = |what: &str| Error::Source(format!("in [indexes.{name}], {what}"));
        if !ToolDefinition::is_valid_name(&name) {
            return Err(wrong("the name may have only letters, digits, `_` and `-`"));
        }
        let signer = keys::public_key(&table.signer)
            .map_err(|_| wrong("`signer` must be the public key that `toolbay index` prints, which starts with RW"))?;
        let place = if table.url.contains("://") {
            let Source::Download(mut url) = Source::parse(&table.url, root)? else {
                return Err(wrong("`url` must be an https:// URL or a path"));
            };
            if !url.path().ends_with(".json") {
                url.set_path(&format!("{}/{FILE}", url.path().trim_end_matches('/')));
            }
            Place::Web(url)
        } else {
            let path = root.join(expand_home(table.url.as_str().into()));
            Place::File(if path.extension().is_some_and(|end| end == "json") { path } else { path.join(FILE) })
        };
        Ok(Self { name, place, signer })
    }

    /// What it lists. If it cannot be reached, that is what it listed last, unless `may_be_stale` fails.
    pub(crate) fn packages(&self, may_be_stale: &dyn Fn(&str) -> Result<()>) -> Result<Vec<Listed>> {
        let last = self.last_seen();
        let (json, signature) = match (self.fetch(), last.as_ref()) {
            (Ok(fetched), _) => fetched,
            (Err(error), Some(_)) => {
                let cause = with_causes(&error);
                may_be_stale(&format!("The index `{}` can only be taken as it was last seen: {cause}", self.name))?;
                return Ok(last.map(|(index, _)| index.packages).unwrap_or_default());
            }
            (Err(error), None) => return Err(self.refused(format_args!("cannot be read: {}", with_causes(&error)))),
        };
        let last = match last {
            Some((index, last_json)) if last_json == json => return Ok(index.packages),
            other => other,
        };
        if !keys::verify(&self.signer, &String::from_utf8_lossy(&signature), &json) {
            return Err(self.refused(
                "is refused: it has been changed since it was signed, or its `signer` did not sign it. \
                 Its keeper must run `toolbay index` again",
            ));
        }
        let index = self.parse(&json)?;
        if last.is_some_and(|(last, _)| index.serial <= last.serial) {
            return Err(self.refused(
                "is refused: it is older than one that it served before, and could hide a fix. \
                 Its keeper must run `toolbay index` again",
            ));
        }
        files::replace(&self.copy()?, &json, Access::Private)?;
        Ok(index.packages)
    }

    /// What it listed when it was last read, without reaching it.
    pub(crate) fn packages_last_seen(&self) -> Vec<Listed> {
        self.last_seen().map(|(index, _)| index.packages).unwrap_or_default()
    }

    fn last_seen(&self) -> Option<(Index, Vec<u8>)> {
        let json = fs::read(self.copy().ok()?).ok()?;
        Some((self.parse(&json).ok()?, json))
    }

    fn copy(&self) -> Result<PathBuf> {
        let place = match &self.place {
            Place::File(path) => path.display().to_string(),
            Place::Web(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        };
        Ok(downloads()?.join(format!("{}.json", sha256(format!("{} {place}", self.signer).as_bytes()))))
    }

    fn fetch(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        let name = match &self.place {
            Place::File(path) => path.file_name().unwrap_or_default().to_string_lossy(),
            Place::Web(url) => url.path().rsplit('/').next().unwrap_or_default().into(),
        };
        let quiet = |_, _| {};
        Ok((self.get(&name, &quiet)?, self.get(&format!("{name}{SIGNATURE}"), &quiet)?))
    }

    /// The file `name` in its folder.
    fn get(&self, name: &str, progress: Progress<'_>) -> Result<Vec<u8>> {
        if name.contains(['/', '\\', ':']) {
            return Err(self.refused(format_args!("lists {name:?}, which is outside its folder")));
        }
        match &self.place {
            Place::File(path) => read_file(&path.with_file_name(name)),
            Place::Web(url) => {
                let mut url = url.clone();
                if let Ok(mut segments) = url.path_segments_mut() {
                    segments.pop().push(name);
                }
                download(&url, progress)
            }
        }
    }

    fn parse(&self, json: &[u8]) -> Result<Index> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        let parsed = serde_json::from_slice::<Index>(json);
        let format = parsed.as_ref().map(|index| index.format).ok();
        match format.or_else(|| Some(serde_json::from_slice::<Versioned>(json).ok()?.format)) {
            Some(FORMAT) | None => parsed.map_err(|error| self.refused(format_args!("is not valid: {error}"))),
            Some(other) => {
                Err(self.refused(format_args!("has format {other}, which this Toolbay cannot read; update it")))
            }
        }
    }

    /// The bytes of a package that it lists.
    pub(crate) fn package(&self, listed: &Listed, progress: Progress<'_>) -> Result<Vec<u8>> {
        if let Some(bytes) = cached_package(&listed.sha256) {
            return Ok(bytes);
        }
        let bytes = self.get(&listed.file, progress)?;
        if sha256(&bytes) != listed.sha256 {
            return Err(self.refused(format_args!("lists another hash than {} has; do not install it", listed.file)));
        }
        let plugin = &sha256(format!("{} {}", self.signer, listed.name).as_bytes())[..16];
        files::replace(&downloads()?.join(format!("{plugin}-{}", listed.sha256)), &bytes, Access::Private)?;
        remove_older_downloads(plugin);
        Ok(bytes)
    }

    fn refused(&self, why: impl std::fmt::Display) -> Error {
        Error::Invalid(format!("the index `{}` {why}", self.name))
    }
}

/// The package with this hash, if it has been downloaded before.
pub(crate) fn cached_package(hash: &str) -> Option<Vec<u8>> {
    let mut files = downloaded().into_iter().filter(|(name, _)| name.rsplit('-').next() == Some(hash));
    files.find_map(|(_, file)| fs::read(file).ok().filter(|bytes| sha256(bytes) == hash))
}

/// Each file's name and path. A package is named by its hash, which a mark for its plugin may precede.
fn downloaded() -> Vec<(String, PathBuf)> {
    let entries = downloads().ok().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect()
}

/// One that a root still names is downloaded again when that is restored.
fn remove_older_downloads(plugin: &str) {
    let mut files = downloaded();
    files.retain(|(name, _)| name.split_once('-').is_some_and(|(mark, _)| mark == plugin));
    files.sort_by_cached_key(|(_, file)| file.metadata().and_then(|metadata| metadata.modified()).ok());
    for (_, file) in files.iter().rev().skip(KEPT_DOWNLOADS) {
        let _ = fs::remove_file(file);
    }
}

/// No sandbox can be granted it.
fn downloads() -> Result<PathBuf> {
    Ok(toolbay_root::data_folder()?.join("downloads"))
}
