//! The worker itself: an in-process toolkit, with frames in place of the call path.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use toolbay_abi::Answer;

use super::Plan;
use super::frame::{self, Frame, Kind, LOADING};
use crate::backend::native::NativeCode;
use crate::backend::{Backend, Done, Factory, Inbox, Job, Twin};
use crate::limits::RESULT_BYTES;
use crate::load::library;
use crate::runtime::{STACK, lock};

/// The way to the host.
struct Uplink {
    output: Mutex<Box<dyn Write + Send>>,
    waiting: Mutex<HashMap<u64, Done>>,
    last_id: AtomicU64,
    is_closed: AtomicBool,
}

impl Uplink {
    fn send(&self, kind: Kind, status: u32, id: u64, parts: [&[u8]; 3]) {
        // If the host is gone, this process is about to end.
        let _ = lock(&self.output).write_all(&frame::encode(kind, status, id, parts));
    }

    fn answer(&self, id: u64, answer: Answer<'_>) {
        match [&[], answer.json, answer.bytes] {
            parts if frame::fits(parts) => self.send(Kind::Answer, answer.status, id, parts),
            _ => self.answer(
                id,
                Answer::error(&format!(
                    "The answer is larger than the limit of {} MiB; ask for less.",
                    RESULT_BYTES >> 20
                )),
            ),
        }
    }

    fn answer_loading(&self, loaded: Result<&[u8], &String>) {
        self.answer(LOADING, loaded.map_or_else(|cause| Answer::error(cause), Answer::ok));
    }
}

impl Inbox for Uplink {
    fn receive(&self, name: &[u8], json: &[u8], bytes: &[u8], done: Option<Done>) {
        let id = match done {
            Some(done) if !frame::fits([name, json, bytes]) => return done(Answer::error("the message is too large")),
            None if !frame::fits([name, json, bytes]) => return,
            Some(done) if !self.is_closed.load(Ordering::SeqCst) => {
                let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
                lock(&self.waiting).insert(id, done);
                id
            }
            // No answer may come after `destroy`, so from then on messages go one way.
            done => done.map_or(0, |done| {
                done(Answer::error("the toolkit has stopped"));
                0
            }),
        };
        self.send(Kind::Request, 0, id, [name, json, bytes]);
    }

    fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        drop(std::mem::take(&mut *lock(&self.waiting)));
    }
}

/// Loads the plugin unless `confined` is an error, and serves until told to stop.
pub(super) fn run(
    input: impl Read,
    output: impl Write + Send + 'static,
    plan: &Plan,
    confined: Result<(), String>,
) -> std::io::Result<()> {
    let (waiting, last_id, is_closed) = Default::default();
    let uplink = Arc::new(Uplink { output: Mutex::new(Box::new(output)), waiting, last_id, is_closed });
    let opened = confined.and_then(|()| library::open_plugin(&plan.library, &plan.plugin));
    let schema = opened.clone().and_then(|exports| NativeCode::Library(exports).settings_schema());
    uplink.answer_loading(schema.map(|schema| serde_json::json!(schema).to_string()).as_ref().map(String::as_bytes));
    let Ok(exports) = opened else { return Ok(()) };

    let (mut input, toolkit) =
        (BufReader::with_capacity(64 << 10, input), Arc::new(OnceLock::<Arc<dyn Backend>>::new()));
    loop {
        let frame = frame::read(&mut input)?;
        match (frame.kind, toolkit.get()) {
            (Kind::Create, None) => {
                let (uplink, toolkit) = (Arc::clone(&uplink), Arc::clone(&toolkit));
                // A constructor may wait for an answer from the host, which this thread must read.
                std::thread::Builder::new().stack_size(STACK).spawn(move || {
                    let made = Box::new(NativeCode::Library(exports)).create(&frame.parts[1], Arc::clone(&uplink) as _);
                    let definitions = made.map(move |(backend, definitions)| (toolkit.set(backend), definitions).1);
                    uplink.answer_loading(definitions.as_deref());
                })?;
            }
            (Kind::CallInline | Kind::CallSync | Kind::CallAsync, Some(toolkit)) => call(toolkit, frame, &uplink),
            (Kind::Cancel, Some(toolkit)) => Arc::clone(toolkit).cancel(frame.id),
            (Kind::Answer, _) => {
                let done = lock(&uplink.waiting).remove(&frame.id);
                done.into_iter().for_each(|done| done(frame.answer()));
            }
            _ => break,
        }
    }
    let stopped = toolkit.get().map(|toolkit| toolkit.stop_signal());
    drop(toolkit);
    stopped.inspect(|stopped| _ = stopped.wait(Instant::now() + std::time::Duration::from_secs(1)));
    Ok(())
}

fn call(
    toolkit: &Arc<dyn Backend>,
    Frame { kind, id, parts: [tool, arguments, context], .. }: Frame,
    uplink: &Arc<Uplink>,
) {
    if let Some(native) = toolkit.as_native().filter(|_| kind == Kind::CallInline) {
        return native.run(id, [&tool, &arguments, &context], |answer| uplink.answer(id, answer));
    }
    let job = Job { handle: id, tool: String::from_utf8_lossy(&tool).into(), arguments, context, is_inline: false };
    let (uplink, twin) = (Arc::clone(uplink), if kind == Kind::CallAsync { Twin::Async } else { Twin::Sync });
    Arc::clone(toolkit).start(job, twin, Box::new(move |answer| uplink.answer(id, answer)));
}
