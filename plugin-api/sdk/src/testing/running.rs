//! The host's side of the ABI, for a test.
#![allow(unsafe_code, reason = "calls through the vtable")]

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, mpsc};

use anyhow::{Context as _, Error, Result};
use toolbay_abi::tables::{Bytes, Call, HostTable, OK, Reply, Vtable};
use toolbay_abi::{Answer, Builtin};

use super::inbox::Inbox;

/// A toolkit, which is destroyed on drop.
pub(super) struct Running {
    state: *mut c_void,
    vtable: Vtable,
}

// SAFETY: the ABI lets any thread call a toolkit, and several at once.
unsafe impl Send for Running {}
// SAFETY: as above.
unsafe impl Sync for Running {}

fn read(answer: Answer<'_>) -> Result<Vec<u8>> {
    answer.result().map(<[u8]>::to_vec).map_err(Error::msg)
}

impl Running {
    pub(super) fn create(plugin: &Builtin, inbox: &'static Inbox, setup: &[u8]) -> Result<Self> {
        /// Keeps them reachable, so that leak checkers stay quiet.
        static TABLES: Mutex<Vec<&HostTable>> = Mutex::new(Vec::new());
        let table = &*Box::leak(Box::new(HostTable { state: std::ptr::from_ref(inbox).cast_mut().cast(), request }));
        crate::lock(&TABLES).push(table);
        let mut made = None;
        // SAFETY: the table lives for ever, and the set-up and the reply until this returns.
        Reply::now(|failure| made = Some(unsafe { plugin.create(table, setup, failure) }), read).transpose()?;
        // SAFETY: a vtable that is not null is valid until `destroy`.
        let running = made.and_then(|made| Some(Self { state: made.state, vtable: *unsafe { made.vtable.as_ref() }? }));
        running.context("`create_tools` failed, and gave no reason")
    }

    pub(super) fn definitions(&self) -> Result<Vec<u8>> {
        let slot = self.vtable.definitions.context("the toolkit has no `definitions`")?;
        // SAFETY: the toolkit's own state; the slot answers before it returns.
        Reply::now(|reply| unsafe { slot(self.state, reply) }, read).context("`definitions` gave no answer")?
    }

    pub(super) fn call(&self, tool: &str, arguments: &str, context: &str, is_async: bool) -> Result<Vec<u8>> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let slot = if is_async { self.vtable.execute_async } else { self.vtable.execute };
        let (slot, (sender, answered)) = (slot.context("the toolkit cannot run tools")?, mpsc::channel());
        let [tool, arguments, context] = [tool, arguments, context].map(Bytes::new);
        let call = Call { handle: NEXT.fetch_add(1, Ordering::Relaxed), tool, arguments, context };
        // SAFETY: the call's slices outlive the slot, and `self` keeps the state alive until the answer.
        unsafe { slot(self.state, &call, Reply::later(move |answer| drop(sender.send(read(answer))))) };
        answered.recv()?
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: no reference is left, so every call has been answered.
        self.vtable.destroy.into_iter().for_each(|destroy| unsafe { destroy(self.state) });
    }
}

unsafe extern "C" fn request(state: *mut c_void, name: Bytes, json: Bytes, bytes: Bytes, reply: Reply) {
    // SAFETY: `state` is the inbox, which lives for ever. The slices are lent, and the reply may be answered, until this returns.
    unsafe {
        match (*state.cast::<Inbox>()).receive(name.as_slice(), json.as_slice(), bytes.as_slice()) {
            Ok(Some((json, bytes))) => reply.answer(Answer::new(OK, json.as_bytes(), &bytes)),
            Ok(None) => reply.answer(Answer::unknown()),
            Err(error) => reply.answer(Answer::error(&error.to_string())),
        }
    }
}
