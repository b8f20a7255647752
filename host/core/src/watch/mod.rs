//! Reloads a host when its files change. Between changes its thread sleeps.
//!
//! `interest` works out which folders to watch, and which of their events matter.

pub(crate) mod interest;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use self::interest::Interest;
use crate::host::Shared;
use crate::load::discover::{self, Found};
use crate::os::{self, Stamp};
use crate::registry::Sources;
use crate::runtime::{STACK, lock};

/// A save is several events, and some tools remove a file just before they write it again.
const QUIET: Duration = Duration::from_millis(40);
/// A file that keeps changing must not hold the others back.
const LONGEST_WAIT: Duration = Duration::from_millis(150);
const POLL: Duration = Duration::from_secs(1);

enum Signal {
    Changed,
    Stop,
}

/// Stops watching on drop.
pub(crate) struct Watcher {
    signals: Sender<Signal>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    pub(crate) fn start(host: Arc<Shared>, sources: Arc<Sources>, poll: Option<Duration>) -> std::io::Result<Self> {
        let (signals, received) = mpsc::channel();
        let mut watching =
            Watching { sources, poll, signals: signals.clone(), events: None, interest: Arc::default(), seen: None };
        watching.renew();
        let thread =
            std::thread::Builder::new().name("toolbay-watch".to_owned()).stack_size(STACK).spawn(move || {
                while watching.wait(&received) {
                    if watching.renew() {
                        // A fault is logged, and shown in the catalog.
                        let _ = host.reload();
                    }
                }
            })?;
        Ok(Self { signals, thread: Some(thread) })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.signals.send(Signal::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Watching {
    sources: Arc<Sources>,
    /// Set where there are no events.
    poll: Option<Duration>,
    signals: Sender<Signal>,
    events: Option<RecommendedWatcher>,
    interest: Arc<Mutex<Interest>>,
    /// The plugins and the settings files, as they were last time.
    seen: Option<(Vec<Found>, Vec<Option<Stamp>>)>,
}

impl Watching {
    /// Returns when it is time to look again; false to stop.
    fn wait(&self, signals: &Receiver<Signal>) -> bool {
        let mut signal = signals.recv_timeout(self.poll.unwrap_or(Duration::MAX));
        let began = Instant::now();
        while matches!(signal, Ok(Signal::Changed)) && began.elapsed() < LONGEST_WAIT {
            signal = signals.recv_timeout(QUIET);
        }
        !matches!(signal, Ok(Signal::Stop) | Err(RecvTimeoutError::Disconnected))
    }

    /// Watches what there is now, since folders and links come and go. True if a file has changed.
    fn renew(&mut self) -> bool {
        let Sources { root, uses_root, folders, .. } = &*Arc::clone(&self.sources);
        let files = if *uses_root {
            vec![root.settings(), root.variables(), crate::installed::Paths::of(root).lock]
        } else {
            Vec::new()
        };
        if self.poll.is_none() {
            let interest = Interest::of(folders, &files);
            if let Err(cause) = self.subscribe(interest) {
                tracing::warn!("looking for changes once a second, as there are no file events: {cause}");
                (self.events, self.poll) = (None, Some(POLL));
            } else if *lock(&self.interest) != Interest::of(folders, &files) {
                // A folder appeared before its parent was watched.
                let _ = self.signals.send(Signal::Changed);
            }
        }
        let stamps = files.iter().map(|file| file.metadata().ok().as_ref().map(Stamp::of)).collect();
        let now = Some((discover::scan(folders), stamps));
        std::mem::replace(&mut self.seen, now) != self.seen
    }

    fn subscribe(&mut self, interest: Interest) -> Result<(), String> {
        let before = std::mem::replace(&mut *lock(&self.interest), interest.clone());
        let events = match &mut self.events {
            Some(events) => events,
            None => {
                let (interest, signals) = (Arc::clone(&self.interest), self.signals.clone());
                let handle = move |event: notify::Result<notify::Event>| {
                    if event.map_or(true, |event| {
                        event.need_rescan() || event.paths.iter().any(|path| lock(&interest).covers(path))
                    }) {
                        let _ = signals.send(Signal::Changed);
                    }
                };
                let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
                self.events.insert(RecommendedWatcher::new(handle, config).map_err(|error| error.to_string())?)
            }
        };
        // A path may name another folder than it did, so none of the old watches is kept.
        before.folders().for_each(|folder| drop(events.unwatch(folder)));
        for folder in interest.folders() {
            if os::lacks_file_events(folder) {
                return Err(format!("{} is on a network file system", folder.display()));
            }
            match events.watch(folder, RecursiveMode::NonRecursive) {
                Err(error) if folder.is_dir() => return Err(error.to_string()),
                Err(_) => drop(self.signals.send(Signal::Changed)),
                Ok(()) => {}
            }
        }
        Ok(())
    }
}
