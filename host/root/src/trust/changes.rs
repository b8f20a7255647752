//! How the tools of a toolkit differ from those that the user has accepted.

use super::record::{accept_tools, accepted_tools};
use crate::{Error, Root};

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

/// Adds `changes` to what is accepted of `toolkit`.
pub fn accept_changes(root: &Root, plugin: &str, toolkit: &str, changes: &[DefinitionChange]) -> Result<(), Error> {
    let mut tools = accepted_tools(root, plugin, toolkit).ok().flatten().unwrap_or_default();
    tools.definitions.extend(changes.iter().map(|change| (change.name.clone(), change.after.clone())));
    accept_tools(root, plugin, toolkit, tools)
}
