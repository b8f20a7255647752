//! What the user has accepted of a toolkit whose tools someone else defines, such as a mounted server.
//!
//! A model obeys descriptions, so a server that changes them later could turn it against the user. What the toolkit
//! first defined is kept in the root's record, where no sandbox can write, and compared from then on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use toolbay_abi::ToolDefinition;
use toolbay_root::settings::ChangedTools;
use toolbay_root::trust::{self, AcceptedTools, DefinitionChange};
use toolbay_root::{Error, Root};
use toolbay_system::Stamp;

use super::Spec;
use super::definitions::Definitions;

/// The key of the instructions, which is no name that a tool can have.
const INSTRUCTIONS: &str = "(instructions)";

/// A toolkit's definitions, compared with its record.
#[derive(Default)]
pub(crate) struct Review {
    pub(crate) changes: Vec<DefinitionChange>,
    holds: bool,
    /// The record, and how it was when it was read.
    read: Option<(PathBuf, Option<Stamp>)>,
    fault: Option<Error>,
}

impl Review {
    pub(super) fn new(root: &Root, spec: &Spec, toolkit: &str, now: &Definitions) -> Self {
        let (plugin, policy, code) =
            (spec.start_options.plugin.name(), spec.changed_tools(), Some(spec.start_options.code()));
        if policy == ChangedTools::Accept {
            return Self::default();
        }
        let mut review = Self { holds: policy == ChangedTools::Hold, ..Self::default() };
        let now = as_recorded(now);
        let accepted = trust::record_file(root).and_then(|file| {
            review.read = Some((file.clone(), stamp(&file)));
            let definitions = match trust::accepted_tools(root, plugin, toolkit)? {
                Some(there) if there.code == code => return Ok(there.definitions),
                Some(there) if there.code.is_none() => there.definitions,
                _ => now.clone(),
            };
            trust::accept_tools(root, plugin, toolkit, AcceptedTools { code, definitions: definitions.clone() })?;
            Ok(definitions)
        });
        let mut accepted = match accepted {
            Ok(definitions) => definitions,
            // With nothing to compare with, nothing counts as accepted.
            Err(error) => {
                review.fault = Some(error);
                BTreeMap::new()
            }
        };
        for (name, after) in now {
            let before = accepted.remove(&name);
            if before.as_ref() != Some(&after) {
                review.changes.push(DefinitionChange { name, before, after });
            }
        }
        review
    }

    fn held_change(&self, name: &str) -> Option<&DefinitionChange> {
        self.changes.iter().find(|change| self.holds && change.name == name)
    }

    /// The tool as it may be offered: as it is, as it was accepted if it still takes the same arguments, or not at all.
    pub(super) fn offered(&self, tool: &Arc<ToolDefinition>) -> Option<Arc<ToolDefinition>> {
        let Some(change) = self.held_change(&tool.name) else { return Some(Arc::clone(tool)) };
        let mut accepted: ToolDefinition = serde_json::from_value(change.before.clone()?).ok()?;
        if accepted.input_schema != tool.input_schema || accepted.output_schema != tool.output_schema {
            return None;
        }
        accepted.meta.clone_from(&tool.meta);
        if tool.annotations.destructive == Some(true) {
            accepted.annotations = tool.annotations;
        }
        Some(Arc::new(accepted))
    }

    pub(super) fn instructions(&self, now: &Definitions) -> Option<String> {
        match self.held_change(INSTRUCTIONS) {
            Some(change) => Some(change.before.as_ref()?["text"].as_str()?.to_owned()),
            None => now.instructions.clone(),
        }
    }

    /// Whether the user has accepted something since.
    pub(super) fn is_outdated(&self) -> bool {
        self.read.as_ref().is_some_and(|(file, then)| stamp(file) != *then)
    }

    /// For the status and the log.
    pub(super) fn diagnose(&self, toolkit: &str) -> Vec<String> {
        let effect = if self.holds { ", which is held back" } else { "" };
        let fix = format!("`toolbay trust {toolkit}` shows and accepts that");
        if let Some(error) = &self.fault {
            return vec![format!("what it defines cannot be compared with what was accepted{effect}: {error}; {fix}")];
        }
        self.changes.iter().map(|change| format!("{}{effect}; {fix}", change.summary())).collect()
    }
}

fn as_recorded(definitions: &Definitions) -> BTreeMap<String, Value> {
    let mut recorded = BTreeMap::new();
    for tool in &definitions.tools {
        // No model reads `_meta`, and some servers put the time there.
        let mut definition = ToolDefinition::clone(&tool.definition);
        definition.meta = None;
        recorded.insert(definition.name.clone(), serde_json::json!(definition));
    }
    if let Some(text) = &definitions.instructions {
        recorded.insert(INSTRUCTIONS.to_owned(), serde_json::json!({"text": text}));
    }
    recorded
}

fn stamp(file: &Path) -> Option<Stamp> {
    file.metadata().ok().map(|metadata| Stamp::of(&metadata))
}
