//! What a host offers at one moment. It only describes: holding it keeps no toolkit alive.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use toolbay_abi::ToolDefinition;

use crate::{Dialect, Isolation};
use toolbay_schema::suggest::{hint, shorten};

/// The tools of a host, and the state of each plugin. A change replaces it whole.
#[derive(Debug, Default, PartialEq)]
pub struct Catalog {
    /// Sorted by name.
    pub(crate) tools: Vec<Arc<Tool>>,
    pub(crate) statuses: Vec<Status>,
    pub(crate) instructions: Option<String>,
    pub(crate) settings_fault: Option<String>,
}

impl Catalog {
    /// Every tool, by name.
    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    /// The tool of that name.
    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.binary_search_by(|tool| tool.name().cmp(name)).ok().map(|index| &self.tools[index])
    }

    /// Says that there is no tool `name`, and which one may be meant.
    pub fn explain_unknown(&self, name: &str) -> String {
        let text = format!(
            "There is no tool `{}`; {}",
            shorten(name, 80),
            hint(name, self.tools.iter().map(|tool| tool.name()))
        );
        let idle = self.statuses.iter().filter(|status| matches!(status.state, State::Failed | State::Unconfigured));
        match idle.take(5).map(|status| format!("`{}`", status.name)).collect::<Vec<_>>().join(", ") {
            idle if idle.is_empty() => text,
            idle => format!("{text}\nNot running: {idle}. `toolbay status` says why."),
        }
    }

    /// The `tools` of a request to a provider.
    pub fn definitions(&self, dialect: Dialect) -> Vec<Value> {
        dialect.definitions(self.tools.iter().map(|tool| tool.definition()))
    }

    /// The toolkits' guidance for the model, to add to a system prompt.
    pub fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    /// Every toolkit, and every file that did not become one.
    pub fn statuses(&self) -> &[Status] {
        &self.statuses
    }

    /// Why an edit of the settings was not taken, while the last good ones stay in force.
    pub fn settings_fault(&self) -> Option<&str> {
        self.settings_fault.as_deref()
    }
}

/// One tool on offer.
#[derive(Debug, PartialEq)]
pub struct Tool {
    pub(crate) definition: ToolDefinition,
    pub(crate) own_name: Arc<str>,
    pub(crate) toolkit: Arc<str>,
}

impl Tool {
    /// The name to call it by, with its prefix.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// The name that its plugin and the settings use, without the prefix.
    pub fn own_name(&self) -> &str {
        &self.own_name
    }

    /// The name of its toolkit.
    pub fn toolkit(&self) -> &str {
        &self.toolkit
    }

    /// Its definition with the settings applied. The schema lacks the arguments that the user fills in.
    pub fn definition(&self) -> &ToolDefinition {
        &self.definition
    }
}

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
    pub(crate) findings: crate::installed::Findings,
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
