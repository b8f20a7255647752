//! The tools of one toolkit.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;
use toolbay_abi::{Builtin, Definitions, Manifest};

use crate::Tool;

/// A set of tools, with instructions for the model. [`tools!`](crate::tools) makes one.
#[derive(Debug, Default)]
#[must_use]
pub struct Tools {
    tools: Vec<Tool>,
    by_name: BTreeMap<Vec<u8>, usize>,
    instructions: Option<String>,
    /// The first error of [`with`](Self::with), which makes the toolkit fail to load.
    pub(crate) error: Option<TwinError>,
}

/// Why two tools with one name cannot be twins.
#[derive(Clone, Debug)]
pub(crate) enum TwinError {
    /// Both are sync, or both are async.
    SameKind {
        name: String,
    },
    DifferentParameters {
        name: String,
    },
}

impl fmt::Display for TwinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SameKind { name } => {
                write!(f, "two tools are named `{name}`; only a sync and an async twin may share a name")
            }
            Self::DifferentParameters { name } => write!(f, "the twins of `{name}` must take the same parameters"),
        }
    }
}

impl Tools {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool. A sync and an async tool with one name and the same arguments become twins.
    pub fn with(mut self, tool: impl Into<Tool>) -> Self {
        let tool = tool.into();
        let name = tool.definition.name.as_bytes();
        if let Some(&index) = self.by_name.get(name) {
            if let Err(error) = join_twins(&mut self.tools[index], tool) {
                self.error.get_or_insert(error);
            }
        } else {
            self.by_name.insert(name.to_vec(), self.tools.len());
            self.tools.push(tool);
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
        crate::export::builtin_tools(Manifest::new(name, "0.0.0"), self)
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

fn join_twins(known: &mut Tool, twin: Tool) -> Result<(), TwinError> {
    let first = &mut known.definition;
    let second = twin.definition;
    if (first.has_sync && second.has_sync) || (first.has_async && second.has_async) {
        return Err(TwinError::SameKind { name: second.name });
    }
    let same_schema = without_descriptions(&first.input_schema) == without_descriptions(&second.input_schema);
    if !same_schema || first.user_input != second.user_input {
        return Err(TwinError::DifferentParameters { name: second.name });
    }
    // A safeguard holds whichever twin asked for it.
    first.confirm |= second.confirm;
    first.annotations.destructive = first.annotations.destructive.max(second.annotations.destructive);
    first.return_direct |= second.return_direct;
    first.has_sync = true;
    first.has_async = true;
    known.run = known.run.take().or(twin.run);
    known.start = known.start.take().or(twin.start);
    Ok(())
}

/// `schema` without the descriptions of its arguments, which only one twin needs to have.
fn without_descriptions(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut().filter_map(Value::as_object_mut) {
            property.remove("description");
        }
    }
    schema
}
