//! What a tool asks of its host: the app's services, other tools, and a person's answer.
//!
//! Each has an async form, and one that blocks for a sync tool. An `inline` tool may use neither.

use std::fmt;

use anyhow::{Context as _, Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolbay_abi::ToolResult;
use toolbay_abi::message::{self, Action, Ask, Asked, CallService, CallTool};

use crate::host::{Expected, Received};
use crate::{Context, schema_for};

/// The field that holds an answer which is no struct.
const ANSWER: &str = "answer";

/// The error of [`Context::ask`] when the person gave no answer. Tell it from others with `error.is::<Declined>()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declined {
    /// They dismissed the question, and did not say no.
    pub dismissed: bool,
}

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.dismissed { "The user dismissed the question." } else { "The user declined to answer." })
    }
}

impl std::error::Error for Declined {}

impl Context {
    /// Calls one of the app's services, for this call's user. It needs `services = […]` in `permissions`.
    pub async fn app<T: DeserializeOwned>(&self, service: &str, input: impl Serialize) -> Result<T> {
        let expected = self.send_to_service(service, input)?;
        read_output(service, &expected.await?)
    }

    /// [`app`](Self::app), blocking.
    pub fn app_blocking<T: DeserializeOwned>(&self, service: &str, input: impl Serialize) -> Result<T> {
        read_output(service, &self.send_to_service(service, input)?.wait()?)
    }

    fn send_to_service(&self, service: &str, input: impl Serialize) -> Result<Expected> {
        self.host().request(&format!("{}{service}", message::APP), &CallService::new(self.handle(), input), &[])
    }

    /// Calls another tool, as the same user. A result that is an error becomes an `Err` with its text.
    /// It needs `tools = […]` in `permissions`.
    pub async fn call(&self, tool: &str, arguments: impl Serialize) -> Result<ToolResult> {
        let expected = self.send_call(tool, arguments)?;
        read_result(&expected.await?)
    }

    /// [`call`](Self::call), blocking.
    pub fn call_blocking(&self, tool: &str, arguments: impl Serialize) -> Result<ToolResult> {
        read_result(&self.send_call(tool, arguments)?.wait()?)
    }

    fn send_call(&self, tool: &str, arguments: impl Serialize) -> Result<Expected> {
        self.host().request(message::CALL, &CallTool::new(self.handle(), tool, arguments), &[])
    }

    /// Asks the person behind this call. `T` is a struct of the fields to fill in, or one value such as a `bool`.
    ///
    /// The call's deadline stands still meanwhile. If they give no answer, the error is [`Declined`].
    pub async fn ask<T: DeserializeOwned + JsonSchema>(&self, question: &str) -> Result<T> {
        let form = Form::of::<T>();
        form.read(self.ask_with(question, form.schema.clone()).await?)
    }

    /// [`ask`](Self::ask), blocking.
    pub fn ask_blocking<T: DeserializeOwned + JsonSchema>(&self, question: &str) -> Result<T> {
        let form = Form::of::<T>();
        form.read(read_answer(&self.send_question(question, form.schema.clone())?.wait()?)?)
    }

    /// [`ask`](Self::ask), for fields that are known only at run time. `schema` describes an object.
    pub async fn ask_with(&self, question: &str, schema: Value) -> Result<Value> {
        read_answer(&self.send_question(question, schema)?.await?)
    }

    fn send_question(&self, question: &str, schema: Value) -> Result<Expected> {
        let mut ask = Ask::default();
        ask.call = self.handle();
        ask.message = question.to_owned();
        ask.schema = schema;
        self.host().request(message::ASK, &ask, &[])
    }
}

fn read_output<T: DeserializeOwned>(service: &str, received: &Received) -> Result<T> {
    serde_json::from_slice(&received.json)
        .with_context(|| format!("the service `{service}` answered with another type than the plugin expects"))
}

fn read_result(received: &Received) -> Result<ToolResult> {
    let result = ToolResult::from_wire(&received.json)?;
    if result.is_error {
        bail!(result.to_text());
    }
    Ok(result)
}

fn read_answer(received: &Received) -> Result<Value> {
    let asked: Asked = serde_json::from_slice(&received.json)?;
    match asked.action {
        Action::Accept => Ok(asked.content.unwrap_or_else(|| json!({}))),
        other => Err(Declined { dismissed: other != Action::Decline }.into()),
    }
}

/// The fields of a question.
struct Form {
    schema: Value,
    is_one_value: bool,
}

impl Form {
    fn of<T: JsonSchema>() -> Self {
        let schema = schema_for::<T>();
        if schema["type"] == "object" {
            return Self { schema, is_one_value: false };
        }
        let is_optional = schema["type"].as_array().is_some_and(|types| types.contains(&json!("null")));
        let required: &[&str] = if is_optional { &[] } else { &[ANSWER] };
        Self {
            schema: json!({"type": "object", "properties": {ANSWER: schema}, "required": required}),
            is_one_value: true,
        }
    }

    fn read<T: DeserializeOwned>(&self, content: Value) -> Result<T> {
        let answer = if self.is_one_value { &content[ANSWER] } else { &content };
        serde_json::from_slice(&serde_json::to_vec(answer)?).context("the answer does not fit the question")
    }
}
