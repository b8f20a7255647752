//! The transcript, and all else that a run needs in order to go on later.

use serde::{Deserialize, Serialize};
use toolbay::{ToolDefinition, ToolResult};

use crate::{OpenCall, Reply, Usage};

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
    /// What came of it. Artifacts stay here, and never reach the model.
    pub result: ToolResult,
}

/// A conversation with a model. It serializes whole, so a paused run can go on in another process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub(crate) messages: Vec<Message>,
    /// The calls of the last reply, until all have a result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) open: Vec<OpenCall>,
    pub(crate) usage: Usage,
    /// Of this turn.
    pub(crate) loops: usize,
    pub(crate) tool_calls: usize,
    /// Fixed for a turn.
    pub(crate) system: Option<String>,
    pub(crate) tools: Vec<ToolDefinition>,
    /// See [`Request::outdated`](crate::Request::outdated).
    pub(crate) outdated: usize,
}

impl Conversation {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// The transcript.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The tokens of all its turns.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The calls that a paused run waits for. Settle each, and [`resume`](crate::Agent::resume).
    pub fn waiting(&mut self) -> impl Iterator<Item = &mut OpenCall> {
        self.open.iter_mut().filter(|call| call.need().is_some())
    }

    pub(crate) fn begin_turn(&mut self, prompt: &str, system: Option<String>, tools: Vec<ToolDefinition>) {
        self.close_calls();
        if (&self.system, &self.tools) != (&system, &tools) {
            (self.system, self.tools, self.outdated) = (system, tools, self.messages.len());
        }
        (self.loops, self.tool_calls) = (0, 0);
        self.messages.push(Message::User { text: prompt.to_owned() });
    }

    /// Gives every open call its result, as providers refuse a call without one.
    pub(crate) fn close_calls(&mut self) {
        if !self.open.is_empty() {
            self.messages.push(Message::Tool { results: self.open.drain(..).map(OpenCall::close).collect() });
        }
    }
}
