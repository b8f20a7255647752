//! Follows a host's catalog, with no thread of its own.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{BoxStream, unfold};
use pyo3::prelude::*;
use toolbay::Host;
use toolbay_system::locks::Mutex;

use crate::signal::Signal;

#[pyclass(frozen, module = "toolbay._native")]
pub struct Changes {
    stream: Mutex<BoxStream<'static, ()>>,
    signal: Arc<Signal>,
}

impl Changes {
    pub fn of(host: &Host) -> Self {
        let stream = unfold(host.subscribe(), |mut changes| async { changes.next().await.map(|_| ((), changes)) });
        Self { stream: Mutex::new(stream.fuse().boxed()), signal: Arc::default() }
    }
}

#[pymethods]
impl Changes {
    /// Whether the catalog has changed. If not, a wake-up with `number` comes when it may have.
    fn take(&self, number: u64) -> PyResult<bool> {
        Ok(self.signal.next_now(number, |task| self.stream.lock().poll_next_unpin(task))?.is_some())
    }
}
