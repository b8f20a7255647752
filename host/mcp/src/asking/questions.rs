//! A running tool's questions, as elicitation.
//!
//! A client with a session is sent each while its request stays open. A stateless client gets it as the result of
//! its request, and the call is suspended until the client repeats that with the answer.

use std::future::pending;

use rmcp::ErrorData;
use rmcp::model::{CallToolRequestParams, ElicitRequestParams, InputRequiredResult};
use serde_json::{Value, json};
use toolbay::{Arguments, Call, CallResult, Question, ToolDefinition};

use crate::asking::form::{self, QUESTION_KEY};
use crate::asking::running::{RunningCall, Step, Waiting};
use crate::request::Request;
use crate::state::ServerState;

pub(crate) enum Outcome {
    Result(CallResult),
    /// For a stateless client, which answers in a new request.
    Question(InputRequiredResult),
}

/// Runs `call` for a client that can show a form. `requested` is the call as the client made it.
pub(crate) async fn run(
    server: &ServerState,
    call: Call,
    requested: &Call,
    client: &Request,
) -> Result<Outcome, ErrorData> {
    go_on(server, RunningCall::new(&server.host(), call, client), requested, client).await
}

/// Takes up a suspended call, with the answer that `request` brings.
pub(crate) async fn resume(
    server: &ServerState,
    requested: &Call,
    request: CallToolRequestParams,
    client: &Request,
) -> Result<Outcome, ErrorData> {
    let mut responses = request.input_responses.unwrap_or_default();
    let waiting = server.suspended.take(&request.request_state.unwrap_or_default(), &owner(requested, client))?;
    let response = responses.remove(key_of(&waiting.open.question));
    match response.and_then(|response| serde_json::from_value(response).ok()) {
        Some(reply) => waiting.open.close(Ok(reply)),
        // The protocol has a server ask again.
        None => match suspend(server, waiting, requested, client) {
            Ok(asked) => return asked,
            Err(call) => return go_on(server, call, requested, client).await,
        },
    }
    go_on(server, waiting.call, requested, client).await
}

async fn go_on(
    server: &ServerState,
    mut call: RunningCall,
    requested: &Call,
    client: &Request,
) -> Result<Outcome, ErrorData> {
    let mut next = None;
    loop {
        let open = match next.take() {
            Some(open) => open,
            None => match call.next(client, pending::<()>()).await {
                Step::Ended(result) => return Ok(Outcome::Result(*result)),
                Step::Asks(open) => open,
                Step::Other(()) => continue,
            },
        };
        let form = match form_for(&open.question) {
            Ok(form) => form,
            Err(why) => {
                open.close(Err(why));
                continue;
            }
        };
        if client.revision.is_stateless() {
            match suspend(server, Waiting { call, open, form }, requested, client) {
                Ok(asked) => return asked,
                Err(refused) => call = refused,
            }
            continue;
        }
        match call.next(client, form::show(form, client, &server.closing)).await {
            Step::Ended(result) => return Ok(Outcome::Result(*result)),
            // The call that asked has ended, and another inside the same one asks now.
            Step::Asks(newer) => next = Some(newer),
            Step::Other(reply) => open.close(reply),
        }
    }
}

/// If there is no room, the tool is told so, and its call comes back.
fn suspend(
    server: &ServerState,
    waiting: Waiting,
    requested: &Call,
    client: &Request,
) -> Result<Result<Outcome, ErrorData>, RunningCall> {
    let key = key_of(&waiting.open.question).to_owned();
    let form = waiting.form.clone();
    match server.suspended.suspend(waiting, owner(requested, client)) {
        Ok(ticket) => Ok(form::as_result(&key, &form, ticket).map(Outcome::Question)),
        Err(Waiting { call, open, .. }) => {
            open.close(Err(format!("{} calls wait for answers already; try again later", server.suspended.most)));
            Err(call)
        }
    }
}

fn form_for(question: &Question) -> Result<ElicitRequestParams, String> {
    if let Some(why) = form::needs_a_secret(&question.schema) {
        return Err(why);
    }
    // The person must be able to tell a plugin's words from the host's.
    let message = format!("`{}` asks: {}", question.tool.name(), question.message);
    form::for_schema(&message, &question.schema).ok_or_else(|| "its fields do not fit in a form of MCP".to_owned())
}

/// A question goes by its schema's title, if that is a name.
fn key_of(question: &Question) -> &str {
    question.schema["title"].as_str().filter(|title| ToolDefinition::is_valid_name(title)).unwrap_or(QUESTION_KEY)
}

/// A digest of who the client is, as far as a stateless request shows that, and of what it asked for.
fn owner(requested: &Call, client: &Request) -> String {
    let token = client.header("authorization");
    let arguments = match requested.arguments() {
        Arguments::Text(text) => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
        Arguments::Value(value) => value.clone(),
        _ => Value::Null,
    };
    form::digest(requested.tool(), &json!([client.meta.client_info(), token, arguments]))
}
