//! Runs a plain, stateless `tools/call` without rmcp's dispatch, which sets up a whole service for each request.

use hyper::header::{ACCEPT, CONTENT_TYPE};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use rmcp::model::CallToolRequestParams;
use toolbay::CancellationToken;

use super::response::{Response, respond};
use crate::calls;
use crate::protocol::incoming::PlainCall;
use crate::protocol::reply;
use crate::request::{Request, is_stateless};
use crate::state::ServerState;

/// Whether its answer is one JSON message, and rmcp would find no fault in it. In any doubt, rmcp decides.
pub(super) fn is_fit(call: &PlainCall<'_>, parts: &Parts, server: &ServerState) -> bool {
    let only = |name: &str| {
        let mut values = parts.headers.get_all(name).iter();
        match (values.next(), values.next()) {
            (Some(value), None) => value.to_str().ok(),
            _ => None,
        }
    };
    let has_usual_headers = only("mcp-protocol-version") == Some("2026-07-28")
        && only("mcp-method") == Some("tools/call")
        && only("mcp-name") == Some(&call.name)
        && only(CONTENT_TYPE.as_str()) == Some("application/json")
        && matches!(
            only(ACCEPT.as_str()),
            Some("application/json, text/event-stream" | "text/event-stream, application/json")
        )
        && parts.headers.keys().filter(|name| name.as_str().starts_with("mcp-")).count() == 3;
    let wants_reports = call.meta.get_progress_token().is_some() || call.meta.log_level().is_some();
    if parts.method != Method::POST || !has_usual_headers || wants_reports || !is_stateless(&call.meta) {
        return false;
    }
    // rmcp checks that the arguments which a schema marks are in headers too.
    let catalog = server.host().catalog();
    catalog.tool(&call.name).is_some_and(|tool| !names_a_header(&tool.definition().input_schema))
}

fn names_a_header(schema: &serde_json::Value) -> bool {
    let mut properties = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
    schema.get("x-mcp-header").is_some() || properties.any(names_a_header)
}

/// If the client leaves, this future is dropped, which cancels the call. So does `end`.
pub(super) async fn answer(
    call: PlainCall<'_>,
    parts: Parts,
    server: &ServerState,
    end: &CancellationToken,
) -> Response {
    tracing::trace!("a call runs without rmcp");
    let request = Request { headers: Some(parts.headers), ..Request::stateless(call.id, call.meta, end.child_token()) };
    let answer =
        calls::answer(server, CallToolRequestParams::new(call.name), call.arguments.to_owned(), &request).await;
    let mut body = Vec::with_capacity(256);
    reply::write(answer, request.id, request.revision, &mut body);
    respond(StatusCode::OK, "application/json", body)
}
