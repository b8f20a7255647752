//! Writes the index of a folder of packages.

use std::fs;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use toolbay_root::read_text;

use super::{FILE, FORMAT, Index, Listed, SIGNATURE};
use crate::error::{Error, Result, io};
use crate::files::{self, Access};
use crate::source::read_file;
use crate::{SigningKey, unpack, version};

/// Checks each `.toolbay` file in `folder`, and writes and signs `index.json`. Returns what it lists.
///
/// A file beside a package, with `.withdrawn` added to its name, withdraws it. Its text is the reason.
pub fn write_index(folder: &Path, key: &SigningKey) -> Result<Vec<Listed>> {
    let mut packages = Vec::new();
    for entry in folder.read_dir().map_err(io("list", folder))? {
        let path = entry.map_err(io("list", folder))?.path();
        if path.extension().is_some_and(|end| end == "toolbay") {
            packages.push(list(&path)?);
        } else if is_misnamed_withdrawal(&path) {
            let fix = "name it as the package with .withdrawn added, as in notes-1.2.0.toolbay.withdrawn";
            return Err(Error::Invalid(format!("{} withdraws no package; {fix}", path.display())));
        }
    }
    if packages.is_empty() {
        return Err(Error::Invalid(format!("{} holds no package; `toolbay pack` makes one", folder.display())));
    }
    packages.sort_by_cached_key(|listed| (listed.name.clone(), version::parse(&listed.version), listed.file.clone()));
    for pair in packages.windows(2) {
        if let [one, other] = pair
            && one.name == other.name
            && version::parse(&one.version) == version::parse(&other.version)
        {
            return Err(Error::Invalid(format!(
                "{} and {} are both {} {}; pack all builds of a version into one package",
                one.file, other.file, one.name, one.version
            )));
        }
    }

    let file = folder.join(FILE);
    let last = fs::read(&file).ok().and_then(|json| serde_json::from_slice::<Index>(&json).ok());
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
    let index = Index { format: FORMAT, serial: now.max(last.map_or(0, |last| last.serial + 1)), packages };
    let json =
        serde_json::to_vec(&index).map_err(|error| Error::Invalid(format!("cannot write the index: {error}")))?;
    files::replace(&folder.join(format!("{FILE}{SIGNATURE}")), key.sign(&json, FILE)?.as_bytes(), Access::Unchanged)?;
    files::replace(&file, &json, Access::Unchanged)?;
    Ok(index.packages)
}

/// An editor may have added `.txt`.
fn is_misnamed_withdrawal(path: &Path) -> bool {
    let is_named_so = |path: &Path| path.extension().is_some_and(|end| end == "withdrawn");
    let shorter = path.with_extension("");
    (is_named_so(path) && !shorter.is_file()) || is_named_so(&shorter)
}

fn list(path: &Path) -> Result<Listed> {
    let invalid = |cause: String| Error::Invalid(format!("{}: {cause}", path.display()));
    let bytes = read_file(path)?;
    let scratch = files::temp_folder()?;
    let package = unpack::unpack(&bytes, scratch.path()).map_err(|error| invalid(error.to_string()))?;
    let manifest = package.manifest;
    if version::parse(&manifest.version).is_none() {
        return Err(invalid(format!("its version is {:?}, and an index needs one such as 1.2.0", manifest.version)));
    }
    let file =
        path.file_name().and_then(|name| name.to_str()).ok_or_else(|| invalid("its name is not UTF-8".into()))?;
    let marker = path.with_added_extension("withdrawn");
    let mut withdrawn = None;
    if marker.exists() {
        let reason = read_text(&marker)?;
        withdrawn = Some(if reason.trim().is_empty() { "no reason is given" } else { reason.trim() }.to_owned());
    }
    Ok(Listed {
        name: manifest.name,
        version: manifest.version,
        description: manifest.description,
        file: file.to_owned(),
        size: bytes.len() as u64,
        sha256: package.locked.sha256.unwrap_or_default(),
        signer: package.locked.signer,
        platforms: package.locked.builds.into_keys().collect(),
        needs: package.needs,
        permissions: manifest.permissions,
        withdrawn,
    })
}
