//! Follows a host's catalog.

use std::sync::Arc;

use tokio::sync::watch;

use crate::executor::block_on;
use crate::model::{Catalog, ViewRules};

/// Changes to a host's catalog, from [`Host::subscribe`](crate::Host::subscribe). A slow reader skips to the latest.
#[derive(Debug)]
pub struct Changes {
    receiver: watch::Receiver<Arc<Catalog>>,
    last: Arc<Catalog>,
    view: Option<Arc<ViewRules>>,
}

impl Changes {
    /// It follows from now on.
    pub(super) fn new(receiver: watch::Receiver<Arc<Catalog>>, view: Option<Arc<ViewRules>>) -> Self {
        let mut changes = Self { receiver, last: Arc::default(), view };
        changes.last = changes.latest();
        changes
    }

    /// Another that follows the same host.
    pub(super) fn resubscribe(&self, view: Option<Arc<ViewRules>>) -> Self {
        Self::new(self.receiver.clone(), view)
    }

    fn latest(&mut self) -> Arc<Catalog> {
        let whole = Arc::clone(&self.receiver.borrow_and_update());
        match &self.view {
            Some(view) => view.catalog(whole),
            None => whole,
        }
    }

    /// The next catalog that differs; `None` once the host is gone or shut down.
    pub async fn next(&mut self) -> Option<Arc<Catalog>> {
        loop {
            self.receiver.changed().await.ok()?;
            let catalog = self.latest();
            if catalog != self.last {
                self.last = Arc::clone(&catalog);
                return Some(catalog);
            }
        }
    }

    /// [`next`](Self::next), blocking.
    pub fn next_blocking(&mut self) -> Option<Arc<Catalog>> {
        block_on(std::pin::pin!(self.next()))
    }
}
