//! A worker's way to its host.

use std::collections::HashMap;
use std::io::Write;

use toolbay_abi::Answer;
use toolbay_abi::host::{Message, OnAnswer};
use toolbay_system::locks::Mutex;

use crate::model::next_handle;
use crate::runner::worker::frame::{self, Frame, Kind, NO_ANSWER};

pub(super) struct Uplink {
    output: Mutex<Box<dyn Write + Send>>,
    /// The toolkit's messages that the host has not answered yet.
    waiting: Mutex<HashMap<u64, OnAnswer>>,
}

impl Uplink {
    pub(super) fn new(output: impl Write + Send + 'static) -> Self {
        Self { output: Mutex::new(Box::new(output)), waiting: Mutex::default() }
    }

    pub(super) fn answer(&self, id: u64, answer: Answer<'_>) {
        self.write(&frame::encode_answer(id, answer));
    }

    /// Hands the host's answer to the toolkit.
    pub(super) fn deliver(&self, frame: &Frame) {
        let on_answer = self.waiting.lock().remove(&frame.id);
        if let Some(on_answer) = on_answer {
            on_answer(frame.answer());
        }
    }

    fn write(&self, frame: &[u8]) {
        // If the host is gone, this process is about to end.
        let _ = self.output.lock().write_all(frame);
    }

    /// Sends one of the toolkit's messages. Returns the id under which its answer will come, if one will.
    pub(super) fn send(&self, message: Message<'_>, on_answer: Option<OnAnswer>) -> Option<u64> {
        let parts = [message.name, message.json, message.bytes];
        if !frame::fits(parts) {
            if let Some(on_answer) = on_answer {
                on_answer(Answer::error("the message is too large"));
            }
            return None;
        }
        let mut id = None;
        if let Some(on_answer) = on_answer {
            let new_id = next_handle();
            self.waiting.lock().insert(new_id, on_answer);
            id = Some(new_id);
        }
        self.write(&frame::encode(Kind::Message, 0, id.unwrap_or(NO_ANSWER), parts));
        id
    }
}
