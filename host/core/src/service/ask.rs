//! `ask`: a question for the person behind a call.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;
use toolbay_abi::host::Message;
use toolbay_abi::message::{Action, Ask, Asked};
use toolbay_schema::{Checker, SchemaError};

use super::Sender;
use super::request::{InvalidMessage, Responder, Service, parse};
use super::sender::Refusal;
use crate::model::limits::QUESTION_BYTES;
use crate::model::{Answer, CallScope, Tool};

pub(super) struct AskService;

#[derive(Debug, thiserror::Error)]
enum AskError {
    #[error(transparent)]
    Invalid(#[from] InvalidMessage),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the question is longer than the limit of {} KiB", QUESTION_BYTES >> 10)]
    TooLong,
    #[error("the question's schema {0}")]
    Schema(#[from] SchemaError),
}

struct Admitted {
    call: Arc<CallScope>,
    tool: Arc<Tool>,
    text: String,
    schema: Value,
    _share_of_budget: OwnedSemaphorePermit,
}

impl Service for AskService {
    fn serve(&self, sender: &Sender, message: Message<'_>, responder: Responder<'_>) {
        match admit(sender, message) {
            Ok(question) => sender.executor.spawn_apart(ask(question, responder.keep())),
            Err(error) => responder.fail(&error),
        }
    }
}

fn admit(sender: &Sender, message: Message<'_>) -> Result<Admitted, AskError> {
    let _share_of_budget = sender.share_of_budget(message)?;
    let Ask { call, message: text, mut schema, .. } = parse(message)?;
    let (call, tool) = sender.waiting_tool(call)?;
    // Nobody is to agree to a question that was cut short.
    if text.len() > QUESTION_BYTES {
        return Err(AskError::TooLong);
    }
    if schema.is_null() {
        schema = json!({"type": "object", "properties": {}});
    }
    Checker::for_tool(&mut schema)?;
    let text = sender.secrets.hidden(text).replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ");
    Ok(Admitted { call, tool, text, schema, _share_of_budget })
}

async fn ask(question: Admitted, responder: Responder<'static>) {
    let Admitted { call, tool, text, schema, _share_of_budget } = question;
    let mut asked = Asked::default();
    match call.over().run_until_cancelled(call.ask(&tool, text, schema)).await {
        Some(Answer::Accept(content)) => {
            asked.action = Action::Accept;
            asked.content = Some(content);
        }
        Some(Answer::Decline) => asked.action = Action::Decline,
        Some(Answer::Cancel) => asked.action = Action::Cancel,
        Some(Answer::Unavailable(why)) => {
            return responder.fail(&format!("The tool needs an answer from the user, but {why}."));
        }
        None => return responder.fail(&Refusal::CallIsOver),
    }
    responder.answer(&asked, &[]);
}
