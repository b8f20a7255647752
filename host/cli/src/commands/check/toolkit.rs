//! A host that forgives nothing: it notes every answer, and when and where it came.
#![allow(unsafe_code, reason = "calls through the plugin's tables")]

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, ThreadId};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use toolbay::internal::{Exports, open_plugin};
use toolbay_abi::tables::{Bytes, Call, HostTable, OK, Reply, Vtable};
use toolbay_abi::{Answer, message};

use super::child::Subject;

/// How long to listen for an answer that must not come.
const SILENCE: Duration = Duration::from_millis(30);

pub(super) struct Said {
    pub(super) status: u32,
    pub(super) json: Vec<u8>,
    thread: ThreadId,
}

impl Said {
    pub(super) fn json(&self) -> Result<&[u8]> {
        Answer::new(self.status, &self.json, &[]).result().map_err(Error::msg)
    }
}

/// The answers to one reply.
struct Ear {
    slot: &'static str,
    answers: Receiver<Said>,
}

impl Ear {
    /// Hands `ask` a reply that stays valid for ever, however it is misused.
    fn lend(slot: &'static str, ask: impl FnOnce(Reply)) -> Self {
        unsafe extern "C" fn send(data: *mut c_void, status: u32, json: Bytes, _: Bytes) {
            // SAFETY: `data` is the sender below, which is never freed, and the slice is lent until this returns.
            let (sender, json) = unsafe { (&*data.cast::<Sender<Said>>(), json.as_slice().to_vec()) };
            let _ = sender.send(Said { status, json, thread: thread::current().id() });
        }
        let (sender, answers) = mpsc::channel::<Said>();
        ask(Reply { data: Box::into_raw(Box::new(sender)).cast(), send: Some(send) });
        Self { slot, answers }
    }

    fn at_once(&self) -> Result<Said> {
        let slot = self.slot;
        let said = self.answers.try_recv().ok().with_context(|| format!("`{slot}` returned without an answer"))?;
        ensure!(said.thread == thread::current().id(), "`{slot}` answered on another thread than the caller's");
        Ok(said)
    }

    fn within(&self, patience: Duration) -> Result<Said> {
        let late = || format!("`{}` gave no answer in {}", self.slot, humantime::format_duration(patience));
        self.answers.recv_timeout(patience).ok().with_context(late)
    }

    fn no_more(&self) -> Result<()> {
        ensure!(self.answers.try_recv().is_err(), "`{}` answered more often than it may", self.slot);
        Ok(())
    }
}

pub(super) struct Plugin<'a>(Exports, &'a Subject);

impl<'a> Plugin<'a> {
    pub(super) fn open(subject: &'a Subject) -> Result<Self> {
        Ok(Self(open_plugin(&subject.library, &subject.manifest.name).map_err(Error::msg)?, subject))
    }

    pub(super) fn settings_schema(&self) -> Result<Option<Said>> {
        let Some(export) = self.0.settings_schema else { return Ok(None) };
        // SAFETY: the export needs no instance.
        let ear = Ear::lend("toolbay_settings_schema", |reply| unsafe { export(reply) });
        let said = ear.at_once()?;
        ear.no_more().map(|()| Some(said))
    }

    pub(super) fn create(&self) -> Result<Toolkit> {
        static HOST: HostTable = HostTable { state: std::ptr::null_mut(), request };
        let (setup, mut made) = (serde_json::to_vec(&self.1.setup)?, None);
        let failure = Ear::lend("create_tools", |reply| {
            // SAFETY: the table lives for ever, and the set-up until this returns.
            made = Some(unsafe { (self.0.create)(&HOST, Bytes::new(&setup), reply) })
        });
        // SAFETY: a vtable that is not null is valid until `destroy`.
        match made.and_then(|made| Some((made.state, *unsafe { made.vtable.as_ref() }?))) {
            Some((state, vtable)) => Ok(Toolkit { state, vtable, ears: vec![failure], patience: self.1.patience }),
            None => bail!("it did not start: {}", String::from_utf8_lossy(&failure.at_once()?.json)),
        }
    }
}

unsafe extern "C" fn request(_: *mut c_void, name: Bytes, _: Bytes, _: Bytes, reply: Reply) {
    // SAFETY: the name is lent, and the reply may be answered, until this returns.
    unsafe {
        reply.answer(match str::from_utf8(name.as_slice()).unwrap_or_default() {
            message::LOG | message::PROGRESS => Answer::new(OK, b"{}", &[]),
            message::HTTP => Answer::error("`toolbay check` makes no HTTP requests"),
            _ => Answer::unknown(),
        });
    }
}

pub(super) struct Toolkit {
    state: *mut c_void,
    vtable: Vtable,
    ears: Vec<Ear>,
    patience: Duration,
}

impl Toolkit {
    /// Whether it has `execute`, and `execute_async`.
    pub(super) fn slots(&self) -> [bool; 2] {
        [self.vtable.execute.is_some(), self.vtable.execute_async.is_some()]
    }

    fn hear(&mut self, ear: Ear, may_be_late: bool) -> Result<Said> {
        let said = if may_be_late { ear.within(self.patience) } else { ear.at_once() };
        self.ears.push(ear);
        said
    }

    pub(super) fn definitions(&mut self) -> Result<Said> {
        let slot = self.vtable.definitions.context("its `definitions` is NULL")?;
        // SAFETY: the toolkit's own state.
        self.hear(Ear::lend("definitions", |reply| unsafe { slot(self.state, reply) }), false)
    }

    pub(super) fn call(&mut self, tool: &str, arguments: &str, is_async: bool) -> Result<Said> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let (name, slot) =
            if is_async { ("execute_async", self.vtable.execute_async) } else { ("execute", self.vtable.execute) };
        let slot = slot.with_context(|| format!("its `{name}` is NULL"))?;
        let context = format!("{{\"timeoutMs\":{},\"fieldOfALaterHost\":true}}", self.patience.as_millis());
        let [tool, arguments, context] = [tool, arguments, &context].map(Bytes::new);
        let call = Call { handle: NEXT.fetch_add(1, Ordering::Relaxed), tool, arguments, context };
        // SAFETY: the toolkit's own state, and the call's slices outlive the slot.
        let said = self.hear(Ear::lend(name, |reply| unsafe { slot(self.state, &call, reply) }), is_async)?;
        // SAFETY: the toolkit's own state. A host may cancel a call that has just ended.
        self.vtable.cancel.into_iter().for_each(|cancel| unsafe { cancel(self.state, call.handle) });
        Ok(said)
    }

    /// `None` if it takes no messages.
    pub(super) fn request(&mut self, name: &str) -> Result<Option<Said>> {
        let Some(slot) = self.vtable.request else { return Ok(None) };
        let [name, json, bytes] = [name, "{}", ""].map(Bytes::new);
        // SAFETY: the toolkit's own state, and the slices outlive the slot.
        self.hear(Ear::lend("request", |reply| unsafe { slot(self.state, name, json, bytes, reply) }), true).map(Some)
    }

    /// Destroys it, and makes sure that no reply was used again.
    pub(super) fn destroy(self) -> Result<()> {
        // SAFETY: every call has been answered, and taking `self` keeps this to one time.
        self.vtable.destroy.into_iter().for_each(|destroy| unsafe { destroy(self.state) });
        thread::sleep(SILENCE);
        self.ears.iter().try_for_each(Ear::no_more)
    }
}
