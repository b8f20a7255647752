//! Runs a toolkit in one worker after another.
//!
//! After a crash, the next call starts a new worker. So it does when a cancelled call will not stop, after an idle time, or when the
//! sandbox no longer fits the files; the old worker then lives until its other calls have ended. A call that a
//! worker was given is never given to another.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use toolbay_abi::Answer;
use toolbay_abi::host::{Inbox, Message};
use toolbay_abi::message::DEFINITIONS_CHANGED;
use toolbay_abi::tables::OK;
use toolbay_root::log::LogKind;
use toolbay_sandbox::Report;
use toolbay_system::locks::Mutex;
use toolbay_system::sha256;

use super::crashes::Crashes;
use super::frame::{self, Kind};
use super::launcher::{Opened, WorkerLauncher};
use super::output::Output;
use super::process::{OwnedProcess, Process, Request};
use crate::model::{Mishap, Twin, Workers, next_handle};
use crate::runner::interface::OnOutcome;
use crate::runner::{AliveGuard, DeniedSlot, Factory, Job, Outcome, RunError, Runner, WorkerEnded};

/// How long a cancelled call may go on before it counts as stuck.
const GRACE: Duration = Duration::from_secs(1);
/// A worker that is killed is gone by then.
const KILLED_WITHIN: Duration = Duration::from_secs(2);
/// A call that heeds its cancellation has answered by then.
const HEEDED_WITHIN: Duration = Duration::from_millis(250);
/// A worker that is told to stop has this long to destroy its toolkit.
const EXITS_WITHIN: Duration = Duration::from_secs(8);

type OnParked = Arc<dyn Fn() + Send + Sync>;

pub(crate) struct WorkerFactory {
    launcher: WorkerLauncher,
    opened: Opened,
    on_parked: OnParked,
}

impl WorkerFactory {
    /// Starts a worker, and has it load the plugin. `on_parked` runs if the toolkit is later given up.
    pub(crate) fn open(launcher: WorkerLauncher, on_parked: OnParked) -> Result<Self, RunError> {
        Ok(Self { opened: launcher.open(Output::Shown)?, launcher, on_parked })
    }
}

impl Factory for WorkerFactory {
    fn settings_schema(&self) -> Result<Option<Value>, RunError> {
        Ok(self.opened.settings_schema.clone())
    }

    fn create(
        self: Box<Self>,
        setup: &[u8],
        inbox: Arc<dyn Inbox>,
        guard: AliveGuard,
    ) -> Result<Arc<dyn Runner>, RunError> {
        let Self { launcher, opened, on_parked } = *self;
        launcher.create(&opened.process, setup, Some(Arc::clone(&inbox)))?;
        let supervisor = Arc::new_cyclic(|itself| Supervisor {
            itself: itself.clone(),
            launcher,
            setup: setup.to_vec(),
            inbox,
            on_parked,
            state: Mutex::default(),
            guard,
        });
        supervisor.watch_for_crash(&opened.process);
        supervisor.state.lock().current = Some(opened.process);
        Ok(supervisor)
    }
}

struct Supervisor {
    itself: std::sync::Weak<Self>,
    launcher: WorkerLauncher,
    setup: Vec<u8>,
    inbox: Arc<dyn Inbox>,
    on_parked: OnParked,
    state: Mutex<State>,
    guard: AliveGuard,
}

#[derive(Default)]
struct State {
    /// Takes new work, unless it has ended, is outdated or has a stuck call.
    current: Option<OwnedProcess>,
    /// Earlier workers, which live until their healthy calls have ended.
    draining: Vec<OwnedProcess>,
    /// `Some` during a restart, with the work that waits for it.
    queued: Option<VecDeque<Request>>,
    crashes: Crashes,
    restarts: u32,
    last_crash: Option<Mishap>,
    /// A hash of the definitions that the host was last given.
    definitions: String,
}

impl Supervisor {
    /// Hands a call or a message to the current worker, or to the next.
    fn submit(
        self: Arc<Self>,
        kind: Kind,
        id: u64,
        parts: [&[u8]; 3],
        on_outcome: OnOutcome,
        denied: Option<DeniedSlot>,
    ) {
        if !frame::fits(parts) {
            on_outcome(Ok(Answer::error("The call is too large to hand to a worker.")));
            return;
        }
        let supervisor = Arc::clone(&self);
        let on_outcome = Box::new(move |outcome: Outcome<'_>| {
            match &outcome {
                Ok(answer) if answer.status == OK && kind == Kind::Definitions => {
                    supervisor.state.lock().definitions = sha256(answer.json);
                }
                Ok(answer) if answer.status == OK => supervisor.state.lock().crashes.note_success(),
                _ => {}
            }
            on_outcome(outcome);
        });
        let mut request = Request { id, kind, frame: frame::encode(kind, 0, id, parts), on_outcome, denied };

        let mut state = self.state.lock();
        if let Some(cause) = state.crashes.parked.clone() {
            drop(state);
            fail(request, &format!("The tool did not run, as its toolkit is parked: {cause}"));
            return;
        }
        if let Some(process) = &state.current {
            process.retire_if_outdated();
            match process.submit(request) {
                Ok(()) => return,
                Err(refused) => request = refused,
            }
        }
        let is_restarting = state.queued.is_some();
        state.queued.get_or_insert_default().push_back(request);
        if !is_restarting {
            let supervisor = Arc::clone(&self);
            self.launcher.executor.spawn_blocking(move || supervisor.restart());
        }
    }

    fn restart(self: Arc<Self>) {
        self.retire_current();
        let back_off = self.state.lock().crashes.back_off();
        std::thread::sleep(back_off);

        let process = match self.start_worker() {
            Ok(process) => process,
            Err(error) => {
                self.note_crash(&error.to_string());
                let queued = self.state.lock().queued.take();
                for request in queued.unwrap_or_default() {
                    fail_for_want_of_a_worker(
                        request,
                        &format!("The tool did not run: its toolkit did not start again: {error}"),
                    );
                }
                return;
            }
        };
        // Under one lock, so that a cancellation finds its call either in the queue or in the worker.
        let mut state = self.state.lock();
        let queued = state.queued.take().unwrap_or_default();
        let mut unsent = Vec::new();
        for request in queued {
            if let Err(request) = process.submit(request) {
                unsent.push(request);
            }
        }
        self.stop_when_idle(&process.0);
        state.current = Some(process);
        state.restarts += 1;
        drop(state);
        for request in unsent {
            fail_for_want_of_a_worker(request, "The tool did not run: its toolkit's new worker ended at once.");
        }
    }

    fn retire_current(&self) {
        let mut state = self.state.lock();
        state.draining.retain(|process| !process.gone.is_stopped());
        let Some(old) = state.current.take() else { return };
        let gone = old.gone.clone();
        let stopping = if old.is_draining() {
            state.draining.push(old);
            if !self.launcher.is_exclusive {
                return;
            }
            None
        } else {
            Some(old)
        };
        drop(state);
        // It may hold a port or a lock until it is gone.
        if let Some(old) = stopping
            && !gone.wait(Instant::now() + EXITS_WITHIN)
        {
            old.kill();
        }
        gone.wait(Instant::now() + self.launcher.load_timeout);
    }

    fn start_worker(self: &Arc<Self>) -> Result<OwnedProcess, RunError> {
        let process = self.launcher.open(Output::Shown)?.process;
        self.launcher.create(&process, &self.setup, Some(Arc::clone(&self.inbox)))?;
        // A plugin may count on being asked for these before its first call.
        let definitions = sha256(&self.launcher.definitions(&process)?);
        // The tools that the last worker had added are gone with it.
        if definitions != self.state.lock().definitions {
            self.inbox.receive(Message { name: DEFINITIONS_CHANGED.as_bytes(), json: b"{}", bytes: &[] }, None);
        }
        self.watch_for_crash(&process);
        Ok(process)
    }

    /// Looks once in each `idle_timeout`, which costs a call nothing. So a worker may be idle for up to twice as long.
    fn stop_when_idle(&self, process: &Arc<Process>) {
        let Some(timeout) = self.launcher.idle_timeout else { return };
        let (supervisor, process) = (self.itself.clone(), Arc::downgrade(process));
        self.launcher.executor.spawn(async move {
            let mut seen = 0;
            while process.upgrade().is_some_and(|process| !process.retire_if_idle(&mut seen)) {
                tokio::time::sleep(timeout).await;
            }
            if let Some((supervisor, process)) = supervisor.upgrade().zip(process.upgrade()) {
                let executor = supervisor.launcher.executor.clone();
                let supervisor = Arc::downgrade(&supervisor);
                executor.spawn_blocking(move || {
                    process.gone.wait(Instant::now() + EXITS_WITHIN);
                    // That closes its descriptors, and kills it if it is still there.
                    let Some(supervisor) = supervisor.upgrade() else { return };
                    let old = supervisor.state.lock().current.take_if(|current| Arc::ptr_eq(&current.0, &process));
                    drop(old);
                });
            }
        });
    }

    fn watch_for_crash(self: &Arc<Self>, process: &Process) {
        let supervisor = Arc::downgrade(self);
        process.on_crash(move |how| {
            if let Some(supervisor) = supervisor.upgrade() {
                supervisor.note_crash(&format!("its worker {how}"));
            }
        });
    }

    fn note_crash(&self, cause: &str) {
        let cause = self.launcher.secrets.hidden(cause.to_owned());
        tracing::warn!(root = self.launcher.log.root, plugin = self.launcher.plugin, "{cause}");
        self.launcher.log.add(LogKind::Crashed, &cause);
        self.state.lock().last_crash = Some(Mishap::now(&cause));
        self.state.lock().crashes.note_crash(&cause);
        if self.parked().is_some() {
            (self.on_parked)();
        }
    }
}

fn fail(request: Request, text: &str) {
    (request.on_outcome)(Ok(Answer::error(text)));
}

/// A call gets `text` as its result. For a message, an error would look like the toolkit's own answer.
fn fail_for_want_of_a_worker(request: Request, text: &str) {
    if request.kind == Kind::Message {
        (request.on_outcome)(Err(WorkerEnded { how: "did not start again".to_owned() }));
    } else {
        fail(request, text);
    }
}

impl Runner for Supervisor {
    fn definitions(&self) -> Result<Vec<u8>, RunError> {
        let process = self.state.lock().current.as_ref().map(|process| Arc::clone(&process.0));
        let process = process.ok_or(RunError::NoDefinitions)?;
        let json = self.launcher.definitions(&process)?;
        self.state.lock().definitions = sha256(&json);
        self.stop_when_idle(&process);
        Ok(json)
    }

    fn definitions_again(self: Arc<Self>, on_outcome: OnOutcome) {
        self.submit(Kind::Definitions, next_handle(), [&[]; 3], on_outcome, None);
    }

    fn start(self: Arc<Self>, job: Job, on_outcome: OnOutcome) {
        let kind = match job.twin {
            Twin::Sync if job.is_inline => Kind::CallInline,
            Twin::Sync => Kind::CallSync,
            Twin::Async => Kind::CallAsync,
        };
        self.submit(kind, job.handle, [job.tool.as_bytes(), &job.arguments, &job.context], on_outcome, job.denied);
    }

    fn send(self: Arc<Self>, handle: u64, message: Message<'_>, on_outcome: OnOutcome) {
        self.submit(Kind::Message, handle, [message.name, message.json, message.bytes], on_outcome, None);
    }

    fn cancel(self: Arc<Self>, handle: u64) -> Duration {
        let mut state = self.state.lock();
        if let Some(queued) = &mut state.queued
            && let Some(index) = queued.iter().position(|request| request.id == handle)
            && let Some(unsent) = queued.remove(index)
        {
            drop(state);
            fail(unsent, "Cancelled.");
            return HEEDED_WITHIN;
        }
        let Some(process) = state.current.iter().chain(&state.draining).find(|process| process.is_running(handle))
        else {
            // Its answer is on its way, or its worker is dying.
            return KILLED_WITHIN;
        };
        process.cancel(handle);

        // An exclusive toolkit's next worker cannot start beside this one, so its other calls are not waited for.
        let is_exclusive = self.launcher.is_exclusive;
        let can_be_killed = is_exclusive || !process.has_healthy_work_beside(handle);
        let process = Arc::downgrade(&process.0);
        self.launcher.executor.spawn(async move {
            tokio::time::sleep(GRACE).await;
            match process.upgrade() {
                Some(process) if is_exclusive => process.kill_if_running(handle),
                Some(process) => process.mark_stuck(handle),
                None => {}
            }
        });
        if can_be_killed { GRACE + KILLED_WITHIN } else { HEEDED_WITHIN }
    }

    fn confinement(&self) -> Option<Arc<Report>> {
        self.state.lock().current.as_ref()?.confinement.get().cloned()
    }

    fn workers(&self) -> Workers {
        let state = self.state.lock();
        let alive = state.current.iter().chain(&state.draining).filter(|process| !process.gone.is_stopped());
        let workers = alive.map(|process| process.id()).collect();
        Workers { workers, restarts: state.restarts, last_crash: state.last_crash.clone() }
    }

    fn parked(&self) -> Option<String> {
        self.state.lock().crashes.parked.clone()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let State { current, draining, .. } = std::mem::take(self.state.get_mut());
        let inbox = Arc::clone(&self.inbox);
        std::mem::take(&mut self.guard).clean_up(move || {
            inbox.close();
            if let Some(process) = &current {
                process.stop();
            }
            // Those that drained have been told to stop, and may still be destroying their toolkit.
            let exits_by = Instant::now() + EXITS_WITHIN;
            for process in current.iter().chain(&draining) {
                if !process.gone.wait(exits_by) {
                    process.kill();
                    process.gone.wait(Instant::now() + GRACE);
                }
            }
        });
    }
}
