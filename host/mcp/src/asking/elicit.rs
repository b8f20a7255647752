//! The host's questions before a tool runs: a confirmation, or the fields that only the user may fill in.
//!
//! A call that needs an answer ends as pending, and is run again once there is one. A client with a
//! session is sent the question while its request stays open. A stateless client gets the question as
//! the result of its request, and repeats the request with the answer.

use rmcp::ErrorData;
use rmcp::model::{CallToolRequestParams, ElicitResult, ElicitationAction};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolbay::{Call, CallResult, Decision, Pending, ToolResult};

use crate::asking::form::{self, Form, QUESTION_KEY, invalid_state};
use crate::asking::questions::{self, Outcome};
use crate::request::Request;
use crate::state::ServerState;

/// How often one request may run its call. Only a hook that changes the arguments each time gets this far.
const MAX_ROUNDS: usize = 4;

/// What has been asked and answered. A stateless client carries it as `requestState`, so any replica of
/// the server can take the next request.
///
/// It is not signed: a client that forged it would gain nothing over answering "accept".
#[derive(Default, Serialize, Deserialize)]
struct Answers {
    input: Option<Map<String, Value>>,
    /// The digest of what was shown for confirmation. `None` while the question is about input.
    shown: Option<String>,
    #[serde(skip)]
    confirmed: bool,
    #[serde(skip)]
    declined: bool,
}

impl Answers {
    /// The answers that a stateless client sends with a repeated request. A first request has none.
    fn from_request(request: CallToolRequestParams) -> serde_json::Result<Self> {
        let Some(state) = &request.request_state else { return Ok(Self::default()) };
        let mut answers: Self = serde_json::from_str(state)?;
        if let Some(mut responses) = request.input_responses
            && let Some(answer) = responses.remove(QUESTION_KEY)
        {
            answers.record(serde_json::from_value(answer)?);
        }
        Ok(answers)
    }

    fn record(&mut self, answer: ElicitResult) {
        if !matches!(answer.action, ElicitationAction::Accept) {
            self.declined = true;
            return;
        }
        let fields = match answer.content {
            Some(Value::Object(fields)) => fields,
            _ => Map::new(),
        };
        if self.shown.is_none() {
            self.input = Some(fields);
        } else if fields.get("confirm").is_none_or(|confirm| confirm == true) {
            self.confirmed = true;
        } else {
            self.declined = true;
        }
    }

    /// `call`, with what the user has answered so far.
    fn apply(&self, mut call: Call) -> Call {
        if let Some(fields) = self.input.clone() {
            call = call.user_input(fields);
        }
        if self.declined {
            return call.on_confirm(|_| std::future::ready(Decision::Deny("The user declined.".to_owned())));
        }
        if !self.confirmed {
            return call;
        }
        let shown = self.shown.clone();
        // The confirmation holds only for the arguments that the user saw.
        call.on_confirm(move |asked| {
            let is_as_shown =
                asked.caller.is_none() && shown == Some(form::digest(asked.tool.name(), &asked.arguments));
            std::future::ready(if is_as_shown { Decision::Allow } else { Decision::Later })
        })
    }
}

/// For a client that can show a form, runs `call`, and again after each answer, until it needs nothing more before it
/// starts.
pub(crate) async fn run(
    server: &ServerState,
    call: Call,
    request: CallToolRequestParams,
    client: &Request,
) -> Result<Outcome, ErrorData> {
    let mut answers = Answers::from_request(request).map_err(invalid_state)?;
    let mut rounds = 0;
    loop {
        let result = match questions::run(server, answers.apply(call.clone()), &call, client).await? {
            Outcome::Result(result) => result,
            question => return Ok(question),
        };
        rounds += 1;
        if rounds >= MAX_ROUNDS {
            return Ok(Outcome::Result(result));
        }
        if let Some(Pending::Input { schema, .. }) = result.pending()
            && let Some(why) = form::needs_a_secret(schema)
        {
            return Ok(did_not_run(server, call, result, &why));
        }
        let Some(form) = Form::for_pending(&result) else { return Ok(Outcome::Result(result)) };
        if answers.declined {
            return Ok(did_not_run(server, call, result, "the user declined to fill in its fields"));
        }
        answers.shown = form.shown;
        answers.confirmed = false;
        if client.revision.is_stateless() {
            return Ok(Outcome::Question(form::as_result(QUESTION_KEY, &form.params, json!(answers).to_string())?));
        }
        match form::show(form.params, client, &server.closing).await {
            Ok(answer) => answers.record(answer),
            Err(why) => return Ok(did_not_run(server, call, result, &why)),
        }
    }
}

fn did_not_run(server: &ServerState, call: Call, result: CallResult, why: &str) -> Outcome {
    toolbay::internal::record_refusal(&server.host(), call);
    let text = format!("`{}` did not run: {why}.", result.tool());
    Outcome::Result(result.completed(ToolResult::error(text)))
}
