//! What is kept of a call: its span, its line in the audit file, and the event for its end.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use toolbay_abi::message::CallContext;
use toolbay_system::locks::Mutex;
use tracing::Span;
use tracing::level_filters::LevelFilter;

use super::Audit;
use super::audit::{AuditLine, Entry};
use super::validate::ValidArguments;
use crate::events::{CALL_FINISHED, EventBus};
use crate::model::{CallResult, Failure};
use crate::toolkit::Route;

/// The target of a call's span, and of the event at its end.
const TARGET: &str = "toolbay::call";

/// Who wants to know of every call. A host that has neither has none of these.
pub(crate) struct Recorders {
    pub(crate) audit: Option<Arc<Audit>>,
    /// Set if a toolkit listens for finished calls.
    pub(crate) events: Option<Arc<EventBus>>,
}

/// Each part is there only if it is switched on.
pub(super) struct Record {
    trace: Option<Box<Trace>>,
    audit: Option<Box<AuditLine>>,
    finished: Option<Box<FinishedEvent>>,
}

/// Emitted on drop, so also for a call whose future is dropped. It has neither the arguments nor the result.
struct FinishedEvent {
    events: Arc<EventBus>,
    data: Mutex<Value>,
    began: Instant,
}

impl Drop for FinishedEvent {
    fn drop(&mut self) {
        let data = self.data.get_mut();
        data["ms"] = (self.began.elapsed().as_micros() as f64 / 1000.0).into();
        self.events.emit(CALL_FINISHED, data);
    }
}

struct Trace {
    span: Span,
    began: Instant,
}

impl Record {
    #[inline]
    pub(super) fn begin(
        tool: &str,
        toolkit: Option<&str>,
        context: &CallContext,
        recorders: Option<Arc<Recorders>>,
    ) -> Self {
        let mut record = Self { trace: None, audit: None, finished: None };
        // Even a span that is switched off costs a tenth of a quick call.
        if LevelFilter::current() >= LevelFilter::INFO {
            record.trace = Trace::begin(tool, toolkit, context);
        }
        if let Some(recorders) = recorders {
            record.add(&recorders, tool, toolkit, context);
        }
        record
    }

    fn add(&mut self, recorders: &Recorders, tool: &str, toolkit: Option<&str>, context: &CallContext) {
        if let Some(audit) = recorders.audit.clone() {
            self.audit = Some(Box::new(AuditLine::begin(audit, tool, toolkit, context)));
        }
        // The name of a tool that does not exist is any text that a model wrote.
        if let Some(events) = recorders.events.clone()
            && toolkit.is_some()
        {
            let data = json!({
                "tool": tool,
                "toolkit": toolkit,
                "id": context.call_id,
                "user": context.user,
                "outcome": Failure::Cancelled.name(),
                "cached": false,
            });
            self.finished = Some(Box::new(FinishedEvent { events, data: Mutex::new(data), began: Instant::now() }));
        }
    }

    #[inline]
    pub(super) fn span(&self) -> Option<&Span> {
        Some(&self.trace.as_ref()?.span)
    }

    pub(super) fn audit_entry(&self) -> Option<Arc<Entry>> {
        Some(Arc::clone(self.audit.as_ref()?.entry()))
    }

    #[inline]
    pub(super) fn note_arguments(&self, arguments: &mut ValidArguments, route: &Route) {
        if let Some(line) = &self.audit {
            match arguments.value(route) {
                Ok(value) => line.set_arguments(value),
                Err(_) => line.set_arguments(&"[too many values to show]".into()),
            }
        }
    }

    /// The audit line is written when the record is dropped.
    #[inline]
    pub(super) fn end(&self, result: &CallResult) {
        if let Some(trace) = &self.trace {
            trace.end(result);
        }
        if let Some(line) = &self.audit {
            line.set_outcome(result);
        }
        if let Some(finished) = &self.finished {
            let mut data = finished.data.lock();
            data["outcome"] = result.outcome().into();
            data["cached"] = result.is_cached().into();
        }
    }
}

impl Trace {
    fn begin(tool: &str, toolkit: Option<&str>, context: &CallContext) -> Option<Box<Self>> {
        let tool = &tool[..tool.floor_char_boundary(64)];
        let span =
            tracing::info_span!(target: TARGET, "call", tool, toolkit, id = context.call_id, user = context.user);
        if span.is_disabled() { None } else { Some(Box::new(Self { span, began: Instant::now() })) }
    }

    fn end(&self, result: &CallResult) {
        let micros = self.began.elapsed().as_micros() as u64;
        let outcome = result.outcome();
        tracing::info!(target: TARGET, parent: &self.span, outcome, cached = result.is_cached(), micros, "call ended");
    }
}
