//! Takes a toolkit's HTTP requests.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use toolbay_abi::Permissions;
use toolbay_abi::host::Message;
use toolbay_abi::message::{self, HttpRequest};
use toolbay_root::log::ToolkitLog;
use toolbay_root::login::Login;
use toolbay_sandbox::InvalidNetGrant;
use tracing::{Instrument, Span};

use super::budget::{Budget, LARGEST_HEAD};
use super::clients::{Clients, OpenClients};
use super::error::HttpError;
use super::exchange::{Received, exchange, head_of, read_whole};
use super::logged_in;
use super::streams::{CloseService, ReadService, Streams};
use crate::executor::block_on;
use crate::service::Sender;
use crate::service::request::{Responder, Service, parse};

const DEFAULT_TIMEOUT_MS: u64 = 30_000;
const LONGEST_REQUEST_AT_STOP: Duration = Duration::from_secs(2);
/// A smaller answer never waits for a worker to read.
const SMALL_ANSWER: usize = 16 << 10;

struct HttpService {
    exchanges: Arc<Exchanges>,
    /// Whether it leaves the body for `http.read`.
    opens_stream: bool,
}

struct Exchanges {
    clients: Clients,
    login: Option<Login>,
    log: ToolkitLog,
    budget: Budget,
    streams: Arc<Streams>,
}

type NamedService = (&'static str, Box<dyn Service>);

/// One toolkit's HTTP services.
pub(in crate::service) fn services(
    toolkit: &str,
    grants: Option<&Permissions>,
    login: Option<Login>,
    open: &Arc<OpenClients>,
    log: &ToolkitLog,
) -> Result<[NamedService; 4], InvalidNetGrant> {
    let streams = Arc::new(Streams::default());
    let exchanges = Arc::new(Exchanges {
        clients: Clients::new(toolkit, grants, open)?,
        login,
        log: log.clone(),
        budget: Budget::new(),
        streams: Arc::clone(&streams),
    });
    Ok([
        (message::HTTP, Box::new(HttpService { exchanges: Arc::clone(&exchanges), opens_stream: false })),
        (message::HTTP_OPEN, Box::new(HttpService { exchanges, opens_stream: true })),
        (message::HTTP_READ, Box::new(ReadService(Arc::clone(&streams)))),
        (message::HTTP_CLOSE, Box::new(CloseService(streams))),
    ])
}

impl Service for HttpService {
    fn serve(&self, sender: &Sender, message: Message<'_>, responder: Responder<'_>) {
        if message.json.len() > LARGEST_HEAD {
            return responder.fail(&HttpError::HeadTooLarge);
        }
        let request: HttpRequest = match parse(message) {
            Ok(request) => request,
            Err(error) => return responder.fail(&error),
        };
        if sender.stopped.is_cancelled() {
            if request.at_stop {
                // It is sent before this returns, as the host may end right after its toolkit.
                let sent = async {
                    tokio::time::timeout(LONGEST_REQUEST_AT_STOP, self.exchanges.send(request, message.bytes.to_vec()))
                        .await
                };
                let _nobody_to_tell = block_on(pin!(sender.executor.enter(sent)));
            }
            return responder.fail(&HttpError::Stopped);
        }
        let share_of_budget = match self.exchanges.budget.room_for_a_request(message.bytes) {
            Ok(share) => share,
            Err(error) => return responder.fail(&error),
        };

        let call = sender.call(request.call);
        let cancelled = call.as_ref().map(|call| call.cancellation.clone()).unwrap_or_default();
        let span = call.as_ref().map_or_else(Span::none, |call| call.span.clone());
        let stopped = sender.stopped.clone();
        let stream_ends =
            self.opens_stream.then(|| [stopped.clone(), call.map(|call| call.over()).unwrap_or_default()]);
        let secrets = sender.secrets.clone();
        let exchanges = Arc::clone(&self.exchanges);
        let executor = sender.executor.clone();
        let body = message.bytes.to_vec();
        let responder = responder.keep();
        sender.executor.spawn(async move {
            let outcome = tokio::select! {
                biased;
                () = stopped.cancelled() => Err(HttpError::Cancelled),
                () = cancelled.cancelled() => Err(HttpError::Cancelled),
                outcome = exchanges.run(request, body, stream_ends).instrument(span) => outcome,
            };
            let (Received { head, body, room }, turn) = match outcome {
                Ok(received) => received,
                Err(error) => return responder.fail(&secrets.hidden(error.to_string())),
            };
            let is_small = body.len() < SMALL_ANSWER;
            let answer = move || {
                responder.answer(&head, &body);
                drop((share_of_budget, turn, room));
            };
            // On a thread of the pool, an answer waits until its worker has read those before it.
            if is_small { answer() } else { executor.spawn_blocking(answer) }
        });
    }
}

impl Exchanges {
    async fn send(&self, request: HttpRequest, body: Vec<u8>) -> Result<reqwest::Response, HttpError> {
        match &self.login {
            Some(login) if logged_in::is_for(login, &request) => {
                logged_in::exchange(login, &self.clients, &self.log, request, body).await
            }
            _ => exchange(&self.clients, &self.log, request, body).await,
        }
    }

    /// The request's timeout includes its wait for a turn. With `stream_ends`, the response stays open until either fires.
    async fn run(
        &self,
        request: HttpRequest,
        body: Vec<u8>,
        stream_ends: Option<[CancellationToken; 2]>,
    ) -> Result<(Received, Option<OwnedSemaphorePermit>), HttpError> {
        let limit = Duration::from_millis(request.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
        let in_turn = async {
            let turn = self.budget.turn_to_send().await;
            let Some(ends) = stream_ends else {
                return Ok((read_whole(self.send(request, body).await?, &self.budget).await?, turn));
            };
            let place = self.streams.reserve()?;
            let response = self.send(request, body).await?;
            let mut head = head_of(&response);
            head.stream = Some(self.streams.add(response, place, ends));
            Ok((Received { head, body: Vec::new(), room: None }, turn))
        };
        tokio::time::timeout(limit, in_turn).await.unwrap_or(Err(HttpError::Timeout(limit)))
    }
}
