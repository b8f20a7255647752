//! Lets `toolbay status --running` look into each host that watches a root.
//!
//! Each such host has a file in the user's data folder, with a lock that ends with its process. Beside it is its
//! report, which it writes anew when the folder's file `question` changes. So a host opens no socket, and
//! has no thread while nobody asks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use toolbay_root::{Error, Root};
use toolbay_system::locks::Mutex;
use toolbay_system::{entries_of, open_for_locking, private_folder};

use crate::call::{RouteTable, Snapshot, Target};
use crate::executor::PerProcess;
use crate::model::{CallActivity, HostActivity, Status, ToolkitActivity, next_handle, time_now};
use crate::toolkit::Instance;
use crate::watch::{Watch, Watcher};

/// The folder in the user's data folder in which running hosts report.
const RUNNING: &str = "running";
const QUESTION: &str = "question";
/// A host makes itself known only after this, so that a short command leaves nothing behind.
const DELAY: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(3);

/// Answers until it is dropped.
pub(crate) struct Reporter {
    stop: mpsc::Sender<()>,
    starting: Option<JoinHandle<Option<(Watcher, Presence)>>>,
}

/// A host's locked file, which is removed on drop.
struct Presence {
    file: PathBuf,
    all: Arc<Mutex<LockedFiles>>,
}

/// Those of this process. Where they can be, they are names of one file, which takes one descriptor.
type LockedFiles = BTreeMap<PathBuf, Arc<File>>;

impl Reporter {
    pub(crate) fn start(root: Root, routes: Arc<RouteTable>) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let started = time_now();
        let starting = std::thread::Builder::new().name("toolbay-report".to_owned()).spawn(move || {
            if stopped.recv_timeout(DELAY).is_ok() {
                return None;
            }
            let failed = |error: &Error| tracing::debug!("`toolbay status --running` will not show this host: {error}");
            report(&root, routes, started).inspect_err(failed).ok()
        })?;
        Ok(Self { stop, starting: Some(starting) })
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        // It may be this very thread, if it held the last reference to a toolkit that held the host.
        if let Some(thread) = self.starting.take().filter(|it| it.thread().id() != std::thread::current().id()) {
            drop(thread.join());
        }
    }
}

fn report(root: &Root, routes: Arc<RouteTable>, started: String) -> Result<(Watcher, Presence), Error> {
    let folder = root.record_in(RUNNING)?;
    let file = folder.join(format!("{}-{}.lock", std::process::id(), next_handle()));
    let presence = Presence::at(&file).map_err(Error::io("write", &file))?;
    let watch = Watch::new(Vec::new(), vec![folder.join(QUESTION)], None);
    let answer = move || {
        let question = fs::read_to_string(folder.join(QUESTION)).unwrap_or_default();
        let answer = serde_json::json!([question, describe(&routes.snapshot(), &started)]);
        let _ = fs::write(file.with_extension("json"), answer.to_string());
    };
    answer();
    Ok((watch.start(answer), presence))
}

impl Presence {
    fn at(file: &Path) -> io::Result<Self> {
        static ALL: PerProcess<Mutex<LockedFiles>> = PerProcess::new();
        private_folder(file.parent().unwrap_or(file))?;
        let all = ALL.get();
        let mut files = all.lock();
        let lock = match files.first_key_value() {
            Some((other, lock)) if fs::hard_link(other, file).is_ok() => Arc::clone(lock),
            _ => {
                let lock = open_for_locking(&file.with_extension("new"))?;
                // It is locked before it has the name by which others find it.
                lock.lock()?;
                fs::rename(file.with_extension("new"), file)?;
                Arc::new(lock)
            }
        };
        files.insert(file.to_owned(), lock);
        drop(files);
        Ok(Self { file: file.to_owned(), all })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.all.lock().remove(&self.file);
        forget(&self.file);
    }
}

fn forget(lock: &Path) {
    let _ = fs::remove_file(lock.with_extension("json"));
    let _ = fs::remove_file(lock);
}

fn describe(snapshot: &Snapshot, started: &str) -> HostActivity {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    HostActivity {
        pid: std::process::id(),
        program: program.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        started: started.to_owned(),
        is_silent: false,
        settings_fault: snapshot.catalog.settings_fault().map(str::to_owned),
        toolkits: snapshot
            .catalog
            .statuses()
            .iter()
            .map(|status| toolkit(status, instance_of(snapshot, status)))
            .collect(),
    }
}

fn instance_of<'a>(snapshot: &'a Snapshot, status: &Status) -> Option<&'a Instance> {
    let by_a_tool = status.tools.iter().find_map(|tool| match snapshot.targets.get(tool)? {
        Target::Route(route) if route.tool.toolkit() == status.name => Some(&*route.instance),
        _ => None,
    });
    by_a_tool.or_else(|| Some(&*snapshot.endpoints.get(&status.name)?.as_ref()?.instance))
}

fn toolkit(status: &Status, instance: Option<&Instance>) -> ToolkitActivity {
    let mut toolkit = ToolkitActivity {
        name: status.name.clone(),
        state: status.state.to_string(),
        version: status.version.clone(),
        cause: status.cause.clone(),
        diagnostics: status.diagnostics.clone(),
        ..ToolkitActivity::default()
    };
    let Some(instance) = instance else { return toolkit };
    toolkit.workers = instance.runner.workers();
    toolkit.last_error = instance.last_error.lock().clone();
    for call in instance.services.sender.running_calls() {
        let Some(tool) = &call.tool else { continue };
        let ms = call.deadline.began().elapsed().as_millis() as u64;
        toolkit.calls.push(CallActivity { tool: tool.name().to_owned(), user: call.context.user.clone(), ms });
    }
    toolkit.calls.sort_by_key(|call| std::cmp::Reverse(call.ms));
    toolkit
}

/// Asks each of this user's hosts that watches `root`.
pub fn running_hosts(root: &Root) -> Result<Vec<HostActivity>, Error> {
    let folder = root.record_in(RUNNING)?;
    // Later questions sort later, so the answer to another's does as well.
    let question = humantime::format_rfc3339_nanos(SystemTime::now()).to_string();
    let asked = private_folder(&folder).and_then(|()| fs::write(folder.join(QUESTION), &question));
    asked.map_err(Error::io("write in", &folder))?;
    let began = Instant::now();
    std::thread::sleep(DELAY + DELAY / 4);

    let mut hosts = Vec::new();
    for file in entries_of(&folder).into_iter().filter(|file| file.extension().is_some_and(|end| end == "lock")) {
        let mut last = None;
        while File::open(&file).is_ok_and(|lock| lock.try_lock_shared().is_err()) {
            let read = fs::read(file.with_extension("json")).ok().and_then(|json| serde_json::from_slice(&json).ok());
            let (answered, host): (String, HostActivity) = read.unwrap_or_default();
            if answered >= question || began.elapsed() > PATIENCE {
                last = Some(HostActivity { is_silent: answered < question, ..host });
                break;
            }
            std::thread::sleep(DELAY / 10);
        }
        match last {
            Some(host) => hosts.push(host),
            None => forget(&file),
        }
    }
    hosts.sort_by(|one, other| (&one.started, one.pid).cmp(&(&other.started, other.pid)));
    Ok(hosts)
}
