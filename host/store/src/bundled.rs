//! The plugins that come with Toolbay, in its archive or its wheel.

use std::path::Path;

use toolbay_root::lockfile::FIRST_PARTY;

use crate::error::Error;
use crate::index::Listed;

/// Its `file` is a whole path. It has no hash, which would take reading it all.
pub(crate) fn find(program: &Path, name: &str) -> Option<Listed> {
    if !FIRST_PARTY.contains(&name) {
        return None;
    }
    let file = toolbay_root::plugin::bundled_library(program, name)?;
    let (manifest, _) = toolbay_root::plugin::plugin_at(&file).ok()?;
    Some(Listed {
        name: manifest.name,
        version: manifest.version,
        description: manifest.description,
        size: file.metadata().ok()?.len(),
        file: file.to_str()?.to_owned(),
        platforms: vec![toolbay_root::lockfile::platform()],
        permissions: manifest.permissions,
        ..Listed::default()
    })
}

/// For a first-party plugin that is not here.
pub(crate) fn missing(name: &str) -> Error {
    // After `cargo install`, the sources are often still where they were built.
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../plugins").join(name);
    let build = match dunce::canonicalize(sources) {
        Ok(folder) => format!("`toolbay install {}`", folder.display()),
        Err(_) => format!("`toolbay install ./plugins/{name}` in a clone of Toolbay"),
    };
    Error::Source(format!(
        "`{name}` comes with Toolbay's archive and its wheel, but not with this program: `cargo install` brings no \
         plugins. Use one of those, or build it with {build}"
    ))
}
