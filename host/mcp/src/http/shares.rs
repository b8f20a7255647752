//! How much of a server is in use: by all its clients, and by each.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolbay_system::locks::Mutex;

use super::HttpOptions;
use super::refusal::Refusal;

/// A named client may use one of this many parts of each cap, so that the others always have room.
pub(super) const SHARES: usize = 4;
/// Keeps `max_calls` within what a semaphore can hand out at once.
const HIGHEST_MAX_CALLS: usize = 1 << 24;

/// The sessions of several endpoints.
#[derive(Default)]
pub(super) struct Sessions(Mutex<Vec<Weak<LocalSessionManager>>>);

impl Sessions {
    pub(super) fn add(&self, sessions: &Arc<LocalSessionManager>) {
        let mut all = self.0.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(sessions));
    }

    async fn count(&self) -> usize {
        let all: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        let mut count = 0;
        for manager in all {
            count += manager.sessions.read().await.len();
        }
        count
    }
}

pub(super) struct Totals {
    pub(super) sessions: Sessions,
    max_sessions: usize,
    /// Each running call holds one of its `max_calls` permits.
    call_permits: Arc<Semaphore>,
    max_calls: usize,
}

impl Totals {
    pub(super) fn new(options: &HttpOptions) -> Self {
        let max_calls = options.max_calls.min(HIGHEST_MAX_CALLS);
        let call_permits = Arc::new(Semaphore::new(max_calls));
        Self { sessions: Sessions::default(), max_sessions: options.max_sessions, call_permits, max_calls }
    }

    /// Waits until no call is running.
    pub(super) async fn wait_for_calls(&self) {
        let _all_permits = self.call_permits.acquire_many(self.max_calls as u32).await;
    }

    pub(super) fn admit_call(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        Arc::clone(&self.call_permits).try_acquire_owned().map_err(|_| Refusal::overloaded("calls", "max_calls"))
    }

    pub(super) async fn admit_session(&self) -> Result<(), Refusal> {
        if self.sessions.count().await >= self.max_sessions {
            return Err(Refusal::overloaded("sessions", "max_sessions"));
        }
        Ok(())
    }
}

/// One named client's part.
pub(super) struct Share {
    pub(super) sessions: Sessions,
    max_sessions: usize,
    pub(super) calls: Arc<Count>,
    /// Each holds a connection.
    pub(super) streams: Arc<Count>,
}

impl Share {
    pub(super) fn new(options: &HttpOptions) -> Self {
        let count = |what, of_all: usize| Arc::new(Count { what, now: 0.into(), most: of_all.div_ceil(SHARES).into() });
        Self {
            sessions: Sessions::default(),
            max_sessions: options.max_sessions.div_ceil(SHARES),
            calls: count("calls under way", options.max_calls),
            streams: count("streams open", options.max_connections),
        }
    }

    pub(super) async fn admit_session(&self) -> Result<(), Refusal> {
        if self.sessions.count().await >= self.max_sessions {
            return Err(Refusal::over_its_share("sessions", self.max_sessions));
        }
        Ok(())
    }
}

/// A count with a limit that may change.
pub(super) struct Count {
    what: &'static str,
    now: AtomicUsize,
    pub(super) most: AtomicUsize,
}

/// Counts until it is dropped.
pub(super) struct Counted(Arc<Count>);

impl Count {
    pub(super) fn add(self: &Arc<Self>) -> Result<Counted, Refusal> {
        let most = self.most.load(Ordering::Relaxed);
        let before = self.now.fetch_add(1, Ordering::Relaxed);
        let counted = Counted(Arc::clone(self));
        if before < most { Ok(counted) } else { Err(Refusal::over_its_share(self.what, most)) }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.now.fetch_sub(1, Ordering::Relaxed);
    }
}
