//! The backend of a toolkit in a worker. After a crash, the next call starts a new worker.
//! A call that a worker was given is never given to another.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use serde_json::Value;
use toolbay_abi::Answer;
use toolbay_abi::tables::OK;

use super::Launch;
use super::frame::Kind;
use super::process::{Owned, Process};
use crate::backend::native::Native;
use crate::backend::{Backend, Done, Factory, Inbox, Job, StopSignal, Twin, WORKER_ENDED};
use crate::installed::NO_SANDBOX;
use crate::runtime::{RUNTIME, lock};

/// This many crashes in a row, with no answer between, park the toolkit.
const CRASH_LOOP: u32 = 5;
/// Crashes this far apart are not in a row.
const FORGIVEN_AFTER: Duration = Duration::from_secs(300);
const FIRST_BACK_OFF: Duration = Duration::from_millis(50);
/// How long a cancelled call may go on before its worker is killed.
const GRACE: Duration = Duration::from_secs(1);

/// A worker that has loaded its plugin.
pub(crate) struct Opened {
    launch: Launch,
    process: Owned,
    schema: Vec<u8>,
    on_parked: Box<dyn Fn() + Send + Sync>,
}

impl Opened {
    pub(crate) fn start(launch: Launch, on_parked: Box<dyn Fn() + Send + Sync>) -> Result<Self, String> {
        match Process::open(&launch, false) {
            Ok((process, schema)) => Ok(Self { launch, process, schema, on_parked }),
            Err(failed) => Err(vouched(launch, failed.cause)),
        }
    }
}

/// An install offers to go without the sandbox if the cause says that there is none, and a plugin can
/// make its worker say anything. So those words count only from a worker that finds no plugin to load.
fn vouched(mut launch: Launch, cause: String) -> String {
    if !cause.starts_with(NO_SANDBOX) {
        return cause;
    }
    launch.library.push("nothing");
    let confirmed = Process::open(&launch, true).err().map(|failed| failed.cause);
    confirmed.filter(|cause| cause.starts_with(NO_SANDBOX)).unwrap_or_else(|| format!("the plugin says: {cause}"))
}

impl Factory for Opened {
    fn settings_schema(&self) -> Result<Option<Value>, String> {
        serde_json::from_slice(&self.schema).map_err(|error| format!("its settings schema is not JSON: {error}"))
    }

    fn create(self: Box<Self>, setup: &[u8], inbox: Arc<dyn Inbox>) -> Result<(Arc<dyn Backend>, Vec<u8>), String> {
        let Self { launch, process, on_parked, .. } = *self;
        let definitions = match process.0.create(setup, Some(Arc::clone(&inbox))) {
            Ok(definitions) => definitions,
            Err(failed) => return Err(vouched(launch, failed.cause)),
        };
        let worker = Arc::new(Worker {
            launch,
            setup: setup.to_vec(),
            inbox,
            on_parked,
            state: Mutex::default(),
            stop: StopSignal::default(),
        });
        worker.adopt(process);
        Ok((worker, definitions))
    }
}

struct Worker {
    launch: Launch,
    setup: Vec<u8>,
    inbox: Arc<dyn Inbox>,
    on_parked: Box<dyn Fn() + Send + Sync>,
    state: Mutex<State>,
    stop: StopSignal,
}

#[derive(Default)]
struct State {
    process: Option<Owned>,
    /// `Some` during a restart, with the calls that wait for it.
    queued: Option<VecDeque<(Job, Twin, Done)>>,
    crashes: u32,
    last_crash: Option<Instant>,
    parked: Option<String>,
}

impl Worker {
    fn adopt(self: &Arc<Self>, process: Owned) {
        let worker = Arc::downgrade(self);
        process.0.on_crash(move |how| {
            drop(worker.upgrade().inspect(|worker| worker.count_crash(&format!("its worker {how}"))))
        });
        lock(&self.state).process = Some(process);
    }

    fn count_crash(&self, cause: &str) {
        let cause = self.launch.secrets.hidden(cause.to_owned());
        tracing::warn!(plugin = self.launch.plugin, "{cause}");
        let mut state = lock(&self.state);
        let is_in_a_row = state.last_crash.replace(Instant::now()).is_some_and(|last| last.elapsed() < FORGIVEN_AFTER);
        state.crashes = if is_in_a_row { state.crashes + 1 } else { 1 };
        if state.crashes >= CRASH_LOOP {
            state.parked = Some(format!(
                "it crashed {CRASH_LOOP} times in a row, and last {cause}; replace or touch the plugin's file to try again"
            ));
            drop(state);
            (self.on_parked)();
        }
    }

    fn restart(self: Arc<Self>) {
        let (wait, old) = {
            let mut state = lock(&self.state);
            let back_off = state
                .crashes
                .checked_sub(1)
                .map_or(Duration::ZERO, |more| FIRST_BACK_OFF * (1 << more.min(CRASH_LOOP)));
            (
                back_off.saturating_sub(state.last_crash.map_or(Duration::MAX, |last| last.elapsed())),
                state.process.take(),
            )
        };
        // The old one may hold a port or a lock until it is gone.
        old.inspect(|old| _ = old.0.gone.wait(Instant::now() + self.launch.patience));
        std::thread::sleep(wait);
        let started = Process::open(&self.launch, false)
            .and_then(|(process, _)| process.0.create(&self.setup, Some(Arc::clone(&self.inbox))).map(|_| process));
        let started = started.map(|process| {
            let running = Arc::clone(&process.0);
            self.adopt(process);
            running
        });
        if let Err(failed) = &started {
            self.count_crash(&failed.cause);
        }
        let queued = lock(&self.state).queued.take();
        for (job, twin, done) in queued.into_iter().flatten() {
            match &started {
                Ok(process) => Arc::clone(&self).hand_over(process, &job, twin, done),
                Err(failed) => done(Answer::error(&format!(
                    "The tool did not run: its toolkit did not start again: {}",
                    failed.cause
                ))),
            }
        }
    }

    fn hand_over(self: Arc<Self>, process: &Process, job: &Job, twin: Twin, done: Done) {
        let done = move |answer: Answer<'_>| match answer.status {
            WORKER_ENDED => {
                let how = String::from_utf8_lossy(answer.json);
                let text = format!(
                    "The toolkit's worker {how}. The call was not repeated, and may have had part of its effect."
                );
                done(Answer::new(WORKER_ENDED, text.as_bytes(), &[]));
            }
            status => {
                if status == OK {
                    lock(&self.state).crashes = 0;
                }
                done(answer);
            }
        };
        process.call(job, twin, Box::new(done));
    }
}

impl Backend for Worker {
    fn as_native(&self) -> Option<&Native> {
        None
    }

    fn start(self: Arc<Self>, job: Job, twin: Twin, done: Done) {
        let mut state = lock(&self.state);
        if let Some(cause) = state.parked.clone() {
            drop(state);
            return done(Answer::error(&format!("The tool did not run, as its toolkit is parked: {cause}")));
        }
        if let Some(process) =
            state.process.as_ref().map(|process| Arc::clone(&process.0)).filter(|process| process.is_alive())
        {
            drop(state);
            return self.hand_over(&process, &job, twin, done);
        }
        let begin_restart = || {
            let worker = Arc::clone(&self);
            RUNTIME.spawn_blocking(|| worker.restart());
            VecDeque::new()
        };
        state.queued.get_or_insert_with(begin_restart).push_back((job, twin, done));
    }

    fn cancel(self: Arc<Self>, handle: u64) {
        let mut state = lock(&self.state);
        let unsent = state
            .queued
            .as_mut()
            .and_then(|queued| queued.remove(queued.iter().position(|(job, ..)| job.handle == handle)?));
        let process = state.process.as_ref().map(|process| Arc::downgrade(&process.0)).unwrap_or_default();
        drop(state);
        if let Some((.., done)) = unsent {
            return done(Answer::error("Cancelled."));
        }
        // Again at the first step, in case the call was just leaving the queue.
        let running = move || Weak::upgrade(&process).filter(|process| process.is_running(handle));
        running().inspect(|process| process.tell(Kind::Cancel, handle));
        RUNTIME.spawn(async move {
            tokio::time::sleep(GRACE / 10).await;
            running().inspect(|process| process.tell(Kind::Cancel, handle));
            tokio::time::sleep(GRACE - GRACE / 10).await;
            running().inspect(|process| {
                process.kill("was killed, because a call that had timed out or been cancelled did not stop")
            });
        });
    }

    fn stop_signal(&self) -> StopSignal {
        self.stop.clone()
    }

    fn parked(&self) -> Option<String> {
        lock(&self.state).parked.clone()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        const CLEAN_UP: Duration = Duration::from_secs(8);
        let (process, inbox) = (lock(&self.state).process.take(), Arc::clone(&self.inbox));
        self.stop.finish_with(move || {
            inbox.close();
            if let Some(process) = process {
                process.0.stop();
                if !process.0.gone.wait(Instant::now() + CLEAN_UP) {
                    process.0.kill("was stopped");
                    process.0.gone.wait(Instant::now() + GRACE);
                }
            }
        });
    }
}
