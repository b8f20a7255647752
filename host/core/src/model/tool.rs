//! One tool, as a host offers it.

use std::sync::Arc;

use toolbay_abi::ToolDefinition;

/// One tool on offer.
#[derive(Debug, PartialEq)]
pub struct Tool {
    pub(crate) definition: Arc<ToolDefinition>,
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
