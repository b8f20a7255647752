//! Takes a toolkit's HTTP requests, and bounds the memory that they make the host use.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use toolbay_abi::Permissions;
use toolbay_abi::host::Message;
use toolbay_abi::message::{self, HttpRequest};
use toolbay_sandbox::InvalidNetGrant;
use tracing::{Instrument, Span};

use super::clients::{Clients, OpenClients};
use super::error::HttpError;
use super::exchange::{Received, exchange, head_of, read_whole};
use super::streams::{CloseService, ReadService, Streams};
use crate::service::Sender;
use crate::service::request::{Responder, Service, parse};

/// The budget counts bodies, so the rest of a request must be small.
const LARGEST_HEAD: usize = 128 << 10;
/// For the requests that have no answer yet. Each counts as 1 MiB, and as much more as its body has.
const BUDGET_MIB: usize = 1024;
const EXCHANGES_AT_ONCE: usize = 64;
const DEFAULT_TIMEOUT_MS: u64 = 30_000;

struct HttpService {
    exchanges: Arc<Exchanges>,
    /// Whether it leaves the body for `http.read`.
    opens_stream: bool,
}

struct Exchanges {
    clients: Clients,
    budget: Arc<Semaphore>,
    slots: Semaphore,
    streams: Arc<Streams>,
}

type NamedService = (&'static str, Box<dyn Service>);

/// One toolkit's HTTP services.
pub(in crate::service) fn services(
    toolkit: &str,
    grants: Option<&Permissions>,
    open: &Arc<OpenClients>,
) -> Result<[NamedService; 4], InvalidNetGrant> {
    let streams = Arc::new(Streams::default());
    let exchanges = Arc::new(Exchanges {
        clients: Clients::new(toolkit, grants, open)?,
        budget: Arc::new(Semaphore::new(BUDGET_MIB)),
        slots: Semaphore::new(EXCHANGES_AT_ONCE),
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
            return responder.fail(&HttpError::Stopped);
        }
        let cost = u32::try_from(1 + (message.bytes.len() >> 20)).unwrap_or(u32::MAX);
        let Ok(share_of_budget) = Arc::clone(&self.exchanges.budget).try_acquire_many_owned(cost) else {
            return responder.fail(&HttpError::TooManyRequests);
        };

        let call = sender.call(request.call);
        let cancelled = call.as_ref().map(|call| call.cancellation.clone()).unwrap_or_default();
        let span = call.as_ref().map_or_else(Span::none, |call| call.span.clone());
        let stopped = sender.stopped.clone();
        let stream_ends =
            self.opens_stream.then(|| [stopped.clone(), call.map(|call| call.over()).unwrap_or_default()]);
        let secrets = sender.secrets.clone();
        let exchanges = Arc::clone(&self.exchanges);
        let body = message.bytes.to_vec();
        let responder = responder.keep();
        sender.executor.spawn(async move {
            let outcome = tokio::select! {
                biased;
                () = stopped.cancelled() => Err(HttpError::Cancelled),
                () = cancelled.cancelled() => Err(HttpError::Cancelled),
                outcome = exchanges.run(request, body, stream_ends).instrument(span) => outcome,
            };
            match outcome {
                Ok(Received { head, body }) => responder.answer(&head, &body),
                Err(error) => responder.fail(&secrets.hidden(error.to_string())),
            }
            drop(share_of_budget);
        });
    }
}

impl Exchanges {
    /// The request's timeout includes its wait for a slot. With `stream_ends`, the response stays open until either fires.
    async fn run(
        &self,
        request: HttpRequest,
        body: Vec<u8>,
        stream_ends: Option<[CancellationToken; 2]>,
    ) -> Result<Received, HttpError> {
        let limit = Duration::from_millis(request.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
        let in_turn = async {
            let _slot = self.slots.acquire().await;
            let Some(ends) = stream_ends else {
                return read_whole(exchange(&self.clients, request, body).await?).await;
            };
            let place = self.streams.reserve()?;
            let response = exchange(&self.clients, request, body).await?;
            let mut head = head_of(&response);
            head.stream = Some(self.streams.add(response, place, ends));
            Ok(Received { head, body: Vec::new() })
        };
        tokio::time::timeout(limit, in_turn).await.unwrap_or(Err(HttpError::Timeout(limit)))
    }
}
