//! seccomp's listener: the calls that the kernel has stopped, and the replies that let them end.
#![allow(unsafe_code, reason = "no library wraps the listener")]

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::Stat;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use seccompiler::sock_filter;

use super::task::Task;

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, of Linux 6.6: the two sides take turns on one core, which is five times as quick.
const WAKE_AT_ONCE: libc::c_ulong = 1;

/// A system call that waits.
pub(super) struct Call {
    pub(super) id: u64,
    pub(super) task: Task,
    pub(super) number: i64,
    pub(super) arguments: [u64; 6],
}

pub(super) enum Reply {
    /// The kernel runs the call, and Landlock judges it.
    Continue,
    /// It returns 0.
    Done,
    /// It returns a descriptor of this file.
    File { file: OwnedFd, closes_on_exec: bool },
    /// It returns 0, and the descriptor `number` is this socket from now on.
    Replace { number: RawFd, socket: OwnedFd, closes_on_exec: bool },
    /// It returns 0, with `facts` at this address of its memory.
    Facts { memory: OwnedFd, into: u64, facts: Box<Stat> },
    /// Work that may wait, and so is done on another thread.
    Later(Box<dyn FnOnce() -> Result<Self, Errno> + Send>),
}

pub(super) struct Listener(OwnedFd);

impl Listener {
    pub(super) fn new(listener: OwnedFd) -> Self {
        // SAFETY: this command takes a number. An older kernel refuses it, and is only slower.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, WAKE_AT_ONCE) };
        Self(listener)
    }

    /// Waits for the next call; `None` once no process is left.
    pub(super) fn receive(&self) -> io::Result<Option<Call>> {
        loop {
            // SAFETY: all zeroes is what the kernel asks for.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this command fills a `seccomp_notif`.
            match unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } {
                Ok(_) => {
                    let Some(task) = Pid::from_raw(call.pid as i32).map(Task) else { continue };
                    return Ok(Some(Call {
                        id: call.id,
                        task,
                        number: call.data.nr.into(),
                        arguments: call.data.args,
                    }));
                }
                // A signal has interrupted the call, or its process is gone.
                Err(Errno::INTR | Errno::NOENT) if !self.is_abandoned() => {}
                Err(Errno::INTR | Errno::NOENT) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn is_abandoned(&self) -> bool {
        let mut asked = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut asked, Some(&Default::default())).is_ok() && asked[0].revents().contains(PollFlags::HUP)
    }

    pub(super) fn still_waits(&self, mut id: u64) -> bool {
        // SAFETY: this command reads an id.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }.is_ok()
    }

    /// A call that no longer waits needs no reply, so that is no error.
    pub(super) fn reply(&self, id: u64, outcome: Result<Reply, Errno>) {
        let mut flags = 0;
        let result = match outcome {
            Ok(Reply::Continue) => {
                flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                Ok(0)
            }
            Ok(Reply::Done) => Ok(0),
            Ok(Reply::File { file, closes_on_exec }) => {
                match self.add(id, &file, libc::SECCOMP_ADDFD_FLAG_SEND, 0, closes_on_exec) {
                    Ok(_) => return,
                    // Before Linux 5.14, that takes two steps.
                    Err(Errno::INVAL) => self.add(id, &file, 0, 0, closes_on_exec),
                    Err(error) => Err(error),
                }
            }
            Ok(Reply::Replace { number, socket, closes_on_exec }) => {
                self.add(id, &socket, libc::SECCOMP_ADDFD_FLAG_SETFD, number, closes_on_exec).map(|_| 0)
            }
            // If the call still waits, the memory that was opened before is its own.
            Ok(Reply::Facts { .. }) if !self.still_waits(id) => return,
            Ok(Reply::Facts { memory, into, facts }) => {
                // SAFETY: a `Stat` is the kernel's own plain data, whose padding is fields too.
                let bytes = unsafe { std::slice::from_raw_parts((&raw const *facts).cast(), size_of::<Stat>()) };
                rustix::io::pwrite(memory, bytes, into).map(|_| 0).map_err(|_| Errno::FAULT)
            }
            Ok(Reply::Later(work)) => return self.reply(id, work()),
            Err(error) => Err(error),
        };
        let (val, error) = result.map_or_else(|error| (0, -error.raw_os_error()), |value| (value.into(), 0));
        // SAFETY: this command reads a `seccomp_notif_resp`.
        let _ = unsafe {
            self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut libc::seccomp_notif_resp { id, val, error, flags })
        };
    }

    fn add(
        &self,
        id: u64,
        file: &OwnedFd,
        flags: libc::c_ulong,
        number: RawFd,
        closes_on_exec: bool,
    ) -> Result<i32, Errno> {
        let mut request = libc::seccomp_notif_addfd {
            id,
            flags: flags as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: number as u32,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: this command reads a `seccomp_notif_addfd`.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request) }
    }

    /// # Safety
    /// `argument` must have the type that `command` takes.
    unsafe fn control<T>(&self, command: libc::Ioctl, argument: &mut T) -> Result<i32, Errno> {
        // SAFETY: the caller's promise, and the argument outlives the call.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), command, std::ptr::from_mut(argument)) } {
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            value => Ok(value),
        }
    }
}

/// Installs `filter` in the calling thread, which has given up new privileges, and returns its listener. It does not allocate.
pub(in crate::linux) fn listen(filter: &[sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // From Linux 5.19, a signal does not interrupt a call that the broker has begun, which would then be made twice.
    for flags in [libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0] {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the call only reads the program, whose steps have the kernel's layout.
        let listener =
            unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
        if listener >= 0 {
            // SAFETY: the descriptor is new, and ours alone.
            return Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) });
        }
    }
    Err(io::Error::last_os_error())
}

/// What a process can do for its children here.
#[derive(Clone, Copy, Default)]
pub(in crate::linux) struct Powers {
    pub(in crate::linux) has_broker: bool,
    pub(in crate::linux) can_take_sockets: bool,
}

/// Tries them on a child. A process can have one listener, which something around it may have taken.
pub(in crate::linux) fn probe() -> Powers {
    static ALLOW_ALL: [sock_filter; 1] =
        [sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW }];
    let Ok((mut from_child, mut to_parent)) = std::os::unix::net::UnixStream::pair() else { return Powers::default() };
    // SAFETY: the child makes only system calls, and ends without the exit handlers of its parent.
    let child = match unsafe { libc::fork() } {
        -1 => return Powers::default(),
        pid => Pid::from_raw(pid),
    };
    let Some(child) = child else {
        drop(from_child);
        if rustix::thread::set_no_new_privs(true).is_ok()
            && listen(&ALLOW_ALL).is_ok()
            && to_parent.write_all(b"!").is_ok()
        {
            let _ = to_parent.read(&mut [0]);
        }
        // SAFETY: as above.
        unsafe { libc::_exit(0) }
    };
    let its_socket = to_parent.as_raw_fd();
    drop(to_parent);
    let has_broker = from_child.read_exact(&mut [0]).is_ok() && Task(child).bytes(ALLOW_ALL.as_ptr() as u64, 1).is_ok();
    let can_take_sockets = has_broker && Task(child).take(its_socket).is_ok();
    let _ = kill_process(child, Signal::KILL);
    let _ = waitpid(Some(child), WaitOptions::empty());
    Powers { has_broker, can_take_sockets }
}
