//! `definitions.changed` and `resources.updated`.

use std::sync::{Arc, OnceLock};

use tokio::sync::broadcast;
use toolbay_abi::host::Message;
use toolbay_abi::message::ResourceUpdated;
use toolbay_system::locks::Mutex;

use super::Sender;
use super::request::{Responder, Service, parse};

const LONGEST_URI: usize = 16 << 10;

/// Turns any number of `definitions.changed` into one reading after another. It answers at once, as the toolkit may
/// wait for that while it holds a lock that its `definitions` need.
#[derive(Default)]
pub(crate) struct DefinitionsChanged {
    state: Mutex<State>,
    start_reader: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
struct State {
    has_changed: bool,
    has_reader: bool,
}

impl DefinitionsChanged {
    /// `start_reader` starts something that reads until [`take`](Self::take) is false. A change from before counts.
    pub(crate) fn connect(&self, start_reader: impl Fn() + Send + Sync + 'static) {
        self.start_reader.get_or_init(|| Box::new(start_reader));
        self.start_if_needed();
    }

    /// Whether there has been a change since this was last asked. If not, the reader must end.
    pub(crate) fn take(&self) -> bool {
        let mut state = self.state.lock();
        state.has_reader &= state.has_changed;
        std::mem::take(&mut state.has_changed)
    }

    fn start_if_needed(&self) {
        let mut state = self.state.lock();
        if let Some(start_reader) = self.start_reader.get()
            && state.has_changed
            && !state.has_reader
        {
            state.has_reader = true;
            drop(state);
            start_reader();
        }
    }
}

impl Service for Arc<DefinitionsChanged> {
    fn serve(&self, _: &Sender, _: Message<'_>, responder: Responder<'_>) {
        self.state.lock().has_changed = true;
        self.start_if_needed();
        responder.done();
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ResourceUpdate {
    pub(crate) toolkit: Arc<str>,
    pub(crate) uri: String,
}

pub(crate) type ResourceUpdateSender = broadcast::Sender<ResourceUpdate>;

impl Service for ResourceUpdateSender {
    fn serve(&self, sender: &Sender, message: Message<'_>, responder: Responder<'_>) {
        if message.json.len() > LONGEST_URI {
            return responder.fail(&format!("the address is longer than the limit of {} KiB", LONGEST_URI >> 10));
        }
        match parse(message) {
            Ok(ResourceUpdated { uri, .. }) => {
                // It is an error only if nobody listens.
                let _ = self.send(ResourceUpdate { toolkit: Arc::clone(&sender.toolkit), uri });
                responder.done();
            }
            Err(error) => responder.fail(&error),
        }
    }
}
