//! The transcript, and the state that a paused run needs in order to resume.

use serde::{Deserialize, Serialize};
use toolbay::ToolDefinition;

use crate::{Message, OpenCall, Usage};

/// A conversation with a model. It serializes whole, so a paused run can go on in another process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub(crate) messages: Vec<Message>,
    /// The calls of the last reply, until all have a result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) open: Vec<OpenCall>,
    pub(crate) usage: Usage,
    /// The requests to the model in this turn.
    pub(crate) loops: usize,
    /// The calls that the model asked for in this turn.
    pub(crate) tool_calls: usize,
    /// The system prompt. It and the tools are set when a turn begins, and stay fixed until it ends.
    pub(crate) system: Option<String>,
    pub(crate) tools: Vec<ToolDefinition>,
    /// See [`Request::outdated`](crate::Request::outdated).
    pub(crate) outdated: usize,
}

impl Conversation {
    /// An empty conversation.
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
        if self.system != system || self.tools != tools {
            self.system = system;
            self.tools = tools;
            self.outdated = self.messages.len();
        }
        self.loops = 0;
        self.tool_calls = 0;
        self.messages.push(Message::User { text: prompt.to_owned() });
    }

    /// Gives every open call its result, as providers refuse a call without one.
    pub(crate) fn close_calls(&mut self) {
        if !self.open.is_empty() {
            let results = self.open.drain(..).map(OpenCall::close).collect();
            self.messages.push(Message::Tool { results });
        }
    }
}
