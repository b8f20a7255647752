//! Queues the host's and the plugins' log lines, for Python's `logging`.

use std::fmt::{Debug, Write};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Once};

use arc_swap::ArcSwap;
use pyo3::prelude::*;
use toolbay_system::locks::Mutex;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::{exit, wakeups};

/// While Python is busy, lines past this many are dropped, and counted.
const MOST_WAITING: usize = 10_000;
const WARNING: u8 = 30;

/// The level in `logging`'s numbers, the toolkit if a plugin wrote it, the text, and the host's root.
type Line = (u8, Option<String>, String, Option<String>);

static QUEUE: LazyLock<ArcSwap<Mutex<Queue>>> = LazyLock::new(ArcSwap::default);
/// The lines that `logging` does not have yet.
static UNHANDLED: AtomicUsize = AtomicUsize::new(0);
static LEAST_LEVEL: AtomicU8 = AtomicU8::new(WARNING);

#[derive(Default)]
struct Queue {
    lines: Vec<Line>,
    dropped: usize,
}

fn number(level: Level) -> u8 {
    match level {
        Level::ERROR => 40,
        Level::WARN => WARNING,
        Level::INFO => 20,
        Level::DEBUG => 10,
        _ => 5,
    }
}

struct ToPython;

impl<S: Subscriber> Layer<S> for ToPython {
    /// Spans are left off, as one would cost more than the call that it describes. A plugin sends lines down to
    /// `info` in any case, so those are kept for a level that is lowered later.
    fn enabled(&self, event: &Metadata<'_>, _: Context<'_, S>) -> bool {
        let target = event.target();
        let least = LEAST_LEVEL.load(Ordering::Relaxed).min(number(Level::INFO));
        event.is_event()
            && target.starts_with("toolbay")
            && !target.starts_with("toolbay::call")
            && number(*event.level()) >= least
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let level = number(*event.metadata().level());
        let line = match fields.toolkit {
            toolkit if event.metadata().target() == "toolbay::plugin" => (level, toolkit, fields.text, fields.root),
            Some(toolkit) => (level, None, format!("{toolkit}: {}", fields.text), fields.root),
            None => (level, None, fields.text, fields.root),
        };
        let queue = QUEUE.load();
        let mut queue = queue.lock();
        if queue.lines.len() >= MOST_WAITING {
            queue.dropped += 1;
            return;
        }
        UNHANDLED.fetch_add(1, Ordering::Relaxed);
        queue.lines.push(line);
        if queue.lines.len() == 1 {
            wakeups::post(wakeups::LOGS);
        }
    }
}

#[derive(Default)]
struct Fields {
    root: Option<String>,
    toolkit: Option<String>,
    text: String,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "toolkit" | "plugin" => self.toolkit = Some(value.to_owned()),
            "root" => self.root = Some(value.to_owned()),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.text.insert_str(0, &format!("{value:?}")),
            "root" => self.root = Some(format!("{value:?}")),
            name => _ = write!(self.text, " {name}={value:?}"),
        }
    }
}

/// Starts to collect lines. A toolkit learns the level when it starts.
#[pyfunction]
pub fn set_log_level(level: u8) {
    static STARTED: Once = Once::new();
    LEAST_LEVEL.store(level, Ordering::Relaxed);
    // This module has its own copy of `tracing`, so no other subscriber can be there.
    STARTED.call_once(|| drop(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(ToPython))));
    tracing::callsite::rebuild_interest_cache();
}

/// The lines so far, and how many were dropped.
#[pyfunction]
pub fn take_logs() -> (Vec<Line>, usize) {
    let Queue { lines, dropped } = std::mem::take(&mut *QUEUE.load().lock());
    (lines, dropped)
}

/// Says that `logging` has `count` of the lines that were taken.
#[pyfunction]
pub fn logs_handled(count: usize) {
    UNHANDLED.fetch_sub(count, Ordering::Relaxed);
}

/// Makes sure that `logging` has every line so far.
#[inline]
pub fn flush(py: Python<'_>) -> PyResult<()> {
    if UNHANDLED.load(Ordering::Relaxed) > 0 {
        let _visit = exit::Visit::begin(py);
        py.import("toolbay._background")?.call_method0("flush_logs")?;
    }
    Ok(())
}

pub fn start_afresh() {
    std::mem::forget(QUEUE.swap(Arc::default()));
    UNHANDLED.store(0, Ordering::Relaxed);
}
