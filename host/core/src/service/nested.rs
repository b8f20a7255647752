//! `call`: a tool calls another, through the whole call path.
//!
//! A call to the same toolkit reuses the outer call's place under `max_concurrent`, and so cannot deadlock on it. While
//! an `exclusive` toolkit waits to restart, such a call fails at once.
//!
//! The approver sees the calling tool in `Confirmation::caller`. If it decides `Later`, or there is none, the person
//! gets a yes-or-no question.

use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;
use toolbay_abi::ToolResult;
use toolbay_abi::host::Message;
use toolbay_abi::message::CallTool;
use toolbay_schema::suggest::shorten;
use tracing::Instrument;

use super::Sender;
use super::request::{InvalidMessage, Responder, Service, parse};
use super::sender::Refusal;
use crate::model::limits::NESTED_CALLS;
use crate::model::{Answer, Arguments, CallResult, CallScope, Event, Failure, Options, Pending, Tool};

/// The call path, which is in a layer above this one.
pub(crate) trait CallsTools: Send + Sync {
    /// For a caller that may block.
    fn call<'a>(&'a self, tool: &'a str, arguments: Arguments, options: &'a Options) -> BoxFuture<'a, CallResult>;
}

pub(super) struct NestedCallService {
    pub(super) path: Weak<dyn CallsTools>,
    pub(super) granted: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum NestedError {
    #[error(transparent)]
    Invalid(#[from] InvalidMessage),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("tools may call each other at most {NESTED_CALLS} deep, and these may be in a cycle: {0}")]
    TooDeep(String),
}

struct NestedCall {
    path: Arc<dyn CallsTools>,
    parent: Arc<CallScope>,
    caller: Arc<Tool>,
    name: String,
    arguments: Arguments,
    _share_of_budget: OwnedSemaphorePermit,
}

impl Service for NestedCallService {
    fn serve(&self, sender: &Sender, message: Message<'_>, responder: Responder<'_>) {
        let call = match self.admit(sender, message) {
            Ok(call) => call,
            Err(error) => return responder.fail(&error),
        };
        let responder = responder.keep();
        sender.executor.spawn_apart(async move {
            match call.parent.over().run_until_cancelled(call.run().instrument(call.parent.span.clone())).await {
                Some(result) => responder.answer(&result, &[]),
                None => responder.fail(&Refusal::CallIsOver),
            }
        });
    }
}

impl NestedCallService {
    fn admit(&self, sender: &Sender, message: Message<'_>) -> Result<NestedCall, NestedError> {
        let _share_of_budget = sender.share_of_budget(message)?;
        let CallTool::<&RawValue> { call, name, arguments, .. } = parse(message)?;
        sender.require("tools", &self.granted, &name)?;
        let (parent, caller) = sender.waiting_tool(call)?;
        if parent.chain().count() > NESTED_CALLS {
            let mut names: Vec<&str> =
                parent.chain().filter_map(|scope| scope.tool.as_deref()).map(Tool::name).collect();
            names.reverse();
            return Err(NestedError::TooDeep(format!("{} > {}", names.join(" > "), shorten(&name, 80))));
        }
        let path = self.path.upgrade().ok_or(Refusal::CallIsOver)?;
        let arguments = arguments.map_or("{}", RawValue::get).into();
        Ok(NestedCall { path, parent, caller, name, arguments, _share_of_budget })
    }
}

impl NestedCall {
    async fn run(&self) -> ToolResult {
        let name = &self.name;
        let mut options = self.options();
        let mut result = self.path.call(name, self.arguments.clone(), &options).await;
        if let Some(Pending::Input { schema, .. }) = result.pending() {
            let text = format!("It calls `{name}`, which needs these values from you.");
            match self.parent.ask(&self.caller, text, schema.clone()).await {
                Answer::Accept(fields) => options.user_input = fields.as_object().cloned(),
                Answer::Unavailable(why) => {
                    return ToolResult::error(format!(
                        "`{name}` did not run: it needs values from the user, but {why}."
                    ));
                }
                _ => {
                    return ToolResult::error(format!(
                        "`{name}` did not run: the user declined to fill in its fields."
                    ));
                }
            }
            result = self.path.call(name, self.arguments.clone(), &options).await;
        }
        // The usual text suggests other tools, which this toolkit may not be granted.
        if result.failure() == Some(Failure::UnknownTool) {
            return ToolResult::error(format!("There is no tool `{}`.", shorten(name, 80)));
        }
        let mut result = result.into_result();
        // These are for the app alone.
        result.artifacts.clear();
        result
    }

    fn options(&self) -> Options {
        let origin = &self.parent.origin;
        let mut options = Options {
            context: self.parent.context.clone(),
            approver: origin.approver.clone(),
            asker: origin.asker.clone(),
            view: origin.view.clone(),
            tag: origin.tag.clone(),
            parent: Some(Arc::clone(&self.parent)),
            confirm_destructive: true,
            ..Options::default()
        };
        if self.parent.has_listener() {
            let parent = Arc::clone(&self.parent);
            // Its progress would be taken for the outer tool's.
            options.listener = Some(Arc::new(move |event| {
                if let Event::Log { .. } = event {
                    parent.report(|| event);
                }
            }));
        }
        options
    }
}
