//! Reads the tools that a toolkit defines. A bad tool costs only itself.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use toolbay_abi::{Features, ToolDefinition};
use toolbay_schema::suggest::shorten;
use toolbay_schema::{Checker, SchemaError};

use super::StartError;
use crate::model::limits::{RESULT_BYTES, TOOLS_PER_TOOLKIT};
use crate::model::next_handle;

const MOST_WARNINGS: usize = 100;

pub(super) struct Definitions {
    pub(super) tools: Vec<Defined>,
    pub(super) rejected: Vec<Rejected>,
    pub(super) instructions: Option<String>,
    pub(super) warnings: Vec<String>,
    pub(super) features: Features,
    /// Tells this reading from every other.
    pub(super) version: u64,
}

/// A tool as its plugin defines it.
pub(super) struct Defined {
    pub(super) definition: Arc<ToolDefinition>,
    pub(super) checker: Arc<Checker>,
}

pub(super) struct Rejected {
    pub(super) name: String,
    pub(super) cause: ToolError,
}

/// Why a tool is left out.
#[derive(Debug, thiserror::Error)]
pub(super) enum ToolError {
    #[error("its definition is invalid: {0}")]
    InvalidDefinition(serde_json::Error),
    #[error("{}; rename it in the plugin", ToolDefinition::NAME_RULE)]
    InvalidName,
    #[error("the plugin defines it twice, and the first counts")]
    DefinedTwice,
    #[error("it has no description; give it one in the plugin")]
    NoDescription,
    #[error("its input schema {0}")]
    InputSchema(SchemaError),
    #[error("its output schema {0}")]
    OutputSchema(SchemaError),
    #[error("with its `prefix` it is `{0}`, and a name has at most 64 letters, digits, `_` or `-`; change the prefix")]
    InvalidPrefixedName(String),
    #[error("without the user's fields, its schema {0}")]
    SchemaWithoutUserFields(SchemaError),
}

#[derive(Deserialize)]
struct Listed<'a> {
    #[serde(borrow)]
    tools: Vec<&'a RawValue>,
    instructions: Option<String>,
    /// A plugin from before this had a meaning may hold anything in it.
    #[serde(default)]
    warnings: Value,
}

impl Definitions {
    pub(super) fn parse(json: &[u8]) -> Result<Self, StartError> {
        if json.len() > RESULT_BYTES {
            return Err(StartError::DefinitionsTooLarge);
        }
        let listed: Listed<'_> = serde_json::from_slice(json).map_err(StartError::InvalidDefinitions)?;
        if listed.tools.len() > TOOLS_PER_TOOLKIT {
            return Err(StartError::TooManyTools(listed.tools.len()));
        }
        let mut definitions = Self {
            tools: Vec::new(),
            rejected: Vec::new(),
            instructions: listed.instructions,
            warnings: warnings(&listed.warnings),
            features: serde_json::from_slice(json).map_err(StartError::InvalidDefinitions)?,
            version: next_handle(),
        };
        let mut names = HashSet::new();
        for json in listed.tools.into_iter().map(RawValue::get) {
            match define(json, &mut names) {
                Ok(tool) => definitions.tools.push(tool),
                Err(cause) => definitions.rejected.push(Rejected { name: name_in(json), cause }),
            }
        }
        Ok(definitions)
    }

    /// Those of the rejected tools too.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let accepted = self.tools.iter().map(|tool| tool.definition.name.as_str());
        accepted.chain(self.rejected.iter().map(|tool| tool.name.as_str()))
    }
}

fn warnings(given: &Value) -> Vec<String> {
    let all: Vec<&str> = given.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let mut shown: Vec<_> = all.iter().take(MOST_WARNINGS).map(|text| shorten(text, 500)).collect();
    if all.len() > MOST_WARNINGS {
        shown.push(format!("it has {} more warnings", all.len() - MOST_WARNINGS));
    }
    shown
}

fn define(json: &str, names: &mut HashSet<String>) -> Result<Defined, ToolError> {
    let mut definition: ToolDefinition = serde_json::from_str(json).map_err(ToolError::InvalidDefinition)?;
    if !ToolDefinition::is_valid_name(&definition.name) {
        return Err(ToolError::InvalidName);
    }
    if !names.insert(definition.name.clone()) {
        return Err(ToolError::DefinedTwice);
    }
    if definition.description.trim().is_empty() {
        return Err(ToolError::NoDescription);
    }
    let checker = Checker::for_tool(&mut definition.input_schema).map_err(ToolError::InputSchema)?;
    if let Some(schema) = &mut definition.output_schema {
        Checker::for_tool(schema).map_err(ToolError::OutputSchema)?;
    }
    Ok(Defined { definition: Arc::new(definition), checker: Arc::new(checker) })
}

/// The name in a definition that may be invalid.
fn name_in(json: &str) -> String {
    let fields: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
    shorten(fields.get("name").and_then(Value::as_str).unwrap_or("?"), 80)
}
