//! One tool: its definition, and the functions that run it.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use toolbay_abi::{ToolDefinition, ToolResult};

use crate::invalid_arguments::invalid_arguments;
use crate::{Context, IntoToolResult, schema_for};

/// Takes the result of an async call.
pub(crate) type Done = Box<dyn FnOnce(ToolResult) + Send>;
/// Runs a sync call on the JSON of its arguments.
pub(crate) type Run = Box<dyn Fn(&Context, &[u8]) -> ToolResult + Send + Sync>;
/// Starts an async call. It spawns the task itself instead of returning a future, so that a plugin
/// without async tools links no runtime.
pub(crate) type Start = Box<dyn Fn(Context, &[u8], Done) + Send + Sync>;

/// A tool, ready to join a [`Tools`](crate::Tools).
pub struct Tool {
    pub(crate) definition: ToolDefinition,
    pub(crate) run: Option<Run>,
    pub(crate) start: Option<Start>,
}

impl Tool {
    /// Starts a tool whose arguments are the fields of `A`. `#[tool]` expands to this.
    ///
    /// ```
    /// # use toolbay_plugin::prelude::*;
    /// #[derive(Deserialize, JsonSchema)]
    /// struct Shout { text: String }
    ///
    /// let tool = Tool::builder::<Shout>("shout", "Make text loud.")
    ///     .run(|_, arguments| arguments.text.to_uppercase())
    ///     .build();
    /// assert_eq!(tool.definition().input_schema["required"], json!(["text"]));
    /// ```
    pub fn builder<A: DeserializeOwned + JsonSchema>(name: &str, description: &str) -> ToolBuilder<A> {
        ToolBuilder::new(ToolDefinition::new(name, description, schema_for::<A>()))
    }

    /// Starts a tool whose definition is at hand, and whose arguments are read as an `A`.
    pub fn from_definition<A: DeserializeOwned>(definition: ToolDefinition) -> ToolBuilder<A> {
        ToolBuilder::new(definition)
    }

    /// Starts a listener for [`Tools::on`](crate::Tools::on), which takes an event's data as an `A`.
    /// A `*` in `event` stands for any text. `#[on]` expands to this.
    pub fn listener<A: DeserializeOwned>(event: &str) -> ToolBuilder<A> {
        ToolBuilder::new(ToolDefinition::new(event, "", serde_json::Value::Null))
    }

    /// Runs it as a resource, a prompt or a listener, which have no caller to prefer a twin.
    pub(crate) fn run_either(&self, context: Context, arguments: &[u8], done: Done) {
        match (&self.run, &self.start) {
            (Some(run), _) => {
                done(context.enter(|| run(&context, arguments)).unwrap_or_else(|panic| panic.to_result()))
            }
            (None, Some(start)) => start(context, arguments, done),
            (None, None) => done(ToolResult::error(format!("`{}` has no function to run", self.definition.name))),
        }
    }

    /// What the host is told of it.
    pub fn definition(&self) -> &ToolDefinition {
        &self.definition
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Tool").field(&self.definition.name).finish()
    }
}

/// Builds a [`Tool`] whose arguments are an `A`.
#[must_use]
#[derive(Debug)]
pub struct ToolBuilder<A> {
    tool: Tool,
    arguments: PhantomData<fn(A)>,
}

impl<A: DeserializeOwned> ToolBuilder<A> {
    pub(crate) fn new(definition: ToolDefinition) -> Self {
        Self { tool: Tool { definition, run: None, start: None }, arguments: PhantomData }
    }

    /// Changes the definition: its title, hints and flags.
    pub fn define(mut self, change: impl FnOnce(&mut ToolDefinition)) -> Self {
        change(&mut self.tool.definition);
        self
    }

    /// Sets the sync twin.
    pub fn run<R: IntoToolResult>(mut self, run: impl Fn(&Context, A) -> R + Send + Sync + 'static) -> Self {
        self.tool.run = Some(Box::new(move |context, json| match serde_json::from_slice(json) {
            Ok(arguments) => run(context, arguments).into_tool_result(),
            Err(error) => invalid_arguments(json, &error),
        }));
        self.returning::<R>()
    }

    /// Sets the async twin. When its call is cancelled, the future is dropped.
    #[cfg(feature = "async")]
    pub fn run_async<F>(mut self, run: impl Fn(Context, A) -> F + Send + Sync + 'static) -> Self
    where
        A: Send + 'static,
        F: Future<Output: IntoToolResult> + Send + 'static,
    {
        let run = std::sync::Arc::new(run);
        self.tool.start = Some(Box::new(move |context, json, done| {
            let run = run.clone();
            let tool_context = context.clone();
            let json = json.to_vec();
            // `Deserialize` may be the author's code too, so it runs in the task, where panics are caught.
            let call = async move {
                let arguments = match serde_json::from_slice(&json) {
                    Ok(arguments) => arguments,
                    Err(error) => return invalid_arguments(&json, &error),
                };
                run(tool_context, arguments).await.into_tool_result()
            };
            crate::runtime::spawn(context, Box::pin(call), done);
        }));
        self.returning::<F::Output>()
    }

    /// Takes the output schema from `R`, unless one is set already.
    fn returning<R: IntoToolResult>(mut self) -> Self {
        if self.tool.definition.output_schema.is_none() {
            self.tool.definition.output_schema = R::output_schema();
        }
        self
    }

    /// Finishes the tool.
    pub fn build(mut self) -> Tool {
        self.tool.definition.has_sync = self.tool.run.is_some();
        self.tool.definition.has_async = self.tool.start.is_some();
        self.tool
    }
}
