//! What every service has in common.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use toolbay_abi::Answer;
use toolbay_abi::host::{BorrowedReply, Message, OnAnswer};
use toolbay_abi::tables::OK;

use super::Sender;

/// Answers one kind of message, for one toolkit.
pub(super) trait Service: Send + Sync {
    /// Runs on the plugin's thread, or on the one that reads its worker, so it must not wait. A service
    /// that needs time takes `responder.keep()` along to a task.
    fn serve(&self, sender: &Sender, message: Message<'_>, responder: Responder<'_>);
}

/// Gives a message its one answer.
pub(super) enum Responder<'a> {
    /// The plugin is in this process, and has not returned from its request.
    Borrowed(BorrowedReply<'a>),
    /// At any time. After the toolkit has stopped, the answer goes nowhere.
    Kept(Option<OnAnswer>),
}

impl Responder<'_> {
    /// For an answer that comes after `serve` has returned.
    pub(super) fn keep(self) -> Responder<'static> {
        match self {
            Self::Borrowed(reply) => Responder::Kept(reply.keep()),
            Self::Kept(on_answer) => Responder::Kept(on_answer),
        }
    }

    /// A success with nothing to say.
    pub(super) fn done(self) {
        self.send(Answer::ok(b"{}"));
    }

    pub(super) fn answer(self, json: &impl Serialize, bytes: &[u8]) {
        match serde_json::to_vec(json) {
            Ok(json) => self.send(Answer::new(OK, &json, bytes)),
            Err(error) => self.fail(&error),
        }
    }

    /// A success whose JSON is written already.
    pub(super) fn answer_json(self, json: &[u8]) {
        self.send(Answer::ok(json));
    }

    pub(super) fn fail(self, error: &dyn Display) {
        self.send(Answer::error(&error.to_string()));
    }

    pub(super) fn unknown(self) {
        self.send(Answer::unknown());
    }

    fn send(self, answer: Answer<'_>) {
        match self {
            Self::Borrowed(reply) => reply.answer(answer),
            Self::Kept(Some(on_answer)) => on_answer(answer),
            Self::Kept(None) => {}
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the message is invalid: {0}")]
pub(super) struct InvalidMessage(serde_json::Error);

pub(super) fn parse<'a, T: Deserialize<'a>>(message: Message<'a>) -> Result<T, InvalidMessage> {
    serde_json::from_slice(message.json).map_err(InvalidMessage)
}
