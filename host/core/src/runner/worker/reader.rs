//! The host's thread that reads one worker's frames.
//!
//! It runs a blocking service itself if that was quick last time. So a second thread watches it, and starts a new
//! reader if the service waits.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::channel::Channel;
use super::frame::{self, Frame, Kind, NO_ANSWER};
use crate::executor::{Role, Watchdog, collect_quick_work, plugin_thread};

type OnFrame = Box<dyn Fn(&Frame) -> io::Result<()> + Send + Sync>;
type OnEnd = Box<dyn FnOnce(io::Error) + Send>;

pub(super) struct Reader {
    channel: Arc<Channel>,
    input: Mutex<BufReader<Output>>,
    on_frame: OnFrame,
    on_end: Mutex<Option<OnEnd>>,
    watchdog: Watchdog,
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
        });
        let watched = Arc::clone(&reader);
        thread::Builder::new().name("toolbay-watch".to_owned()).spawn(move || watched.watch())?;
        reader.read_on_a_new_thread().inspect_err(|_| reader.watchdog.close())
    }

    fn watch(self: Arc<Self>) {
        while self.watchdog.wait_for_blocked_reader(|| {}) {
            // Where the system refuses a thread, reading matters more than watching.
            if self.read_on_a_new_thread().is_err() {
                return self.read();
            }
        }
    }

    fn read_on_a_new_thread(self: &Arc<Self>) -> io::Result<()> {
        let reader = Arc::clone(self);
        plugin_thread("toolbay-worker").spawn(move || reader.read())?;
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

    fn read_until_replaced(&self) -> io::Result<()> {
        loop {
            let frame = frame::read(&mut *self.input.lock())?;
            let mut handled = Ok(());
            let work = collect_quick_work(|| handled = (self.on_frame)(&frame));
            handled?;
            if let Some(work) = work
                && self.watchdog.run_on_reader(work) != Role::Reader
            {
                return Ok(());
            }
            // A tool that has had its answer soon asks again, or ends.
            if frame.kind == Kind::Message && frame.id != NO_ANSWER && self.input.lock().buffer().is_empty() {
                self.channel.child.spin_for_output();
            }
        }
    }
}

struct Output(Arc<Channel>);

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.child.output().read(buffer)
    }
}
