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

use crate::{Context, lock};

struct State {
    toolkits: usize,
    running: Option<Running>,
}

struct Running {
    handle: Handle,
    /// The process that has its threads.
    process: u32,
    /// A closure, so that a plugin that never starts a runtime does not link the code that stops one.
    stop: Box<dyn FnOnce() + Send>,
}

static STATE: Mutex<State> = Mutex::new(State { toolkits: 0, running: None });

/// The runtime that async tools run on, for a constructor or a sync tool that wants to spawn a task.
pub fn runtime() -> Result<Handle> {
    let mut state = lock(&STATE);
    if let Some(running) = &state.running {
        return Ok(running.handle.clone());
    }
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("toolbay-plugin").enable_all();
    let runtime = builder.build().context("cannot start the plugin's async runtime")?;
    let handle = runtime.handle().clone();
    let stop = Box::new(|| runtime.shutdown_timeout(Duration::from_secs(5)));
    state.running = Some(Running { handle: handle.clone(), process: std::process::id(), stop });
    Ok(handle)
}

/// Keeps the runtime going for one toolkit.
pub(crate) struct Lease(());

impl Lease {
    pub(crate) fn new() -> Self {
        let mut state = lock(&STATE);
        state.toolkits += 1;
        // A host that is made after `fork` finds this library loaded, and the runtime's threads gone.
        if state.running.as_ref().is_some_and(|running| running.process != std::process::id()) {
            std::mem::forget(state.running.take());
        }
        Self(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = lock(&STATE);
        state.toolkits -= 1;
        let stopping = if state.toolkits == 0 { state.running.take() } else { None };
        drop(state);
        if let Some(running) = stopping {
            (running.stop)();
        }
    }
}

/// Runs `call` until it ends, panics or is cancelled, and then answers.
pub(crate) fn spawn(
    context: Context,
    mut call: Pin<Box<dyn Future<Output = ToolResult> + Send>>,
    done: Box<dyn FnOnce(ToolResult) + Send>,
) {
    let handle = match runtime() {
        Ok(handle) => handle,
        Err(error) => return done(ToolResult::error(format!("{error:#}"))),
    };
    handle.spawn(async move {
        let result = std::future::poll_fn(|task| match context.enter(|| call.as_mut().poll(task)) {
            Ok(Poll::Pending) => context.poll_cancelled(task.waker()).map(|()| ToolResult::error("Cancelled.")),
            Ok(ready) => ready,
            Err(panic) => Poll::Ready(panic.to_result()),
        })
        .await;
        // The answer lets the host destroy the toolkit, so the call must have let go of it by then.
        match context.enter(|| drop(call)) {
            Ok(()) => done(result),
            Err(panic) => done(panic.to_result()),
        }
    });
}
