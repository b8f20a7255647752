//! Streamable HTTP, through the host's HTTP service.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use sse_stream::{Sse, SseStream};
use toolbay_plugin::http::{Request, Stream};
use toolbay_plugin::prelude::*;

use crate::answer::{self, LONGEST_MESSAGE, TOO_LONG};

const SESSION: &str = "mcp-session-id";
/// A call has its own deadline, and cancels its request when that passes.
const NO_LIMIT: Duration = Duration::from_secs(24 * 3600);
const SHOWN_OF_A_BODY: usize = 500;

type Headers = HashMap<HeaderName, HeaderValue>;
/// Its id, and the headers to end it with.
type OpenSession = (Arc<str>, Headers);
type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type Error = StreamableHttpError<Failure>;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(String);

impl From<toolbay_plugin::Error> for Failure {
    fn from(error: toolbay_plugin::Error) -> Self {
        Self(format!("{error:#}"))
    }
}

fn failed(error: impl Into<toolbay_plugin::Error>) -> Error {
    Error::Client(error.into().into())
}

/// The server no longer knows the session, and has not run the request.
#[derive(Debug, thiserror::Error)]
#[error("the server has ended its session")]
pub struct SessionExpired;

/// The cause alone, without the names of rmcp's types.
pub fn explain(error: DynamicTransportError) -> toolbay_plugin::Error {
    match error.error.downcast_ref::<Error>() {
        Some(Error::Client(failure)) => anyhow!("{failure}"),
        Some(Error::SessionExpired) => SessionExpired.into(),
        _ => anyhow!("{}", error.error),
    }
}

#[derive(Clone)]
pub struct Http {
    ctx: Context,
    toolkit: Arc<str>,
    url: Arc<str>,
    headers: Arc<BTreeMap<String, String>>,
    /// The id of the session that is open, and the protocol's headers for it.
    session: Arc<Mutex<Option<OpenSession>>>,
}

impl Http {
    pub fn new(ctx: &Context, toolkit: &str, url: &str, headers: &BTreeMap<String, String>) -> Self {
        Self {
            ctx: ctx.clone(),
            toolkit: toolkit.into(),
            url: url.into(),
            headers: Arc::new(headers.clone()),
            session: Arc::default(),
        }
    }

    pub fn transport(&self) -> StreamableHttpClientTransport<Self> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(Arc::clone(&self.url));
        // The host has its own limit on a toolkit's calls.
        config.max_concurrent_requests = 1024;
        // In a new session the server may have other tools, so it must be asked for them first.
        config.reinit_on_expired_session = false;
        StreamableHttpClientTransport::with_client(self.clone(), config)
    }

    /// Tells the server that the session is over, even if the toolkit is being dropped.
    pub fn end_session(&self) {
        let open = self.session.lock().take();
        if let Some((session, headers)) = open {
            self.request("DELETE", &self.url, Some(&session), &headers).timeout(Duration::from_secs(2)).send_at_stop();
        }
    }

    fn request(&self, method: &str, url: &str, session: Option<&str>, of_protocol: &Headers) -> Request {
        let mut request = self.ctx.http(method, url).timeout(NO_LIMIT);
        request = request.header("accept", "application/json, text/event-stream");
        for (name, value) in self.headers.iter() {
            request = request.header(name, value);
        }
        for (name, value) in of_protocol {
            request = request.header(name.as_str(), String::from_utf8_lossy(value.as_bytes()));
        }
        match session {
            Some(session) => request.header(SESSION, session),
            None => request,
        }
    }

    fn refused(&self, status: u16, body: &str) -> Error {
        let has_a_token = self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        let login = format!("`toolbay login {}`", self.toolkit);
        let hint = match status {
            401 | 403 if has_a_token => "; check the token in `headers`",
            401 => &format!(
                "; the user can run {login}, or put a token into `headers`, as in Authorization = \"Bearer ${{TOKEN}}\""
            ),
            403 => &format!("; if it wants more scopes, the user can run {login}"),
            404 | 405 => "; `url` must be its Streamable HTTP endpoint, which often ends in /mcp, and not one for SSE",
            200..300 => ", and not with MCP; check `url`",
            _ => "",
        };
        let body: String = body.trim().chars().take(SHOWN_OF_A_BODY).collect();
        let said = if body.is_empty() { body } else { format!(". It said: {body}") };
        Error::Client(Failure(format!("the server answers with HTTP {status}{hint}{said}")))
    }
}

impl StreamableHttpClient for Http {
    type Error = Failure;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let request = self.request("POST", &url, session.as_deref(), &headers);
        let request = request.header("content-type", "application/json").body(serde_json::to_vec(&message)?);
        let response = request.open_async().await.map_err(failed)?;
        let status = response.status();
        let is_success = (200..300).contains(&status);
        let had_session = session.is_some();
        if let (Some(session), true) = (session, is_success) {
            self.session.lock().get_or_insert((session, headers));
        }
        if had_session && status == 404 {
            return Err(Error::SessionExpired);
        }
        let JsonRpcMessage::Request(request) = &message else {
            return if is_success { Ok(StreamableHttpPostResponse::Accepted) } else { Err(self.refused(status, "")) };
        };
        let session = response.header(SESSION).map(str::to_owned);
        if is_success && is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(events(response, Some(request.id.clone())), session));
        }
        let body = read_whole(response).await.map_err(failed)?;
        let answer = serde_json::from_str::<ServerJsonRpcMessage>(&answer::for_rmcp(&body));
        // Many servers say 400 for a session that they do not know. Others say it for a call that has run and failed.
        let is_for_this_call =
            matches!(&answer, Ok(JsonRpcMessage::Error(error)) if error.id.as_ref() == Some(&request.id));
        if had_session && status == 400 && !is_for_this_call && body.to_lowercase().contains("session") {
            return Err(Error::SessionExpired);
        }
        match answer {
            Ok(answer) if is_success => Ok(StreamableHttpPostResponse::Json(answer, session)),
            Ok(JsonRpcMessage::Error(mut error)) if ![401, 403].contains(&status) => {
                error.id = Some(request.id.clone());
                Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(error), session))
            }
            _ => Err(self.refused(status, &body)),
        }
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let mut request = self.request("GET", &url, session.as_deref(), &headers);
        if let Some(id) = last_event {
            request = request.header("last-event-id", id);
        }
        let response = request.open_async().await.map_err(failed)?;
        match response.status() {
            200 if is_event_stream(&response) => Ok(events(response, None)),
            404 if session.is_some() => Err(Error::SessionExpired),
            _ => Err(Error::ServerDoesNotSupportSse),
        }
    }

    async fn delete_session(&self, _: Arc<str>, _: Arc<str>, _: Option<String>, _: Headers) -> Result<(), Error> {
        self.end_session();
        Ok(())
    }
}

fn is_event_stream(response: &Stream) -> bool {
    response.header("content-type").is_some_and(|kind| kind.to_lowercase().starts_with("text/event-stream"))
}

async fn read_whole(mut response: Stream) -> Result<String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk_async().await? {
        body.extend(chunk);
        ensure!(body.len() <= LONGEST_MESSAGE, TOO_LONG);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

/// If an event is too long, the `request` that the stream answers fails.
fn events(response: Stream, request: Option<RequestId>) -> Events {
    let too_long = ServerJsonRpcMessage::error(ErrorData::internal_error(TOO_LONG, None), request);
    let chunks = stream::try_unfold((response, 0), |(mut response, in_line)| async move {
        let Some(chunk) = response.chunk_async().await? else { return Ok(None) };
        let in_line = if chunk.contains(&b'\n') { 0 } else { in_line + chunk.len() };
        if in_line > LONGEST_MESSAGE {
            return Err(Failure(TOO_LONG.to_owned()));
        }
        Ok(Some((Bytes::from(chunk), (response, in_line))))
    });
    let for_rmcp = move |event: Result<Sse, sse_stream::Error>| match event {
        Ok(event) => Ok(Sse { data: event.data.map(|data| answer::for_rmcp(&data)), ..event }),
        Err(error) if error.to_string().contains(TOO_LONG) => Ok(Sse::default().data(json!(too_long).to_string())),
        Err(error) => Err(error),
    };
    SseStream::from_bytes_stream(chunks).map(for_rmcp).boxed()
}
