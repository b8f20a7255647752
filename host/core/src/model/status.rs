//! How each toolkit is doing.

use std::path::PathBuf;

use serde::Serialize;
use toolbay_abi::Permissions;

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
    /// The variable that its table needs, if it was not tried only because that is not set here.
    pub unset_variable: Option<String>,
    /// What it defines, and the user has not accepted.
    pub changes: Vec<DefinitionChange>,
}

/// A tool, or a toolkit's instructions, that differs from what the user accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct DefinitionChange {
    /// Without a prefix.
    pub name: String,
    /// `None` if it is new.
    pub before: Option<serde_json::Value>,
    /// Its fields as they are now.
    pub after: serde_json::Value,
}

impl DefinitionChange {
    /// The names of the fields that differ.
    pub fn fields(&self) -> Vec<&str> {
        let before = self.before.as_ref().unwrap_or(&serde_json::Value::Null);
        let both = [&self.after, before].into_iter().filter_map(|fields| fields.as_object()).flatten();
        let differing = both.map(|(key, _)| key.as_str()).filter(|key| before[key] != self.after[key]);
        differing.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// One line.
    pub fn summary(&self) -> String {
        match &self.before {
            Some(_) => format!("`{}` has changed its {} since it was accepted", self.name, self.fields().join(" and ")),
            None => format!("`{}` is new since the toolkit was accepted", self.name),
        }
    }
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

/// Where a toolkit's code runs, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Isolation {
    /// In the host's process, with all its rights.
    #[default]
    None,
    /// In a worker process.
    Process,
    /// In a worker that can reach only what it is granted.
    Sandbox,
}

impl std::fmt::Display for Isolation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Process => "process",
            Self::Sandbox => "sandbox",
        })
    }
}

/// How the cause of a toolkit begins that waits to be accepted.
pub(crate) const WAITS: &str = "it waits for `toolbay trust`";
