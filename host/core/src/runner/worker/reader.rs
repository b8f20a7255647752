//! The host's thread that reads one worker's frames.
//!
//! It runs a blocking service itself if that was quick last time. A second thread then stands by, and takes over
//! the reading if the service waits.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::channel::Channel;
use super::frame::{self, Frame, Kind, NO_ANSWER};
use crate::executor::{Role, Watchdog, Work, collect_quick_work, plugin_thread};

const THREAD: &str = "toolbay-worker";

type OnFrame = Box<dyn Fn(&Frame) -> io::Result<()> + Send + Sync>;
type OnEnd = Box<dyn FnOnce(io::Error) + Send>;

pub(super) struct Reader {
    channel: Arc<Channel>,
    input: Mutex<BufReader<Output>>,
    on_frame: OnFrame,
    on_end: Mutex<Option<OnEnd>>,
    watchdog: Watchdog,
    has_standby: AtomicBool,
}

impl Reader {
    /// Hands `on_frame` each frame, until that fails or one cannot be read. `on_end` then gets the error.
    pub(super) fn start(channel: Arc<Channel>, on_frame: OnFrame, on_end: OnEnd) -> io::Result<()> {
        let reader = Arc::new(Self {
            input: Mutex::new(BufReader::with_capacity(64 << 10, Output(Arc::clone(&channel)))),
            channel,
            on_frame,
            on_end: Mutex::new(Some(on_end)),
            watchdog: Watchdog::default(),
            has_standby: AtomicBool::new(false),
        });
        plugin_thread(THREAD).spawn(move || reader.read())?;
        Ok(())
    }

    fn read(self: Arc<Self>) {
        let Err(error) = self.read_until_replaced() else { return };
        self.watchdog.close();
        let on_end = self.on_end.lock().take();
        if let Some(on_end) = on_end {
            on_end(error);
        }
    }

    fn read_until_replaced(self: &Arc<Self>) -> io::Result<()> {
        loop {
            let frame = frame::read(&mut *self.input.lock())?;
            let mut handled = Ok(());
            let work = collect_quick_work(|| handled = (self.on_frame)(&frame));
            handled?;
            if let Some(work) = work
                && self.run(work) != Role::Reader
            {
                return Ok(());
            }
            // A tool that has had its answer soon asks again, or ends.
            if frame.kind == Kind::Message && frame.id != NO_ANSWER && self.input.lock().buffer().is_empty() {
                self.channel.child.spin_for_output();
            }
        }
    }

    fn run(self: &Arc<Self>, work: Work) -> Role {
        if !self.has_standby.swap(true, Ordering::AcqRel) {
            let reader = Arc::clone(self);
            if plugin_thread(THREAD).spawn(move || reader.stand_by()).is_err() {
                self.has_standby.store(false, Ordering::Release);
                self.channel.executor.spawn_blocking(work);
                return Role::Reader;
            }
        }
        self.watchdog.run_on_reader(work)
    }

    fn stand_by(self: Arc<Self>) {
        if self.watchdog.wait_for_blocked_reader(|| {}) {
            self.has_standby.store(false, Ordering::Release);
            self.read();
        }
    }
}

struct Output(Arc<Channel>);

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.child.output().read(buffer)
    }
}
