//! The one source of file events in a process. Linux gives a user only 128 of them, and an app may have a host for each
//! of its customers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use toolbay_system::locks::Mutex;

use super::interest::Interest;
use crate::executor::PerProcess;
use crate::os;

/// Why there are no file events.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoEvents {
    #[error("{} is on a network file system", .0.display())]
    Remote(PathBuf),
    #[error(transparent)]
    Refused(#[from] notify::Error),
}

/// Hears of the changes that it is interested in, until it is dropped.
pub(super) struct Subscription {
    source: Arc<Source>,
    listener: Arc<Listener>,
}

struct Listener {
    interest: Interest,
    on_change: Arc<dyn Fn() + Send + Sync>,
}

/// By the folder or file that is watched for them.
type Listeners = HashMap<PathBuf, Vec<Arc<Listener>>>;

#[derive(Default)]
struct Source {
    /// Each of its methods waits for its thread, which needs `listeners`. So that lock is never held during one.
    watcher: Mutex<Option<RecommendedWatcher>>,
    listeners: Arc<Mutex<Listeners>>,
}

impl Subscription {
    /// `on_change` must not wait, as all hosts share the thread that calls it.
    pub(super) fn new(interest: Interest, on_change: Arc<dyn Fn() + Send + Sync>) -> Result<Self, NoEvents> {
        static SOURCE: PerProcess<Source> = PerProcess::new();
        let subscription = Self { source: SOURCE.get(), listener: Arc::new(Listener { interest, on_change }) };
        subscription.source.add(&subscription.listener)?;
        Ok(subscription)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.source.remove(&self.listener);
    }
}

impl Source {
    fn add(&self, listener: &Arc<Listener>) -> Result<(), NoEvents> {
        let mut watcher = self.watcher.lock();
        let watcher = match &mut *watcher {
            Some(watcher) => watcher,
            unset => unset.insert(start(Arc::clone(&self.listeners))?),
        };
        for folder in listener.interest.watched() {
            if os::lacks_file_events(folder) {
                return Err(NoEvents::Remote(folder.to_owned()));
            }
            self.listeners.lock().entry(folder.to_owned()).or_default().push(Arc::clone(listener));
            // Also if it is watched already, as the path may name another folder than it did.
            match watcher.watch(folder, RecursiveMode::NonRecursive) {
                Ok(()) => {}
                Err(error) if folder.exists() => return Err(error.into()),
                // It has just gone.
                Err(_) => (listener.on_change)(),
            }
        }
        Ok(())
    }

    fn remove(&self, listener: &Arc<Listener>) {
        let mut watcher = self.watcher.lock();
        let Some(watcher) = &mut *watcher else { return };
        for folder in listener.interest.watched() {
            let mut listeners = self.listeners.lock();
            let Some(of_the_folder) = listeners.get_mut(folder) else { continue };
            of_the_folder.retain(|other| !Arc::ptr_eq(other, listener));
            if of_the_folder.is_empty() {
                listeners.remove(folder);
                drop(listeners);
                let _ = watcher.unwatch(folder);
            }
        }
    }
}

fn start(listeners: Arc<Mutex<Listeners>>) -> notify::Result<RecommendedWatcher> {
    let on_event = move |event: notify::Result<notify::Event>| {
        let listeners = listeners.lock();
        match event {
            Ok(event) if !event.need_rescan() => event.paths.iter().for_each(|path| tell_of(path, &listeners)),
            // Events were lost.
            _ => listeners.values().flatten().for_each(|listener| (listener.on_change)()),
        }
    };
    RecommendedWatcher::new(on_event, notify::Config::default().with_event_kinds(EventKindMask::CORE))
}

/// An event is about what is watched itself, or about an entry of it.
fn tell_of(path: &Path, listeners: &Listeners) {
    for listener in path.ancestors().take(2).filter_map(|watched| listeners.get(watched)).flatten() {
        if listener.interest.covers(path) {
            (listener.on_change)();
        }
    }
}
