//! The worker itself: a toolkit in this process, driven by frames in place of the call path.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;
use toolbay_abi::Answer;
use toolbay_abi::host::{Call, Inbox, Message, OnAnswer};

use super::input::{Input, Source};
use super::uplink::Uplink;
use crate::executor::{Executor, Habit, Role, Watchdog, plugin_thread};
use crate::load::open_plugin;
use crate::model::Twin;
use crate::os;
use crate::runner::interface::OnOutcome;
use crate::runner::worker::config::{FirstAnswer, WorkerConfig};
use crate::runner::worker::frame::{Frame, Kind, LOADING};
use crate::runner::{AliveGuard, AliveWatch, Factory, Job, NativeFactory, Outcome, RunError, Runner};

/// How long a call on the reader waits for the host's answer before it steps down.
const PATIENCE: Duration = Duration::from_millis(1);

pub(super) type BeforeCall = Box<dyn FnMut() + Send>;

struct Worker {
    input: Mutex<Input>,
    uplink: Arc<Uplink>,
    factory: NativeFactory,
    /// Set from `Create` until the end.
    toolkit: Mutex<Option<Toolkit>>,
    watchdog: Watchdog,
    /// Of each sync tool that has been called.
    habits: Mutex<foldhash::HashMap<Vec<u8>, Habit>>,
    /// Counts the messages that want an answer, and wraps around.
    requests: AtomicU32,
    before_call: Option<Mutex<BeforeCall>>,
}

struct Toolkit {
    runner: Arc<dyn Runner>,
    stopped: AliveWatch,
}

/// Answers `Start`, loads the plugin, and serves. It returns only if it does not get that far;
/// otherwise the process ends when the host says so, or is gone.
pub(super) fn run(
    input: impl Source + 'static,
    output: impl Write + Send + 'static,
    config: &WorkerConfig,
    first_answer: &FirstAnswer,
    before_call: Option<BeforeCall>,
) -> io::Result<()> {
    let mut input = Input::new(input);
    let uplink = Arc::new(Uplink::new(output));
    uplink.answer(LOADING, Answer::ok(&serde_json::to_vec(first_answer)?));
    if first_answer.is_err() || !input.next().is_some_and(|frame| frame.kind == Kind::Open) {
        return Ok(());
    }
    let factory = match open(config, &uplink) {
        Ok(factory) => factory,
        Err(error) => {
            uplink.answer(LOADING, Answer::error(&error.to_string()));
            return Ok(());
        }
    };

    let worker = Arc::new(Worker {
        input: Mutex::new(input),
        uplink,
        factory,
        toolkit: Mutex::default(),
        watchdog: Watchdog::default(),
        habits: Mutex::default(),
        requests: AtomicU32::new(0),
        before_call: before_call.map(Mutex::new),
    });
    loop {
        let reader = Arc::clone(&worker);
        plugin_thread("toolbay-reader").spawn(move || reader.read_frames())?;
        worker.watchdog.wait_for_blocked_reader(|| worker.uplink.flush());
    }
}

/// Answers `Open`, if it succeeds.
fn open(config: &WorkerConfig, uplink: &Uplink) -> Result<NativeFactory, RunError> {
    let factory =
        NativeFactory::new(open_plugin(&config.library, &config.plugin, config.symbols)?, Executor::default());
    let schema = json!(factory.settings_schema()?).to_string();
    uplink.answer(LOADING, Answer::ok(schema.as_bytes()));
    Ok(factory)
}

impl Worker {
    /// Returns if another thread has taken over.
    fn read_frames(self: Arc<Self>) {
        loop {
            let frame = self.next_frame();
            let runner = self.toolkit.lock().as_ref().map(|toolkit| Arc::clone(&toolkit.runner));
            if let Some(before_call) = &self.before_call
                && matches!(frame.kind, Kind::CallInline | Kind::CallSync | Kind::CallAsync)
            {
                before_call.lock()();
            }
            let mut role = Role::Reader;
            match (frame.kind, runner) {
                (Kind::Answer, _) => self.uplink.deliver(&frame),
                (Kind::Create, None) => role = self.watchdog.run_on_reader(|| self.create(frame.json())),
                (Kind::Definitions, Some(runner)) => {
                    role = self.watchdog.run_on_reader(|| self.define(&*runner, frame.id))
                }
                (Kind::CallInline, Some(runner)) => {
                    role = self.watchdog.run_on_reader(|| self.call_inline(&*runner, &frame))
                }
                (Kind::CallSync, Some(runner)) => role = self.call_sync(runner, frame),
                (Kind::CallAsync, Some(runner)) => {
                    let on_outcome = self.answer_to(frame.id);
                    runner.start(job(frame, Twin::Async), on_outcome);
                }
                (Kind::Cancel, Some(runner)) => _ = runner.cancel(frame.id),
                (Kind::Message, Some(runner)) => runner.send(frame.id, frame.message(), self.answer_to(frame.id)),
                _ => break,
            }
            if role != Role::Reader {
                return self.uplink.flush();
            }
        }
        self.stop()
    }

    /// The answers to quick calls that came together go back together, or at the watchdog's next tick.
    fn next_frame(&self) -> Frame {
        let mut input = self.input.lock();
        if !input.has_a_quick_call() {
            self.uplink.flush();
        }
        input.next().unwrap_or_else(|| std::process::exit(1))
    }

    fn create(self: &Arc<Self>, setup: &[u8]) {
        let guard = AliveGuard::default();
        let stopped = guard.watch();
        match Box::new(self.factory.clone()).create(setup, Arc::clone(self) as _, guard) {
            Ok(runner) => {
                *self.toolkit.lock() = Some(Toolkit { runner, stopped });
                self.uplink.answer(LOADING, Answer::ok(b"{}"));
            }
            Err(RunError::NotStarted(reason)) => self.uplink.answer(LOADING, Answer::error(&reason)),
            Err(other) => self.uplink.answer(LOADING, Answer::error(&other.to_string())),
        }
    }

    fn define(&self, runner: &dyn Runner, id: u64) {
        match runner.definitions() {
            Ok(json) => self.uplink.answer(id, Answer::ok(&json)),
            Err(error) => self.uplink.answer(id, Answer::error(&error.to_string())),
        }
        // A toolkit may have read far more to make its tools than it keeps.
        os::release_free_memory();
    }

    fn call_inline(&self, runner: &dyn Runner, frame: &Frame) {
        let [tool, arguments, context] = &frame.parts;
        let call = Call { handle: frame.id, tool, arguments, context };
        let send_answer = |answer: Answer<'_>| self.uplink.answer_later(frame.id, answer);
        let has_answered = runner.in_this_process().is_some_and(|toolkit| toolkit.execute(call, send_answer).is_ok());
        if !has_answered {
            send_answer(Answer::error(NativeFactory::NO_ANSWER));
        }
    }

    fn call_sync(self: &Arc<Self>, runner: Arc<dyn Runner>, frame: Frame) -> Role {
        let began = Instant::now();
        let tool = frame.parts[0].clone();
        let is_quick = self.habits.lock().get_mut(&tool).is_some_and(Habit::take);
        let requests_before = self.requests.load(Ordering::Relaxed);
        let note = move |worker: &Self, role| {
            // This counts other calls' requests too, so a slow tool may seem quick. The watchdog then catches it.
            let requests = worker.requests.load(Ordering::Relaxed).wrapping_sub(requests_before);
            worker.habits.lock().entry(tool).or_default().note(began.elapsed(), requests, role);
        };
        if is_quick {
            let role = self.watchdog.run_on_reader(|| self.call_inline(&*runner, &frame));
            note(self, Some(role));
            return role;
        }
        let worker = Arc::clone(self);
        let answer = self.answer_to(frame.id);
        let on_outcome = Box::new(move |outcome: Outcome<'_>| {
            note(&worker, None);
            answer(outcome);
        });
        runner.start(job(frame, Twin::Sync), on_outcome);
        Role::Reader
    }

    fn answer_to(&self, id: u64) -> OnOutcome {
        let uplink = Arc::clone(&self.uplink);
        Box::new(move |outcome| match outcome {
            Ok(answer) => uplink.answer(id, answer),
            Err(ended) => uplink.answer(id, Answer::error(&ended.to_string())),
        })
    }

    fn stop(&self) -> ! {
        let toolkit = self.toolkit.lock().take();
        if let Some(Toolkit { runner, stopped }) = toolkit {
            drop(runner);
            stopped.wait(Instant::now() + Duration::from_secs(1));
        }
        std::process::exit(0)
    }
}

impl Inbox for Worker {
    /// A call on the reader reads its own answer, which spares two changes of thread. Any other frame could lead
    /// back into the plugin while that holds a lock, so it is left for a new reader.
    fn receive(&self, message: Message<'_>, on_answer: Option<OnAnswer>) {
        let Some(id) = self.uplink.send(message, on_answer) else { return };
        self.requests.fetch_add(1, Ordering::Relaxed);
        if !self.watchdog.check_in() {
            return;
        }
        // If the lock is taken, a new reader holds it while it waits for a frame, so do not wait for it.
        let answer = self.input.try_lock().and_then(|mut input| input.take_answer(id, PATIENCE));
        match answer {
            Some(frame) => self.uplink.deliver(&frame),
            None => self.watchdog.step_down(),
        }
    }
}

fn job(frame: Frame, twin: Twin) -> Job {
    let [tool, arguments, context] = frame.parts;
    let tool = String::from_utf8_lossy(&tool).into();
    Job { handle: frame.id, tool, arguments, context, twin, is_inline: false }
}
