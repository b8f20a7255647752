//! Sends a plugin's `tracing` events to the host.
//!
//! A library has its own copy of `tracing`'s statics, so the host's subscriber never sees them.

use std::fmt::Write;
use std::sync::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};

use crate::host::Host;
use crate::{Context, Setup, lock};

/// The most detailed [`Level`] that any toolkit's host has asked for.
static MOST_DETAILED: AtomicU8 = AtomicU8::new(0);

/// Takes the events of threads and tasks that belong to no call.
static NEWEST_TOOLKIT: Mutex<Option<Host>> = Mutex::new(None);

pub(crate) fn forward(setup: &Setup) {
    MOST_DETAILED.fetch_max(setup.from_host.log_level as u8, Ordering::Relaxed);
    *lock(&NEWEST_TOOLKIT) = Some(setup.host);
    // Fails for every toolkit but the first, and where the author has set a subscriber.
    let _ = tracing::subscriber::set_global_default(ToHost);
}

static QUIET: OnceLock<&'static str> = OnceLock::new();

/// Drops the `tracing` events of one library, for a plugin that reports that library's failures in its own words.
pub fn ignore_logs_of(library: &'static str) {
    QUIET.get_or_init(|| library);
}

struct ToHost;

impl Subscriber for ToHost {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            && QUIET.get().is_none_or(|library| !metadata.target().starts_with(library))
            && crate::context::level_of(*metadata.level()) as u8 <= MOST_DETAILED.load(Ordering::Relaxed)
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = Line::default();
        event.record(&mut line);
        let level = crate::context::level_of(*event.metadata().level());
        if let Some(context) = Context::current() {
            return context.log_at(level, line.text);
        }
        // Copied out, so that the lock is not held while the host runs.
        let newest = *lock(&NEWEST_TOOLKIT);
        if let Some(host) = newest {
            host.log(level, line.text, None);
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// The message, then `key=value` for each field.
#[derive(Default)]
struct Line {
    text: String,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        let space = if self.text.is_empty() { "" } else { " " };
        let _ = match field.name() {
            "message" => write!(self.text, "{space}{value:?}"),
            name => write!(self.text, "{space}{name}={value:?}"),
        };
    }
}
