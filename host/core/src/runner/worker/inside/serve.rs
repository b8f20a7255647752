//! The worker itself: a toolkit in this process, driven by frames in place of the call path.
//!
//! One thread reads the frames. It runs inline tools, and hands all that may wait to other threads.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use toolbay_abi::Answer;
use toolbay_abi::host::{Call, Inbox, Message, OnAnswer};
use toolbay_system::locks::Mutex;

use super::input::Input;
use super::uplink::Uplink;
use crate::executor::{Executor, plugin_thread};
use crate::load::open_plugin;
use crate::model::Twin;
use crate::os;
use crate::runner::interface::OnOutcome;
use crate::runner::worker::config::{FirstAnswer, WorkerConfig};
use crate::runner::worker::frame::{Frame, Kind, LOADING};
use crate::runner::{AliveGuard, AliveWatch, Factory, Job, NativeFactory, RunError, Runner};

thread_local! {
    static IS_IN_AN_INLINE_CALL: Cell<bool> = const { Cell::new(false) };
}

pub(super) type BeforeCall = Box<dyn FnMut() + Send>;

struct Worker {
    input: Mutex<Input>,
    uplink: Arc<Uplink>,
    factory: NativeFactory,
    /// Set from `Create` until the end.
    toolkit: Mutex<Option<Toolkit>>,
}

struct Toolkit {
    runner: Arc<dyn Runner>,
    stopped: AliveWatch,
}

/// Answers `Start`, loads the plugin, and serves. It returns only if it does not get that far;
/// otherwise the process ends when the host says so, or is gone.
pub(super) fn run(
    input: impl Read + Send + 'static,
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

    let worker = Arc::new(Worker { input: Mutex::new(input), uplink, factory, toolkit: Mutex::default() });
    worker.read_frames(before_call)?;
    worker.stop()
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
    /// Returns at a frame that asks for no work, such as `Stop`.
    fn read_frames(self: &Arc<Self>, mut before_call: Option<BeforeCall>) -> io::Result<()> {
        loop {
            let frame = self.input.lock().next().unwrap_or_else(|| host_is_gone());
            let runner = self.toolkit.lock().as_ref().map(|toolkit| Arc::clone(&toolkit.runner));
            if let Some(before_call) = &mut before_call
                && matches!(frame.kind, Kind::CallInline | Kind::CallSync | Kind::CallAsync)
            {
                before_call();
            }
            let id = frame.id;
            match (frame.kind, runner) {
                (Kind::Answer, _) => self.uplink.deliver(&frame),
                (Kind::Create, None) => self.on_a_new_thread(move |worker| worker.create(frame.json()))?,
                (Kind::Definitions, Some(runner)) => self.on_a_new_thread(move |worker| worker.define(&*runner, id))?,
                (Kind::CallInline, Some(runner)) => self.call_inline(&*runner, &frame),
                (Kind::CallSync, Some(runner)) => runner.start(job(frame, Twin::Sync), self.answer_to(id)),
                (Kind::CallAsync, Some(runner)) => runner.start(job(frame, Twin::Async), self.answer_to(id)),
                (Kind::Cancel, Some(runner)) => _ = runner.cancel(id),
                (Kind::Message, Some(runner)) => runner.send(id, frame.message(), self.answer_to(id)),
                _ => return Ok(()),
            }
        }
    }

    /// Not the pool's, so that a worker that is never called never starts one.
    fn on_a_new_thread(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) -> io::Result<()> {
        let worker = Arc::clone(self);
        plugin_thread("toolbay-start").spawn(move || work(&worker))?;
        Ok(())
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
        let send_answer = |answer: Answer<'_>| self.uplink.answer(frame.id, answer);
        IS_IN_AN_INLINE_CALL.set(true);
        let has_answered = runner.in_this_process().is_some_and(|toolkit| toolkit.execute(call, send_answer).is_ok());
        IS_IN_AN_INLINE_CALL.set(false);
        if !has_answered {
            send_answer(Answer::error(NativeFactory::NO_ANSWER));
        }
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
    fn receive(&self, message: Message<'_>, on_answer: Option<OnAnswer>) {
        let Some(id) = self.uplink.send(message, on_answer) else { return };
        // The tool may wait for the answer, and it is on the one thread that could read it.
        if IS_IN_AN_INLINE_CALL.get() {
            let answer = self.input.lock().answer_to(id).unwrap_or_else(|| host_is_gone());
            self.uplink.deliver(&answer);
        }
    }
}

fn host_is_gone() -> ! {
    std::process::exit(1)
}

fn job(frame: Frame, twin: Twin) -> Job {
    let [tool, arguments, context] = frame.parts;
    let tool = String::from_utf8_lossy(&tool).into();
    Job { handle: frame.id, tool, arguments, context, twin, is_inline: false, denied: None }
}
