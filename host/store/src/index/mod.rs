//! An index: `index.json`, its signature and the packages that it lists, as static files in one folder.
//!
//! `write` makes one, and `read` gets one that the settings name.

mod read;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolbay::Permissions;
use toolbay_root::plugin::CLibrary;

pub(crate) use self::read::{Address, cached_package, configured};
pub use self::write::write_index;

const FORMAT: u32 = 1;
const FILE: &str = "index.json";
/// Follows the index's name.
const SIGNATURE: &str = ".minisig";

/// The content of `index.json`.
#[derive(Deserialize, Serialize)]
struct Index {
    format: u32,
    /// It grows with each writing, so that a server cannot hand out an older index to hide a fix or a withdrawal.
    serial: u64,
    packages: Vec<Listed>,
}

/// One version of a plugin in an index.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[allow(missing_docs, reason = "each name says it")]
#[non_exhaustive]
pub struct Listed {
    pub name: String,
    pub version: String,
    pub description: String,
    /// The package's name in the index's folder.
    pub file: String,
    pub size: u64,
    pub sha256: String,
    pub signer: Option<String>,
    pub platforms: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub needs: BTreeMap<String, String>,
    pub permissions: Permissions,
    /// Why nobody should install it any more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn: Option<String>,
}

impl Listed {
    /// Why it cannot be installed here, to follow its version.
    pub(crate) fn obstacle(&self) -> Option<String> {
        let platform = toolbay_root::lockfile::platform();
        if let Some(reason) = &self.withdrawn {
            return Some(format!("is withdrawn: {reason}"));
        }
        if !self.platforms.contains(&platform) {
            return Some(format!("has no build for {platform}, only for {}", self.platforms.join(", ")));
        }
        let cause = CLibrary::parse(self.needs.get(&platform)?)?.check().err()?;
        Some(format!("cannot run here: {cause}"))
    }
}
