//! MCP over a program's standard input and output: one message a line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::mpsc;
use std::thread;

use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleClient};
use toolbay_plugin::prelude::*;
use toolbay_plugin::tracing::Level;

use crate::answer::{self, LONGEST_MESSAGE, TOO_LONG};

/// How many messages may wait to be handled before the program has to wait too.
const BACKLOG: usize = 64;
const SHOWN_OF_NOISE: usize = 2000;

/// The way to the thread that writes to the program. `None` closes the pipe.
#[derive(Clone)]
pub struct Input(mpsc::Sender<Option<Vec<u8>>>);

impl Input {
    pub fn close(&self) {
        let _ = self.0.send(None);
    }
}

pub struct Pipes {
    input: Input,
    messages: tokio::sync::mpsc::Receiver<ServerJsonRpcMessage>,
}

impl Pipes {
    pub fn new(ctx: Context, stdin: ChildStdin, stdout: ChildStdout) -> io::Result<Self> {
        let (input, lines) = mpsc::channel();
        let (received, messages) = tokio::sync::mpsc::channel(BACKLOG);
        thread::Builder::new().spawn(move || write(stdin, &lines))?;
        thread::Builder::new().spawn(move || read(&ctx, stdout, &received))?;
        Ok(Self { input: Input(input), messages })
    }

    pub fn input(&self) -> Input {
        self.input.clone()
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let sent = serde_json::to_vec(&message).map_err(io::Error::other).and_then(|mut line| {
            line.push(b'\n');
            self.input.0.send(Some(line)).map_err(|_| io::ErrorKind::BrokenPipe.into())
        });
        std::future::ready(sent)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.input.close();
        Ok(())
    }
}

fn write(mut stdin: ChildStdin, lines: &mpsc::Receiver<Option<Vec<u8>>>) {
    while let Ok(Some(line)) = lines.recv() {
        if stdin.write_all(&line).is_err() {
            return;
        }
    }
}

fn read(ctx: &Context, stdout: ChildStdout, received: &tokio::sync::mpsc::Sender<ServerJsonRpcMessage>) {
    let mut stdout = BufReader::with_capacity(64 * 1024, stdout);
    loop {
        let mut line = Vec::new();
        if !stdout.by_ref().take(LONGEST_MESSAGE as u64).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            return;
        }
        if line.len() == LONGEST_MESSAGE {
            // The rest is read only to learn whose answer it is.
            let mut whole = serde_json::Deserializer::from_reader(line.as_slice().chain(&mut stdout));
            let Ok(Envelope { id, .. }) = Envelope::deserialize(&mut whole) else {
                return ctx.log(Level::ERROR, "the server sent a line of more than 64 MiB, and is stopped");
            };
            let failure = ServerJsonRpcMessage::error(ErrorData::internal_error(TOO_LONG, None), Some(id));
            if received.blocking_send(failure).is_err() {
                return;
            }
            continue;
        }
        let line = String::from_utf8_lossy(&line);
        let (noise, message) = split(&line);
        if !noise.trim().is_empty() {
            let shown: String = noise.trim().chars().take(SHOWN_OF_NOISE).collect();
            ctx.log(Level::INFO, format!("not MCP, on the server's standard output: {shown}"));
        }
        if message.is_some_and(|message| received.blocking_send(message).is_err()) {
            return;
        }
    }
}

/// The noise and the message in a line. A `print` that ends no line leaves its text in front of the next message.
fn split(line: &str) -> (&str, Option<ServerJsonRpcMessage>) {
    if let Some(message) = decode(line) {
        return ("", Some(message));
    }
    let starts = ["{\"jsonrpc\"", "{\"result\"", "{\"id\"", "{\"method\""].iter().filter_map(|start| line.find(start));
    match starts.filter_map(|at| Some((at, decode(&line[at..])?))).next() {
        Some((at, message)) => (&line[..at], Some(message)),
        None => (line, failure_for(line)),
    }
}

#[derive(Deserialize)]
struct Envelope {
    jsonrpc: String,
    id: RequestId,
    method: Option<String>,
}

/// If `line` is meant as an answer, but is none, its call must not wait for another.
fn failure_for(line: &str) -> Option<ServerJsonRpcMessage> {
    // Python's `json` writes these.
    let readable = line.replace("NaN", "0").replace("Infinity", "0");
    let envelope: Envelope = serde_json::from_str(&readable).ok()?;
    if envelope.jsonrpc != "2.0" || envelope.method.is_some() {
        return None;
    }
    let shown: String = line.trim().chars().take(SHOWN_OF_NOISE).collect();
    let error = ErrorData::internal_error(format!("the server's answer is not valid MCP: {shown}"), None);
    Some(ServerJsonRpcMessage::error(error, Some(envelope.id)))
}

fn decode(text: &str) -> Option<ServerJsonRpcMessage> {
    serde_json::from_str(&answer::for_rmcp(text)).ok()
}
