//! The process that the host starts. It runs no plugin code: it forks the worker, caps its memory, is its
//! sandbox's broker, and kills it with all that it started when it ends, or when the host does in any way.
//!
//! It is handed the worker's socket as standard input, and its own lifeline as standard output. On that it writes each
//! denial as a line of JSON, and at last how the worker ended.
#![allow(unsafe_code, reason = "forks, and handles descriptors and signals by number")]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{SendFlags, send};
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use toolbay_sandbox::{Event, Fork, Inside, Outside, Policy, Upstream, Weight};

use super::fault;
use super::serve::{self, BeforeCall};
use crate::runner::worker::config::{KeeperConfig, WorkerConfig};
use crate::runner::worker::{frame, tree};

/// How often memory is looked at: for a second after a call or a change, and otherwise.
const BUSY: Duration = Duration::from_millis(20);
const IDLE: Duration = Duration::from_secs(2);

pub(super) fn run() -> io::Result<()> {
    close_inherited_descriptors()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let lifeline = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    // Fails if a person started this, on a terminal.
    socket.local_addr()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    let config: WorkerConfig = serde_json::from_slice(frame::read(&mut &socket)?.json())?;
    process::set_child_subreaper(Some(process::getpid()))?;
    let signals = take_signals()?;

    let (worker, outside, inside) = match &config.sandbox {
        // SAFETY: `run_worker_if_asked` comes first in `main`, so this process has one thread.
        Some(policy) => match unsafe { toolbay_sandbox::fork(policy) }? {
            Fork::Parent(outside) => (Some(outside.child), Some(outside), None),
            Fork::Child(inside) => (None, None, Some(inside)),
        },
        None => (fork()?, None, None),
    };
    let Some(worker) = worker else {
        drop(lifeline);
        drop(signals);
        return become_worker(socket, &config, inside);
    };
    drop(socket);
    if let Some((outside, policy)) = outside.as_ref().zip(config.sandbox.as_ref())
        && let Err(error) = serve_sandbox(outside, policy, &lifeline)
    {
        tree::kill_all(worker);
        return Err(error);
    }
    let has_namespaces = outside.as_ref().is_some_and(|outside| outside.has_namespaces);

    let how = match watch(worker, &lifeline, &signals, config.max_memory.unwrap_or(usize::MAX)) {
        End::OverLimit(limit) => {
            format!("used more than its `max_memory` of {}, and was killed", bytesize::ByteSize(limit as u64))
        }
        End::Status(status) => describe(status, has_namespaces),
        End::Unknown => "ended".to_owned(),
    };
    drop(outside);
    // The host may be gone.
    let _ = (&lifeline).write_all(format!("\n{how}").as_bytes());
    exit(0)
}

/// Returns in a child that is confined. This process stays its keeper, prints each denial, and ends as the child does.
pub(super) fn continue_confined(policy: &Policy, upstream: Upstream) -> io::Result<()> {
    if std::fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("a process with several threads cannot be confined"));
    }
    process::set_child_subreaper(Some(process::getpid()))?;
    // SAFETY: this process has one thread.
    let outside = match unsafe { toolbay_sandbox::fork(policy) }? {
        Fork::Parent(outside) => outside,
        Fork::Child(inside) => {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if inside.has_namespaces()
                && let Some(child) = fork()?
            {
                return reap_until_end_of(child);
            }
            process::setsid()?;
            // SAFETY: a process that has just been forked has one thread.
            return unsafe { inside.confine(policy) }.map(drop).map_err(io::Error::other);
        }
    };
    let print = |event| match event {
        Event::Denied(denial) if denial.weight != Weight::IfNamed => eprintln!("The sandbox {denial}."),
        _ => {}
    };
    outside.serve(policy, upstream, None, Arc::new(print))?;
    let status = process::waitpid(Some(outside.child), WaitOptions::empty())?.map(|(_, status)| status);
    tree::kill_all(outside.child);
    let signal = status.and_then(|status| signal_of(status, outside.has_namespaces));
    drop(outside);
    if let Some(signal) = signal {
        // SAFETY: these take numbers, and end the process.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    exit(status.and_then(WaitStatus::exit_status).unwrap_or(1))
}

fn serve_sandbox(outside: &Outside, policy: &Policy, mut lifeline: &UnixStream) -> io::Result<()> {
    let KeeperConfig { upstream, lock, log } = serde_json::from_slice(frame::read(&mut lifeline)?.json())?;
    let to_host = lifeline.try_clone()?;
    let witness = move |event: Event| {
        log.add_event(&event);
        if let Event::Denied(denial) = event {
            // The host reads these when a call ends. A flood is in the log only.
            let line = format!("{}\n", serde_json::json!(denial));
            let _ = send(&to_host, line.as_bytes(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
        }
    };
    outside.serve(policy, upstream, lock, Arc::new(witness))
}

fn become_worker(socket: UnixStream, config: &WorkerConfig, inside: Option<Inside>) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // The first process of a PID namespace ignores `abort`, and must reap orphans, so it does only that.
    if inside.as_ref().is_some_and(Inside::has_namespaces)
        && let Some(worker) = fork()?
    {
        drop(socket);
        drop(inside);
        return reap_until_end_of(worker);
    }
    block_signals(&[]);
    fault::report_faults();
    // With no terminal of its own, it can neither read the user's nor type into it.
    process::setsid()?;
    let mut first_answer = Ok(None);
    let mut before_call: Option<BeforeCall> = None;
    if let Some((inside, policy)) = inside.zip(config.sandbox.as_ref()) {
        // SAFETY: a process that has just been forked has one thread.
        match unsafe { inside.confine(policy) } {
            Ok(mut confined) => {
                first_answer = Ok(Some(confined.report.clone()));
                if confined.needs_refreshing() {
                    before_call = Some(Box::new(move || confined.refresh()));
                }
            }
            Err(error) => first_answer = Err(error),
        }
    }
    serve::run(socket.try_clone()?, socket, config, &first_answer, before_call)
}

/// Then exits as `worker` did. A signal becomes 128 and its number, as in a shell.
fn reap_until_end_of(worker: Pid) -> io::Result<()> {
    loop {
        if let Some((pid, status)) = process::wait(WaitOptions::empty())?
            && pid == worker
        {
            let by_signal = status.terminating_signal().map(|signal| 128 + signal);
            exit(status.exit_status().or(by_signal).unwrap_or(1));
        }
    }
}

enum End {
    OverLimit(usize),
    Status(WaitStatus),
    Unknown,
}

/// Returns how the worker ended, once nothing of it is left.
fn watch(worker: Pid, mut lifeline: &UnixStream, mut signals: &File, max_memory: usize) -> End {
    let mut status = None;
    let mut memory = 0;
    let mut last_active = Instant::now();
    while memory <= max_memory {
        let pause = if last_active.elapsed() < Duration::from_secs(1) { BUSY } else { IDLE };
        let mut waiting = [PollFd::new(&lifeline, PollFlags::IN), PollFd::new(&signals, PollFlags::IN)];
        let _ = poll(&mut waiting, pause.try_into().ok().as_ref());
        let [from_host, signalled] = waiting.map(|fd| !fd.revents().is_empty());
        let mut buffer = [0; 128];
        if from_host && !matches!(lifeline.read(&mut buffer), Ok(1..)) {
            // The host also hangs up on a worker that is dying, whose own cause is worth a moment.
            let moment = Duration::from_millis(100);
            let _ = poll(&mut [PollFd::new(&signals, PollFlags::IN)], moment.try_into().ok().as_ref());
            break;
        }
        if signalled && signals.read(&mut buffer).is_ok() && !buffer.starts_with(&libc::SIGCHLD.to_ne_bytes()) {
            break;
        }
        status = tree::reap(worker);
        if status.is_some() {
            break;
        }
        let memory_now = tree::memory();
        if memory_now != memory || from_host {
            last_active = Instant::now();
        }
        memory = memory_now;
    }
    let status_if_killed = tree::kill_all(worker);
    if memory > max_memory {
        return End::OverLimit(max_memory);
    }
    status.or(status_if_killed).map_or(End::Unknown, End::Status)
}

fn signal_of(status: WaitStatus, has_namespaces: bool) -> Option<i32> {
    match status.exit_status() {
        // Passed on by `reap_until_end_of`.
        Some(code @ 129..=192) if has_namespaces => Some(code - 128),
        _ => status.terminating_signal(),
    }
}

fn describe(status: WaitStatus, has_namespaces: bool) -> String {
    match signal_of(status, has_namespaces) {
        Some(libc::SIGSEGV) => "crashed with SIGSEGV, a bad memory access or a stack overflow".to_owned(),
        Some(libc::SIGABRT) => "aborted with SIGABRT".to_owned(),
        Some(libc::SIGKILL) => "was killed with SIGKILL".to_owned(),
        Some(signal) => format!("was ended by signal {signal}"),
        None => format!("exited with code {}", status.exit_status().unwrap_or_default()),
    }
}

/// Returns the child's id, and `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: `run_worker_if_asked` comes first in `main`, so this process has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Makes the signals that would end the keeper, and the end of a child, readable from a file.
fn take_signals() -> io::Result<File> {
    // SAFETY: a host that ignores SIGCHLD passes that on, and no exit status could be read.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let set = block_signals(&[libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP]);
    // SAFETY: the set is initialised, and a descriptor that the call returns is ours alone.
    match unsafe { libc::signalfd(-1, &set, libc::SFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        fd => Ok(unsafe { OwnedFd::from_raw_fd(fd) }.into()),
    }
}

/// Blocks exactly these.
fn block_signals(signals: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: all zeroes is an empty set, which the calls only fill and read.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, *signal);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &set, std::ptr::null_mut());
        set
    }
}

/// An app, or a C library in it, may have opened files that are not closed on `exec`.
fn close_inherited_descriptors() -> io::Result<()> {
    let open: Vec<i32> = std::fs::read_dir("/proc/self/fd")?
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: this process never returns to code that could own it.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

fn exit(code: i32) -> ! {
    // SAFETY: ends the process at once, without the exit handlers of the one that it was forked from.
    unsafe { libc::_exit(code) }
}
