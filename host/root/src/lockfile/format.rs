//! The lock file's format.
//!
//! It is TOML, with a table for each plugin and each server. Keys that this version does not know are kept.
//!
//! A local source is stored as a path from the root, or from `~`; only one that was typed in full, and is in neither,
//! stays absolute. A URL is stored without its user name, and without any query parameter that is not known to be
//! harmless.
//!
//! A build's files are in `.toolbay/installed/HASH/`. To compute the hash, take the files in the order of their paths.
//! For each, join the path, a zero byte, 1 or 0 for whether it is executable, and the file's SHA-256 in hex. The hash
//! is the SHA-256 of all that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolbay_abi::Permissions;

use super::server::{LockedServer, platform};
use crate::text::line_at;
use crate::{Error, Root};

/// The version of the lock file's format.
const FORMAT: u32 = 1;
/// The version of a file that has servers, which an older Toolbay would pass over.
const FORMAT_WITH_SERVERS: u32 = 2;

/// The whole file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    /// See [`Lock::needed_format`].
    pub format: u32,
    /// By name.
    #[serde(default)]
    pub plugins: BTreeMap<String, Locked>,
    /// By the names of their toolkits.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: BTreeMap<String, LockedServer>,
}

/// One installed version of a plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Locked {
    /// As its manifest states it.
    pub version: String,
    /// Where `update` looks.
    pub source: String,
    /// The same with its commit or digest, if it can move.
    pub pinned: Option<String>,
    /// Of the package or the library file.
    pub sha256: Option<String>,
    /// A minisign public key.
    pub signer: Option<String>,
    /// Its entries may hold `{config.KEY}`.
    pub allow: Permissions,
    /// For each platform, the hash of its files, which names their folder too.
    pub builds: BTreeMap<String, String>,
    /// The version to which `rollback` returns.
    pub previous: Option<Box<Locked>>,
}

impl Lock {
    /// The oldest version of the format that can hold it.
    pub fn needed_format(&self) -> u32 {
        if self.servers.is_empty() { FORMAT } else { FORMAT_WITH_SERVERS }
    }

    pub(super) fn parse(text: &str, root: &Root) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        let error = |line, message| Error::Settings { file: root.lock_file(), line, message };
        let invalid = |fault: toml_edit::de::Error| {
            let line = fault.span().map(|span| line_at(text, span.start));
            let fix = "restore the file from version control, or delete it and install again";
            error(line, format!("{}; {fix}", fault.message().trim()))
        };
        if text.trim().is_empty() {
            return Ok(Self { format: FORMAT, ..Self::default() });
        }
        let Versioned { format } = toml_edit::de::from_str(text).map_err(invalid)?;
        if !(FORMAT..=FORMAT_WITH_SERVERS).contains(&format) {
            let message = format!(
                "it has format {format}, and this Toolbay reads up to format {FORMAT_WITH_SERVERS}; update Toolbay"
            );
            return Err(error(None, message));
        }
        let lock: Self = toml_edit::de::from_str(text).map_err(invalid)?;
        // A hash becomes a path.
        if let Some(hash) = lock.plugins.values().find_map(Locked::invalid_hash) {
            return Err(error(None, format!("{hash:?} is no SHA-256 hash")));
        }
        Ok(lock)
    }
}

impl Locked {
    /// Whether it came with Toolbay.
    pub fn is_first_party(&self) -> bool {
        self.source.starts_with("toolbay:")
    }

    /// What names the user's consent to run it outside the sandbox.
    pub fn consent_key(&self) -> &str {
        self.builds.get(&platform()).unwrap_or(&self.source)
    }

    /// In this version or an earlier one.
    fn invalid_hash(&self) -> Option<&String> {
        let is_valid = |hash: &str| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        let own = self.builds.values().find(|hash| !is_valid(hash));
        own.or_else(|| self.previous.as_ref()?.invalid_hash())
    }
}

/// The plugins that come with Toolbay.
pub const FIRST_PARTY: [&str; 12] =
    ["api", "documents", "files", "journal", "math", "mcp", "openapi", "script", "search", "shell", "sqlite", "web"];
