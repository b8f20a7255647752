//! Looks again after file events, or polls where there are none.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use toolbay_root::plugin::discover::{self, Found};
use toolbay_system::Stamp;
use toolbay_system::locks::{Condvar, Mutex};

use super::events::Subscription;
use super::interest::Interest;
use crate::executor::plugin_thread;

/// A save is several events, and some tools remove a file just before they write it again.
const QUIET: Duration = Duration::from_millis(40);
/// A file that keeps changing must not hold the others back.
const LONGEST_WAIT: Duration = Duration::from_millis(150);
const POLL: Duration = Duration::from_secs(1);

/// Notes changes from the moment that it is made.
pub(crate) struct Watch {
    /// The plugins folders.
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
    /// Set where there are no events.
    poll: Option<Duration>,
    signals: Arc<Signals>,
    events: Option<Subscription>,
    seen: Seen,
}

/// The plugins and the files, as they were at the last look.
#[derive(Default, PartialEq)]
struct Seen {
    plugins: Vec<Found>,
    files: Vec<Option<Stamp>>,
}

/// A watch that has been started. It has a thread only while it polls, or has a change to look at.
struct Started {
    watch: Watch,
    look_again: Box<dyn Fn() + Send>,
}

#[derive(Default)]
struct Signals {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    has_a_change: bool,
    is_stopped: bool,
    /// Where the watch is while no thread has it.
    at_rest: Option<Started>,
    taken_by: Option<ThreadId>,
}

/// Stops watching on drop, and waits for a look that has begun.
pub(crate) struct Watcher(Arc<Signals>);

impl Watch {
    /// With `poll`, it looks at that interval, and asks for no events.
    pub(crate) fn new(folders: Vec<PathBuf>, files: Vec<PathBuf>, poll: Option<Duration>) -> Self {
        let mut watch = Self { folders, files, poll, signals: Arc::default(), events: None, seen: Seen::default() };
        watch.renew();
        watch.seen = watch.look();
        watch
    }

    /// Calls `look_again` after each change, on a thread where it may wait.
    pub(crate) fn start(self, look_again: impl Fn() + Send + 'static) -> Watcher {
        let signals = Arc::clone(&self.signals);
        let polls = self.poll.is_some();
        let mut state = signals.state.lock();
        state.at_rest = Some(Started { watch: self, look_again: Box::new(look_again) });
        if polls || state.has_a_change {
            state.has_a_change &= signals.start_a_thread();
        }
        drop(state);
        Watcher(signals)
    }

    fn look(&self) -> Seen {
        let stamp = |file: &PathBuf| Some(Stamp::of(&file.metadata().ok()?));
        Seen { plugins: discover::scan(&self.folders), files: self.files.iter().map(stamp).collect() }
    }

    /// Watches what there is now, since folders and links come and go.
    fn renew(&mut self) {
        if self.poll.is_some() {
            return;
        }
        let interest = Interest::of(&self.folders, &self.files);
        let signals = Arc::downgrade(&self.signals);
        match Subscription::new(interest.clone(), Arc::new(move || Signals::note_a_change(&signals))) {
            Ok(subscription) => self.events = Some(subscription),
            Err(cause) => {
                tracing::warn!("looking for changes once a second, as there are no file events: {cause}");
                self.events = None;
                self.poll = Some(POLL);
            }
        }
        // A folder may have appeared before its parent was watched.
        if interest != Interest::of(&self.folders, &self.files) {
            self.signals.state.lock().has_a_change = true;
        }
    }
}

impl Signals {
    fn note_a_change(signals: &Weak<Self>) {
        let Some(signals) = signals.upgrade() else { return };
        let mut state = signals.state.lock();
        let is_the_first = !std::mem::replace(&mut state.has_a_change, true);
        if is_the_first && state.at_rest.is_some() {
            state.has_a_change = signals.start_a_thread();
        }
        signals.changed.notify_all();
    }

    /// Returns false if the system refuses one. The next change then tries again.
    fn start_a_thread(self: &Arc<Self>) -> bool {
        let signals = Arc::clone(self);
        let thread = plugin_thread("toolbay-watch").spawn(move || signals.work());
        thread.inspect_err(|error| tracing::error!("cannot start a thread to look at a change: {error}")).is_ok()
    }

    /// Takes the watch, looks until no change is left, and puts it back.
    fn work(&self) {
        let mut state = self.state.lock();
        let Some(mut started) = state.at_rest.take() else { return };
        state.taken_by = Some(thread::current().id());
        while !state.is_stopped && (state.has_a_change || started.watch.poll.is_some()) {
            if let Some(interval) = started.watch.poll {
                state = self.changed.wait_timeout(state, interval);
            }
            let began = Instant::now();
            while std::mem::take(&mut state.has_a_change) && began.elapsed() < LONGEST_WAIT && !state.is_stopped {
                state = self.changed.wait_timeout(state, QUIET);
            }
            if !state.is_stopped {
                drop(state);
                // After a panic too, the watch must come back for its owner to stop it.
                let _ = catch_unwind(AssertUnwindSafe(|| started.look()));
                state = self.state.lock();
            }
        }
        if state.is_stopped {
            drop(state);
            drop(started);
            state = self.state.lock();
        } else {
            state.at_rest = Some(started);
        }
        state.taken_by = None;
        self.changed.notify_all();
    }
}

impl Started {
    fn look(&mut self) {
        self.watch.renew();
        let now = self.watch.look();
        if now != self.watch.seen {
            self.watch.seen = now;
            (self.look_again)();
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.is_stopped = true;
        self.0.changed.notify_all();
        // It may be this very thread, if a look held the last reference to a toolkit that held the host.
        state = self.0.changed.wait_while(state, |state| state.taken_by.is_some_and(|id| id != thread::current().id()));
        let started = state.at_rest.take();
        // Ending a subscription waits for the thread that reports events, which may need this lock.
        drop(state);
        drop(started);
    }
}
