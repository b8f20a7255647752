//! A call of the last reply, on its way to a result.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolbay::{Call, CallResult, Decision, Pending, ToolResult};

use crate::{ToolAnswer, ToolCall};

/// What a paused call waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "for", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Need {
    /// A person's consent: [`OpenCall::confirm`].
    #[non_exhaustive]
    Confirmation {
        /// Exactly what the tool would be given.
        arguments: Value,
    },
    /// Arguments from the user: [`OpenCall::fill_in`].
    #[non_exhaustive]
    Input {
        /// The schema of an object that holds them.
        schema: Value,
    },
    /// The app runs the tool: [`OpenCall::complete`].
    #[non_exhaustive]
    External {
        /// Repaired and valid.
        arguments: Value,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Ready,
    /// Found in a stored or dropped run, it may have had its effect, and is never run again.
    Running,
    Waiting(Need),
    Done(ToolResult),
}

/// A call that a run has paused for. See [`Conversation::waiting`](crate::Conversation::waiting).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    pub(crate) call: ToolCall,
    pub(crate) state: State,
    /// The arguments that a person agreed to.
    confirmed: Option<Value>,
    /// May be secret, so it is never stored: a run that goes on elsewhere asks again.
    #[serde(skip)]
    input: Option<Map<String, Value>>,
}

impl OpenCall {
    pub(crate) fn new(call: ToolCall, not_run: Option<String>) -> Self {
        Self {
            call,
            state: not_run.map_or(State::Ready, |why| State::Done(ToolResult::error(why))),
            confirmed: None,
            input: None,
        }
    }

    /// What the model asked for.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    /// What it waits for; `None` once that is settled.
    pub fn need(&self) -> Option<&Need> {
        if let State::Waiting(need) = &self.state { Some(need) } else { None }
    }

    /// Agrees to the arguments in [`Need::Confirmation`]. For another need it does nothing.
    pub fn confirm(&mut self) {
        if let Some(Need::Confirmation { arguments }) = self.need() {
            (self.confirmed, self.state) = (Some(arguments.clone()), State::Ready);
        }
    }

    /// Supplies the fields of [`Need::Input`]. For another need it does nothing.
    pub fn fill_in(&mut self, fields: Map<String, Value>) {
        if let Some(Need::Input { .. }) = self.need() {
            (self.input, self.state) = (Some(fields), State::Ready);
        }
    }

    /// Gives the call this result, without running it.
    pub fn complete(&mut self, result: ToolResult) {
        self.state = State::Done(result);
    }

    /// Tells the model that the tool did not run, and why.
    pub fn refuse(&mut self, reason: &str) {
        self.complete(ToolResult::error(format!("`{}` did not run. {reason}", self.call.name)));
    }

    pub(crate) fn start(&mut self) -> Call {
        self.state = State::Running;
        let call = Call::new(&self.call.name, self.call.arguments.clone()).id(&self.call.id).confirm_destructive();
        let call = self.input.clone().into_iter().fold(call, Call::user_input);
        let Some(agreed) = self.confirmed.clone() else { return call };
        // A hook or a new version of the tool may have changed them since.
        call.on_confirm(move |asked| {
            std::future::ready(if asked.arguments == agreed { Decision::Allow } else { Decision::Later })
        })
    }

    pub(crate) fn end(&mut self, result: CallResult) {
        self.state = match result.pending().cloned() {
            Some(Pending::Confirmation { arguments, .. }) => State::Waiting(Need::Confirmation { arguments }),
            Some(Pending::Input { schema, .. }) => State::Waiting(Need::Input { schema }),
            Some(Pending::External { arguments, .. }) => State::Waiting(Need::External { arguments }),
            _ => State::Done(result.into_result()),
        };
    }

    pub(crate) fn close(self) -> ToolAnswer {
        let result = match self.state {
            State::Done(result) => result,
            State::Running => ToolResult::error("The call was interrupted. It may or may not have had its effect."),
            State::Ready | State::Waiting(_) => ToolResult::error("The tool did not run: the user moved on."),
        };
        ToolAnswer { id: self.call.id, name: self.call.name, result }
    }
}
