//! The host's table, through which a toolkit sends messages.
//!
//! A plugin's [`Reply`] never leaves this module. An [`Inbox`] borrows it while the plugin is in its request. For
//! later it gets a callback that holds only a number, so an answer after the toolkit was destroyed has nothing to call.
#![allow(unsafe_code, reason = "plugins call this through the ABI")]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use super::replies::{OnAnswer, lock};
use crate::Answer;
use crate::tables::{Bytes, HostTable, Reply};

const STOPPED: &str = "the toolkit has stopped";

/// A named message, in either direction.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    /// Such as `log`.
    pub name: &'a [u8],
    /// Its content.
    pub json: &'a [u8],
    /// What does not suit JSON, such as an HTTP body.
    pub bytes: &'a [u8],
}

/// Takes a toolkit's messages.
pub trait Inbox: Send + Sync {
    /// `on_answer` may be run at any time, or dropped, which answers with an error. There is none if the
    /// sender wants no answer.
    fn receive(&self, message: Message<'_>, on_answer: Option<OnAnswer>);

    /// The same on the plugin's own thread, where an answer that is ready costs less.
    fn receive_directly(&self, message: Message<'_>, reply: BorrowedReply<'_>) {
        self.receive(message, reply.keep());
    }

    /// Says that the toolkit is about to be destroyed, so that work for it can end. It may still log.
    fn close(&self) {}
}

/// What a host and one toolkit share. It is never freed, as a plugin's stray thread may use the table at any time.
pub(super) struct Link {
    table: OnceLock<HostTable>,
    state: Mutex<State>,
    idle: Condvar,
}

#[derive(Default)]
struct State {
    /// `None` once the toolkit is destroyed.
    inbox: Option<Arc<dyn Inbox>>,
    is_closing: bool,
    /// The plugin's requests that have no answer yet.
    waiting: BTreeMap<u64, Reply>,
    last_id: u64,
    /// How many [`InUse`] there are.
    users: usize,
}

/// Keeps the toolkit from being destroyed: it owes an answer, or is being given one.
pub(super) struct InUse(&'static Link);

impl Drop for InUse {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.users -= 1;
        if state.is_closing {
            self.0.idle.notify_all();
        }
    }
}

impl Link {
    pub(super) fn open(inbox: Arc<dyn Inbox>) -> &'static Self {
        /// Keeps them reachable, so that leak checkers stay quiet.
        static ALL: Mutex<Vec<&'static Link>> = Mutex::new(Vec::new());

        let state = Mutex::new(State { inbox: Some(inbox), ..State::default() });
        let link = Box::leak(Box::new(Self { table: OnceLock::new(), state, idle: Condvar::new() }));
        lock(&ALL).push(link);
        link
    }

    pub(super) fn table(&'static self) -> &'static HostTable {
        self.table.get_or_init(|| HostTable { state: std::ptr::from_ref(self).cast_mut().cast(), request })
    }

    pub(super) fn hold(&'static self) -> InUse {
        lock(&self.state).users += 1;
        InUse(self)
    }

    /// Fails the requests that still wait, and runs `destroy` once nothing uses the toolkit.
    pub(super) fn close(&'static self, destroy: impl FnOnce()) {
        let mut state = lock(&self.state);
        state.is_closing = true;
        let inbox = state.inbox.clone();
        let waiting: Vec<u64> = state.waiting.keys().copied().collect();
        drop(state);

        for id in waiting {
            self.answer(id, Answer::error(STOPPED));
        }
        if let Some(inbox) = &inbox {
            inbox.close();
        }
        drop(self.idle.wait_while(lock(&self.state), |state| state.users > 0).unwrap_or_else(PoisonError::into_inner));
        destroy();
        lock(&self.state).inbox = None;
    }

    /// Does nothing if the request has its answer already.
    fn answer(&'static self, id: u64, answer: Answer<'_>) {
        let mut state = lock(&self.state);
        let Some(reply) = state.waiting.remove(&id) else { return };
        state.users += 1;
        drop(state);
        let _in_use = InUse(self);
        // SAFETY: the reply may be answered from any thread until `destroy`, which waits for `_in_use`.
        unsafe { reply.answer(answer) };
    }
}

/// The reply to a request from which the plugin has not returned yet. Dropping it answers with an error.
pub struct BorrowedReply<'a> {
    link: &'static Link,
    /// `None` if no answer is wanted, or it has been given.
    reply: Option<Reply>,
    request: PhantomData<&'a ()>,
}

impl BorrowedReply<'_> {
    /// Answers now.
    #[inline]
    pub fn answer(mut self, answer: Answer<'_>) {
        self.give(answer);
    }

    /// A callback that answers at any time. There is none if no answer is wanted, or the toolkit is stopping.
    pub fn keep(mut self) -> Option<OnAnswer> {
        let link = self.link;
        let mut state = lock(&link.state);
        if state.is_closing {
            return None;
        }
        let reply = self.reply.take()?;
        state.last_id += 1;
        let id = state.last_id;
        state.waiting.insert(id, reply);
        let request = KeptRequest { link, id };
        Some(Box::new(move |answer| request.answer(answer)))
    }

    #[inline]
    fn give(&mut self, answer: Answer<'_>) {
        if let Some(reply) = self.reply.take() {
            // SAFETY: a reply may be answered before `request` returns, which this does not outlive.
            unsafe { reply.answer(answer) };
        }
    }
}

impl Drop for BorrowedReply<'_> {
    #[inline]
    fn drop(&mut self) {
        self.give(Answer::error(STOPPED));
    }
}

/// A request that gets an answer even if its handler panics, or drops it.
struct KeptRequest {
    link: &'static Link,
    id: u64,
}

impl KeptRequest {
    fn answer(self, answer: Answer<'_>) {
        self.link.answer(self.id, answer);
    }
}

impl Drop for KeptRequest {
    fn drop(&mut self) {
        self.link.answer(self.id, Answer::error(STOPPED));
    }
}

unsafe extern "C" fn request(link: *mut c_void, name: Bytes, json: Bytes, bytes: Bytes, reply: Reply) {
    // SAFETY: the table's state is its link, which lives for ever.
    let link = unsafe { &*link.cast::<Link>() };
    // SAFETY: the plugin lends the slices until this returns.
    let message = unsafe { Message { name: name.as_slice(), json: json.as_slice(), bytes: bytes.as_slice() } };
    let mut reply = BorrowedReply { link, reply: reply.send.is_some().then_some(reply), request: PhantomData };

    let state = lock(&link.state);
    let inbox = state.inbox.clone();
    let is_closing = state.is_closing;
    drop(state);
    if is_closing {
        // No answer may come after `destroy`, so from here on messages go one way.
        reply.give(Answer::error(STOPPED));
    }
    if let Some(inbox) = inbox {
        // An app's listener or subscriber may panic, which must not unwind into the plugin.
        let _ = catch_unwind(AssertUnwindSafe(|| inbox.receive_directly(message, reply)));
    }
}
