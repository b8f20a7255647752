//! Where a toolkit's code runs.

use serde::Serialize;

/// Where a toolkit's code runs, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Isolation {
    /// In the host's process, with all its rights.
    #[default]
    None,
    /// In a worker process.
    Process,
    /// In a worker that can reach only what it is granted.
    Sandbox,
}

impl std::fmt::Display for Isolation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Process => "process",
            Self::Sandbox => "sandbox",
        })
    }
}
