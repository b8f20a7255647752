//! A toolkit in this process, behind its vtable.
#![allow(unsafe_code, reason = "calls through the vtable")]

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolbay_abi::tables::{Bytes, Call, Reply, Vtable};
use toolbay_abi::{Answer, Builtin};

use super::link::Link;
use super::{Backend, Done, Factory, Inbox, Job, StopSignal, Twin};
use crate::installed::NOT_STARTED;
use crate::lend::lend_thread;
use crate::load::library::Exports;
use crate::runtime::RUNTIME;

/// Code that keeps the plugin's side of the ABI.
pub(crate) enum NativeCode {
    Builtin(Box<Builtin>),
    Library(Exports),
}

impl Factory for NativeCode {
    fn settings_schema(&self) -> Result<Option<Value>, String> {
        let export = match self {
            Self::Builtin(builtin) => return Ok(builtin.settings_schema().cloned()),
            Self::Library(exports) => exports.settings_schema,
        };
        let read = |answer: Answer<'_>| {
            serde_json::from_slice(answer.result()?)
                .map_err(|error| format!("its settings schema is not JSON: {error}"))
        };
        // SAFETY: the export needs no instance, and answers before it returns.
        export.and_then(|export| Reply::now(|reply| unsafe { export(reply) }, read)).unwrap_or(Ok(None))
    }

    fn create(self: Box<Self>, setup: &[u8], inbox: Arc<dyn Inbox>) -> Result<(Arc<dyn Backend>, Vec<u8>), String> {
        let (link, mut made) = (Link::open(inbox), None);
        let create = |failure| {
            // SAFETY: the table lives for ever, and the set-up and the reply until this returns.
            made = Some(unsafe {
                match &*self {
                    Self::Builtin(builtin) => builtin.create(link.table(), setup, failure),
                    Self::Library(exports) => (exports.create)(link.table(), Bytes::new(setup), failure),
                }
            });
        };
        let failure = Reply::now(create, |answer| String::from_utf8_lossy(answer.json).into_owned());
        // SAFETY: a vtable that is not null is valid until `destroy`.
        let Some((state, vtable)) = made.and_then(|made| Some((made.state, unsafe { made.vtable.as_ref() }.copied()?)))
        else {
            link.close(|| {});
            return Err(format!("{NOT_STARTED}: {}", failure.as_deref().unwrap_or("`create_tools` gave no reason")));
        };
        let library = if let Self::Library(exports) = *self { Some(exports.create as usize) } else { None };
        let native = Native { state: State(state), vtable, link, stop: StopSignal::default(), library };
        let definitions = vtable.definitions.and_then(|definitions| {
            // SAFETY: the toolkit's own state; the slot answers before it returns.
            Reply::now(|reply| unsafe { definitions(state, reply) }, |answer| answer.result().map(<[u8]>::to_vec))
        });
        Ok((Arc::new(native), definitions.ok_or("its `definitions` gave no answer")??))
    }
}

#[derive(Clone, Copy)]
struct State(*mut c_void);

// SAFETY: the ABI lets any thread call a toolkit, and several at once.
unsafe impl Send for State {}
// SAFETY: as above.
unsafe impl Sync for State {}

pub(crate) struct Native {
    state: State,
    vtable: Vtable,
    link: &'static Link,
    stop: StopSignal,
    /// An address in its library. A built-in has none.
    pub(crate) library: Option<usize>,
}

fn as_call(handle: u64, [tool, arguments, context]: [&[u8]; 3]) -> Call {
    Call { handle, tool: Bytes::new(tool), arguments: Bytes::new(arguments), context: Bytes::new(context) }
}

impl Native {
    /// Runs a sync tool on this thread, and hands `read` its answer. The `parts` are as in [`Job::parts`].
    pub(crate) fn run<T>(&self, handle: u64, parts: [&[u8]; 3], read: impl Fn(Answer<'_>) -> T) -> T {
        let answered = self.vtable.execute.and_then(|execute| {
            // SAFETY: `self` keeps the state alive, `parts` the call's slices, and the slot answers before it returns.
            Reply::now(|reply| unsafe { execute(self.state.0, &as_call(handle, parts), reply) }, &read)
        });
        answered
            .unwrap_or_else(|| read(Answer::error("The plugin's `execute` is missing, or returned without an answer.")))
    }
}

impl Backend for Native {
    fn as_native(&self) -> Option<&Native> {
        Some(self)
    }

    fn start(self: Arc<Self>, job: Job, twin: Twin, done: Done) {
        match (twin, self.vtable.execute_async) {
            (Twin::Sync, _) => lend_thread(move || {
                // The call's slot is free only when `execute` has returned, not when it has answered.
                let (status, json) = self.run(job.handle, job.parts(), |answer| (answer.status, answer.json.to_vec()));
                done(Answer::new(status, &json, &[]));
            }),
            (Twin::Async, Some(execute_async)) => {
                let alive = Arc::clone(&self);
                let reply = Reply::later(move |answer| {
                    done(answer);
                    drop(alive);
                });
                // SAFETY: `self` keeps the state alive until this returns, and `alive` until the answer.
                unsafe { execute_async(self.state.0, &as_call(job.handle, job.parts()), reply) }
            }
            (Twin::Async, None) => done(Answer::error("The plugin defines an async tool, but has no `execute_async`.")),
        }
    }

    fn cancel(self: Arc<Self>, handle: u64) {
        let Some(cancel) = self.vtable.cancel else { return };
        // SAFETY: the reference keeps the state alive; the slot ignores a handle that is not running.
        let ask = move |native: &Self| unsafe { cancel(native.state.0, handle) };
        ask(&self);
        // The call's thread may not have entered the plugin yet.
        let native = Arc::downgrade(&self);
        RUNTIME.spawn(async move {
            for pause in [10, 100, 1000] {
                tokio::time::sleep(Duration::from_millis(pause)).await;
                native.upgrade().inspect(|native| ask(native));
            }
        });
    }

    fn stop_signal(&self) -> StopSignal {
        self.stop.clone()
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        let (state, destroy, link) = (self.state, self.vtable.destroy, self.link);
        self.stop.finish_with(move || {
            let state = state;
            // SAFETY: no reference is left, so no slot is running and every call has been answered.
            link.close(|| destroy.into_iter().for_each(|destroy| unsafe { destroy(state.0) }));
        });
    }
}
