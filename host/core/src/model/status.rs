//! How each toolkit is doing.

use std::path::PathBuf;

use serde::Serialize;
use toolbay_abi::Permissions;
use toolbay_root::Isolation;
use toolbay_root::trust::DefinitionChange;

/// How a toolkit, or a file that should have become one, is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The toolkit's name; or the file's, if it has no readable manifest.
    pub name: String,
    /// Whether it serves.
    pub state: State,
    /// The plugin's name.
    pub plugin: Option<String>,
    /// The plugin's version.
    pub version: Option<String>,
    /// Where its code runs.
    pub isolation: Isolation,
    /// The plugin's file or folder; `None` for a built-in.
    #[serde(serialize_with = "lossy")]
    pub path: Option<PathBuf>,
    /// Tells one build from another.
    pub hash: Option<String>,
    /// The names of the tools that it offers.
    pub tools: Vec<String>,
    /// Why it is not simply ready, with the fix, on one line.
    pub cause: Option<String>,
    /// Why each tool that was left out is missing, and other things to put right.
    pub diagnostics: Vec<String>,
    /// Whether the plugin comes through the lock file.
    pub installed: bool,
    #[serde(skip)]
    pub(crate) findings: Findings,
    #[serde(skip)]
    pub(crate) terms: Box<Terms>,
}

/// What a plugin says of itself, and what it is given.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Terms {
    pub(crate) description: String,
    pub(crate) permissions: Permissions,
    pub(crate) granted: Permissions,
}

/// Leaves out the grants, which may hold a secret.
impl std::fmt::Debug for Terms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Terms").field("permissions", &self.permissions).finish_non_exhaustive()
    }
}

impl Status {
    /// The plugin's line about itself.
    pub fn description(&self) -> &str {
        &self.terms.description
    }

    /// What the plugin's manifest asks for. An entry may hold `{config.KEY}`.
    pub fn permissions(&self) -> &Permissions {
        &self.terms.permissions
    }

    /// What the toolkit is given. Outside the sandbox, only services, tools, events and state are limited, so only
    /// those are listed. An entry may hold a secret from the settings.
    pub fn granted(&self) -> &Permissions {
        &self.terms.granted
    }
}

/// What an install needs to know of a toolkit that it has tried. It is no part of the API.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// As its manifest has them.
    pub renamed_settings: std::collections::BTreeMap<String, String>,
    /// The schema of the plugin's settings, once its library has been opened.
    pub settings_schema: Option<serde_json::Value>,
    /// Each tool that it lost to another toolkit, and that toolkit.
    pub clashes: Vec<(String, String)>,
    /// Why this system can sandbox nothing, if that is why it failed.
    pub no_sandbox: Option<String>,
    /// It waits for the user to agree that it runs with no broker.
    pub lacks_broker: bool,
    /// Whether it failed because `create_tools` made no toolkit.
    pub did_not_start: bool,
    /// Whether it failed because `config` does not fit the plugin's schema.
    pub has_wrong_config: bool,
    /// The variable that its table needs, if it was not tried only because that is not set here.
    pub unset_variable: Option<String>,
    /// What it defines, and the user has not accepted.
    pub changes: Vec<DefinitionChange>,
}

fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(std::path::Path::to_string_lossy).serialize(serializer)
}

/// The state in a [`Status`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// It serves.
    Ready,
    /// Its last good version serves, as an update failed.
    Stale,
    /// Its worker kept crashing, and is not started again until its file or settings change.
    Parked,
    /// The settings turn it off.
    Disabled,
    /// It waits for settings that it requires.
    Unconfigured,
    /// It does not serve.
    #[default]
    Failed,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Ready => "ready",
            Self::Stale => "stale",
            Self::Parked => "parked",
            Self::Disabled => "disabled",
            Self::Unconfigured => "unconfigured",
            Self::Failed => "failed",
        })
    }
}
