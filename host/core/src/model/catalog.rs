//! What a host offers at one moment. It only describes: holding it keeps no toolkit alive.

use std::sync::Arc;

use serde_json::Value;
use toolbay_schema::suggest::{hint, shorten};

use super::{Dialect, State, Status, Tool};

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
        let known = self.tools.iter().map(|tool| tool.name());
        let text = format!("There is no tool `{}`; {}", shorten(name, 80), hint(name, known));
        let idle = self.statuses.iter().filter(|status| matches!(status.state, State::Failed | State::Unconfigured));
        let idle: Vec<String> = idle.take(5).map(|status| format!("`{}`", status.name)).collect();
        if idle.is_empty() {
            return text;
        }
        format!("{text}\nNot running: {}. `toolbay status` says why.", idle.join(", "))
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
