//! One connection to a server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    ClientRequest, CustomRequest, ProtocolVersion, RequestMetaObject, ServerPeerInfo, ServerResult, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RequestHandle, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::time::{Instant, timeout_at};
use toolbay_plugin::prelude::*;

use crate::answer::Answer;
use crate::http::Http;
use crate::incoming::{Calls, Changes, Client, Watched};
use crate::process::{Launcher, Process};
use crate::{http, questions};

/// How often a server may answer one request by asking for more.
const MOST_ROUNDS: usize = 32;
/// A server that is not stuck has answered a ping by then.
const ANSWERS_WITHIN: Duration = Duration::from_secs(2);
const LONGEST_PAUSE_IN_LISTENING: Duration = Duration::from_secs(30);

pub enum Address {
    Program(Launcher),
    Url { toolkit: String, url: String, headers: BTreeMap<String, String> },
}

/// A server's answer that is an error.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    code: i32,
    message: String,
}

impl Refusal {
    pub fn code_of(error: &toolbay_plugin::Error) -> Option<i32> {
        Some(error.downcast_ref::<Self>()?.code)
    }
}

pub struct Session {
    pub server: Arc<ServerPeerInfo>,
    peer: Peer<RoleClient>,
    /// Taken when the session closes.
    service: Mutex<Option<RunningService<RoleClient, Client>>>,
    process: Option<Process>,
    http: Option<Http>,
    calls: Arc<Calls>,
    last_use: Mutex<Instant>,
}

/// How one handshake failed.
struct NotOpened {
    error: toolbay_plugin::Error,
    /// The server answered, but not as one of that revision does.
    was_refused: bool,
}

impl<E: Into<toolbay_plugin::Error>> From<E> for NotOpened {
    fn from(error: E) -> Self {
        Self { error: error.into(), was_refused: false }
    }
}

impl Session {
    /// Tries `initialize` first: every server up to 2025 knows it, and some of them end on any other first request.
    pub async fn open(ctx: &Context, address: &Address, changes: &Changes, deadline: Instant) -> Result<Self> {
        let attempt = |lifecycle| Self::shake_hands(ctx, address, changes, lifecycle, deadline);
        let session = match attempt(ClientLifecycleMode::Initialize).await {
            Ok(session) => session,
            Err(first) if first.was_refused => {
                let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                // A server that only has the newer handshake says only now what else is wrong, as that it wants a login.
                attempt(discover).await.map_err(|second| if second.was_refused { first.error } else { second.error })?
            }
            Err(first) => {
                if let Address::Program(launcher) = address {
                    launcher.forget_compiled_modules();
                }
                return Err(first.error);
            }
        };
        tokio::spawn(subscribe(session.peer.clone(), Arc::clone(&session.server), changes.clone()));
        Ok(session)
    }

    async fn shake_hands(
        ctx: &Context,
        address: &Address,
        changes: &Changes,
        lifecycle: ClientLifecycleMode,
        deadline: Instant,
    ) -> Result<Self, NotOpened> {
        let calls = Arc::new(Calls::new(ctx.clone()));
        let client = Client::new(Arc::clone(&calls));
        let changes = changes.clone();
        let (opened, process, http) = match address {
            Address::Program(launcher) => {
                let (process, pipes) = launcher.start(ctx)?;
                let opening =
                    serve_client_with_lifecycle(client, Watched::new(pipes, Arc::clone(&calls), changes), lifecycle);
                let opened = tokio::select! {
                    opened = timeout_at(deadline, opening) => opened,
                    () = process.ended() => Ok(Err(ClientInitializeError::ConnectionClosed(String::new()))),
                };
                (opened, Some(process), None)
            }
            Address::Url { toolkit, url, headers } => {
                let http = Http::new(ctx, toolkit, url, headers);
                let transport = Watched::new(http.transport(), Arc::clone(&calls), changes);
                (
                    timeout_at(deadline, serve_client_with_lifecycle(client, transport, lifecycle)).await,
                    None,
                    Some(http),
                )
            }
        };
        let service = match opened {
            Ok(Ok(service)) => service,
            Ok(Err(error)) => return Err(explain_handshake(error, process.as_ref()).await),
            Err(_) => {
                let output = process.as_ref().map(Process::last_output).unwrap_or_default();
                return Err(anyhow!("the server did not answer within `start_timeout`{output}").into());
            }
        };
        Ok(Self {
            server: service.peer_info().context("the server did not say what it offers")?,
            peer: service.peer().clone(),
            service: Mutex::new(Some(service)),
            process,
            http,
            calls,
            last_use: Mutex::new(Instant::now()),
        })
    }

    pub fn is_open(&self) -> bool {
        let has_ended = self.process.as_ref().is_some_and(Process::has_ended);
        self.service.lock().is_some() && !self.peer.is_transport_closed() && !has_ended
    }

    pub fn last_use(&self) -> Instant {
        *self.last_use.lock()
    }

    /// The end of the program's error output, to follow a message.
    pub fn last_output(&self) -> String {
        self.process.as_ref().map(Process::last_output).unwrap_or_default()
    }

    /// It blocks while the server saves and ends.
    pub fn close(&self) {
        if let Some(http) = &self.http {
            http.end_session();
        }
        drop(self.service.lock().take());
        if let Some(process) = &self.process {
            process.stop();
        }
    }

    /// Whether its program may be blocked for good, in a call that was given up.
    pub fn may_be_stuck(&self) -> bool {
        self.process.is_some() && self.calls.has_given_up_the_oldest()
    }

    /// Any answer will do, even that it knows no ping.
    pub async fn is_stuck(&self, ctx: &Context) -> bool {
        if !self.may_be_stuck() {
            return false;
        }
        let is_stuck = tokio::time::timeout(ANSWERS_WITHIN, self.send(ctx, "ping", json!({}))).await.is_err();
        self.calls.forget_given_up();
        is_stuck
    }

    /// Asks the server, for the call `ctx`. If the future is dropped, the server is told to stop.
    pub async fn request(&self, ctx: &Context, method: &str, params: Value) -> Result<Value> {
        self.request_as_text(ctx, method, params).await?.parse()
    }

    pub async fn request_as_text(&self, ctx: &Context, method: &str, mut params: Value) -> Result<Answer> {
        if self.server.protocol_version.has_initialize() {
            return self.send(ctx, method, params).await;
        }
        // Without a session, a server asks by answering, and is then sent the request again with the answers.
        for _ in 0..MOST_ROUNDS {
            let result = self.send(ctx, method, params.clone()).await?;
            if !result.asks_for_input() {
                return Ok(result);
            }
            questions::add_answers(ctx, &result.parse()?, &mut params).await?;
        }
        bail!("the server still asks for more after {MOST_ROUNDS} rounds of questions")
    }

    async fn send(&self, ctx: &Context, method: &str, params: Value) -> Result<Answer> {
        let mut request = CustomRequest::new(method, Some(params));
        request.extensions.insert(ctx.clone());
        let mut options = PeerRequestOptions::no_options();
        if !self.server.protocol_version.has_initialize() {
            let meta = json!({"io.modelcontextprotocol/logLevel": "debug"});
            options = options.with_meta(RequestMetaObject::deserialize(meta)?);
        }
        let answer = match self.peer.send_request_with_option(ClientRequest::CustomRequest(request), options).await {
            Ok(handle) => tokio::select! {
                biased;
                answer = CancelOnDrop(Some(handle), &self.calls).answer() => answer,
                () = ended(self.process.as_ref()) => Err(ServiceError::TransportClosed),
            },
            Err(error) => Err(error),
        };
        *self.last_use.lock() = Instant::now();
        match answer {
            Ok(result) => Answer::from_rmcp(result),
            Err(error) => Err(self.explain(error).await),
        }
    }

    async fn explain(&self, error: ServiceError) -> toolbay_plugin::Error {
        match (error, &self.process) {
            (ServiceError::McpError(error), _) => Refusal { code: error.code.0, message: error.message.into() }.into(),
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(process)) => {
                let ending = process.ending().await;
                drop(self.service.lock().take());
                anyhow!(
                    "the server {ending} before it answered. The request is not repeated; the next one starts \
                         the server again{}",
                    process.last_output()
                )
            }
            (ServiceError::TransportSend(error), None) => {
                let error = http::explain(error);
                if error.is::<http::SessionExpired>() {
                    self.close();
                }
                error
            }
            (ServiceError::TransportClosed, None) => {
                anyhow!("the connection to the server ended before it answered. The request is not repeated")
            }
            (other, _) => other.into(),
        }
    }
}

async fn ended(process: Option<&Process>) {
    match process {
        Some(process) => process.ended().await,
        None => std::future::pending().await,
    }
}

async fn explain_handshake(error: ClientInitializeError, process: Option<&Process>) -> NotOpened {
    use ClientInitializeError::{ConnectionClosed, JsonRpcError, NoCompatibleProtocolVersion, TransportError};
    match (error, process) {
        (ConnectionClosed(_) | TransportError { .. }, Some(process)) => {
            anyhow!("the server {} as it started{}", process.ending().await, process.last_output()).into()
        }
        (TransportError { error, .. }, None) => http::explain(error).into(),
        (error, _) => NotOpened {
            was_refused: matches!(error, JsonRpcError(_) | NoCompatibleProtocolVersion { .. }),
            error: anyhow!("the server does not open a session: {error}"),
        },
    }
}

/// Asks for the server's logs and changes, which [`Watched`] then passes on. A server may refuse either.
async fn subscribe(peer: Peer<RoleClient>, server: Arc<ServerPeerInfo>, changes: Changes) {
    if server.protocol_version.has_initialize() {
        if server.capabilities.logging.is_some() {
            let request = CustomRequest::new("logging/setLevel", Some(json!({"level": "debug"})));
            let _ = peer.send_request(ClientRequest::CustomRequest(request)).await;
        }
        return;
    }
    let lists = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().resources_list_changed();
    let lists = lists.build();
    let mut pause = Duration::ZERO;
    while !peer.is_transport_closed() {
        match peer.listen(lists.clone()).await {
            Ok(mut subscription) => {
                // Nothing told of a change while the stream was down.
                if !pause.is_zero() {
                    changes.send_modify(|count| {
                        (count.tools, count.other_lists) = (count.tools + 1, count.other_lists + 1)
                    });
                }
                let opened = Instant::now();
                while let Ok(Some(_)) = subscription.next().await {}
                pause = pause.saturating_sub(opened.elapsed());
            }
            Err(ServiceError::McpError(_)) => return,
            Err(_) => {}
        }
        pause = (2 * pause).clamp(Duration::from_millis(250), LONGEST_PAUSE_IN_LISTENING);
        tokio::time::sleep(pause).await;
    }
}

struct CancelOnDrop<'a>(Option<RequestHandle<RoleClient>>, &'a Calls);

impl CancelOnDrop<'_> {
    async fn answer(mut self) -> Result<ServerResult, ServiceError> {
        let Some(handle) = &mut self.0 else { return Err(ServiceError::TransportClosed) };
        let answer = (&mut handle.rx).await.unwrap_or(Err(ServiceError::TransportClosed));
        self.0 = None;
        answer
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let (Some(handle), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            self.1.give_up(&handle.id);
            runtime.spawn(handle.cancel(Some("The call was cancelled.".to_owned())));
        }
    }
}
