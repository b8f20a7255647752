//! Calls the plugin strictly: an answer that is missing, repeated or on the wrong thread is a fault.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use toolbay::internal::open_plugin;
use toolbay_abi::host::{self, Breach, Call, CreateError, Inbox, Message, OnAnswer, OwnedAnswer};
use toolbay_abi::{Answer, message};

/// All that a child is told of the plugin.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Subject {
    pub(super) library: std::path::PathBuf,
    pub(super) manifest: toolbay_abi::Manifest,
    pub(super) setup: toolbay_abi::message::Setup,
    /// How long to wait for one answer.
    pub(super) patience: Duration,
}

/// How long to wait for an answer that must not come.
const SILENCE: Duration = Duration::from_millis(30);

/// Which slot runs a tool.
#[derive(Clone, Copy)]
pub(super) enum Twin {
    Sync,
    Async,
}

impl Twin {
    /// Those that are there.
    pub(super) fn each(has_sync: bool, has_async: bool) -> Vec<Self> {
        let mut twins = Vec::new();
        if has_sync {
            twins.push(Self::Sync);
        }
        if has_async {
            twins.push(Self::Async);
        }
        twins
    }
}

pub(super) struct Plugin<'a> {
    code: host::Plugin,
    subject: &'a Subject,
}

impl<'a> Plugin<'a> {
    pub(super) fn open(subject: &'a Subject) -> Result<Self> {
        Ok(Self { code: open_plugin(&subject.library, &subject.manifest.name)?.strict(), subject })
    }

    pub(super) fn settings_schema(&self) -> Result<Option<OwnedAnswer>> {
        let answer = self.code.settings_schema()?;
        self.code.check_answers()?;
        Ok(answer)
    }

    pub(super) fn create(&self) -> Result<Toolkit<'_>> {
        match self.code.create(&serde_json::to_vec(&self.subject.setup)?, Arc::new(OfflineInbox)) {
            Ok(running) => Ok(Toolkit { running: ManuallyDrop::new(running), plugin: self }),
            Err(CreateError::Refused(reason)) => bail!("it did not start: {reason}"),
            Err(CreateError::Breach(breach)) => Err(breach.into()),
        }
    }
}

struct OfflineInbox;

impl Inbox for OfflineInbox {
    fn receive(&self, message: Message<'_>, on_answer: Option<OnAnswer>) {
        let Some(on_answer) = on_answer else { return };
        on_answer(match str::from_utf8(message.name) {
            Ok(message::LOG | message::PROGRESS | message::HTTP_CLOSE) => Answer::ok(b"{}"),
            Ok(message::DEFINITIONS_CHANGED | message::RESOURCES_UPDATED) => Answer::ok(b"{}"),
            Ok(message::HTTP | message::HTTP_OPEN | message::HTTP_READ) => {
                Answer::error("`toolbay check` makes no HTTP requests")
            }
            Ok(message::ASK) => Answer::ok(br#"{"action":"decline"}"#),
            Ok(message::CALL) => Answer::error("`toolbay check` has no other tools"),
            Ok(name) if name.starts_with(message::APP) => Answer::error("`toolbay check` offers no services"),
            _ => Answer::unknown(),
        });
    }
}

pub(super) struct Toolkit<'a> {
    /// After a fault it is not destroyed, which would wait for an answer that may never come.
    running: ManuallyDrop<host::Toolkit>,
    plugin: &'a Plugin<'a>,
}

impl Toolkit<'_> {
    pub(super) fn has_execute(&self) -> bool {
        self.running.has_execute()
    }

    pub(super) fn has_execute_async(&self) -> bool {
        self.running.has_execute_async()
    }

    pub(super) fn definitions(&self) -> Result<OwnedAnswer> {
        Ok(self.running.definitions()?)
    }

    pub(super) fn call(&self, tool: &str, arguments: &str, twin: Twin) -> Result<OwnedAnswer> {
        static NEXT_HANDLE: AtomicU64 = AtomicU64::new(1);
        let timeout = self.plugin.subject.patience.as_millis();
        let context = format!("{{\"timeoutMs\":{timeout},\"fieldOfALaterHost\":true}}");
        let call = Call {
            handle: NEXT_HANDLE.fetch_add(1, Ordering::Relaxed),
            tool: tool.as_bytes(),
            arguments: arguments.as_bytes(),
            context: context.as_bytes(),
        };
        let answer = match twin {
            Twin::Sync => self.running.execute(call, OwnedAnswer::new)?,
            Twin::Async => {
                ensure!(self.has_execute_async(), Breach::NullSlot("execute_async"));
                self.wait_for("execute_async", |on_answer| self.running.execute_async(call, on_answer))?
            }
        };
        // A host may cancel a call that has just ended.
        self.running.cancel(call.handle);
        Ok(answer)
    }

    pub(super) fn send(&self, name: &str, json: &str) -> Result<OwnedAnswer> {
        let message = Message { name: name.as_bytes(), json: json.as_bytes(), bytes: &[] };
        self.wait_for("request", |on_answer| self.running.send(message, on_answer))
    }

    fn wait_for(&self, slot: &str, ask: impl FnOnce(OnAnswer)) -> Result<OwnedAnswer> {
        let (sender, answered) = mpsc::channel();
        ask(Box::new(move |answer| drop(sender.send(OwnedAnswer::new(answer)))));
        let patience = self.plugin.subject.patience;
        let answer = answered.recv_timeout(patience).ok();
        answer.with_context(|| format!("`{slot}` gave no answer in {}", humantime::format_duration(patience)))
    }

    /// Destroys it, and makes sure that no reply was used again.
    pub(super) fn destroy(self) -> Result<()> {
        drop(ManuallyDrop::into_inner(self.running));
        thread::sleep(SILENCE);
        Ok(self.plugin.code.check_answers()?)
    }
}
