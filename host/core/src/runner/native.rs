//! A toolkit in this process, loaded or built in.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolbay_abi::Answer;
use toolbay_abi::host::{self, Inbox, Message, OnAnswer, OwnedAnswer};

use super::interface::OnOutcome;
use super::{AliveGuard, Factory, Job, RunError, Runner};
use crate::executor::Executor;
use crate::model::Twin;

/// The call's thread may not have entered the plugin yet, so it is asked to stop again after each of these.
const CANCEL_AGAIN_MS: [u64; 3] = [10, 100, 1000];
/// A tool that heeds its cancellation has answered by then.
const STOPS_WITHIN: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(crate) struct NativeFactory {
    plugin: host::Plugin,
    executor: Executor,
}

impl NativeFactory {
    /// What a call gets if the plugin's `execute` breaks the contract.
    pub(crate) const NO_ANSWER: &str = "The plugin's `execute` is missing, or returned without an answer.";

    pub(crate) fn new(plugin: host::Plugin, executor: Executor) -> Self {
        Self { plugin, executor }
    }
}

impl Factory for NativeFactory {
    fn settings_schema(&self) -> Result<Option<Value>, RunError> {
        // An export that gives no answer counts as none.
        let Ok(Some(answer)) = self.plugin.settings_schema() else { return Ok(None) };
        let json = answer.get().result().map_err(RunError::SettingsSchemaRefused)?;
        serde_json::from_slice(json).map_err(RunError::SettingsSchemaNotJson)
    }

    fn create(
        self: Box<Self>,
        setup: &[u8],
        inbox: Arc<dyn Inbox>,
        guard: AliveGuard,
    ) -> Result<Arc<dyn Runner>, RunError> {
        let toolkit = self.plugin.create(setup, inbox).map_err(|error| RunError::NotStarted(error.to_string()))?;
        let alive = Some(Alive { toolkit, guard });
        Ok(Arc::new(Native { alive, executor: self.executor }))
    }
}

struct Native {
    /// Only `drop` takes it.
    alive: Option<Alive>,
    executor: Executor,
}

struct Alive {
    toolkit: host::Toolkit,
    guard: AliveGuard,
}

impl Native {
    fn toolkit(&self) -> &host::Toolkit {
        &self.alive.as_ref().expect("it has not been dropped").toolkit
    }

    /// Keeps the toolkit until it has answered.
    fn hold_until_answered(self: &Arc<Self>, on_outcome: OnOutcome) -> OnAnswer {
        let native = Arc::clone(self);
        Box::new(move |answer| {
            on_outcome(Ok(answer));
            drop(native);
        })
    }
}

impl Runner for Native {
    fn definitions(&self) -> Result<Vec<u8>, RunError> {
        let answer = self.toolkit().definitions().map_err(|_| RunError::NoDefinitions)?;
        answer.get().result().map(<[u8]>::to_vec).map_err(RunError::Reported)
    }

    fn definitions_again(self: Arc<Self>, on_outcome: OnOutcome) {
        self.executor.clone().spawn_blocking(move || match self.definitions() {
            Ok(json) => on_outcome(Ok(Answer::ok(&json))),
            Err(error) => on_outcome(Ok(Answer::error(&error.to_string()))),
        });
    }

    fn in_this_process(&self) -> Option<&host::Toolkit> {
        Some(self.toolkit())
    }

    fn start(self: Arc<Self>, job: Job, on_outcome: OnOutcome) {
        if job.twin == Twin::Async {
            self.toolkit().execute_async(job.as_call(), self.hold_until_answered(on_outcome));
            return;
        }
        let native = Arc::clone(&self);
        self.executor.spawn_blocking(move || {
            // The call's slot is free only when `execute` has returned, not when it has answered.
            match native.toolkit().execute(job.as_call(), OwnedAnswer::new) {
                Ok(answer) => on_outcome(Ok(answer.get())),
                Err(_) => on_outcome(Ok(Answer::error(NativeFactory::NO_ANSWER))),
            }
        });
    }

    fn cancel(self: Arc<Self>, handle: u64) -> Duration {
        self.toolkit().cancel(handle);
        let native = Arc::downgrade(&self);
        self.executor.spawn(async move {
            for pause in CANCEL_AGAIN_MS {
                tokio::time::sleep(Duration::from_millis(pause)).await;
                let Some(native) = native.upgrade() else { return };
                native.toolkit().cancel(handle);
            }
        });
        STOPS_WITHIN
    }

    fn send(self: Arc<Self>, _: u64, message: Message<'_>, on_outcome: OnOutcome) {
        let [name, json, bytes] = [message.name, message.json, message.bytes].map(<[u8]>::to_vec);
        let on_answer = self.hold_until_answered(on_outcome);
        let native = Arc::clone(&self);
        // The ABI lets a toolkit work on a message before it returns.
        self.executor.spawn_blocking(move || {
            native.toolkit().send(Message { name: &name, json: &json, bytes: &bytes }, on_answer);
        });
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        let Some(Alive { toolkit, guard }) = self.alive.take() else { return };
        guard.clean_up(move || drop(toolkit));
    }
}
