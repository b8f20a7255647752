//! `toolbay serve`, spoken to in raw JSON-RPC.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::{PATIENCE, Scratch, Started, eventually};

/// `params`, with what the stateless revision wants in each request.
pub fn stateless(mut params: Value, capabilities: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
    params["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({"name": "tests", "version": "1"});
    params
}

/// Returns the process, and the file that takes its standard error.
fn start(scratch: &Scratch, command: &mut Command) -> (Started, PathBuf) {
    let (file, log) = tempfile::NamedTempFile::new_in(scratch.outside("")).unwrap().keep().unwrap();
    (Started(command.stderr(file).spawn().unwrap()), log)
}

/// A server, and a session on its standard input and output.
pub struct Stdio {
    pub process: Started,
    /// What came before the answers that were waited for.
    pub notices: Vec<Value>,
    lines: mpsc::Receiver<String>,
    log: PathBuf,
    last_id: u64,
}

impl Stdio {
    pub fn start(scratch: &Scratch, flags: &[&str]) -> Self {
        Self::of(scratch, scratch.command(&["serve"]).args(flags))
    }

    pub fn of(scratch: &Scratch, command: &mut Command) -> Self {
        let (mut process, log) = start(scratch, command);
        let output = BufReader::new(process.0.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { process, notices: Vec::new(), lines, log, last_id: 0 }
    }

    /// A session on a revision of MCP that starts with `initialize`.
    pub fn open(scratch: &Scratch, flags: &[&str], capabilities: Value) -> Self {
        Self::start(scratch, flags).greet(capabilities)
    }

    /// Does the `initialize` handshake, whose answer joins the `notices`.
    pub fn greet(self, capabilities: Value) -> Self {
        self.greet_on("2025-11-25", capabilities)
    }

    pub fn greet_on(mut self, revision: &str, capabilities: Value) -> Self {
        let client = json!({"name": "tests", "version": "1"});
        let hello = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": client});
        let answer = self.request("initialize", hello);
        self.notices.push(answer);
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self
    }

    pub fn send(&mut self, line: impl ToString) {
        self.process.0.stdin.as_ref().unwrap().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    /// Sends a request without waiting for its answer, and returns its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// The next message that `wanted` accepts. Every line must be JSON.
    #[track_caller]
    pub fn wait(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("no message after {:#?}\n{}", self.notices, self.log())
            };
            let message = serde_json::from_str(&line).unwrap();
            if wanted(&message) {
                return message;
            }
            self.notices.push(message);
        }
    }

    #[track_caller]
    pub fn answer_to(&mut self, id: u64) -> Value {
        self.wait(|message| message["id"] == id && message.get("method").is_none())
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.answer_to(id)
    }

    /// The text of a tool's result, or else the whole answer.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        answer["result"]["content"][0]["text"].as_str().map_or_else(|| answer.to_string(), str::to_owned)
    }

    /// Runs a script through the `shell` plugin. Either way, it gives the text of all blocks.
    #[track_caller]
    pub fn sh(&mut self, script: &str) -> Result<String, String> {
        let arguments = json!({"args": ["sh", "-c", script]});
        let answer = self.request("tools/call", json!({"name": "run_shell_command", "arguments": arguments}));
        let Some(blocks) = answer["result"]["content"].as_array() else { return Err(answer.to_string()) };
        let text = blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n");
        if answer["result"]["isError"] == true { Err(text) } else { Ok(text.trim_end().to_owned()) }
    }

    /// Like [`call`](Self::call), with arguments that a `Value` cannot hold.
    #[track_caller]
    pub fn call_with_text(&mut self, tool: &str, arguments: &str) -> String {
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
        self.send(format!(r#"{{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{params}}}"#));
        let answer = self.answer_to(0);
        answer["result"]["content"][0]["text"].as_str().map_or_else(|| answer.to_string(), str::to_owned)
    }

    /// Ends the input, and returns all that still comes.
    pub fn finish(&mut self) -> Vec<Value> {
        self.process.0.stdin.take();
        assert_eq!(self.process.exit_code(), Some(0), "{}", self.log());
        self.lines.iter().map(|line| serde_json::from_str(&line).unwrap()).collect()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

pub struct HttpServer {
    pub process: Started,
    /// Without a path.
    pub url: String,
    pub client: Client,
    log: PathBuf,
}

impl HttpServer {
    pub fn start(scratch: &Scratch) -> Self {
        Self::start_with(scratch, &["--no-token"])
    }

    pub fn start_with(scratch: &Scratch, flags: &[&str]) -> Self {
        let (process, log) = start(scratch, scratch.command(&["serve", "--http", "0"]).args(flags));
        eventually("the server listens", || logged_url(&log).is_some());
        let client = Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        Self { process, url: logged_url(&log).unwrap(), client, log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    pub fn post(&self, body: impl ToString) -> RequestBuilder {
        let request = self.client.post(format!("{}/mcp", self.url)).header("content-type", "application/json");
        request.header("accept", "application/json, text/event-stream").body(body.to_string())
    }

    /// A call on the stateless revision.
    pub fn call(&self, tool: &str, arguments: Value) -> RequestBuilder {
        let params = stateless(json!({"name": tool, "arguments": arguments}), json!({}));
        let request = self.post(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
        request.header("mcp-protocol-version", "2026-07-28").header("mcp-method", "tools/call").header("mcp-name", tool)
    }
}

/// The URL in the log's line "listening on URL/mcp", once that is there.
fn logged_url(log: &Path) -> Option<String> {
    let text = std::fs::read_to_string(log).ok()?;
    let (_, rest) = text.split_once("listening on ")?;
    let (url, _) = rest.split_once("/mcp")?;
    Some(url.to_owned())
}
