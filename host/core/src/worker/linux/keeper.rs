//! The process that the host starts. It runs no plugin code: it forks the worker, caps its memory,
//! and kills it with all that it started when it ends, or when the host does in any way.
//!
//! It is handed the worker's socket as standard input, and its own lifeline as standard output.
#![allow(unsafe_code, reason = "forks, and handles descriptors and signals by number")]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use super::tree;
use crate::sandbox;
use crate::worker::{Plan, frame, serve};

/// How often memory is looked at: for a while after a call or a change, and else.
const BUSY: Duration = Duration::from_millis(20);
const IDLE: Duration = Duration::from_secs(2);

pub(in crate::worker) fn run() -> io::Result<()> {
    close_inherited_descriptors()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let lifeline = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    let plan: Plan = serde_json::from_slice(&frame::read(&mut &socket)?.parts[1])?;
    process::set_child_subreaper(Some(process::getpid()))?;
    let signals = take_signals()?;

    let isolated = plan.sandbox.as_ref().and_then(|grants| fork_into_namespaces(sandbox::namespaces(grants)));
    let (has_namespaces, forked) = (isolated.is_some(), isolated.map_or_else(fork, Ok)?);
    let Some(worker) = forked else {
        drop((lifeline, signals));
        return work(socket, &plan, has_namespaces);
    };
    drop(socket);
    let how = watch(worker, &lifeline, &signals, plan.max_memory, has_namespaces);
    // The host may be gone.
    let _ = (&lifeline).write_all(how.as_bytes());
    exit(0)
}

/// In the child: becomes the worker.
fn work(socket: UnixStream, plan: &Plan, has_namespaces: bool) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // The first process of a PID namespace ignores `abort`, and must reap orphans, so it does only that.
    if has_namespaces && let Some(worker) = fork()? {
        drop(socket);
        loop {
            match process::wait(WaitOptions::empty())? {
                Some((pid, status)) if pid == worker => {
                    exit(status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1))
                }
                _ => {}
            }
        }
    }
    block_signals(&[]);
    // With no terminal of its own, it can neither read the user's nor type into it.
    process::setsid()?;
    let confined = plan.sandbox.as_ref().map_or(Ok(()), |grants| sandbox::enter(grants, has_namespaces));
    let served = serve::run(super::Lingering(&socket), socket.try_clone()?, plan, confined);
    std::process::exit(served.is_err().into())
}

/// Returns how the worker ended, once nothing of it is left.
fn watch(
    worker: Pid,
    mut lifeline: &UnixStream,
    mut signals: &File,
    max_memory: usize,
    has_namespaces: bool,
) -> String {
    let (mut ended, mut used, mut active) = (None, 0, Instant::now());
    let mut note = |pid, status| _ = (pid == worker).then(|| ended = Some(status));
    'watching: loop {
        let pause = if active.elapsed() < Duration::from_secs(1) { BUSY } else { IDLE };
        let mut waiting = [PollFd::new(&lifeline, PollFlags::IN), PollFd::new(&signals, PollFlags::IN)];
        let _ = poll(&mut waiting, pause.try_into().ok().as_ref());
        let ([from_host, signalled], mut buffer) = (waiting.map(|fd| !fd.revents().is_empty()), [0; 128]);
        if from_host && !matches!(lifeline.read(&mut buffer), Ok(1..)) {
            // The host also hangs up on a worker that is dying, whose own cause is worth a moment.
            let _ =
                poll(&mut [PollFd::new(&signals, PollFlags::IN)], Duration::from_millis(100).try_into().ok().as_ref());
            break;
        }
        if signalled && signals.read(&mut buffer).is_ok() && !buffer.starts_with(&libc::SIGCHLD.to_ne_bytes()) {
            break;
        }
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            note(pid, status);
            if pid == worker {
                break 'watching;
            }
        }
        if std::mem::replace(&mut used, tree::memory()) != used || from_host {
            active = Instant::now();
        }
        if used > max_memory {
            break;
        }
    }
    tree::kill_all(note);
    match ended {
        _ if used > max_memory => {
            format!("used more than its `max_memory` of {}, and was killed", bytesize::ByteSize(max_memory as u64))
        }
        Some(status) => describe(status, has_namespaces),
        None => "ended".to_owned(),
    }
}

fn describe(status: WaitStatus, has_namespaces: bool) -> String {
    let relayed =
        status.exit_status().filter(|code| has_namespaces && (129..=192).contains(code)).map(|code| code - 128);
    match status.terminating_signal().or(relayed) {
        Some(libc::SIGSEGV) => "crashed with SIGSEGV, a bad memory access or a stack overflow".to_owned(),
        Some(libc::SIGABRT) => "aborted with SIGABRT".to_owned(),
        Some(libc::SIGKILL) => "was killed with SIGKILL".to_owned(),
        Some(signal) => format!("was ended by signal {signal}"),
        None => format!("exited with code {}", status.exit_status().unwrap_or_default()),
    }
}

/// `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: `run_worker_if_asked` comes first in `main`, so this process has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Like [`fork`], or `None` where the system allows no namespaces, or no mounts in them.
fn fork_into_namespaces(flags: libc::c_int) -> Option<Option<Pid>> {
    let (user, group, (mut ready, mut tell)) = (process::geteuid(), process::getegid(), io::pipe().ok()?);
    // SAFETY: without a stack of its own, `clone` is a `fork`, and this process has one thread.
    let pid = unsafe {
        libc::syscall(libc::SYS_clone, libc::c_long::from(flags | libc::SIGCHLD), 0usize, 0usize, 0usize, 0usize)
    };
    if pid == 0 {
        return sandbox::take_over_namespaces(user, group)
            .and_then(|()| tell.write_all(b"!"))
            .map_or_else(|_| exit(1), |()| Some(None));
    }
    drop(tell);
    let child = Pid::from_raw(i32::try_from(pid).ok().filter(|pid| *pid > 0)?)?;
    if ready.read_exact(&mut [0]).is_err() {
        let _ = process::waitpid(Some(child), WaitOptions::empty());
        return None;
    }
    Some(Some(child))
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
        signals.iter().for_each(|signal| _ = libc::sigaddset(&mut set, *signal));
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
    // SAFETY: this process never returns to code that could own one of them.
    open.into_iter().filter(|fd| *fd > 2).for_each(|fd| _ = unsafe { libc::close(fd) });
    Ok(())
}

fn exit(code: i32) -> ! {
    // SAFETY: ends the process at once, without the exit handlers of the one that it was forked from.
    unsafe { libc::_exit(code) }
}
