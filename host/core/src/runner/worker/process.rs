//! One worker, as the host sees it: what it owes answers to, and how it ended.

use std::collections::HashSet;
use std::convert::Infallible;
use std::io::{self, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use toolbay_abi::Answer;
use toolbay_abi::host::{Inbox, OnAnswer};
use toolbay_root::Secrets;
use toolbay_root::log::ToolkitLog;
use toolbay_sandbox::{Denial, Report, Snapshot};
use toolbay_system::locks::Mutex;

use super::channel::Channel;
use super::child::Child;
use super::frame::{self, Frame, Kind, LOADING, NO_ANSWER};
use super::output::{self, Output};
use crate::executor::{Executor, may_block};
use crate::os;
use crate::runner::interface::OnOutcome;
use crate::runner::{AliveGuard, AliveWatch, Denied, DeniedSlot, WorkerEnded};

/// How often, at most, the process is told that work is coming.
const ANNOUNCE_WORK_EVERY: Duration = Duration::from_millis(500);

/// So many of a worker's latest denials are kept for its calls.
const MOST_DENIALS: usize = 200;

/// A frame that wants an answer.
pub(super) struct Request {
    pub(super) id: u64,
    pub(super) kind: Kind,
    pub(super) frame: Vec<u8>,
    pub(super) on_outcome: OnOutcome,
    pub(super) denied: Option<DeniedSlot>,
}

pub(super) struct Process {
    channel: Arc<Channel>,
    state: Mutex<State>,
    /// Unset for a worker that only tries its plugin.
    pub(super) inbox: OnceLock<Arc<dyn Inbox>>,
    /// Unset unless it is sandboxed.
    pub(super) confinement: OnceLock<Arc<Report>>,
    pub(super) gone: AliveWatch,
}

#[derive(Default)]
struct State {
    waiting: foldhash::HashMap<u64, (OnOutcome, Option<DeniedSlot>)>,
    /// What the sandbox has refused since the worker was last idle.
    denials: Vec<Denial>,
    /// Whether two pieces of work have run at once since then.
    is_shared: bool,
    /// The calls that went on after they were cancelled. A worker with one takes no more work.
    stuck: HashSet<u64>,
    /// The files for which its sandbox was made.
    snapshot: Option<Snapshot>,
    /// Set once those have changed. It then takes no more work either.
    is_outdated: bool,
    work_announced: Option<Instant>,
    /// How many pieces of work it has been given and has answered.
    activity: u64,
    /// Set when the host ends it, which is no crash.
    killed_for: Option<&'static str>,
    ended: Option<WorkerEnded>,
    on_crash: Option<OnCrash>,
}

impl State {
    fn takes_no_more(&self) -> bool {
        self.is_outdated || !self.stuck.is_empty()
    }
}

type OnCrash = Box<dyn FnOnce(&str) + Send>;

/// Ends its worker on drop, unless that has stopped by itself.
pub(super) struct OwnedProcess(pub(super) Arc<Process>);

impl std::ops::Deref for OwnedProcess {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.0
    }
}

impl Drop for OwnedProcess {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Process {
    pub(super) fn spawn(
        mut command: Command,
        max_memory: Option<usize>,
        snapshot: Option<Snapshot>,
        output: Output,
        secrets: Secrets,
        log: ToolkitLog,
        executor: Executor,
    ) -> io::Result<OwnedProcess> {
        let (printed, their_output) = io::pipe()?;
        os::keep_descriptors_free(&their_output);
        command.stderr(their_output);
        let channel = Channel::new(Child::spawn(command, max_memory)?, executor);
        let running = AliveGuard::default();
        let state = Mutex::new(State { snapshot, ..State::default() });
        let (inbox, confinement) = Default::default();
        let process = Arc::new(Self { channel, state, inbox, confinement, gone: running.watch() });
        let owned = OwnedProcess(Arc::clone(&process));

        let (sender, last_line) = mpsc::channel();
        let pass_on = move || sender.send(output::pass_on(printed, output, &secrets, &log));
        thread::Builder::new().name("toolbay-output".to_owned()).spawn(pass_on)?;
        thread::Builder::new().name("toolbay-worker".to_owned()).spawn(move || {
            let Err(error) = process.read_frames();
            let ended = process.reap(&error, &last_line);
            process.report_end(ended, running);
        })?;
        Ok(owned)
    }

    pub(super) fn id(&self) -> u32 {
        self.channel.child.id()
    }

    /// Gives the request back, unsent, if this worker takes no more work.
    pub(super) fn submit(&self, request: Request) -> Result<(), Request> {
        let mut state = self.state.lock();
        if state.ended.is_some() || state.killed_for.is_some() || state.takes_no_more() {
            return Err(request);
        }
        // The steps of loading share their denials, as an early one may be why a later step fails.
        if state.waiting.is_empty() && request.id != LOADING && self.confinement.get().is_some() {
            self.channel.child.denials();
            state.denials.clear();
        }
        state.activity += 1;
        state.is_shared = !state.waiting.is_empty();
        state.waiting.insert(request.id, (request.on_outcome, request.denied));
        if state.work_announced.is_none_or(|last| last.elapsed() > ANNOUNCE_WORK_EVERY) {
            state.work_announced = Some(Instant::now());
            self.channel.child.expect_work();
        }
        // Sent under the lock, so that a cancellation cannot overtake its call.
        self.channel.send(request.frame);
        Ok(())
    }

    /// If its sandbox no longer fits the files, it takes no more work, and stops once its calls have ended.
    pub(super) fn retire_if_outdated(&self) {
        let Some(confinement) = self.confinement.get() else { return };
        let mut state = self.state.lock();
        if !state.is_outdated && state.snapshot.as_ref().is_some_and(|snapshot| !confinement.fits(snapshot)) {
            state.is_outdated = true;
            state.on_crash = None;
            self.end_if_drained(&mut state);
        }
    }

    /// Stops it if it has done nothing since `seen` was last set here. Returns whether it takes no more work.
    pub(super) fn retire_if_idle(&self, seen: &mut u64) -> bool {
        let mut state = self.state.lock();
        let was_idle = std::mem::replace(seen, state.activity) == state.activity && state.waiting.is_empty();
        if was_idle && !state.is_outdated {
            state.is_outdated = true;
            state.on_crash = None;
            self.end_if_drained(&mut state);
        }
        was_idle
    }

    pub(super) fn is_running(&self, handle: u64) -> bool {
        self.state.lock().waiting.contains_key(&handle)
    }

    /// Whether anything but `handle` and the stuck calls waits for it.
    pub(super) fn has_healthy_work_beside(&self, handle: u64) -> bool {
        let state = self.state.lock();
        state.waiting.keys().any(|id| *id != handle && !state.stuck.contains(id))
    }

    /// Whether it is alive only for its healthy calls to end.
    pub(super) fn is_draining(&self) -> bool {
        let state = self.state.lock();
        state.takes_no_more() && !state.waiting.is_empty() && state.killed_for.is_none() && state.ended.is_none()
    }

    pub(super) fn ended(&self) -> Option<WorkerEnded> {
        self.state.lock().ended.clone()
    }

    pub(super) fn cancel(&self, handle: u64) {
        self.channel.send(frame::encode(Kind::Cancel, 0, handle, [&[]; 3]));
    }

    /// If the call still runs, the worker takes no more work, and is killed once only such calls are left.
    pub(super) fn mark_stuck(&self, handle: u64) {
        let mut state = self.state.lock();
        if state.waiting.contains_key(&handle) {
            state.stuck.insert(handle);
            self.end_if_drained(&mut state);
        }
    }

    /// A worker that takes no more work stops once its calls have ended, or is killed if only stuck ones are left.
    fn end_if_drained(&self, state: &mut State) {
        if state.is_outdated && state.waiting.is_empty() {
            self.channel.send(frame::encode(Kind::Stop, 0, 0, [&[]; 3]));
        } else if state.takes_no_more() && state.waiting.keys().all(|id| state.stuck.contains(id)) {
            self.kill_for(state, KILLED_FOR_STUCK_CALL);
        }
    }

    /// If the call still runs, kills the worker with whatever else it is doing.
    pub(super) fn kill_if_running(&self, handle: u64) {
        let mut state = self.state.lock();
        if state.waiting.contains_key(&handle) {
            self.kill_for(&mut state, KILLED_FOR_STUCK_CALL);
        }
    }

    pub(super) fn kill(&self) {
        self.kill_for(&mut self.state.lock(), "was stopped");
    }

    fn kill_for(&self, state: &mut State, reason: &'static str) {
        state.killed_for.get_or_insert(reason);
        self.channel.child.disconnect();
    }

    /// Lets the toolkit clean up. The worker then exits.
    pub(super) fn stop(&self) {
        self.state.lock().on_crash = None;
        self.channel.send(frame::encode(Kind::Stop, 0, 0, [&[]; 3]));
    }

    /// `report` runs if it dies by itself, before its calls are failed.
    pub(super) fn on_crash(&self, report: impl FnOnce(&str) + Send + 'static) {
        self.state.lock().on_crash = Some(Box::new(report));
    }

    /// Handles each frame, until one is wrong or cannot be read.
    fn read_frames(&self) -> io::Result<Infallible> {
        let mut input = BufReader::with_capacity(64 << 10, self.channel.child.output());
        loop {
            self.handle(&frame::read(&mut input)?)?;
        }
    }

    /// `InvalidData` means that the worker broke the protocol.
    fn handle(&self, frame: &Frame) -> io::Result<()> {
        match frame.kind {
            Kind::Message => self.receive(frame),
            Kind::Answer => {
                let mut state = self.state.lock();
                let (on_outcome, denied) = state.waiting.remove(&frame.id).ok_or(io::ErrorKind::InvalidData)?;
                state.activity += 1;
                self.tell_denials(&mut state, denied.as_ref());
                // A stuck call has ended after all, so its toolkit can be destroyed as any other.
                if state.stuck.remove(&frame.id) {
                    state.is_outdated = true;
                    state.on_crash = None;
                }
                self.end_if_drained(&mut state);
                drop(state);
                on_outcome(Ok(frame.answer()));
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        }
        Ok(())
    }

    fn tell_denials(&self, state: &mut State, slot: Option<&DeniedSlot>) {
        let Some(slot) = slot else { return };
        for denial in self.channel.child.denials() {
            if !state.denials.contains(&denial) {
                state.denials.drain(..state.denials.len().saturating_sub(MOST_DENIALS));
                state.denials.push(denial);
            }
        }
        if !state.denials.is_empty() {
            slot.get_or_init(|| Denied { denials: state.denials.clone(), is_shared: state.is_shared });
        }
    }

    pub(super) fn tell_keeper(&self, json: &[u8]) {
        self.channel.child.tell_keeper(&frame::encode(Kind::Start, 0, LOADING, [&[], json, &[]]));
    }

    fn receive(&self, frame: &Frame) {
        let mut on_answer: Option<OnAnswer> = None;
        if frame.id != NO_ANSWER {
            let reply = PendingReply { channel: Some(Arc::clone(&self.channel)), id: frame.id };
            on_answer = Some(Box::new(move |answer| reply.give(answer)));
        }
        if let Some(inbox) = self.inbox.get() {
            // An app's listener may panic, which must not end this thread.
            let _ = catch_unwind(AssertUnwindSafe(|| inbox.receive(frame.message(), on_answer)));
        } else if let Some(on_answer) = on_answer {
            on_answer(Answer::error("the toolkit is only being tried"));
        }
    }

    /// Waits until nothing of the worker is left, and works out how it ended.
    fn reap(&self, read_error: &io::Error, last_line: &mpsc::Receiver<String>) -> WorkerEnded {
        let report = self.channel.child.reap();
        let last_line = last_line.recv_timeout(Duration::from_millis(500)).unwrap_or_default();
        if let Some(how) = self.state.lock().killed_for {
            return WorkerEnded { how: how.to_owned() };
        }
        if read_error.kind() == io::ErrorKind::InvalidData {
            return WorkerEnded { how: "sent bytes that are no valid message, and was ended".to_owned() };
        }
        let mut how = report.unwrap_or_else(|| "ended without a word".to_owned());
        if !last_line.is_empty() {
            how += &format!(" (its last output: {last_line})");
        }
        WorkerEnded { how }
    }

    /// Reports a crash, and fails all that still waits.
    fn report_end(&self, ended: WorkerEnded, running: AliveGuard) {
        let mut state = self.state.lock();
        let on_crash = state.on_crash.take();
        let is_crash = state.killed_for.is_none();
        drop(state);
        // Reported while it still counts as alive, so that no restart comes before its back-off.
        if is_crash && let Some(on_crash) = on_crash {
            on_crash(&ended.how);
        }

        let mut state = self.state.lock();
        state.ended = Some(ended.clone());
        let waiting = std::mem::take(&mut state.waiting);
        for (_, denied) in waiting.values() {
            self.tell_denials(&mut state, denied.as_ref());
        }
        drop(state);
        drop(running);
        for (on_outcome, _) in waiting.into_values() {
            on_outcome(Err(ended.clone()));
        }
    }
}

const KILLED_FOR_STUCK_CALL: &str = "was killed, because a call that had timed out or been cancelled did not stop";

/// A worker's message gets an answer even if its service panics, or drops it.
struct PendingReply {
    /// `None` once it is given.
    channel: Option<Arc<Channel>>,
    id: u64,
}

impl PendingReply {
    fn give(mut self, answer: Answer<'_>) {
        if let Some(channel) = self.channel.take() {
            let frame = frame::encode_answer(self.id, answer);
            if may_block() { channel.send_in_turn(frame) } else { channel.send(frame) }
        }
    }
}

impl Drop for PendingReply {
    fn drop(&mut self) {
        if let Some(channel) = self.channel.take() {
            channel.send(frame::encode_answer(self.id, Answer::error("the host gave no answer")));
        }
    }
}
