//! The revisions of MCP, and the rules in which they differ that rmcp leaves to the server.
//!
//! Each client gets its revision's rules: batches only on 2025-03-26, a note in place of audio before that, text in
//! place of a resource link before 2025-06-18, and a stream's priming event only from 2025-11-25.

use rmcp::RoleServer;
use rmcp::service::RequestContext;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Revision {
    /// The client has not said yet. Plain JSON-RPC applies.
    #[default]
    Unknown,
    November2024,
    March2025,
    June2025,
    November2025,
    /// The stateless one.
    July2026,
}

impl Revision {
    /// A client that asks for a revision which rmcp does not know is offered 2025-11-25.
    pub(crate) fn named(name: &str) -> Self {
        match name {
            "2024-11-05" => Self::November2024,
            "2025-03-26" => Self::March2025,
            "2025-06-18" => Self::June2025,
            "2026-07-28" => Self::July2026,
            _ => Self::November2025,
        }
    }

    pub(crate) fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::Unknown => return None,
            Self::November2024 => "2024-11-05",
            Self::March2025 => "2025-03-26",
            Self::June2025 => "2025-06-18",
            Self::November2025 => "2025-11-25",
            Self::July2026 => "2026-07-28",
        })
    }

    pub(crate) fn is_stateless(self) -> bool {
        self >= Self::July2026
    }

    pub(crate) fn of(context: &RequestContext<RoleServer>) -> Self {
        context.protocol_version().map(|version| Self::named(version.as_str())).unwrap_or_default()
    }

    pub(crate) fn has_resource_links(self) -> bool {
        !matches!(self, Self::November2024 | Self::March2025)
    }

    pub(crate) fn has_batches(self) -> bool {
        self == Self::March2025
    }

    pub(crate) fn has_audio(self) -> bool {
        self != Self::November2024
    }

    /// Whether a stream of events may open with an empty one. Older clients fail to parse it as a message.
    pub(crate) fn has_priming_event(self) -> bool {
        self >= Self::November2025
    }

    /// Whether an error that answers no known request leaves `id` out. Before, it is `null`.
    pub(crate) fn omits_unknown_id(self) -> bool {
        self >= Self::November2025
    }
}
