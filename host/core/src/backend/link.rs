//! The host's table: a plugin's way back.
#![allow(unsafe_code, reason = "plugins call this through the ABI")]

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use toolbay_abi::Answer;
use toolbay_abi::tables::{Bytes, HostTable, Reply};

use super::{Done, Inbox};
use crate::runtime::lock;

/// One toolkit's table. It is never freed, as a plugin's stray thread may use it at any time.
pub(super) struct Link {
    table: OnceLock<HostTable>,
    state: Mutex<State>,
    answered: Condvar,
}

struct State {
    inbox: Option<Arc<dyn Inbox>>,
    unanswered: usize,
}

impl Link {
    pub(super) fn open(inbox: Arc<dyn Inbox>) -> &'static Self {
        /// Keeps them reachable, so that leak checkers stay quiet.
        static ALL: Mutex<Vec<&'static Link>> = Mutex::new(Vec::new());

        let state = Mutex::new(State { inbox: Some(inbox), unanswered: 0 });
        let link = Box::leak(Box::new(Self { table: OnceLock::new(), state, answered: Condvar::new() }));
        lock(&ALL).push(link);
        link
    }

    pub(super) fn table(&'static self) -> &'static HostTable {
        self.table.get_or_init(|| HostTable { state: std::ptr::from_ref(self).cast_mut().cast(), request })
    }

    /// Runs `destroy` once no answer is on its way to the toolkit. It may still log meanwhile.
    pub(super) fn close(&self, destroy: impl FnOnce()) {
        let settle = || {
            drop(
                self.answered
                    .wait_while(lock(&self.state), |state| state.unanswered > 0)
                    .unwrap_or_else(PoisonError::into_inner),
            )
        };
        let inbox = lock(&self.state).inbox.clone();
        inbox.inspect(|inbox| inbox.close());
        settle();
        destroy();
        lock(&self.state).inbox = None;
    }
}

/// A request that is answered exactly once, even if its handler panics or is dropped.
struct Unanswered(&'static Link, Option<Reply>);

impl Unanswered {
    fn answer(&mut self, answer: Answer<'_>) {
        if let Some(reply) = self.1.take() {
            // SAFETY: this slot's reply may be answered from any thread, and `close` waits for it.
            unsafe { reply.answer(answer) };
            lock(&self.0.state).unanswered -= 1;
            self.0.answered.notify_all();
        }
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.answer(Answer::error("the toolkit has stopped"));
    }
}

unsafe extern "C" fn request(state: *mut c_void, name: Bytes, json: Bytes, bytes: Bytes, reply: Reply) {
    // SAFETY: `state` is the link, which lives for ever, and the plugin lends the slices until this returns.
    let (link, name, json, bytes) =
        unsafe { (&*state.cast::<Link>(), name.as_slice(), json.as_slice(), bytes.as_slice()) };
    let inbox = {
        let mut state = lock(&link.state);
        state.unanswered += 1;
        state.inbox.clone()
    };
    let (wants_answer, mut unanswered) = (reply.send.is_some(), Unanswered(link, Some(reply)));
    let done = wants_answer.then(|| Box::new(move |answer: Answer<'_>| unanswered.answer(answer)) as Done);
    if let Some(inbox) = inbox {
        // An app's listener or subscriber may panic, which must not unwind into the plugin.
        let _ = catch_unwind(AssertUnwindSafe(|| inbox.receive(name, json, bytes, done)));
    }
}
