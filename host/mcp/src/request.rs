//! One `tools/call`, whether rmcp has read it or a transport has.
#![allow(deprecated, reason = "logging is deprecated in the newest revision, and older clients use it")]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hyper::HeaderMap;
use hyper::http::request::Parts;
use rmcp::model::{ClientCapabilities, LoggingLevel, ProtocolVersion, RequestId, RequestMetaObject};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use toolbay::CancellationToken;
use tracing::Span;
use tracing::field::Empty;

use crate::protocol::revision::Revision;

/// All of it but the tool and its arguments.
pub(crate) struct Request {
    pub(crate) id: RequestId,
    pub(crate) meta: RequestMetaObject,
    pub(crate) cancelled: CancellationToken,
    pub(crate) revision: Revision,
    pub(crate) can_show_forms: bool,
    /// Without one, no log is sent.
    pub(crate) log_level: Option<LoggingLevel>,
    /// The way to send the client more than the result. `None` if it has asked for nothing more.
    pub(crate) peer: Option<Arc<Peer<RoleServer>>>,
    /// `None` on a stream.
    pub(crate) headers: Option<HeaderMap>,
}

pub(crate) fn can_show_forms(capabilities: &ClientCapabilities) -> bool {
    capabilities.elicitation.as_ref().is_some_and(|modes| modes.supports_form())
}

/// Whether `meta` has all that the stateless revision asks of each request.
pub(crate) fn is_stateless(meta: &RequestMetaObject) -> bool {
    let version = ProtocolVersion::V_2026_07_28;
    meta.protocol_version().as_ref() == Some(&version) && meta.missing_required_keys(&version).is_empty()
}

impl Request {
    /// `log_level` is the one that its session has set.
    pub(crate) fn from_rmcp(mut context: RequestContext<RoleServer>, log_level: Option<LoggingLevel>) -> Self {
        Self {
            revision: Revision::of(&context),
            can_show_forms: context.client_capabilities().as_ref().is_some_and(can_show_forms),
            log_level: context.meta.log_level().or(log_level),
            headers: context.extensions.get_mut::<Parts>().map(|parts| std::mem::take(&mut parts.headers)),
            id: context.id,
            meta: context.meta,
            cancelled: context.ct,
            peer: Some(Arc::new(context.peer)),
        }
    }

    /// For a request of which [`is_stateless`] holds.
    pub(crate) fn stateless(id: RequestId, meta: RequestMetaObject, cancelled: CancellationToken) -> Self {
        Self {
            id,
            cancelled,
            revision: Revision::July2026,
            can_show_forms: meta.client_capabilities().as_ref().is_some_and(can_show_forms),
            log_level: meta.log_level(),
            meta,
            peer: None,
            headers: None,
        }
    }

    pub(crate) fn wants_reports(&self) -> bool {
        self.log_level.is_some() || self.meta.get_progress_token().is_some()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.as_ref()?.get(name)?.to_str().ok()
    }

    /// Over HTTP, many clients may share one token. Only a session shows that two requests come from the same one.
    pub(crate) fn client(&self) -> Option<String> {
        static REQUESTS: AtomicU64 = AtomicU64::new(0);
        self.headers.as_ref()?;
        Some(match self.header("mcp-session-id") {
            // Whoever knows the id can use the session.
            Some(session) if self.revision != Revision::July2026 => toolbay_system::sha256(session.as_bytes()),
            _ => REQUESTS.fetch_add(1, Ordering::Relaxed).to_string(),
        })
    }

    /// Its span, for a subscriber that exports traces. That of the host's call lies inside it.
    pub(crate) fn span(&self, tool: &str) -> Span {
        let from_caller = |key: &str| self.meta.get(key).and_then(|value| value.as_str()).or(self.header(key));
        tracing::trace_span!(
            target: "toolbay::mcp",
            "tools/call",
            tool = &tool[..tool.floor_char_boundary(64)],
            id = %self.id,
            revision = self.revision.name(),
            transport = if self.headers.is_some() { "tcp" } else { "pipe" },
            traceparent = from_caller("traceparent"),
            tracestate = from_caller("tracestate"),
            outcome = Empty,
        )
    }
}
