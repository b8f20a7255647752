//! What is known under each toolkit's name.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;

use serde_json::Value;
use tokio_util::sync::DropGuard;

use crate::model::Status;
use crate::runner::AliveWatch;
use crate::toolkit::{Spec, StartError, StartOptions, Toolkit};

pub(super) type Entries = BTreeMap<String, Entry>;

#[derive(Default)]
pub(super) struct Entry {
    /// What serves, or is paused. During a start, and after one that failed, it is the last good version.
    pub(super) toolkit: Option<Toolkit>,
    /// Set while that serves on only until a toolkit of the same plugin has started under another name.
    pub(super) is_handing_over: bool,
    /// The start that is under way. The outcome of any earlier one is dropped.
    pub(super) starting: Option<Box<PendingStart>>,
    pub(super) failure: Option<Box<FailedStart>>,
    /// The schema of its plugin's settings, once that has been opened.
    pub(super) settings_schema: Option<Value>,
    /// What the catalog shows. It stays as it is during a start.
    pub(super) status: Option<Status>,
    /// Held while other processes are to see that it is parked.
    pub(super) parked_lock: Option<File>,
    /// Why another process has parked it. It is read once for each reload.
    pub(super) parked_elsewhere: OnceCell<Option<String>>,
}

impl Entry {
    pub(super) fn serves_or_starts(&self) -> bool {
        self.starting.is_some() || self.toolkit.as_ref().is_some_and(|toolkit| !toolkit.is_paused())
    }
}

/// A start that is under way.
pub(super) struct PendingStart {
    pub(super) spec: Spec,
    /// Whether it brings back the last good version, which was stopped for an update that failed.
    pub(super) is_restore: bool,
    pub(super) siblings: Vec<Sibling>,
    /// Tells this start from every other.
    pub(super) stopped: AliveWatch,
    /// Dropping it abandons the start.
    pub(super) abandon_on_drop: DropGuard,
}

/// It is not tried again until its spec changes, or one of its siblings does.
pub(super) struct FailedStart {
    pub(super) spec: Spec,
    pub(super) siblings: Vec<Sibling>,
    pub(super) error: StartError,
}

impl FailedStart {
    /// A failure that has nothing to do with any other toolkit.
    pub(super) fn alone(spec: &Spec, error: StartError) -> Box<Self> {
        Box::new(Self { spec: spec.clone(), siblings: Vec::new(), error })
    }
}

/// Another toolkit of the same `exclusive` plugin. It may hold the port or the lock that a start needs.
#[derive(PartialEq)]
pub(super) struct Sibling {
    name: String,
    start_options: StartOptions,
}

/// The siblings that run beside the toolkit `name`. It has none unless `start_options` are of an exclusive plugin.
pub(super) fn siblings(entries: &Entries, name: &str, start_options: &StartOptions) -> Vec<Sibling> {
    let mut siblings = Vec::new();
    if !start_options.is_exclusive() {
        return siblings;
    }
    for (other, entry) in entries {
        if let Some(toolkit) = &entry.toolkit
            && other != name
            && toolkit.spec.start_options.plugin.name() == start_options.plugin.name()
        {
            siblings.push(Sibling { name: other.clone(), start_options: toolkit.spec.start_options.clone() });
        }
    }
    siblings
}
