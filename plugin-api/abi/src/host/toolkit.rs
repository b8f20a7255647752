//! A toolkit behind its vtable.
#![allow(unsafe_code, reason = "calls through the vtable")]

use std::ffi::c_void;

use super::inbox::Link;
use super::replies::Replies;
use super::{Breach, Message, OnAnswer, OwnedAnswer};
use crate::Answer;
use crate::tables::{self, Bytes, Reply, Vtable};

/// One call of a tool. The fields are those of [`tables::Call`].
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Never 0, and never reused.
    pub handle: u64,
    /// Without a prefix.
    pub tool: &'a [u8],
    /// A JSON object.
    pub arguments: &'a [u8],
    /// A JSON object.
    pub context: &'a [u8],
}

impl Call<'_> {
    #[inline]
    fn raw(self) -> tables::Call {
        tables::Call {
            handle: self.handle,
            tool: Bytes::new(self.tool),
            arguments: Bytes::new(self.arguments),
            context: Bytes::new(self.context),
        }
    }
}

/// A running toolkit.
///
/// Dropping it waits until it has answered every call and message, and then destroys it. So it must not be
/// dropped inside one of its own callbacks, which would wait for ever.
pub struct Toolkit {
    state: *mut c_void,
    vtable: Vtable,
    link: &'static Link,
    replies: Replies,
}

// SAFETY: the ABI lets any thread call a toolkit, and several at once.
unsafe impl Send for Toolkit {}
// SAFETY: as above.
unsafe impl Sync for Toolkit {}

impl Toolkit {
    /// # Safety
    /// `made` must come from `create_tools`, which was given the table of `link`, and have a vtable.
    pub(super) unsafe fn new(made: tables::Toolkit, link: &'static Link, replies: Replies) -> Self {
        // SAFETY: a vtable that is not null is valid until `destroy`.
        Self { state: made.state, vtable: unsafe { *made.vtable }, link, replies }
    }

    /// Whether it has the slot for sync tools.
    pub fn has_execute(&self) -> bool {
        self.vtable.execute.is_some()
    }

    /// Whether it has the slot for async tools.
    pub fn has_execute_async(&self) -> bool {
        self.vtable.execute_async.is_some()
    }

    /// Asks for its [`Definitions`](crate::Definitions).
    pub fn definitions(&self) -> Result<OwnedAnswer, Breach> {
        let definitions = self.vtable.definitions.ok_or(Breach::NullSlot("definitions"))?;
        // SAFETY: `self` keeps the state alive, and the slot answers before it returns.
        self.replies.now("definitions", |reply| unsafe { definitions(self.state, reply) }, OwnedAnswer::new)
    }

    /// Runs a sync tool on this thread, and returns what `read` makes of its answer.
    #[inline]
    pub fn execute<T>(&self, call: Call<'_>, read: impl FnOnce(Answer<'_>) -> T) -> Result<T, Breach> {
        let execute = self.vtable.execute.ok_or(Breach::NullSlot("execute"))?;
        // SAFETY: `self` keeps the state alive and `call` the slices, and the slot answers before it returns.
        self.replies.now("execute", |reply| unsafe { execute(self.state, &call.raw(), reply) }, read)
    }

    /// Starts an async tool. If the toolkit can run none, `on_answer` is given an error.
    pub fn execute_async(&self, call: Call<'_>, on_answer: OnAnswer) {
        let Some(execute_async) = self.vtable.execute_async else {
            return on_answer(Answer::error("The plugin defines an async tool, but has no `execute_async`."));
        };
        let reply = self.late_reply("execute_async", on_answer);
        // SAFETY: `call` keeps the slices alive until this returns, and the reply the state until it is answered.
        unsafe { execute_async(self.state, &call.raw(), reply) }
    }

    /// Asks a call to stop, if it runs.
    pub fn cancel(&self, handle: u64) {
        if let Some(cancel) = self.vtable.cancel {
            // SAFETY: `self` keeps the state alive, and the slot ignores a handle that is not running.
            unsafe { cancel(self.state, handle) }
        }
    }

    /// Sends it a message. A toolkit that takes none answers "unknown".
    pub fn send(&self, message: Message<'_>, on_answer: OnAnswer) {
        let Some(request) = self.vtable.request else { return on_answer(Answer::unknown()) };
        let reply = self.late_reply("request", on_answer);
        let Message { name, json, bytes } = message;
        // SAFETY: `message` keeps the slices alive until this returns, and the reply the state until it is answered.
        unsafe { request(self.state, Bytes::new(name), Bytes::new(json), Bytes::new(bytes), reply) }
    }

    /// A reply that keeps the toolkit from being destroyed until it is answered.
    fn late_reply(&self, slot: &'static str, on_answer: OnAnswer) -> Reply {
        let in_use = self.link.hold();
        let answer_and_release = move |answer: Answer<'_>| {
            on_answer(answer);
            drop(in_use);
        };
        self.replies.later(slot, Box::new(answer_and_release))
    }
}

impl Drop for Toolkit {
    fn drop(&mut self) {
        self.link.close(|| {
            if let Some(destroy) = self.vtable.destroy {
                // SAFETY: no reference is left, so no slot is running, and `close` has waited for every answer.
                unsafe { destroy(self.state) }
            }
        });
    }
}
