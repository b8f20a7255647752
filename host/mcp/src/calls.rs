//! Runs one `tools/call` on the host.

use std::panic::AssertUnwindSafe;
use std::time::Instant;

use futures_util::FutureExt;
use rmcp::ErrorData;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use toolbay::{Call, CallResult, Failure};
use tracing::{Instrument, Span};

use crate::asking::elicit;
use crate::asking::questions::{self, Outcome};
use crate::asking::suspended;
use crate::protocol::content::to_response;
use crate::reports::Reports;
use crate::request::Request;
use crate::search::Action;
use crate::state::ServerState;

/// `arguments` are the text that the client sent.
pub(crate) async fn answer(
    server: &ServerState,
    params: CallToolRequestParams,
    arguments: String,
    request: &Request,
) -> Result<CallToolResponse, ErrorData> {
    let span = request.span(&params.name);
    let answering = std::pin::pin!(take_steps(server, params, arguments, request, &span));
    // An app's hook may panic, and the request must still be answered.
    let answered = AssertUnwindSafe(answering.instrument(span.clone())).catch_unwind().await;
    answered.unwrap_or_else(|_| Err(ErrorData::internal_error("The server panicked in this call.", None)))
}

async fn take_steps(
    server: &ServerState,
    params: CallToolRequestParams,
    arguments: String,
    request: &Request,
    span: &Span,
) -> Result<CallToolResponse, ErrorData> {
    let tool = server.host().catalog().tool(&params.name).cloned();
    let toolkit = tool.as_ref().map_or("", |tool| tool.toolkit());
    let has_room = async { (server.flow.start(toolkit).await, server.flow.room_for(&arguments).await) };
    let Some(_room) = request.cancelled.run_until_cancelled(has_room).await else {
        return Err(ErrorData::internal_error("The call was cancelled before it ran.", None));
    };
    let call = match &server.search {
        None => Call::new(&*params.name, arguments),
        Some(search) => match search.dispatch(&server.host(), &params.name, arguments)? {
            Action::Answer(result) => return to_response(result, request.revision),
            Action::Run(call) => call.confirm_destructive(),
        },
    };
    let counted = server.metrics.as_ref().map(|metrics| (metrics, metrics.start_call(), Instant::now()));
    let mut call = call.id(request.id.to_string());
    if let Some(client) = request.client() {
        call = call.client(client);
    }
    let outcome = if params.request_state.as_deref().is_some_and(suspended::is_ticket) {
        Box::pin(questions::resume(server, &call, params, request)).await?
    } else if request.can_show_forms {
        Box::pin(elicit::run(server, call, params, request)).await?
    } else {
        Outcome::Result(run(server, call.cancel_on(request.cancelled.clone()), request).await)
    };
    match outcome {
        Outcome::Question(question) => Ok(CallToolResponse::InputRequired(question)),
        Outcome::Result(result) => {
            if let Some((metrics, _, began)) = &counted {
                metrics.record_call(&result, began.elapsed());
            }
            span.record("outcome", result.failure().map_or("ok", Failure::name));
            // An unknown tool is a protocol error. With `call_tool`, though, the name is only an argument,
            // so the model gets a result that lets it correct the name.
            if result.failure() == Some(Failure::UnknownTool) && server.search.is_none() {
                return Err(ErrorData::invalid_params(result.to_text(), None));
            }
            // The message is a second copy of the result, so it is not made before the client can take it.
            server.flow.wait_for_the_client().await;
            to_response(result.into_mcp(), request.revision)
        }
    }
}

/// For a client that cannot be asked anything. Every event is sent before the result.
async fn run(server: &ServerState, call: Call, request: &Request) -> CallResult {
    let host = server.host();
    if !request.wants_reports() {
        return host.run(call).await;
    }
    let (call, reports) = Reports::of(call, request);
    // Boxed, so that the future of a call without events stays small.
    Box::pin(async { tokio::join!(host.run(call), reports.forward(request)).0 }).await
}
