//! What a plugin says of itself before any of its code runs.

use serde::{Deserialize, Serialize};

use crate::is_false;

/// The JSON embedded in a plugin's file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// The ABI's major version.
    pub abi: u32,
    /// The plugin's identity.
    pub name: String,
    /// The plugin's own version.
    pub version: String,
    /// One line for people.
    #[serde(default)]
    pub description: String,
    /// What it asks to reach when sandboxed.
    #[serde(default)]
    pub permissions: Permissions,
    /// It asks to run in a worker process unless the settings say otherwise.
    #[serde(default, skip_serializing_if = "is_false")]
    pub worker: bool,
    /// An old instance must stop before a new one starts, as it holds a port or a lock.
    #[serde(default, skip_serializing_if = "is_false")]
    pub exclusive: bool,
    /// Someone else defines its tools, and may change them while the plugin stays the same. A host reports that.
    #[serde(default, rename = "trackChanges", skip_serializing_if = "is_false")]
    pub track_changes: bool,
    /// For each key that an earlier version had in its `config`, the one that it is read as now.
    #[serde(default, rename = "renamedSettings", skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub renamed_settings: std::collections::BTreeMap<String, String>,
}

impl Manifest {
    /// A manifest for this ABI that asks for nothing.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { abi: crate::ABI, name: name.into(), version: version.into(), ..Self::default() }
    }
}

/// What a toolkit may reach. In a manifest, an entry may hold `{config.KEY}`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Permissions {
    /// Paths to read, relative to the root.
    pub read: Vec<String>,
    /// Paths to read and write, relative to the root.
    pub write: Vec<String>,
    /// Names of environment variables.
    pub env: Vec<String>,
    /// `host[:port]`, `*.domain`, a URL, or `*` for any public address, for the host's HTTP service.
    pub net: Vec<String>,
    /// Starting the system's programs.
    pub run: bool,
    /// The open network.
    pub sockets: bool,
    /// The app's services that it may call. Here and in the next two, a `*` stands for any text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<String>,
    /// The tools that its tools may call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// The events that it may hear.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
    /// A private folder that outlives updates.
    #[serde(skip_serializing_if = "is_false")]
    pub state: bool,
}
