//! What a toolkit's constructor is given.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;
use toolbay_abi::message;

use crate::host::Host;
use crate::paths::Rules;

/// Where and how a toolkit runs.
#[derive(Debug)]
pub struct Setup {
    pub(crate) host: Host,
    pub(crate) from_host: message::Setup,
    pub(crate) rules: Rules,
    /// Set until the host has asked for the definitions again.
    pub(crate) definitions_changed: AtomicBool,
}

impl Setup {
    /// The folder that tools work in.
    pub fn root(&self) -> &Path {
        &self.from_host.root
    }

    /// The folder of the plugin's library and the data that came with it. It is a private copy,
    /// only for reading. A built-in toolkit has none.
    pub fn data_dir(&self) -> Option<&Path> {
        self.from_host.data_dir.as_deref()
    }

    /// A folder of this toolkit's own, outside the root, which outlives updates. It needs `state` in `permissions`.
    pub fn state_dir(&self) -> Result<&Path> {
        self.from_host.state_dir.as_deref().context(
            "the toolkit has no private folder; it needs `state` in its `permissions` and `state = true` in what \
             the settings allow, and a host that is new enough",
        )
    }

    /// The names of the services that the app offers.
    pub fn services(&self) -> &[String] {
        &self.from_host.services
    }

    /// Whether the host holds back a tool whose definition has changed, until the user accepts that. If a call is
    /// how the toolkit learns of such a change, it should then not run that call.
    pub fn holds_changes(&self) -> bool {
        self.from_host.holds_changes
    }

    /// The toolkit's name, which the settings may set apart from the plugin's.
    pub fn instance(&self) -> &str {
        &self.from_host.instance
    }

    /// The toolkit's `config` table from the settings.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&serde_json::to_vec(&self.from_host.config)?).context("invalid settings")
    }

    /// The same as [`Context::path`](crate::Context::path).
    pub fn path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let real = crate::paths::inside(self.root(), path.as_ref())?;
        if self.from_host.judges_paths && !self.rules.is_brokered {
            self.host.request(toolbay_abi::message::PATH_READ, &real.to_string_lossy(), &[])?.wait()?;
        }
        Ok(real)
    }
}
