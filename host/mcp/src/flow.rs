//! Holds requests back, so that the memory for their arguments and their answers stays bounded.
//!
//! No request starts while the client has too many bytes left to read. How large an answer is shows only when it is
//! there, so the number of requests that run at once has a limit too. Each toolkit has its own, so that one that hangs
//! holds up no other.
//!
//! For one client on stdio, a toolkit runs 64 calls at once, and none starts while the client has 16 MiB unread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use toolbay_schema::json;
use toolbay_system::locks::Mutex;

/// The memory for all large arguments, as they are once parsed. The largest that the host takes fit alone.
const PARSED_BYTES: usize = 192 << 20;
/// Shorter arguments are bounded by their number.
const LARGE_ARGUMENTS: usize = 16 << 10;

pub(crate) struct Flow {
    /// The bytes of answers that the client has not taken yet.
    unwritten: AtomicUsize,
    max_unwritten: usize,
    written: Notify,
    max_running: usize,
    /// By toolkit.
    running: Mutex<BTreeMap<String, Arc<Semaphore>>>,
    parsed_bytes: Semaphore,
}

/// Bytes that count as unwritten until they are dropped.
pub(crate) struct Unwritten<B: AsRef<[u8]>> {
    flow: Arc<Flow>,
    bytes: B,
}

impl Flow {
    pub(crate) fn new(max_unwritten: usize, max_running: usize) -> Arc<Self> {
        Arc::new(Self {
            unwritten: AtomicUsize::new(0),
            max_unwritten,
            written: Notify::new(),
            max_running: max_running.min(Semaphore::MAX_PERMITS),
            running: Mutex::default(),
            parsed_bytes: Semaphore::new(PARSED_BYTES),
        })
    }

    /// Waits until there is room to parse `arguments`. The room is taken until the permit is dropped.
    pub(crate) async fn room_for(&self, arguments: &str) -> Option<SemaphorePermit<'_>> {
        if arguments.len() < LARGE_ARGUMENTS {
            return None;
        }
        let bytes = arguments.len() + json::count_values(arguments) * size_of::<serde_json::Value>();
        self.parsed_bytes.acquire_many(bytes.min(PARSED_BYTES) as u32).await.ok()
    }

    /// Waits until a request may start. It counts as running until the permit is dropped.
    pub(crate) async fn start(&self, toolkit: &str) -> Option<OwnedSemaphorePermit> {
        let permit = self.places_of(toolkit).acquire_owned().await.ok();
        self.wait_for_the_client().await;
        permit
    }

    fn places_of(&self, toolkit: &str) -> Arc<Semaphore> {
        let mut running = self.running.lock();
        if let Some(places) = running.get(toolkit) {
            return Arc::clone(places);
        }
        let places = Arc::new(Semaphore::new(self.max_running));
        running.insert(toolkit.to_owned(), Arc::clone(&places));
        places
    }

    /// Waits while the client has too much left to read.
    pub(crate) async fn wait_for_the_client(&self) {
        loop {
            let written = self.written.notified();
            if self.unwritten.load(Ordering::SeqCst) < self.max_unwritten {
                return;
            }
            written.await;
        }
    }

    pub(crate) fn unwritten<B: AsRef<[u8]>>(self: &Arc<Self>, bytes: B) -> Unwritten<B> {
        self.unwritten.fetch_add(bytes.as_ref().len(), Ordering::SeqCst);
        Unwritten { flow: Arc::clone(self), bytes }
    }
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for Unwritten<B> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl<B: AsRef<[u8]>> Drop for Unwritten<B> {
    fn drop(&mut self) {
        let before = self.flow.unwritten.fetch_sub(self.bytes.as_ref().len(), Ordering::SeqCst);
        if before >= self.flow.max_unwritten {
            self.flow.written.notify_waiters();
        }
    }
}
