//! The host's answers to a toolkit's messages: log, progress and HTTP.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;
use toolbay_abi::Answer;
use toolbay_abi::message::{self, HttpRequest, Level, Log, Progress};
use toolbay_abi::tables::OK;

use super::reach::Reach;
use super::{Done, Inbox, http};
use crate::Event;
use crate::call::Listener;
use crate::runtime::{RUNTIME, lock};
use crate::settings::Secrets;
use toolbay_schema::suggest::shorten;

/// The target of the events that plugins log.
const TARGET: &str = "toolbay::plugin";
const LONGEST_MESSAGE: usize = 16 << 10;

pub(crate) struct Services {
    toolkit: String,
    secrets: Secrets,
    calls: Mutex<HashMap<u64, Following>>,
    closed: CancellationToken,
    http: Arc<http::Service>,
}

#[derive(Clone)]
struct Following {
    listener: Option<Listener>,
    span: tracing::Span,
    cancelled: CancellationToken,
}

/// The most detail that a plugin should send. Never less than info, which a call's listener may want.
pub(crate) fn log_level() -> Level {
    if tracing::enabled!(target: TARGET, tracing::Level::TRACE) {
        Level::Trace
    } else if tracing::enabled!(target: TARGET, tracing::Level::DEBUG) {
        Level::Debug
    } else {
        Level::Info
    }
}

impl Services {
    pub(crate) fn new(toolkit: &str, secrets: Secrets, reach: Option<Reach>) -> Arc<Self> {
        let http = Arc::new(http::Service::new(toolkit, reach));
        Arc::new(Self {
            toolkit: toolkit.to_owned(),
            secrets,
            calls: Mutex::default(),
            closed: CancellationToken::new(),
            http,
        })
    }

    /// Ties a call's messages to its listener and its span, until [`forget`](Self::forget).
    pub(crate) fn follow(&self, handle: u64, listener: Option<Listener>) {
        let following = Following { listener, span: tracing::Span::current(), cancelled: CancellationToken::new() };
        lock(&self.calls).insert(handle, following);
    }

    /// Ends a call's HTTP requests, and lets go of its caller. False if the call has ended already.
    pub(crate) fn abandon(&self, handle: u64) -> bool {
        let taken = lock(&self.calls).get_mut(&handle).map(|call| (call.listener.take(), call.cancelled.clone()));
        taken.inspect(|(_, cancelled)| cancelled.cancel()).is_some()
    }

    pub(crate) fn forget(&self, handle: u64) {
        let _dropped_outside_the_lock = lock(&self.calls).remove(&handle);
    }

    fn call(&self, handle: Option<u64>) -> Option<Following> {
        lock(&self.calls).get(&handle?).cloned()
    }

    /// These texts end up on terminals.
    fn clean(&self, text: String) -> String {
        shorten(&self.secrets.hidden(text), LONGEST_MESSAGE)
            .replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ")
    }

    fn log(&self, log: Log) {
        let (toolkit, text, call) = (self.toolkit.as_str(), self.clean(log.message), self.call(log.call));
        let _in_call = call.as_ref().map(|call| call.span.enter());
        macro_rules! emit {
            ($level:ident) => {{
                tracing::event!(target: TARGET, tracing::Level::$level, toolkit, "{text}");
                tracing::Level::$level
            }};
        }
        let level = match log.level {
            Level::Error => emit!(ERROR),
            Level::Warn => emit!(WARN),
            Level::Info => emit!(INFO),
            Level::Debug => emit!(DEBUG),
            _ => emit!(TRACE),
        };
        if let Some(listener) = call.as_ref().and_then(|call| call.listener.as_ref()) {
            listener(Event::Log { level, message: text });
        }
    }

    fn progress(&self, report: Progress) {
        if let Some(listener) = self.call(Some(report.call)).and_then(|call| call.listener) {
            listener(Event::Progress {
                done: report.progress,
                total: report.total,
                message: report.message.map(|text| self.clean(text)),
            });
        }
    }

    fn http(&self, request: HttpRequest, body: &[u8], done: Done) {
        let (closed, cancelled) =
            (self.closed.clone(), self.call(request.call).map(|call| call.cancelled).unwrap_or_default());
        if closed.is_cancelled() {
            return done(Answer::error("the toolkit has stopped"));
        }
        let Some(room) = self.http.make_room(body.len()) else {
            return done(Answer::error("the toolkit has too many HTTP requests under way"));
        };
        let (body, secrets, http) = (body.to_vec(), self.secrets.clone(), Arc::clone(&self.http));
        RUNTIME.spawn(async move {
            let (exchange, _room) = (cancelled.run_until_cancelled(http.exchange(request, body)), room);
            match closed.run_until_cancelled(exchange).await.flatten() {
                Some(Ok((head, body))) => done(Answer::new(OK, &serde_json::to_vec(&head).unwrap_or_default(), &body)),
                Some(Err(cause)) => done(Answer::error(&secrets.hidden(cause))),
                None => done(Answer::error("the request was cancelled")),
            }
        });
    }
}

impl Inbox for Services {
    fn receive(&self, name: &[u8], json: &[u8], bytes: &[u8], done: Option<Done>) {
        let done = done.unwrap_or_else(|| Box::new(|_| {}));
        fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
            serde_json::from_slice(json).map_err(|error| format!("the message is invalid: {error}"))
        }
        let handled = match str::from_utf8(name).unwrap_or_default() {
            message::LOG => parse(json).map(|log| self.log(log)),
            message::PROGRESS => parse(json).map(|report| self.progress(report)),
            // The budget for requests counts their bodies, so the rest must be small.
            message::HTTP if json.len() > 128 << 10 => {
                Err("the request's URL and headers are larger than 128 KiB".to_owned())
            }
            message::HTTP => match parse(json) {
                Ok(request) => return self.http(request, bytes, done),
                Err(cause) => Err(cause),
            },
            _ => return done(Answer::unknown()),
        };
        done(handled.as_ref().map_or_else(|cause| Answer::error(cause), |()| Answer::ok(b"{}")));
    }

    fn close(&self) {
        self.closed.cancel();
    }
}
