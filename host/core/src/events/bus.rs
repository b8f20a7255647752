//! Hands each event to the queues of the toolkits that listen to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use toolbay_abi::message::Event;
use toolbay_root::{Root, Secrets};
use toolbay_system::locks::{Mutex, RwLock};

use super::queue::{Emitted, Queue, Subscription};

/// The host's event for a catalog that differs from the last.
pub(crate) const CATALOG_CHANGED: &str = "toolbay.catalog_changed";
/// The host's event for the end of a call.
pub(crate) const CALL_FINISHED: &str = "toolbay.call_finished";

/// How long a shutdown waits for the events that are not handled yet.
const DRAINED_WITHIN: Duration = Duration::from_millis(500);

pub(crate) struct EventBus {
    /// The host's, for the log.
    pub(crate) root: String,
    queues: RwLock<BTreeMap<String, Arc<Queue>>>,
    /// The losses of queues that are closed, by toolkit.
    lost_before: Mutex<BTreeMap<String, u64>>,
    secrets: Secrets,
}

impl EventBus {
    pub(crate) fn new(root: &Root, secrets: Secrets) -> Self {
        Self {
            root: root.path().display().to_string(),
            queues: RwLock::default(),
            lost_before: Mutex::default(),
            secrets,
        }
    }

    /// Says who listens from now on, by the name of each toolkit. One that did before keeps its queue, and so does
    /// one that is only down.
    pub(crate) fn subscribe(&self, subscriptions: BTreeMap<String, Subscription>, is_down: impl Fn(&str) -> bool) {
        let mut queues = self.queues.write();
        let gone: Vec<_> =
            queues.extract_if(.., |name, _| !subscriptions.contains_key(name) && !is_down(name)).collect();
        for (_, queue) in queues.iter().filter(|(name, _)| !subscriptions.contains_key(*name)) {
            queue.hold();
        }
        for (name, subscription) in subscriptions {
            let new_queue = |name: &String| Arc::new(Queue::new(&self.root, name, self.secrets.clone()));
            queues.entry(name).or_insert_with_key(new_queue).subscribe(subscription);
        }
        drop(queues);
        for (name, queue) in gone {
            queue.close();
            *self.lost_before.lock().entry(name).or_default() += queue.lost();
        }
    }

    pub(crate) fn is_heard(&self, name: &str) -> bool {
        self.queues.read().values().any(|queue| queue.hears(name))
    }

    /// Never waits for a toolkit. `data` is not even written if nobody listens.
    pub(crate) fn emit(&self, name: &str, data: impl Serialize) {
        let hearing: Vec<_> = self.queues.read().values().filter(|queue| queue.hears(name)).cloned().collect();
        if hearing.is_empty() {
            return;
        }
        match serde_json::to_vec(&Event::new(name, data)) {
            Ok(json) => {
                let event = Arc::new(Emitted { name: name.to_owned(), json });
                for queue in hearing {
                    queue.push(Arc::clone(&event));
                }
            }
            Err(error) => {
                for queue in hearing {
                    queue.note_loss(1, &format!("the data of `{name}` is not JSON: {error}"));
                }
            }
        }
    }

    pub(crate) fn lost(&self, toolkit: &str) -> u64 {
        let before = self.lost_before.lock().get(toolkit).copied().unwrap_or(0);
        before + self.queues.read().get(toolkit).map_or(0, |queue| queue.lost())
    }

    /// Waits a moment for the events that were emitted to be handled.
    pub(crate) fn drain(&self) {
        let until = Instant::now() + DRAINED_WITHIN;
        let queues: Vec<_> = self.queues.read().values().cloned().collect();
        for queue in queues {
            queue.wait_until_idle(until);
        }
    }
}
