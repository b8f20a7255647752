//! One run of a worker, as the host sees it.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};

use toolbay_abi::Answer;

use super::channel::Channel;
use super::frame::{self, Kind, LOADING};
use super::system::Child;
use super::{FLAG, Launch, Plan};
use crate::backend::{Done, Inbox, Job, Phase, StopSignal, Twin, WORKER_ENDED};
use crate::runtime::lock;
use crate::settings::Secrets;
use toolbay_schema::suggest::shorten;

pub(super) struct Process {
    channel: Arc<Channel>,
    state: Mutex<State>,
    inbox: OnceLock<Arc<dyn Inbox>>,
    patience: Duration,
    pub(super) gone: StopSignal,
}

#[derive(Default)]
struct State {
    waiting: HashMap<u64, Done>,
    work_announced: Option<Instant>,
    /// Set when the host ends it, which is no crash.
    killed_for: Option<&'static str>,
    ended: Option<String>,
    on_crash: Option<Report>,
}

type Report = Box<dyn FnOnce(&str) + Send>;

/// Why a worker did not load its plugin.
pub(super) struct Failed {
    pub(super) cause: String,
    /// It died or hung, rather than answer with an error.
    pub(super) is_crash: bool,
}

impl From<String> for Failed {
    fn from(cause: String) -> Self {
        Self { cause, is_crash: false }
    }
}

/// Ends its worker on drop, unless that has stopped by itself.
pub(super) struct Owned(pub(super) Arc<Process>);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.kill("was stopped");
    }
}

impl Process {
    /// Starts a worker and has it load the plugin. Returns the JSON of its settings schema too.
    pub(super) fn open(launch: &Launch, is_quiet: bool) -> Result<(Owned, Vec<u8>), Failed> {
        let sandbox = launch.sandbox.as_ref().map(|grants| grants()).transpose()?;
        let (program, plan) = (
            launch.program()?,
            Plan {
                library: launch.library.clone(),
                plugin: launch.plugin.clone(),
                max_memory: launch.max_memory,
                sandbox,
            },
        );
        let mut command = Command::new(&program);
        // The last argument is for people who read a list of processes.
        command.arg(FLAG).arg(&launch.library);
        if let Some(grants) = &plan.sandbox {
            command.env_clear().envs(grants.environment());
        }
        let secrets = (!is_quiet).then(|| launch.secrets.clone());
        let process = Self::spawn(command, launch, secrets)
            .map_err(|error| format!("cannot start the worker {}: {error}", program.display()))?;
        let plan = serde_json::to_vec(&plan).map_err(|error| format!("cannot tell a worker of it: {error}"))?;
        let schema = process.0.load(Kind::Open, &plan)?;
        Ok((process, schema))
    }

    /// Returns the JSON of the toolkit's definitions.
    pub(super) fn create(&self, setup: &[u8], inbox: Option<Arc<dyn Inbox>>) -> Result<Vec<u8>, Failed> {
        inbox.into_iter().for_each(|inbox| drop(self.inbox.set(inbox)));
        self.load(Kind::Create, setup)
    }

    fn spawn(mut command: Command, launch: &Launch, secrets: Option<Secrets>) -> io::Result<Owned> {
        let (output, their_output) = io::pipe()?;
        command.stderr(their_output);
        let (channel, patience) = (Channel::new(Child::spawn(command, launch.max_memory)?), launch.patience);
        let (state, inbox, gone) = (Mutex::default(), OnceLock::new(), StopSignal::default());
        let process = Owned(Arc::new(Self { channel, state, inbox, patience, gone }));
        let (thread, reading) =
            (|name: &str| std::thread::Builder::new().name(name.to_owned()), Arc::clone(&process.0));
        let (sender, last_words) = mpsc::channel();
        thread("toolbay-output").spawn(move || sender.send(pass_on(output, secrets.as_ref())))?;
        thread("toolbay-worker").spawn(move || {
            let broke_protocol = reading.read_frames().kind() == io::ErrorKind::InvalidData;
            reading.bury(broke_protocol, &last_words);
        })?;
        Ok(process)
    }

    fn load(&self, kind: Kind, json: &[u8]) -> Result<Vec<u8>, Failed> {
        let (sender, answered) = mpsc::channel();
        let done = move |answer: Answer<'_>| {
            let failed = |cause: String| match answer.status {
                WORKER_ENDED => Failed { cause: format!("its worker {cause} while loading"), is_crash: true },
                _ => cause.into(),
            };
            let _ = sender.send(answer.result().map(<[u8]>::to_vec).map_err(failed));
        };
        self.ask(kind, LOADING, [&[], json, &[]], Box::new(done));
        let late = || Failed {
            cause: format!("it did not load within {}", humantime::format_duration(self.patience)),
            is_crash: true,
        };
        answered.recv_timeout(self.patience).unwrap_or_else(|_| Err(late())).inspect_err(|_| {
            // What it printed may explain the failure, and a command exits right after this.
            self.kill("was stopped");
            self.gone.wait(Instant::now() + Duration::from_secs(2));
        })
    }

    pub(super) fn call(&self, job: &Job, twin: Twin, done: Done) {
        let kind = match twin {
            Twin::Sync if job.is_inline => Kind::CallInline,
            Twin::Sync => Kind::CallSync,
            Twin::Async => Kind::CallAsync,
        };
        self.ask(kind, job.handle, job.parts(), done);
    }

    fn ask(&self, kind: Kind, id: u64, parts: [&[u8]; 3], done: Done) {
        if !frame::fits(parts) {
            return done(Answer::error("The call is too large to hand to a worker."));
        }
        let mut state = lock(&self.state);
        if let Some(how) = state.ended.clone() {
            drop(state);
            return done(Answer::new(WORKER_ENDED, how.as_bytes(), &[]));
        }
        state.waiting.insert(id, done);
        if state.work_announced.is_none_or(|last| last.elapsed() > Duration::from_millis(500)) {
            state.work_announced = Some(Instant::now());
            self.channel.child.expect_work();
        }
        // Sent under the lock, so that a cancellation cannot overtake its call.
        self.channel.send(frame::encode(kind, 0, id, parts));
    }

    pub(super) fn tell(&self, kind: Kind, id: u64) {
        self.channel.send(frame::encode(kind, 0, id, [&[]; 3]));
    }

    pub(super) fn is_running(&self, handle: u64) -> bool {
        lock(&self.state).waiting.contains_key(&handle)
    }

    /// Whether it may still take calls.
    pub(super) fn is_alive(&self) -> bool {
        let state = lock(&self.state);
        state.ended.is_none() && state.killed_for.is_none()
    }

    /// `report` runs if it dies by itself, before its calls are failed.
    pub(super) fn on_crash(&self, report: impl FnOnce(&str) + Send + 'static) {
        lock(&self.state).on_crash = Some(Box::new(report));
    }

    /// Lets the toolkit clean up. The worker then exits.
    pub(super) fn stop(&self) {
        lock(&self.state).on_crash = None;
        self.tell(Kind::Stop, 0);
    }

    pub(super) fn kill(&self, how: &'static str) {
        lock(&self.state).killed_for.get_or_insert(how);
        self.channel.child.cut();
    }

    fn read_frames(&self) -> io::Error {
        let mut input = BufReader::with_capacity(64 << 10, self.channel.child.output());
        loop {
            let frame = match frame::read(&mut input) {
                Ok(frame) => frame,
                Err(error) => return error,
            };
            let ([name, json, bytes], id) = (&frame.parts, frame.id);
            match frame.kind {
                Kind::Answer => {
                    let Some(done) = lock(&self.state).waiting.remove(&id) else {
                        return io::ErrorKind::InvalidData.into();
                    };
                    let status = if frame.status == WORKER_ENDED { toolbay_abi::tables::ERROR } else { frame.status };
                    done(Answer::new(status, json, bytes));
                }
                Kind::Request => {
                    let channel = Arc::clone(&self.channel);
                    let answer = move |answer: Answer<'_>| {
                        channel.send(frame::encode(Kind::Answer, answer.status, id, [&[], answer.json, answer.bytes]))
                    };
                    let done = (id != 0).then(|| Box::new(answer) as Done);
                    // An app's listener may panic, which must not end this thread.
                    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| match self.inbox.get() {
                        Some(inbox) => inbox.receive(name, json, bytes, done),
                        None => {
                            done.into_iter().for_each(|done| done(Answer::error("the toolkit is only being tried")))
                        }
                    }));
                }
                _ => return io::ErrorKind::InvalidData.into(),
            }
        }
    }

    /// Waits until nothing of the worker is left, and fails its calls with the cause.
    fn bury(&self, broke_protocol: bool, last_words: &mpsc::Receiver<String>) {
        let report = self.channel.child.reap();
        let said = last_words.recv_timeout(Duration::from_millis(500)).unwrap_or_default();
        let said = if said.is_empty() { said } else { format!(" (its last output: {said})") };

        let mut state = lock(&self.state);
        let how = match state.killed_for {
            Some(how) => how.to_owned(),
            None if broke_protocol => "sent bytes that are no valid message, and was ended".to_owned(),
            None => format!("{}{said}", report.as_deref().unwrap_or("ended without a word")),
        };
        let (waiting, on_crash) =
            (std::mem::take(&mut state.waiting), state.on_crash.take().filter(|_| state.killed_for.is_none()));
        // Reported while it still counts as alive, so that no restart comes before its back-off.
        drop(state);
        on_crash.into_iter().for_each(|report| report(&how));
        let late = {
            let mut state = lock(&self.state);
            state.ended = Some(how.clone());
            std::mem::take(&mut state.waiting)
        };
        self.gone.set(Phase::Stopped);
        waiting
            .into_values()
            .chain(late.into_values())
            .for_each(|done| done(Answer::new(WORKER_ENDED, how.as_bytes(), &[])));
    }
}

/// Copies a worker's output to standard error, made safe, unless there are no `secrets` to do it with.
/// Returns its last line.
fn pass_on(output: PipeReader, secrets: Option<&Secrets>) -> String {
    let (mut output, mut line, mut last) = (BufReader::new(output), Vec::new(), String::new());
    while (&mut output).take(1 << 20).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
        let mut text = String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned();
        secrets.inspect(|secrets| secrets.hide(&mut text));
        let text = text.trim_end().replace(|c: char| c.is_control() && c != '\t', " ");
        if secrets.is_some() {
            let _ = writeln!(io::stderr(), "{text}");
        }
        if !text.is_empty() && !text.starts_with("note: ") {
            last = text;
        }
    }
    shorten(&last, 200)
}
