//! A person's consent to run an installed build with less than the sandbox.

use std::path::PathBuf;

use toolbay_system::sha256;

use crate::model::{Error, Isolation, Root, data_folder};

/// The record for one build in one root. It is outside the root, so that a lock file never weakens another
/// machine's install.
pub fn consent_file(root: &Root, build: &str) -> Result<PathBuf, Error> {
    let key = [root.path().as_os_str().as_encoded_bytes(), b"\0", build.as_bytes()].concat();
    Ok(data_folder()?.join("consent").join(sha256(&key)))
}

/// How `build` may run in `root`.
pub fn consent(root: &Root, build: &str) -> Isolation {
    let Ok(file) = consent_file(root, build) else { return Isolation::Sandbox };
    match std::fs::read_to_string(file).as_deref() {
        Ok("none") => Isolation::None,
        Ok("process") => Isolation::Process,
        _ => Isolation::Sandbox,
    }
}

/// What names the record for one imported toolkit, in place of a build.
pub fn key_of_toolkit(name: &str) -> String {
    format!("toolkit {name}")
}

/// The weaker isolation that the user chose for the toolkit `name` as they imported it.
pub(crate) fn chosen_for(root: &Root, name: &str, plugin: Option<&str>) -> Option<Isolation> {
    if plugin.unwrap_or(name) != "mcp" {
        return None;
    }
    Some(consent(root, &key_of_toolkit(name))).filter(|chosen| *chosen != Isolation::Sandbox)
}
