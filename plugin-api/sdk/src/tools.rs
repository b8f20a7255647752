//! The tools of one toolkit.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolbay_abi::{Builtin, Definitions, Manifest};

use crate::Tool;

/// A set of tools, with instructions for the model. [`tools!`](crate::tools) makes one.
#[derive(Debug, Default)]
#[must_use]
pub struct Tools {
    tools: Vec<Tool>,
    by_name: BTreeMap<Vec<u8>, usize>,
    instructions: Option<String>,
    /// The first misuse, which makes the toolkit fail to load.
    pub(crate) fault: Option<String>,
}

impl Tools {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool. A sync and an async tool with one name and the same arguments become twins.
    pub fn with(mut self, tool: impl Into<Tool>) -> Self {
        let tool = tool.into();
        let index = *self.by_name.entry(tool.definition.name.clone().into_bytes()).or_insert(self.tools.len());
        match self.tools.get_mut(index) {
            Some(known) => self.fault = self.fault.or(join_twins(known, tool).err()),
            None => self.tools.push(tool),
        }
        self
    }

    /// Sets guidance for the model on using the tools together.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// Makes a toolkit named `name`, for an app to hand to its own host.
    pub fn into_builtin(self, name: &str) -> Builtin {
        crate::export::shared(Manifest::new(name, "0.0.0"), Arc::new(self))
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<&Tool> {
        self.tools.get(*self.by_name.get(name)?)
    }

    pub(crate) fn definitions(&self) -> Definitions {
        let mut definitions = Definitions::default();
        definitions.tools = self.tools.iter().map(|tool| tool.definition.clone()).collect();
        definitions.instructions.clone_from(&self.instructions);
        definitions
    }
}

fn join_twins(known: &mut Tool, twin: Tool) -> Result<(), String> {
    let (first, second) = (&mut known.definition, twin.definition);
    if (first.has_sync && second.has_sync) || (first.has_async && second.has_async) {
        return Err(format!("two tools are named `{}`; only a sync and an async twin may share a name", first.name));
    }
    let shape = |schema: &serde_json::Value| {
        let mut schema = schema.clone();
        let properties = schema.get_mut("properties").and_then(|properties| properties.as_object_mut());
        for property in properties.into_iter().flatten().filter_map(|(_, property)| property.as_object_mut()) {
            property.remove("description");
        }
        schema
    };
    if shape(&first.input_schema) != shape(&second.input_schema) || first.user_input != second.user_input {
        return Err(format!("the twins of `{}` must take the same parameters", first.name));
    }
    // A safeguard holds whichever twin asked for it.
    first.confirm |= second.confirm;
    first.annotations.destructive = first.annotations.destructive.max(second.annotations.destructive);
    first.return_direct |= second.return_direct;
    (first.has_sync, first.has_async) = (true, true);
    known.run = known.run.take().or(twin.run);
    known.start = known.start.take().or(twin.start);
    Ok(())
}
