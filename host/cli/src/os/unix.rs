//! Signals, terminals and pipes on Linux and macOS.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{LocalModes, OptionalActions, QueueSelector, tcflush, tcgetattr, tcsetattr};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use crate::streams::{Reader, Writer};

/// Runs `handle` for each signal, with whether it is Ctrl-C. It has its own thread, as an inline
/// tool or a question on the terminal can block any other.
pub fn on_signal(mut handle: impl FnMut(bool) + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let thread = std::thread::Builder::new().name("toolbay-signals".to_owned());
    thread.spawn(move || signals.forever().for_each(|signal| handle(signal == SIGINT))).map(drop)
}

/// For a command that must clean up when its terminal is closed.
pub fn stop_on_hangup(stop: toolbay::CancellationToken) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP])?;
    std::thread::Builder::new().spawn(move || signals.forever().for_each(|_| stop.cancel())).map(drop)
}

/// Runs `ask` while the terminal does not show what is typed; `None` if it cannot.
pub fn unseen<T>(terminal: &File, ask: impl FnOnce() -> T) -> Option<T> {
    let before = tcgetattr(terminal).ok()?;
    let mut unseen = before.clone();
    unseen.local_modes = (unseen.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(terminal, OptionalActions::Now, &unseen).ok()?;
    let answer = ask();
    let _ = tcsetattr(terminal, OptionalActions::Now, &before);
    Some(answer)
}

pub fn discard_typed(terminal: &File) {
    let _ = tcflush(terminal, QueueSelector::IFlush);
}

/// Waits a moment for a line.
pub fn may_read(terminal: &File) -> bool {
    let moment = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
    matches!(poll(&mut [PollFd::new(terminal, PollFlags::IN)], Some(&moment)), Ok(1..))
}

pub fn polled_reader(file: &File) -> Option<Reader> {
    // A named pipe that is opened after its writer has left never reports its end.
    let is_anonymous =
        std::fs::read_link(again(file)).is_ok_and(|target| target.to_string_lossy().starts_with("pipe:"));
    match pipe::OpenOptions::new().open_receiver(again(file)) {
        Ok(pipe) if is_anonymous => Some(Box::new(pipe)),
        _ => Some(Box::new(socket(file)?)),
    }
}

pub fn polled_writer(file: &File) -> Option<Writer> {
    match pipe::OpenOptions::new().open_sender(again(file)) {
        Ok(pipe) => Some(Box::new(pipe)),
        _ => Some(Box::new(socket(file)?)),
    }
}

/// Opening a pipe again makes only our end non-blocking, not one that a parent shares.
fn again(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Node.js gives its children sockets.
fn socket(file: &File) -> Option<UnixStream> {
    file.metadata().ok().filter(|metadata| metadata.file_type().is_socket())?;
    let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file.try_clone().ok()?));
    socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
}
