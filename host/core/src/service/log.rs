//! `log`: a toolkit's line goes to `tracing`, and to the caller of the call that it arose in.

use toolbay_abi::host::Message;
use toolbay_abi::message::{Level, Log};
use toolbay_root::log::{LogKind, ToolkitLog};

use super::Sender;
use super::request::{Responder, Service, parse};
use crate::model::Event;

/// The target of the events that plugins log.
const TARGET: &str = "toolbay::plugin";

pub(super) struct LogService(pub(super) ToolkitLog);

impl Service for LogService {
    fn serve(&self, sender: &Sender, message: Message<'_>, responder: Responder<'_>) {
        let log: Log = match parse(message) {
            Ok(log) => log,
            Err(error) => return responder.fail(&error),
        };
        let text = sender.clean(log.message);
        let call = sender.call(log.call);
        let _in_call = call.as_ref().map(|call| call.span.enter());
        let level = emit(log.level, &self.0.root, &sender.toolkit, &text);
        match &call {
            Some(call) => call.report(|| Event::Log { level, message: text }),
            // Such as what a mounted server prints.
            None if log.call.is_none() && level <= tracing::Level::INFO => self.0.add(LogKind::Printed, &text),
            None => {}
        }
        responder.done();
    }
}

/// Returns the level in `tracing`'s terms.
fn emit(level: Level, root: &str, toolkit: &str, text: &str) -> tracing::Level {
    // `tracing` wants each event's level at compile time.
    macro_rules! emit {
        ($level:ident) => {{
            tracing::event!(target: TARGET, tracing::Level::$level, root, toolkit, "{text}");
            tracing::Level::$level
        }};
    }
    match level {
        Level::Error => emit!(ERROR),
        Level::Warn => emit!(WARN),
        Level::Info => emit!(INFO),
        Level::Debug => emit!(DEBUG),
        _ => emit!(TRACE),
    }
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
