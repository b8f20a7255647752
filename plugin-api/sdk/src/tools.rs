//! The tools of one toolkit.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;
use toolbay_abi::Definitions;

use crate::offers::{Offers, ResourceOffer};
use crate::{Context, Tool};

/// A set of tools, with instructions for the model. [`tools!`](crate::tools) makes one.
#[derive(Debug, Default)]
#[must_use]
pub struct Tools {
    tools: Vec<Tool>,
    by_name: BTreeMap<Vec<u8>, usize>,
    instructions: Option<String>,
    warnings: Vec<String>,
    is_dynamic: bool,
    /// Set if it has listeners, resources or prompts.
    pub(crate) offers: Option<Offers>,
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

    /// Adds a line to the toolkit's status, such as why a tool is left out.
    pub fn warning(mut self, text: impl Into<String>) -> Self {
        self.warnings.push(text.into());
        self
    }

    /// Says that the tools change while the toolkit runs, so that the settings may name one that it lacks for now.
    pub fn dynamic(mut self) -> Self {
        self.is_dynamic = true;
        self
    }

    /// Adds a [listener](Tool::listener). Each that matches an event runs, in the order in which they were added.
    pub fn on(mut self, listener: Tool) -> Self {
        self.offers().listeners.push(listener.into());
        self
    }

    /// Adds a resource, which `read` names, describes and reads. Each `{name}` in `uri` is one of its arguments,
    /// and makes it a template; `{+name}` may hold slashes.
    pub fn resource(mut self, uri: &str, mime_type: Option<&str>, read: Tool) -> Self {
        self.offers().resources.push(ResourceOffer {
            uri: uri.to_owned(),
            mime_type: mime_type.map(str::to_owned),
            read,
        });
        self
    }

    /// Adds a prompt. Each block of its result becomes a message from the user, unless the result is JSON with
    /// MCP's `messages`.
    pub fn prompt(mut self, prompt: Tool) -> Self {
        self.offers().prompts.push(prompt);
        self
    }

    /// Suggests values for an argument of the prompt or the resource `name`, given what was typed so far.
    /// An argument whose type is an enum needs none.
    pub fn complete(
        mut self,
        name: &str,
        argument: &str,
        suggest: impl Fn(&Context, &str) -> Vec<String> + Send + Sync + 'static,
    ) -> Self {
        self.offers().completers.push((name.to_owned(), argument.to_owned(), Box::new(suggest)));
        self
    }

    /// Answers one of the host's messages about resources, prompts or completions, such as `resources.list`, in
    /// place of the methods above. `answer` takes MCP's parameters, and returns MCP's result.
    #[cfg(feature = "async")]
    pub fn relay<F>(mut self, message: &str, answer: impl Fn(Context, Value) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = crate::Result<Value>> + Send + 'static,
    {
        self.offers().relays.push(Tool::listener(message).run_async(answer).build());
        self
    }

    fn offers(&mut self) -> &mut Offers {
        self.offers.get_or_insert_with(crate::messages::no_offers)
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<&Tool> {
        self.tools.get(*self.by_name.get(name)?)
    }

    pub(crate) fn definitions(&self) -> Definitions {
        let mut definitions = Definitions::default();
        definitions.tools = self.tools.iter().map(|tool| tool.definition.clone()).collect();
        definitions.instructions.clone_from(&self.instructions);
        definitions.warnings.clone_from(&self.warnings);
        if let Some(offers) = &self.offers {
            definitions.features = offers.features();
        }
        definitions.features.dynamic = self.is_dynamic;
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
