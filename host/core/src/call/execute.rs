//! Runs the tool: on the caller's thread if it is inline, and otherwise elsewhere, under the deadline.
//!
//! After a timeout, the host waits up to 250 ms to see the tool end, and for a worker until that is killed, a second
//! later. A call that has not ended counts against `max_concurrent` until it does. If the tool answers with an error,
//! its blocks after the first are added to the result. An inline call in the host's process has a timeout only for its
//! wait.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, oneshot};
use toolbay_abi::host::{self, Call, OwnedAnswer};
use toolbay_abi::{Content, ToolResult};

use super::answer;
use super::attempt::Attempt;
use super::audit::Entry;
use crate::model::{CallResult, CallScope, Failure, Options, Twin, next_handle};
use crate::runner::{DeniedSlot, Job, NativeFactory, Outcome, WorkerEnded};
use crate::toolkit::{Route, explain_denials};

/// The caller's kind, if the tool has it.
#[inline]
pub(super) fn twin(route: &Route, options: &Options, caller: Twin) -> Twin {
    let definition = route.tool.definition();
    let prefers_async = caller == Twin::Async && !options.prefer_sync;
    if (prefers_async && definition.has_async) || !definition.has_sync { Twin::Async } else { Twin::Sync }
}

/// The toolkit, if this call is to run on the caller's thread.
#[inline]
pub(super) fn inline_toolkit(route: &Route, twin: Twin) -> Option<&host::Toolkit> {
    if route.tool.definition().inline && twin == Twin::Sync { route.instance.runner.in_this_process() } else { None }
}

pub(super) async fn inline_in_slot(attempt: &Attempt<'_>, toolkit: &host::Toolkit, arguments: &[u8]) -> CallResult {
    match take_slot(attempt).await {
        Ok(_slot) => inline(attempt, toolkit, arguments),
        Err(result) => result,
    }
}

#[inline]
pub(super) fn inline(attempt: &Attempt<'_>, toolkit: &host::Toolkit, arguments: &[u8]) -> CallResult {
    let route = attempt.route;
    let context =
        if attempt.context.is_empty() { &b"{}"[..] } else { &serde_json::to_vec(attempt.context).unwrap_or_default() };
    // Its messages come on this thread, inside its span, so only a listener gives services something to find.
    let (handle, _registration) = match attempt.options.listener {
        Some(_) => (attempt.scope().handle, Some(route.instance.services.sender.register(attempt.scope()))),
        None => (next_handle(), None),
    };
    let call = Call { handle, tool: route.tool.own_name.as_bytes(), arguments, context };
    toolkit.execute(call, answer::read).unwrap_or_else(|_| ToolResult::error(NativeFactory::NO_ANSWER).into())
}

pub(super) async fn elsewhere(
    attempt: &Attempt<'_>,
    arguments: Vec<u8>,
    twin: Twin,
    audit: Option<Arc<Entry>>,
) -> CallResult {
    let route = attempt.route;
    // Started here rather than by the first timer, so that a host's threads and descriptors do not depend on timing.
    route.executor.start();
    let scope = attempt.scope();
    if scope.cancellation.is_cancelled() {
        return cancelled(route);
    }
    let slot = match take_slot(attempt).await {
        Ok(slot) => slot,
        Err(result) => return result,
    };
    let mut context = scope.context.clone();
    let time_left = if slot.was_waited_for { scope.deadline.left() } else { scope.deadline.limit() };
    context.timeout_ms = Some(time_left.as_millis().try_into().unwrap_or(u64::MAX));
    let job = Job {
        handle: scope.handle,
        tool: Arc::clone(&route.tool.own_name),
        arguments,
        context: serde_json::to_vec(&context).unwrap_or_default(),
        twin,
        is_inline: route.tool.definition().inline,
        denied: route.instance.start_options.grants.is_some().then(DeniedSlot::default),
    };

    let mut running = Running::start(attempt, job, slot, audit);
    let too_late = scope.cancellation.run_until_cancelled(scope.deadline.passed(&route.executor));
    tokio::select! {
        biased;
        result = running.result() => result,
        passed = too_late => match passed {
            Some(()) => running.time_out().await,
            None => cancelled(route),
        },
    }
}

/// The right to run one call in a toolkit.
struct Slot {
    _permit: Option<OwnedSemaphorePermit>,
    was_waited_for: bool,
}

async fn take_slot(attempt: &Attempt<'_>) -> Result<Slot, CallResult> {
    let route = attempt.route;
    if let Ok(permit) = Arc::clone(&route.slots).try_acquire_owned() {
        return Ok(Slot { _permit: Some(permit), was_waited_for: false });
    }
    let scope = attempt.scope();
    // A call that waits for this one may hold the very slot that it needs.
    let is_in_this_toolkit =
        |outer: &&CallScope| outer.tool.as_ref().is_some_and(|tool| tool.toolkit == route.tool.toolkit);
    let slot_of_outer_call = scope.chain().skip(1).find(is_in_this_toolkit).map(CallScope::lent_slot);
    // Without such a call this gives `None` at once, which switches off its arm below.
    let borrowed = async { slot_of_outer_call?.acquire_owned().await.ok() };
    tokio::select! {
        biased;
        () = scope.cancellation.cancelled() => Err(cancelled(route)),
        Some(permit) = borrowed => Ok(Slot { _permit: Some(permit), was_waited_for: true }),
        permit = Arc::clone(&route.slots).acquire_owned() => Ok(Slot { _permit: permit.ok(), was_waited_for: true }),
        () = scope.deadline.passed(&route.executor) => {
            let limit = scope.deadline.describe();
            let text = format!("`{}` did not run: its toolkit was busy with other calls for {limit}. Try again later.", route.name);
            Err(CallResult::failed(Failure::Timeout, text))
        }
    }
}

/// A call that its runner has. Dropping it asks the call to stop, unless that has ended.
struct Running<'a> {
    route: &'a Route,
    scope: &'a CallScope,
    twin: Twin,
    answered: oneshot::Receiver<Result<OwnedAnswer, WorkerEnded>>,
    denied: Option<DeniedSlot>,
    is_stopping: bool,
}

impl<'a> Running<'a> {
    /// The call keeps its toolkit and its `slot` until the tool ends, even if the caller has gone.
    fn start(attempt: &'a Attempt<'_>, job: Job, slot: Slot, audit: Option<Arc<Entry>>) -> Self {
        let route = attempt.route;
        let scope = attempt.scope();
        let (sender, answered) = oneshot::channel();
        let running = Self { route, scope, twin: job.twin, answered, denied: job.denied.clone(), is_stopping: false };
        let registration = route.instance.services.sender.register(scope);
        let instance = Arc::clone(&route.instance);
        let on_outcome = Box::new(move |outcome: Outcome<'_>| {
            drop(registration);
            drop(slot);
            if let Some(audit) = audit
                && outcome.as_ref().is_ok_and(|answer| answer::is_success(*answer))
            {
                audit.note_success();
            }
            // The caller parses it, as this may be the thread that reads a worker's frames.
            let _ = sender.send(outcome.map(OwnedAnswer::new));
            drop(instance);
        });
        Arc::clone(&route.instance.runner).start(job, on_outcome);
        running
    }

    async fn result(&mut self) -> CallResult {
        let mut result = match (&mut self.answered).await {
            Ok(Ok(answer)) => answer::read(answer.get()),
            Ok(Err(ended)) => CallResult::failed(Failure::Crashed, ended.to_string()),
            Err(_) => ToolResult::error("The tool ended without an answer.").into(),
        };
        if let Some(denied) = &self.denied {
            let words = explain_denials(&self.route.instance, self.route.tool.toolkit(), denied.get(), &result);
            result.content.extend(words.map(Content::text));
        }
        result
    }

    /// Returns how long it is worth waiting to see that it has stopped.
    fn ask_to_stop(&mut self) -> Duration {
        if self.is_stopping || self.scope.has_ended() {
            return Duration::ZERO;
        }
        self.is_stopping = true;
        self.scope.abandon();
        Arc::clone(&self.route.instance.runner).cancel(self.scope.handle)
    }

    /// Says that the tool was stopped only after seeing it end.
    async fn time_out(&mut self) -> CallResult {
        let route = self.route;
        let worth_waiting = self.ask_to_stop();
        let late = tokio::select! {
            biased;
            late = self.result() => Some(late),
            () = route.executor.sleep(worth_waiting) => None,
        };
        let mut fate = "It was asked to stop, but may still be running.";
        let mut so_far = Vec::new();
        match late {
            Some(late) if late.meta.as_ref().is_some_and(|meta| meta.contains_key(ToolResult::MAY_STILL_RUN)) => {}
            Some(late) if late.is_error => {
                // The first block of its error says only that it was cancelled.
                so_far.extend(late.into_result().content.into_iter().skip(1));
                // Nothing ends the threads of a sync tool in this process, so only its own report counts.
                let is_sync_here = self.twin == Twin::Sync && route.instance.runner.in_this_process().is_some();
                if !is_sync_here || !so_far.is_empty() {
                    fate = "It was stopped.";
                }
            }
            Some(_) => fate = "It has ended since, and may have had its effect.",
            None => {}
        }
        let limit = self.scope.deadline.describe();
        let mut result =
            CallResult::failed(Failure::Timeout, format!("`{}` timed out after {limit}. {fate}", route.name));
        result.content.extend(so_far);
        result
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.ask_to_stop();
    }
}

pub(super) fn cancelled(route: &Route) -> CallResult {
    CallResult::failed(Failure::Cancelled, format!("The call of `{}` was cancelled.", route.name))
}
