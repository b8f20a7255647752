//! The plugin's own tokio runtime: started on first use, and stopped with the last toolkit.
//!
//! A library has its own copy of tokio's thread-locals, so its futures cannot run on the host's.

use std::pin::Pin;
use std::sync::Mutex;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::runtime::{Builder, Handle};
use toolbay_abi::ToolResult;

use crate::instance::panicked;
use crate::tool::Done;
use crate::{Context, lock};

struct State {
    toolkits: usize,
    /// A closure stops it, so that a plugin that never starts one links none of that code.
    running: Option<(Handle, Box<dyn FnOnce() + Send>)>,
}

static STATE: Mutex<State> = Mutex::new(State { toolkits: 0, running: None });

/// The runtime that async tools run on, for a constructor or a sync tool that wants to spawn a task.
pub fn runtime() -> Result<Handle> {
    let mut state = lock(&STATE);
    if let Some((handle, _)) = &state.running {
        return Ok(handle.clone());
    }
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("toolbay-plugin").enable_all();
    let runtime = builder.build().context("cannot start the plugin's async runtime")?;
    let handle = runtime.handle().clone();
    state.running = Some((handle.clone(), Box::new(|| runtime.shutdown_timeout(Duration::from_secs(5)))));
    Ok(handle)
}

/// Keeps the runtime going for one toolkit.
pub(crate) struct Lease(());

impl Lease {
    pub(crate) fn new() -> Self {
        lock(&STATE).toolkits += 1;
        Self(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = lock(&STATE);
        state.toolkits -= 1;
        let stopping = if state.toolkits == 0 { state.running.take() } else { None };
        drop(state);
        if let Some((_, stop)) = stopping {
            stop();
        }
    }
}

/// Runs `call` until it ends, panics or is cancelled, and then answers.
pub(crate) fn spawn(context: Context, mut call: Pin<Box<dyn Future<Output = ToolResult> + Send>>, done: Done) {
    let handle = match runtime() {
        Ok(handle) => handle,
        Err(error) => return done(ToolResult::error(format!("{error:#}"))),
    };
    handle.spawn(async move {
        let result = std::future::poll_fn(|task| match context.enter(|| call.as_mut().poll(task)) {
            Ok(Poll::Pending) => context.poll_cancelled(task.waker()).map(|()| ToolResult::error("Cancelled.")),
            Ok(ready) => ready,
            Err(panic) => Poll::Ready(panicked(&panic)),
        })
        .await;
        // The answer lets the host destroy the toolkit, so the call must have let go of it by then.
        let dropped = context.enter(|| drop(call));
        done(dropped.map_or_else(|panic| panicked(&panic), |()| result));
    });
}
