//! Sends a call's progress and logs to the client.
//!
//! For a slow client, up to 256 log and progress events of a call wait; further ones are dropped.
#![allow(deprecated, reason = "logging is deprecated in the newest revision, and older clients use it")]

use rmcp::model::{LoggingLevel, LoggingMessageNotificationParam, ProgressNotificationParam};
use tokio::sync::mpsc;
use toolbay::{Call, Event};

use crate::request::Request;

/// How many events may wait for a slow client. More are dropped, so that they do not hold the tool up.
const MAX_QUEUED_EVENTS: usize = 256;

/// The events of one call.
pub(crate) struct Reports {
    tool: String,
    events: mpsc::Receiver<Event>,
    last_progress: f64,
}

impl Reports {
    /// Returns `call` with a listener, if the client wants any.
    pub(crate) fn of(mut call: Call, client: &Request) -> (Call, Self) {
        let (sender, events) = mpsc::channel(MAX_QUEUED_EVENTS);
        let reports = Self { tool: call.tool().to_owned(), events, last_progress: f64::NEG_INFINITY };
        if client.wants_reports() {
            call = call.on_event(move |event| drop(sender.try_send(event)));
        }
        (call, reports)
    }

    /// `None` once the call has ended, which drops its listener.
    pub(crate) async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Sends those that have come so far.
    pub(crate) async fn flush(&mut self, client: &Request) {
        for _ in 0..self.events.len() {
            let Ok(event) = self.events.try_recv() else { break };
            self.send(event, client).await;
        }
    }

    /// It ignores a failure to send: if the client has gone, that is noticed when the result is sent.
    pub(crate) async fn send(&mut self, event: Event, client: &Request) {
        let Some(peer) = &client.peer else { return };
        match event {
            // The protocol demands that progress grows.
            Event::Progress { done, total, message, .. } if done > self.last_progress => {
                let Some(token) = client.meta.get_progress_token() else { return };
                self.last_progress = done;
                let mut progress = ProgressNotificationParam::new(token, done);
                progress.total = total;
                progress.message = message;
                let _ = peer.notify_progress(progress).await;
            }
            Event::Log { level, message, .. } => {
                let level = to_mcp_level(level);
                if client.log_level.is_some_and(|minimum| level as u8 >= minimum as u8) {
                    let log = LoggingMessageNotificationParam::new(level, message.into()).with_logger(&self.tool);
                    let _ = peer.notify_logging_message(log).await;
                }
            }
            _ => {}
        }
    }

    /// Sends each until the call has ended.
    pub(crate) async fn forward(mut self, client: &Request) {
        while let Some(event) = self.next().await {
            self.send(event, client).await;
        }
    }
}

fn to_mcp_level(level: tracing::Level) -> LoggingLevel {
    match level {
        tracing::Level::ERROR => LoggingLevel::Error,
        tracing::Level::WARN => LoggingLevel::Warning,
        tracing::Level::INFO => LoggingLevel::Info,
        _ => LoggingLevel::Debug,
    }
}
