//! Questions to the user: a confirmation, or the fields that only they may fill in.
//!
//! A call that needs an answer ends as pending, and runs again with it. A handshake client is asked
//! in between. A stateless one gets the question as its result, and calls again.

use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use toolbay::{Call, CallResult, Decision, Pending, ToolResult};

use crate::handler::Shared;

const KEY: &str = "toolbay";
const PATIENCE: Duration = Duration::from_secs(600);
/// More questions than a call can have, unless a hook changes its arguments each time.
const MOST_ROUNDS: usize = 4;

pub(crate) enum Outcome {
    Result(CallResult),
    Question(InputRequiredResult),
}

/// What has been asked and answered. It travels through a stateless client, so any replica can go on.
///
/// It is not sealed: a client that forged it would gain nothing over answering "accept".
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
    fn take(&mut self, answer: ElicitResult) {
        let content = answer.content.and_then(|content| content.as_object().cloned()).unwrap_or_default();
        match (answer.action, &self.shown) {
            (ElicitationAction::Accept, None) => self.input = Some(content),
            (ElicitationAction::Accept, Some(_)) if content.get("confirm").is_none_or(|confirm| confirm == true) => {
                self.confirmed = true
            }
            _ => self.declined = true,
        }
    }

    fn apply(&self, call: Call) -> Call {
        let call = self.input.clone().into_iter().fold(call, Call::user_input);
        let (shown, declined) = (self.shown.clone(), self.declined);
        if !self.confirmed && !declined {
            return call;
        }
        call.on_confirm(move |asked| {
            std::future::ready(match shown == Some(digest(asked.tool.name(), &asked.arguments)) {
                _ if declined => Decision::Deny("The user declined.".to_owned()),
                true => Decision::Allow,
                false => Decision::Later,
            })
        })
    }
}

pub(crate) async fn run<F: Future<Output = CallResult>>(
    shared: &Shared,
    call: Call,
    request: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
    run: impl Fn(Call) -> F,
) -> Result<Outcome, ErrorData> {
    if !can_ask(context) {
        return Ok(Outcome::Result(run(call).await));
    }
    let invalid = |error| {
        ErrorData::invalid_params(
            format!("Echo `requestState`, and answer the question that came with it: {error}"),
            None,
        )
    };
    let mut answers = Answers::default();
    if let Some(state) = &request.request_state {
        answers = serde_json::from_str(state).map_err(invalid)?;
        if let Some(answer) = request.input_responses.and_then(|mut all| all.remove(KEY)) {
            answers.take(serde_json::from_value(answer).map_err(invalid)?);
        }
    }
    let mut rounds = 0;
    loop {
        let result = run(answers.apply(call.clone())).await;
        rounds += 1;
        let Some((question, shown)) = question(&result).filter(|_| rounds < MOST_ROUNDS) else {
            return Ok(Outcome::Result(result));
        };
        if answers.declined {
            return Ok(unanswered(result, "the user declined to fill in its fields"));
        }
        (answers.shown, answers.confirmed) = (shown, false);
        if context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
        {
            let requests = serde_json::from_value(json!({ KEY: {"method": "elicitation/create", "params": question} }))
                .map_err(invalid)?;
            return Ok(Outcome::Question(InputRequiredResult::new(Some(requests), Some(json!(answers).to_string()))));
        }
        let asked =
            context.ct.run_until_cancelled(context.peer.create_elicitation_with_timeout(question, Some(PATIENCE)));
        match shared.closing.run_until_cancelled(asked).await.flatten() {
            Some(Ok(answer)) => answers.take(answer),
            Some(Err(error)) => {
                return Ok(unanswered(result, &format!("the client could not ask the user ({error})")));
            }
            None => return Ok(unanswered(result, "the session ended before the user answered")),
        }
    }
}

fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    context
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation)
        .is_some_and(|modes| modes.supports_form())
}

fn unanswered(result: CallResult, why: &str) -> Outcome {
    let text = format!("`{}` did not run: {why}.", result.tool());
    Outcome::Result(result.completed(ToolResult::error(text)))
}

/// The form for what `result` waits for, and the digest of the arguments if it is a confirmation.
fn question(result: &CallResult) -> Option<(ElicitRequestParams, Option<String>)> {
    let tool = result.tool();
    let (message, schema, shown) = match result.pending()? {
        Pending::Confirmation { arguments, .. } => {
            let confirm = json!({"type": "boolean", "title": "Run it", "default": true});
            let schema = json!({"type": "object", "properties": {"confirm": confirm}});
            (format!("Run `{tool}` with these arguments?\n{arguments:#}"), schema, Some(digest(tool, arguments)))
        }
        Pending::Input { schema, .. } => {
            let fields: Map<_, _> = schema["properties"]
                .as_object()?
                .iter()
                .map(|(name, field)| (name.clone(), form_field(field)))
                .collect();
            let schema = json!({"type": "object", "properties": fields, "required": schema["required"]});
            (format!("`{tool}` needs these values from you."), schema, None)
        }
        _ => return None,
    };
    Some((serde_json::from_value(json!({"mode": "form", "message": message, "requestedSchema": schema})).ok()?, shown))
}

/// A form has only plain fields. Anything else is typed as text, which the host's repair decodes.
fn form_field(field: &Value) -> Value {
    let kinds = field["type"].as_array().map_or(std::slice::from_ref(&field["type"]), Vec::as_slice);
    let plain =
        ["string", "integer", "number", "boolean"].into_iter().find(|plain| kinds.iter().any(|kind| kind == plain));
    let mut form = json!({"type": plain.unwrap_or("string")});
    if let Some(description) = field["description"].as_str() {
        form["description"] = description.into();
    }
    if let (Some(choices), Some("string")) = (field["enum"].as_array(), plain) {
        form["enum"] = choices.iter().filter(|choice| choice.is_string()).cloned().collect();
    }
    form
}

fn digest(tool: &str, arguments: &Value) -> String {
    let mut shown = json!([tool, arguments]);
    shown.sort_all_objects();
    Sha256::digest(shown.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
}
