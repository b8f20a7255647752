//! What is kept of a call: its span, and its line in the audit file.

use std::sync::Arc;
use std::time::Instant;

use toolbay_abi::message::CallContext;
use tracing::Span;

use super::Audit;
use super::audit::AuditLine;
use super::validate::ValidArguments;
use crate::model::CallResult;

/// The target of a call's span, and of the event at its end.
const TARGET: &str = "toolbay::call::path";

pub(super) struct Record {
    span: Span,
    /// `None` unless the span is enabled.
    began: Option<Instant>,
    audit: Option<Box<AuditLine>>,
}

impl Record {
    #[inline]
    pub(super) fn begin(tool: &str, toolkit: Option<&str>, context: &CallContext, audit: Option<Arc<Audit>>) -> Self {
        let span = tracing::info_span!(
            target: TARGET,
            "call",
            tool = &tool[..tool.floor_char_boundary(64)],
            toolkit,
            id = context.call_id,
            user = context.user
        );
        let began = if span.is_disabled() { None } else { Some(Instant::now()) };
        Self { span, began, audit: audit.map(|audit| Box::new(AuditLine::begin(audit, tool, toolkit, context))) }
    }

    #[inline]
    pub(super) fn span(&self) -> Span {
        self.span.clone()
    }

    #[inline]
    pub(super) fn note_arguments(&self, arguments: &mut ValidArguments) {
        if let Some(line) = &self.audit {
            line.set_arguments(arguments.value());
        }
    }

    /// The audit line is written when the record is dropped.
    #[inline]
    pub(super) fn end(&self, result: &CallResult) {
        if let Some(began) = self.began {
            let micros = began.elapsed().as_micros() as u64;
            let outcome = result.outcome();
            tracing::info!(target: TARGET, parent: &self.span, outcome, cached = result.is_cached, micros, "call ended");
        }
        if let Some(line) = &self.audit {
            line.set_outcome(result);
        }
    }
}
