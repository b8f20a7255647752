//! One `tools/call`: through the host's call path, with progress and logs on the way.
#![allow(deprecated, reason = "logging is deprecated in the newest revision, and older clients use it")]

use std::time::Instant;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, LoggingLevel,
    LoggingMessageNotificationParam, ProgressNotificationParam,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use tokio::sync::mpsc;
use toolbay::{Call, CallResult, Content, Event, Failure, ToolResult};

use crate::elicit::{self, Outcome};
use crate::handler::Shared;
use crate::incoming;
use crate::search::Asked;

/// Events that wait for a slow client. Past this, new ones are dropped rather than hold the tool up.
const BACKLOG: usize = 256;

pub(crate) async fn answer(
    shared: &Shared,
    mut request: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
    log_level: Option<LoggingLevel>,
) -> Result<CallToolResponse, ErrorData> {
    let arguments = incoming::unwrap(request.arguments.take());
    let call = match &shared.search {
        None => Call::new(&*request.name, arguments),
        Some(search) => match search.read(&shared.host, &request.name, arguments)? {
            Asked::Answered(result) => return convert(result),
            Asked::Call(call) => call.confirm_destructive(),
        },
    };
    let (began, _running) = (Instant::now(), shared.metrics.running());
    let call = call.id(context.id.to_string()).cancel_on(context.ct.clone());
    match elicit::run(shared, call, request, context, |call| run(shared, call, context, log_level)).await? {
        Outcome::Question(question) => Ok(CallToolResponse::InputRequired(question)),
        Outcome::Result(result) => {
            shared.metrics.count(&result, began.elapsed());
            // Through `call_tool`, the name is an argument, which the model can mend.
            if result.failure() == Some(Failure::UnknownTool) && shared.search.is_none() {
                return Err(ErrorData::invalid_params(result.to_text(), None));
            }
            convert(result.into_mcp())
        }
    }
}

async fn run(
    shared: &Shared,
    call: Call,
    context: &RequestContext<RoleServer>,
    log_level: Option<LoggingLevel>,
) -> CallResult {
    if log_level.is_none() && context.meta.get_progress_token().is_none() {
        return shared.host.run(call).await;
    }
    Box::pin(run_with_events(shared, call, context, log_level)).await
}

/// Every event is sent before the result.
async fn run_with_events(
    shared: &Shared,
    call: Call,
    context: &RequestContext<RoleServer>,
    log_level: Option<LoggingLevel>,
) -> CallResult {
    let (logger, (sender, mut events)) = (call.tool().to_owned(), mpsc::channel(BACKLOG));
    let forward = async {
        let (token, mut reached) = (context.meta.get_progress_token(), f64::NEG_INFINITY);
        // A client that has gone is noticed where its answer is sent.
        while let Some(event) = events.recv().await {
            match (event, &token) {
                // The protocol demands that progress grows.
                (Event::Progress { done, total, message, .. }, Some(token)) if done > reached => {
                    let mut report = ProgressNotificationParam::new(token.clone(), done);
                    (report.total, report.message, reached) = (total, message, done);
                    let _ = context.peer.notify_progress(report).await;
                }
                (Event::Log { level, message, .. }, _)
                    if log_level.is_some_and(|least| severity(level) as u8 >= least as u8) =>
                {
                    let log =
                        LoggingMessageNotificationParam::new(severity(level), message.into()).with_logger(&logger);
                    let _ = context.peer.notify_logging_message(log).await;
                }
                _ => {}
            }
        }
    };
    // The listener, and with it the sender, is dropped when the call ends.
    tokio::join!(shared.host.run(call.on_event(move |event| drop(sender.try_send(event)))), forward).0
}

fn severity(level: tracing::Level) -> LoggingLevel {
    match level {
        tracing::Level::ERROR => LoggingLevel::Error,
        tracing::Level::WARN => LoggingLevel::Warning,
        tracing::Level::INFO => LoggingLevel::Info,
        _ => LoggingLevel::Debug,
    }
}

fn convert(result: ToolResult) -> Result<CallToolResponse, ErrorData> {
    let block = |content| match content {
        Content::Text { text, .. } => Ok(ContentBlock::text(text)),
        other => serde_json::to_value(other).and_then(serde_json::from_value),
    };
    let content = result.content.into_iter().map(block).collect::<Result<_, _>>();
    let mut converted =
        CallToolResult::success(content.map_err(|error| ErrorData::internal_error(error.to_string(), None))?);
    (converted.is_error, converted.structured_content) = (Some(result.is_error), result.structured_content);
    Ok(CallToolResponse::Complete(converted))
}
