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
    /// Those that have more than tools, in the order in which they win a clash of names.
    pub(crate) toolkits: Vec<BesideTools>,
    instructions: Option<String>,
    settings_fault: Option<String>,
}

/// What one toolkit has beside its tools.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BesideTools {
    pub(crate) name: String,
    pub(crate) instructions: Option<String>,
    /// Set if it has resources. Their list may have changed whenever this has.
    pub(crate) resources: Option<ListVersion>,
    /// The same for prompts.
    pub(crate) prompts: Option<ListVersion>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ListVersion {
    /// Tells one reading of a toolkit's definitions from every other.
    pub(crate) definitions: u64,
    /// Goes before each name in the list.
    pub(crate) prefix: String,
}

impl Catalog {
    pub(crate) fn new(
        tools: Vec<Arc<Tool>>,
        statuses: Vec<Status>,
        toolkits: Vec<BesideTools>,
        settings_fault: Option<String>,
    ) -> Self {
        let guidance = |toolkit: &BesideTools| Some(format!("{}: {}", toolkit.name, toolkit.instructions.as_ref()?));
        let texts: Vec<String> = toolkits.iter().filter_map(guidance).collect();
        let instructions = if texts.is_empty() { None } else { Some(texts.join("\n\n")) };
        Self { tools, statuses, toolkits, instructions, settings_fault }
    }

    /// Whether the list of resources may differ from what it was under `earlier`.
    pub fn resources_changed_since(&self, earlier: &Self) -> bool {
        let now = self.toolkits.iter().filter_map(|toolkit| toolkit.resources.as_ref());
        now.ne(earlier.toolkits.iter().filter_map(|toolkit| toolkit.resources.as_ref()))
    }

    /// Whether the list of prompts may differ from what it was under `earlier`.
    pub fn prompts_changed_since(&self, earlier: &Self) -> bool {
        let now = self.toolkits.iter().filter_map(|toolkit| toolkit.prompts.as_ref());
        now.ne(earlier.toolkits.iter().filter_map(|toolkit| toolkit.prompts.as_ref()))
    }

    /// The status of the toolkit of that name.
    pub fn status(&self, toolkit: &str) -> Option<&Status> {
        self.statuses.iter().find(|status| status.name == toolkit)
    }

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
        let mut text = format!("There is no tool `{}`; {}", shorten(name, 80), hint(name, known));
        for Status { name: toolkit, cause, findings, .. } in &self.statuses {
            if findings.changes.iter().any(|change| name.ends_with(&change.name)) {
                text += &format!("\n`{toolkit}` has added or changed it, so it waits for `toolbay trust {toolkit}`.");
            } else if cause.as_ref().is_some_and(|cause| cause.starts_with(toolbay_root::trust::WAITS)) {
                text += &format!("\nThe toolkit `{toolkit}` waits for `toolbay trust`.");
            }
        }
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
