//! What a server sends by itself, and which call it belongs to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ClientJsonRpcMessage, ClientNotification, ClientResult, CustomResult, ErrorCode, GetExtensions,
    GetMeta, JsonRpcMessage, ProgressToken, ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerNotification,
    ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleClient, Service};
use tokio::sync::watch;
use toolbay_plugin::prelude::*;
use toolbay_plugin::tracing::Level;

use crate::questions;

/// The requests that a server has not answered yet, oldest first.
pub struct Calls {
    no_call: Context,
    running: Mutex<Vec<Running>>,
    /// Those that were cancelled, with their callers. The server may still work on them.
    cancelled: Mutex<Vec<(RequestId, Caller)>>,
    /// Set when the oldest was cancelled. A later one may only have waited behind that.
    has_given_up_the_oldest: AtomicBool,
}

/// A user and a client.
type Caller = [Option<String>; 2];

fn caller_of(ctx: &Context) -> Caller {
    [ctx.user(), ctx.client()].map(|name| name.map(str::to_owned))
}

struct Running {
    id: RequestId,
    token: Option<ProgressToken>,
    ctx: Context,
}

impl Calls {
    pub fn new(no_call: Context) -> Self {
        Self { no_call, running: Mutex::default(), cancelled: Mutex::default(), has_given_up_the_oldest: false.into() }
    }

    pub fn has_given_up_the_oldest(&self) -> bool {
        self.has_given_up_the_oldest.load(Ordering::Relaxed)
    }

    pub fn forget_given_up(&self) {
        self.has_given_up_the_oldest.store(false, Ordering::Relaxed);
    }

    /// Call it as soon as the caller has gone, before the next call can start.
    pub fn give_up(&self, id: &RequestId) {
        if self.running.lock().first().is_none_or(|oldest| oldest.id == *id) {
            self.has_given_up_the_oldest.store(true, Ordering::Relaxed);
        }
    }

    fn end(&self, id: &RequestId) {
        self.running.lock().retain(|call| call.id != *id);
        self.cancelled.lock().retain(|(cancelled, _)| cancelled != id);
    }

    fn cancel(&self, id: &RequestId) {
        let call = self.running.lock().extract_if(.., |call| call.id == *id).next();
        self.cancelled.lock().extend(call.map(|call| (call.id, caller_of(&call.ctx))));
    }

    /// A server does not say which call a log line or a question belongs to. It goes to the newest, unless it
    /// might then reach the wrong client.
    fn newest(&self) -> Option<Context> {
        let running = self.running.lock();
        let newest = &running.last()?.ctx;
        let may_be_anothers = running.iter().any(|call| caller_of(&call.ctx) != caller_of(newest))
            || self.cancelled.lock().iter().any(|(_, caller)| *caller != caller_of(newest));
        if may_be_anothers { None } else { Some(newest.clone()) }
    }
}

/// How often a server has announced a change to each kind of list.
#[derive(Clone, Copy, Default)]
pub struct Announced {
    pub tools: u64,
    pub other_lists: u64,
}

pub type Changes = watch::Sender<Announced>;

/// A transport whose notifications are acted on as they pass. rmcp hands each to a task of its own, where progress
/// could come out of order, or after the result.
pub struct Watched<T> {
    inner: T,
    calls: Arc<Calls>,
    changes: Changes,
}

impl<T> Watched<T> {
    pub fn new(inner: T, calls: Arc<Calls>, changes: Changes) -> Self {
        Self { inner, calls, changes }
    }

    fn act_on(&self, notification: &ServerNotification) {
        match notification {
            ServerNotification::ProgressNotification(report) => {
                let report = &report.params;
                let running = self.calls.running.lock();
                if let Some(call) = running.iter().find(|call| call.token.as_ref() == Some(&report.progress_token)) {
                    call.ctx.progress(report.progress, report.total, report.message.as_deref().unwrap_or_default());
                }
            }
            ServerNotification::LoggingMessageNotification(line) => {
                let ctx = self.calls.newest().unwrap_or_else(|| self.calls.no_call.clone());
                log(&ctx, &json!(line.params));
            }
            ServerNotification::ResourceUpdatedNotification(update) => {
                self.calls.no_call.resource_updated(&update.params.uri);
            }
            ServerNotification::ToolListChangedNotification(_) => self.changes.send_modify(|count| count.tools += 1),
            ServerNotification::ResourceListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => {
                self.changes.send_modify(|count| count.other_lists += 1);
            }
            _ => {}
        }
    }
}

fn log(ctx: &Context, line: &Value) {
    let level = match line["level"].as_str() {
        Some("debug") => Level::DEBUG,
        Some("info" | "notice") => Level::INFO,
        Some("warning") => Level::WARN,
        _ => Level::ERROR,
    };
    match &line["data"] {
        Value::String(text) => ctx.log(level, text),
        data => ctx.log(level, data.to_string()),
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Watched<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let mut started = None;
        match &message {
            JsonRpcMessage::Request(sent) => {
                if let Some(ctx) = sent.request.extensions().get::<Context>() {
                    let token = sent.request.get_meta().get_progress_token();
                    self.calls.running.lock().push(Running { id: sent.id.clone(), token, ctx: ctx.clone() });
                    started = Some((Arc::clone(&self.calls), sent.id.clone()));
                }
            }
            JsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.calls.cancel(id);
                }
            }
            _ => {}
        }
        let sending = self.inner.send(message);
        async move {
            let sent = sending.await;
            if let (Err(_), Some((calls, id))) = (&sent, started) {
                calls.end(&id);
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.inner.receive().await?;
        match &message {
            JsonRpcMessage::Response(response) => self.calls.end(&response.id),
            JsonRpcMessage::Error(error) => {
                if let Some(id) = &error.id {
                    self.calls.end(id);
                }
            }
            JsonRpcMessage::Notification(received) => self.act_on(&received.notification),
            JsonRpcMessage::Request(_) => {}
        }
        Some(message)
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.inner.close()
    }
}

/// Answers a server's requests.
pub struct Client {
    calls: Arc<Calls>,
}

impl Client {
    pub fn new(calls: Arc<Calls>) -> Self {
        Self { calls }
    }

    async fn ask(&self, params: Value) -> Result<Value> {
        let ctx = self
            .calls
            .newest()
            .context("the server does not say whose question this is, and it may be another client's")?;
        questions::ask(&ctx, &params).await
    }
}

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let mut request = json!(request);
        match request["method"].as_str().unwrap_or_default() {
            "ping" => Ok(ClientResult::empty(())),
            questions::METHOD => match self.ask(request["params"].take()).await {
                Ok(answer) => Ok(ClientResult::CustomResult(CustomResult(answer))),
                Err(error) => Err(ErrorData::internal_error(format!("{error:#}"), None)),
            },
            other => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, format!("Toolbay does not offer {other}"), None)),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": {"elicitation": {"form": {}}},
            "clientInfo": {"name": "toolbay", "version": env!("CARGO_PKG_VERSION")},
        });
        serde_json::from_value(info).unwrap_or_default()
    }
}
