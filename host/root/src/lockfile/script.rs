//! A toolkit in Python or TypeScript: a plugin's folder with sources and this file, and no library. `mcp` runs it.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbay_abi::Manifest;

use super::LockedServer;

/// The content of [`Script::FILE`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Script {
    /// As a library would have it.
    pub manifest: Manifest,
    /// What runs, from the folder of the sources.
    pub entry: String,
    /// The JSON Schema of its `config`.
    pub settings: Value,
    /// Its dependencies, as a server with no program but its interpreter.
    pub environment: LockedServer,
}

impl Script {
    /// In the plugin's folder.
    pub const FILE: &str = "toolbay-script.json";
    /// Beside that.
    pub const SOURCES: &str = "source";

    /// `None` if the plugin at `folder` is no script.
    pub fn in_folder(folder: &Path) -> Option<Result<Self, String>> {
        let bytes = std::fs::read(folder.join(Self::FILE)).ok()?;
        let read =
            serde_json::from_slice::<Self>(&bytes).map_err(|error| format!("its {} is invalid: {error}", Self::FILE));
        Some(read.and_then(Self::checked))
    }

    fn checked(self) -> Result<Self, String> {
        let name = &self.manifest.name;
        if !toolbay_abi::ToolDefinition::is_valid_name(name) {
            return Err(format!("{name:?} cannot name a toolkit: {}", toolbay_abi::ToolDefinition::NAME_RULE));
        }
        if !self.manifest.worker || !self.environment.is_an_environment() {
            return Err(format!("its {} was not written by `toolbay pack`", Self::FILE));
        }
        if self.entry.split('/').any(|part| part.is_empty() || part.starts_with('.') || part.contains(['\\', ':'])) {
            return Err(format!("its `entry` {:?} is no path inside the project", self.entry));
        }
        Ok(self)
    }

    /// Otherwise it is for Node.
    pub fn is_python(&self) -> bool {
        self.environment.source == LockedServer::OF_PYTHON
    }
}
