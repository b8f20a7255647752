//! Carries out, in the keeper, what a confined process may do but has no right to do by itself.
//!
//! seccomp stops the process at each such call. The broker copies the arguments once, resolves each path to a descriptor,
//! judges where that really is, and acts on the descriptor. So nothing that the process changes meanwhile matters.
//! Where it answers [`Reply::Continue`], the kernel runs the call after all, with whatever the arguments are by then.
//! That never grants anything, as Landlock still judges the call. Against a process that races it, it only fails to
//! hide a secret that appeared after the start.
//!
//! | Module | Does |
//! |---|---|
//! | `listener`, `task` | the kernel's side: requests and replies; a thread's memory and descriptors |
//! | `request` | reads a system call |
//! | `resolve` | finds what a path leads to |
//! | `rules`, `advice` | judge a path; say which grant would allow it |
//! | `opening`, `changes`, `sockets` | carry the requests out |
//! | `staged` | shows git its own version of the settings |

mod advice;
mod changes;
mod listener;
mod opening;
mod request;
mod resolve;
mod rules;
mod sockets;
mod staged;
mod task;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::io::Errno;
use rustix::process::Pid;

use self::listener::{Listener, Reply};
pub(super) use self::listener::{Powers, listen, probe};
pub(super) use self::request::RENAMEAT;
use self::request::Request;
use self::resolve::View;
pub(super) use self::rules::Rules;
pub(super) use self::staged::has_unstaged_settings;
use self::task::Task;
use crate::net::Routes;
use crate::{Denial, Event, Machine, Policy, Witness};

/// Requests that wait, as for a FIFO's other end, each take a thread. More fail.
const MOST_WAITING: usize = 64;

type Outcome = Result<Reply, Errno>;

/// What a broker works with, beside its policy.
pub(super) struct Surroundings {
    pub(super) machine: Machine,
    /// The process's temporary folder, if that is no mount.
    pub(super) temporary: Option<PathBuf>,
    pub(super) answers_stat: bool,
    pub(super) routes: Option<Arc<Routes>>,
    pub(super) lock: Option<PathBuf>,
    pub(super) witness: Witness,
}

/// Serves one confined process, and all that it starts.
pub struct Broker {
    rules: Rules,
    view: View,
    surroundings: Surroundings,
    /// Held alone to move something, and shared for every other change. So no other broker can put a guarded name into a
    /// folder of dependencies between this one's look at it and its move.
    lock: Option<File>,
    /// The thread that was last refused a program, and that program's name.
    refused_program: Option<(Pid, OsString)>,
    /// What the process has bound: ports on its own loopback, and sockets in write grants by device and inode.
    own_ports: HashSet<u16>,
    /// Each is held open, so that the system does not give its inode to another's socket.
    own_sockets: HashMap<(u64, u64), OwnedFd>,
}

impl Broker {
    pub(super) fn with(rules: Rules, child: Pid, surroundings: Surroundings) -> io::Result<Self> {
        let open = |file: &PathBuf| File::options().create(true).append(true).mode(0o600).open(file).ok();
        let lock = surroundings.lock.as_ref().and_then(open);
        let (own_ports, own_sockets) = Default::default();
        Ok(Self { rules, view: View::of(child)?, surroundings, lock, refused_program: None, own_ports, own_sockets })
    }

    /// Returns once no confined process is left.
    pub(super) fn serve(mut self, listener: OwnedFd) -> io::Result<()> {
        let listener = Arc::new(Listener::new(listener));
        let waiting = Arc::new(AtomicUsize::new(0));
        while let Some(call) = listener.receive()? {
            let request = Request::read(call.task, call.number, call.arguments);
            // The thread may have ended, and a stranger taken its number.
            if !request.as_ref().is_ok_and(Request::only_reads) && !listener.still_waits(call.id) {
                continue;
            }
            match request.and_then(|request| self.carry_out(call.task, request)) {
                Ok(Reply::Later(_)) if waiting.load(Ordering::Relaxed) >= MOST_WAITING => {
                    listener.reply(call.id, Err(Errno::AGAIN));
                }
                Ok(Reply::Later(work)) => {
                    let (for_the_thread, waiting) = (Arc::clone(&listener), Arc::clone(&waiting));
                    let spawned = std::thread::Builder::new().spawn(move || {
                        waiting.fetch_add(1, Ordering::Relaxed);
                        for_the_thread.reply(call.id, work());
                        waiting.fetch_sub(1, Ordering::Relaxed);
                    });
                    if spawned.is_err() {
                        listener.reply(call.id, Err(Errno::AGAIN));
                    }
                }
                outcome => listener.reply(call.id, outcome),
            }
        }
        Ok(())
    }

    /// One that serves the calling thread itself, for a fuzzer.
    #[doc(hidden)]
    pub fn of_this_process(policy: Policy, machine: Machine) -> io::Result<Self> {
        let surroundings = Surroundings {
            machine,
            temporary: None,
            answers_stat: false,
            routes: None,
            lock: None,
            witness: Arc::new(drop),
        };
        Self::with(Rules::new(policy, &surroundings), rustix::process::getpid(), surroundings)
    }

    /// Serves one system call of the calling thread, and returns a file that it opened.
    #[doc(hidden)]
    pub fn serve_one(&mut self, number: i64, arguments: [u64; 6]) -> Option<OwnedFd> {
        let task = Task(rustix::thread::gettid());
        match Request::read(task, number, arguments).and_then(|request| self.carry_out(task, request)) {
            Ok(Reply::File { file, .. }) => Some(file),
            _ => None,
        }
    }

    fn carry_out(&mut self, task: Task, request: Request) -> Outcome {
        match request {
            Request::Open(name, how) => self.open(task, &name, how),
            Request::Run(name) => self.run(task, &name),
            Request::Watch(name) => self.watch(task, &name),
            Request::Stat(name, into) => self.stat(task, &name, into),
            Request::Make(name, new) => self.in_turn(false, || self.make(task, &name, &new)),
            Request::Remove(name, flags) => self.in_turn(false, || self.remove(task, &name, flags)),
            Request::Move(from, to, flags) => self.in_turn(true, || self.rename(task, &from, &to, flags)),
            Request::Link(from, to) => self.in_turn(false, || self.link(task, &from, &to)),
            Request::Set(name, property) => self.in_turn(false, || self.set(task, &name, &property)),
            Request::Connect(socket, address) => self.connect(task, socket, address),
            Request::Bind(socket, address) => self.bind(task, socket, &address),
            Request::Listen(socket, backlog) => self.listen(task, socket, backlog),
            Request::Fork => Err(self.refuse_with(Errno::PERM, advice::for_programs())),
            Request::Socket => Err(self.refuse_with(Errno::AFNOSUPPORT, advice::for_sockets())),
        }
    }

    fn in_turn(&self, is_alone: bool, change: impl FnOnce() -> Outcome) -> Outcome {
        let Some(lock) = &self.lock else { return change() };
        // A file system without locks must not stop all work.
        let _ = if is_alone { lock.lock() } else { lock.lock_shared() };
        let outcome = change();
        let _ = lock.unlock();
        outcome
    }

    fn refuse(&self, denial: Box<Denial>) -> Errno {
        self.refuse_with(Errno::ACCESS, denial)
    }

    fn refuse_with(&self, error: Errno, denial: Box<Denial>) -> Errno {
        (self.surroundings.witness)(Event::Denied(denial));
        error
    }

    /// Thousands of changes among dependencies count as one of their folder.
    fn note_change(&self, path: &Path) {
        let shown = self.rules.folder_of_dependencies(path).unwrap_or(path);
        (self.surroundings.witness)(Event::Changed(self.rules.policy.as_grant(shown)));
    }
}

impl std::fmt::Debug for Broker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Broker").finish_non_exhaustive()
    }
}
