//! What the loop needs of a model.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbay::{ToolDefinition, ToolResult};

use crate::Error;

/// One entry of a transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Message {
    /// A prompt.
    #[non_exhaustive]
    User {
        /// Its text.
        text: String,
    },
    /// The model's reply.
    Assistant(Reply),
    /// The results of the calls in the reply before, in their order.
    #[non_exhaustive]
    Tool {
        /// One for each call.
        results: Vec<ToolAnswer>,
    },
}

/// The result of one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolAnswer {
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// What the tool returned. Artifacts stay here, and never reach the model.
    pub result: ToolResult,
}

/// A language model. [`Provider`](crate::Provider) is one; an app can bring its own.
pub trait Model: Send + Sync + 'static {
    /// The model's next reply. Text should go to `events` as it arrives.
    fn reply(
        &self,
        request: Request<'_>,
        events: &(dyn Fn(ModelEvent<'_>) + Sync),
    ) -> impl Future<Output = Result<Reply, Error>> + Send;
}

pub(crate) type Events<'a> = &'a (dyn Fn(ModelEvent<'_>) + Sync);

/// [`Model`] with a boxed future, so that it can be a trait object.
pub(crate) trait DynModel: Send + Sync {
    fn reply<'a>(&'a self, request: Request<'a>, events: Events<'a>) -> BoxFuture<'a, Result<Reply, Error>>;
}

impl<M: Model> DynModel for M {
    fn reply<'a>(&'a self, request: Request<'a>, events: Events<'a>) -> BoxFuture<'a, Result<Reply, Error>> {
        Box::pin(Model::reply(self, request, events))
    }
}

/// What a model is asked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The system prompt, with the toolkits' instructions.
    pub system: Option<&'a str>,
    /// The conversation so far.
    pub messages: &'a [Message],
    /// This many of the first messages were written under other tools or another system prompt.
    pub outdated: usize,
    /// The tools that it may call.
    pub tools: &'a [ToolDefinition],
    /// `None` leaves the provider's default.
    pub temperature: Option<f64>,
    /// The most tokens in the reply.
    pub max_tokens: Option<u64>,
}

/// What happens while a model replies.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ModelEvent<'a> {
    /// More of the reply's text.
    Text(&'a str),
    /// The request failed for this reason, and is sent again after this long.
    Retrying(&'a str, Duration),
}

/// A model's whole reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reply {
    /// What it said.
    pub text: String,
    /// The tools that it wants, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// Why it ended.
    pub stop: Stop,
    /// What it cost.
    pub usage: Usage,
    /// The reply as the provider wrote it, under the name of its format, to be sent back unchanged.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub raw: Value,
}

/// A model's request to call a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Ties the result to the call.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// A JSON object. If the model wrote something else, or a number that an object would round, a string that
    /// holds what it wrote.
    pub arguments: Value,
}

impl ToolCall {
    /// A call of the tool `name`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments }
    }
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The model finished.
    #[default]
    Done,
    /// It reached the token limit. None of its calls runs.
    Length,
    /// The model or a filter declined. None of its calls runs.
    Declined,
}

/// A count of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// The tokens that the model read, including cached ones.
    pub input: u64,
    /// The tokens that the model wrote, including its thinking.
    pub output: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
    }
}
