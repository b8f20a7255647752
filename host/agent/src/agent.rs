//! The agent's options, and what it reports.

use std::sync::Arc;

use toolbay::{Answer, Call, CallResult, CancellationToken, Host, Question, ToolResult};

use crate::model::DynModel;
use crate::{Model, ModelEvent, Reply, ToolCall};

/// How a run ended, if not in an [`Error`](crate::Error).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// The model's answer.
    Answer(String),
    /// The result of a `return_direct` tool.
    Direct(ToolResult),
    /// Calls wait for the app or the user: see [`Conversation::waiting`](crate::Conversation::waiting).
    Paused,
}

impl Outcome {
    /// The answer or the result as text; empty for a pause.
    pub fn text(&self) -> String {
        match self {
            Self::Answer(text) => text.clone(),
            Self::Direct(result) => result.to_text(),
            Self::Paused => String::new(),
        }
    }
}

/// What happens in a run. The number in a call's event is its index in [`Reply::calls`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum AgentEvent<'a> {
    /// A request goes to the model. The number counts the requests of this turn, from 1.
    Asking(usize),
    /// The model is replying.
    Model(ModelEvent<'a>),
    /// The model's reply is complete.
    Replied(&'a Reply),
    /// A call starts.
    CallStarted(usize, &'a ToolCall),
    /// A call reports progress, or logs.
    CallReported(usize, &'a toolbay::Event),
    /// A call has ended, or has paused to wait for the app or the user.
    CallEnded(usize, &'a CallResult),
}

pub(crate) type Listener = Arc<dyn Fn(AgentEvent<'_>) + Send + Sync>;

/// Runs a model with a host's tools. It keeps no state, and is cheap to clone.
///
/// Tools that need confirmation or are marked destructive go to the host's approver; if it has none, the run pauses.
#[derive(Clone)]
#[must_use]
pub struct Agent {
    pub(crate) model: Arc<dyn DynModel>,
    pub(crate) host: Host,
    pub(crate) system: Option<String>,
    pub(crate) temperature: Option<f64>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) max_loops: usize,
    pub(crate) max_tool_calls: usize,
    pub(crate) cancel: CancellationToken,
    pub(crate) listener: Listener,
    pub(crate) prepare: Arc<dyn Fn(Call) -> Call + Send + Sync>,
    /// Gives a call the way to reach the user.
    pub(crate) add_asker: Arc<dyn Fn(Call) -> Call + Send + Sync>,
}

impl Agent {
    /// An agent with the default limits. `host` may be a [`View`](toolbay::View).
    pub fn new(model: impl Model, host: impl Into<Host>) -> Self {
        Self {
            model: Arc::new(model),
            host: host.into(),
            system: None,
            temperature: None,
            max_tokens: None,
            max_loops: 25,
            max_tool_calls: 50,
            cancel: CancellationToken::new(),
            listener: Arc::new(|_| {}),
            prepare: Arc::new(|call| call),
            add_asker: Arc::new(|call| call),
        }
    }

    /// Sets the system prompt. The toolkits' instructions follow it.
    pub fn system(self, prompt: impl Into<String>) -> Self {
        Self { system: Some(prompt.into()), ..self }
    }

    /// Sets the sampling temperature.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// Limits the tokens of each reply.
    pub fn max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Limits the requests to the model in one turn. Default: 25.
    pub fn max_loops(self, max_loops: usize) -> Self {
        Self { max_loops, ..self }
    }

    /// Limits the tool calls in one turn. Default: 50.
    pub fn max_tool_calls(self, max_tool_calls: usize) -> Self {
        Self { max_tool_calls, ..self }
    }

    /// Ends a run with [`Error::Cancelled`](crate::Error::Cancelled) when `cancel` is cancelled. Dropping an async run cancels it too.
    pub fn cancel_on(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Calls `listener` with each event of a run. It must not block.
    pub fn on_event(self, listener: impl Fn(AgentEvent<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Changes each call before it runs, such as `|call| call.user("u-17")`.
    pub fn prepare_calls(self, prepare: impl Fn(Call) -> Call + Send + Sync + 'static) -> Self {
        Self { prepare: Arc::new(prepare), ..self }
    }

    /// Puts the questions of running tools to the user, in place of the host's
    /// [`on_ask`](toolbay::HostBuilder::on_ask). The run does not pause for these, as the tool is half done.
    pub fn on_ask<F: Future<Output = Answer> + Send + 'static>(
        self,
        ask: impl Fn(Question) -> F + Send + Sync + 'static,
    ) -> Self {
        let ask = Arc::new(ask);
        let add_asker = move |call: Call| {
            let ask = Arc::clone(&ask);
            call.on_ask(move |question| ask(question))
        };
        Self { add_asker: Arc::new(add_asker), ..self }
    }
}
