//! Calls that wait for a stateless client to come back with an answer.
//!
//! The tool is half done, so the call cannot be carried in `requestState` and run again. It stays here, and the
//! client gets a ticket: a random number that says nothing, works once, and works only for the same request.
//!
//! A server suspends 128 calls at most, each for ten minutes, and then cancels the call.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::ErrorData;
use tokio_util::sync::DropGuard;
use toolbay::CancellationToken;
use toolbay_system::locks::Mutex;

const PREFIX: &str = "suspended.";
/// Half of a toolkit's default `max_concurrent`, so that waiting calls leave room for others.
pub(crate) const MAX_SUSPENDED: usize = 128;

pub(crate) struct Suspended<T> {
    /// Tells this server's tickets from those of every other.
    server: OnceLock<String>,
    calls: Mutex<HashMap<String, Entry<T>>>,
    pub(crate) most: usize,
    kept_for: Duration,
    closing: CancellationToken,
}

struct Entry<T> {
    call: T,
    /// A digest of the client and its request.
    owner: String,
    _stops_timer: DropGuard,
}

pub(crate) fn is_ticket(state: &str) -> bool {
    state.starts_with(PREFIX)
}

fn random() -> Option<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok()?;
    Some(hex::encode(bytes))
}

impl<T: Send + 'static> Suspended<T> {
    pub(crate) fn new(most: usize, kept_for: Duration, closing: CancellationToken) -> Self {
        Self { server: OnceLock::new(), calls: Mutex::default(), most, kept_for, closing }
    }

    /// Returns the ticket, or gives `call` back if there is no room. A call that nobody takes in time is dropped.
    pub(crate) fn suspend(self: &Arc<Self>, call: T, owner: String) -> Result<String, T> {
        let (Some(server), Some(secret)) = (random(), random()) else { return Err(call) };
        let ticket = format!("{PREFIX}{}.{secret}", self.server.get_or_init(|| server));
        let mut calls = self.calls.lock();
        if calls.len() >= self.most {
            return Err(call);
        }
        let ended = self.closing.child_token();
        calls.insert(ticket.clone(), Entry { call, owner, _stops_timer: ended.clone().drop_guard() });
        drop(calls);

        let suspended = Arc::clone(self);
        let expiring = ticket.clone();
        tokio::spawn(async move {
            ended.run_until_cancelled(tokio::time::sleep(suspended.kept_for)).await;
            let expired = suspended.calls.lock().remove(&expiring);
            drop(expired);
        });
        Ok(ticket)
    }

    /// After an error, the call is still there for its owner.
    pub(crate) fn take(&self, ticket: &str, owner: &str) -> Result<T, ErrorData> {
        let refused = |why: &str| ErrorData::invalid_params(format!("{why} The tool was not run again."), None);
        if self.server.get().is_none_or(|server| !ticket.starts_with(&format!("{PREFIX}{server}."))) {
            return Err(refused(
                "This `requestState` is from another replica of the server, or from before a restart. The call that \
                 asked lives in one process, so its client needs sticky routing to that replica.",
            ));
        }
        let mut calls = self.calls.lock();
        if calls.get(ticket).is_some_and(|entry| entry.owner != owner) {
            return Err(refused("This `requestState` is for another client or request; repeat the request as it was."));
        }
        let entry = calls.remove(ticket);
        let gone =
            "No call waits under this `requestState`: it was changed, was used already, or is over ten minutes old.";
        entry.map(|entry| entry.call).ok_or_else(|| refused(gone))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_that_nobody_takes_is_dropped_in_time_and_makes_room() {
        let suspended = Arc::new(Suspended::new(MAX_SUSPENDED, Duration::from_millis(20), CancellationToken::new()));
        let call = Arc::new(());
        let tickets: Vec<_> =
            (0..MAX_SUSPENDED).map(|_| suspended.suspend(Arc::clone(&call), "me".into()).unwrap()).collect();
        assert!(suspended.suspend(Arc::clone(&call), "me".into()).is_err());

        assert!(suspended.take(&tickets[0], "me").is_ok());

        let all_dropped = async {
            while Arc::strong_count(&call) > 1 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), all_dropped).await.unwrap();
        assert!(suspended.take(&tickets[1], "me").unwrap_err().message.contains("ten minutes"));
        assert!(suspended.suspend(call, "me".into()).is_ok());
    }
}
