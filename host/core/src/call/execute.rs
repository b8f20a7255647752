//! Runs the tool: inline, or elsewhere under a deadline.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use toolbay_abi::message::CallContext;
use toolbay_abi::{Answer, ToolResult};

use super::Listener;
use super::request::Options;
use crate::backend::native::Native;
use crate::backend::{Job, Twin, WORKER_ENDED};
use crate::limits::RESULT_BYTES;
use crate::registry::Route;
use crate::runtime::RUNTIME;
use crate::{CallResult, Failure};

pub(super) async fn run(
    route: &Arc<Route>,
    arguments: Vec<u8>,
    context: &CallContext,
    options: &Options,
    preferred: Twin,
) -> CallResult {
    let Some(native) = inline(route, options, preferred) else {
        return elsewhere(route, arguments, context, options, twin(route, options, preferred)).await;
    };
    let _slot = if route.counts_inline_calls { route.slots.acquire().await.ok() } else { None };
    here(native, route, &arguments, context, options)
}

fn twin(route: &Route, options: &Options, preferred: Twin) -> Twin {
    let definition = route.tool.definition();
    match preferred {
        Twin::Async if definition.has_async && !options.prefer_sync => Twin::Async,
        _ if definition.has_sync => Twin::Sync,
        _ => Twin::Async,
    }
}

/// The toolkit, if this call is to run on the caller's thread.
pub(super) fn inline<'a>(route: &'a Route, options: &Options, preferred: Twin) -> Option<&'a Native> {
    let is_inline = route.tool.definition().inline && twin(route, options, preferred) == Twin::Sync;
    route.instance.backend.as_native().filter(|_| is_inline)
}

#[inline]
pub(super) fn here(
    native: &Native,
    route: &Route,
    arguments: &[u8],
    context: &CallContext,
    options: &Options,
) -> CallResult {
    static EMPTY: LazyLock<CallContext> = LazyLock::new(CallContext::default);
    let context = if *context == *EMPTY { &b"{}"[..] } else { &serde_json::to_vec(context).unwrap_or_default() };
    let (handle, parts) = (next_handle(), [route.tool.own_name.as_bytes(), arguments, context]);
    let Some(listener) = &options.listener else { return native.run(handle, parts, read) };
    route.instance.services.follow(handle, Some(Arc::clone(listener)));
    let result = native.run(handle, parts, read);
    route.instance.services.forget(handle);
    result
}

async fn elsewhere(
    route: &Arc<Route>,
    arguments: Vec<u8>,
    context: &CallContext,
    options: &Options,
    twin: Twin,
) -> CallResult {
    // Started here rather than by the first timer, so that a host's threads and descriptors do not depend on timing.
    LazyLock::force(&RUNTIME);
    let (began, limit) = (Instant::now(), options.timeout.unwrap_or(route.timeout));
    // Most calls end before they need a timer, and setting one wakes a thread.
    let mut deadline = std::pin::pin!(async { deadline(limit.saturating_sub(began.elapsed())).await });
    let (name, shown) = (route.tool.name(), humantime::format_duration(limit));

    let (slot, waited) = match Arc::clone(&route.slots).try_acquire_owned() {
        Ok(slot) => (Some(slot), Duration::ZERO),
        Err(_) => tokio::select! {
            biased;
            slot = Arc::clone(&route.slots).acquire_owned() => (slot.ok(), began.elapsed()),
            () = &mut deadline => {
                let text = format!("`{name}` did not run: its toolkit was busy with other calls for {shown}. Try again later.");
                return CallResult::failed(Failure::Timeout, text);
            }
        },
    };
    let mut context = context.clone();
    context.timeout_ms = Some(limit.saturating_sub(waited).as_millis().try_into().unwrap_or(u64::MAX));
    let job = Job {
        handle: next_handle(),
        tool: Arc::clone(&route.tool.own_name),
        arguments,
        context: serde_json::to_vec(&context).unwrap_or_default(),
        is_inline: route.tool.definition().inline,
    };
    let (_running, answered) = start(route, job, twin, options.listener.clone(), slot);
    let late = async {
        route.pace.linger().await;
        deadline.await;
    };
    let result = tokio::select! {
        biased;
        result = answered => result.unwrap_or_else(|_| ToolResult::error("The tool ended without an answer.").into()),
        () = late => {
            let unstoppable = twin == Twin::Sync && route.instance.backend.as_native().is_some();
            let fate = if unstoppable { "It was asked to stop, but may still be running." } else { "It was stopped." };
            CallResult::failed(Failure::Timeout, format!("`{name}` timed out after {shown}. {fate}"))
        }
    };
    route.pace.note(began.elapsed() - waited);
    result
}

/// A timer on the library's own runtime, which any executor can wait for.
pub(super) fn deadline(limit: Duration) -> tokio::time::Sleep {
    let _inside = RUNTIME.enter();
    tokio::time::sleep(limit)
}

/// Cancels its call on drop, unless that has ended.
struct Running<'a>(&'a Route, u64);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if self.0.instance.services.abandon(self.1) {
            Arc::clone(&self.0.instance.backend).cancel(self.1);
        }
    }
}

/// The call keeps its toolkit and its `slot` until the tool ends, even if the caller has gone.
fn start(
    route: &Route,
    job: Job,
    twin: Twin,
    listener: Option<Listener>,
    slot: impl Send + 'static,
) -> (Running<'_>, oneshot::Receiver<CallResult>) {
    let (handle, instance, (sender, receiver)) = (job.handle, Arc::clone(&route.instance), oneshot::channel());
    instance.services.follow(handle, listener);
    let done = Box::new(move |answer: Answer<'_>| {
        instance.services.forget(handle);
        drop(slot);
        let _ = sender.send(read(answer));
    });
    Arc::clone(&route.instance.backend).start(job, twin, done);
    (Running(route, handle), receiver)
}

fn next_handle() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[inline]
fn read(answer: Answer<'_>) -> CallResult {
    if answer.json.len() > RESULT_BYTES {
        return ToolResult::error(format!(
            "The tool's result is larger than the limit of {} MiB; ask for less.",
            RESULT_BYTES >> 20
        ))
        .into();
    }
    if answer.status == WORKER_ENDED {
        return CallResult::failed(Failure::Crashed, String::from_utf8_lossy(answer.json));
    }
    let parse = |json| {
        ToolResult::from_wire(json).map_err(|error| format!("The plugin's answer is not a valid result: {error}"))
    };
    answer.result().and_then(parse).unwrap_or_else(ToolResult::error).into()
}
