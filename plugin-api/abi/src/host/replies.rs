//! The replies that a host hands to a plugin.
#![allow(unsafe_code, reason = "a strict reply is a callback across the C boundary")]

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread;

use super::Breach;
use crate::Answer;
use crate::tables::{Bytes, Reply};

/// Takes one answer, on any thread.
pub type OnAnswer = Box<dyn FnOnce(Answer<'_>) + Send>;

/// An [`Answer`] that outlives its callback.
#[derive(Clone, Debug)]
pub struct OwnedAnswer {
    status: u32,
    json: Vec<u8>,
    bytes: Vec<u8>,
}

impl OwnedAnswer {
    /// Copies `answer`.
    pub fn new(answer: Answer<'_>) -> Self {
        Self { status: answer.status, json: answer.json.to_vec(), bytes: answer.bytes.to_vec() }
    }

    /// Borrows it.
    pub fn get(&self) -> Answer<'_> {
        Answer::new(self.status, &self.json, &self.bytes)
    }
}

/// Makes replies. Ordinary ones trust the plugin to answer when and where the header says. Strict
/// ones stay valid however they are misused, and so are never freed.
#[derive(Clone, Default)]
pub(super) struct Replies {
    /// Set if they are strict. It then receives the first answer that came once too often.
    extra_answer: Option<Arc<OnceLock<Breach>>>,
}

impl Replies {
    pub(super) fn strict() -> Self {
        Self { extra_answer: Some(Arc::default()) }
    }

    /// Runs `ask` with a reply that `slot` must answer before it returns, on this thread.
    #[inline]
    pub(super) fn now<T>(
        &self,
        slot: &'static str,
        ask: impl FnOnce(Reply),
        read: impl FnOnce(Answer<'_>) -> T,
    ) -> Result<T, Breach> {
        if self.extra_answer.is_some() {
            return self.now_strictly(slot, ask).map(|answer| read(answer.get()));
        }
        Reply::now(ask, read).ok_or(Breach::NoAnswer(slot))
    }

    #[cold]
    fn now_strictly(&self, slot: &'static str, ask: impl FnOnce(Reply)) -> Result<OwnedAnswer, Breach> {
        let (sender, answers) = mpsc::channel();
        let replies = self.clone();
        ask(self.later(
            slot,
            Box::new(move |answer| {
                let is_too_late = sender.send((OwnedAnswer::new(answer), thread::current().id())).is_err();
                if is_too_late {
                    replies.note_extra_answer(slot);
                }
            }),
        ));
        let (answer, answered_on) = answers.try_recv().map_err(|_| Breach::NoAnswer(slot))?;
        if answered_on != thread::current().id() {
            return Err(Breach::OtherThread(slot));
        }
        Ok(answer)
    }

    /// A reply that `slot` may answer at any time, from any thread.
    pub(super) fn later(&self, slot: &'static str, on_answer: OnAnswer) -> Reply {
        if self.extra_answer.is_none() {
            return Reply::later(on_answer);
        }
        let strict = StrictReply { slot, on_answer: Mutex::new(Some(on_answer)), replies: self.clone() };
        Reply { data: Box::into_raw(Box::new(strict)).cast(), send: Some(send_strictly) }
    }

    pub(super) fn note_extra_answer(&self, slot: &'static str) {
        if let Some(first) = &self.extra_answer {
            first.get_or_init(|| Breach::ExtraAnswer(slot));
        }
    }

    pub(super) fn extra_answer(&self) -> Option<Breach> {
        self.extra_answer.as_ref()?.get().copied()
    }
}

struct StrictReply {
    slot: &'static str,
    on_answer: Mutex<Option<OnAnswer>>,
    replies: Replies,
}

unsafe extern "C" fn send_strictly(data: *mut c_void, status: u32, json: Bytes, bytes: Bytes) {
    // SAFETY: `data` is a `StrictReply`, which is never freed.
    let reply = unsafe { &*data.cast::<StrictReply>() };
    // SAFETY: the sender lends both slices until this returns.
    let answer = unsafe { Answer::new(status, json.as_slice(), bytes.as_slice()) };
    let on_answer = lock(&reply.on_answer).take();
    match on_answer {
        Some(on_answer) => on_answer(answer),
        None => reply.replies.note_extra_answer(reply.slot),
    }
}

/// No lock of this module is held while other code runs, so none is ever poisoned.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
