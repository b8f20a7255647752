//! Messages to the host.
#![allow(unsafe_code, reason = "calls through the host's table")]

use serde::Serialize;
use toolbay_abi::Answer;
use toolbay_abi::message::{self, Level, Log};
use toolbay_abi::tables::{Bytes, HostTable, Reply};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Host(pub(crate) &'static HostTable);

impl Host {
    pub(crate) fn log(self, level: Level, message: String, call: Option<u64>) {
        let mut log = Log::default();
        log.level = level;
        log.message = message;
        log.call = call;
        self.notify(message::LOG, &log);
    }

    pub(crate) fn notify(self, name: &str, message: &impl Serialize) {
        self.send(name, message, &[], Reply::NONE);
    }

    pub(crate) fn request(
        self,
        name: &str,
        message: &impl Serialize,
        bytes: &[u8],
        done: impl FnOnce(Answer<'_>) + Send + 'static,
    ) {
        self.send(name, message, bytes, Reply::later(done));
    }

    fn send(self, name: &str, message: &impl Serialize, bytes: &[u8], reply: Reply) {
        // Messages are plain structs, which always serialize.
        let json = serde_json::to_vec(message).unwrap_or_default();
        // SAFETY: the table lives for ever, any thread may call it, and the slices outlive the call.
        unsafe { (self.0.request)(self.0.state, Bytes::new(name), Bytes::new(&json), Bytes::new(bytes), reply) }
    }
}
