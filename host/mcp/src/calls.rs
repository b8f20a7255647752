//! Runs one `tools/call` on the host.

use std::panic::AssertUnwindSafe;
use std::time::Instant;

use futures_util::FutureExt;
use rmcp::ErrorData;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use toolbay::internal::{forwarded, take_single_text};
use toolbay::{Call, CallResult, Failure};
use tracing::{Instrument, Span};

use crate::content::{size_of_block, to_response};
use crate::questions::{self, Outcome};
use crate::reply::Reply;
use crate::reports::Reports;
use crate::request::Request;
use crate::search::Action;
use crate::state::ServerState;
use crate::{elicit, parked};

/// `arguments` are the text that the client sent.
pub(crate) async fn answer(
    server: &ServerState,
    params: CallToolRequestParams,
    arguments: String,
    request: &Request,
) -> Result<Reply, ErrorData> {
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
) -> Result<Reply, ErrorData> {
    let (_room, mut running) = match server.flow.start_at_once(&arguments) {
        Some(running) => (None, running),
        None => {
            let has_room = async { (server.flow.room_for(&arguments).await, server.flow.start().await) };
            let cancelled = || ErrorData::internal_error("The call was cancelled before it ran.", None);
            // Boxed, so that the future of a call that does not wait stays small.
            Box::pin(request.cancelled.run_until_cancelled(has_room)).await.ok_or_else(cancelled)?
        }
    };
    let call = match &server.search {
        None => Call::new(&*params.name, arguments),
        Some(search) => match search.dispatch(&server.host(), &params.name, arguments)? {
            Action::Answer(result) => return to_response(result, request.revision).map(Reply::Other),
            Action::Run(call) => call.confirm_destructive(),
        },
    };
    let counted = server.metrics.as_ref().map(|metrics| (metrics, metrics.start_call(), Instant::now()));
    let call = forwarded(call.id(request.id.to_string()));
    let outcome = if params.request_state.as_deref().is_some_and(parked::is_ticket) {
        Box::pin(questions::resume(server, &call, params, request)).await?
    } else if request.can_show_forms {
        Box::pin(elicit::run(server, call, params, request)).await?
    } else {
        Outcome::Result(run(server, call.cancel_on(request.cancelled.clone()), request).await)
    };
    match outcome {
        Outcome::Question(question) => Ok(Reply::Other(CallToolResponse::InputRequired(question))),
        Outcome::Result(mut result) => {
            if let Some((metrics, _, began)) = &counted {
                metrics.record_call(&result, began.elapsed());
            }
            span.record("outcome", result.failure().map_or("ok", Failure::name));
            // An unknown tool is a protocol error. With `call_tool`, though, the name is only an argument,
            // so the model gets a result that lets it correct the name.
            if result.failure() == Some(Failure::UnknownTool) && server.search.is_none() {
                return Err(ErrorData::invalid_params(result.to_text(), None));
            }
            if let Some(single) = take_single_text(&mut result) {
                running.answer_bytes = single.text.len();
                return Ok(Reply::Text(single));
            }
            let result = result.into_mcp();
            running.answer_bytes = result.content.iter().map(size_of_block).sum();
            to_response(result, request.revision).map(Reply::Other)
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
