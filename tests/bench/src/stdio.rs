//! An MCP client on a child's pipes, light enough not to be what is measured.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::process::Started;

/// The second term of every sum. The first is the call's id, so that no answer fits another call.
const B: u64 = 40;

/// One call's JSON. `more` is further arguments, and `meta` further parameters, each after a comma.
pub fn call(id: u64, tool: &str, more: &str, meta: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{{"a":{id},"b":{B}{more}}}{meta}}}}}"#
    )
}

/// A message from a server.
#[derive(Debug, Deserialize)]
pub struct Answer<'a> {
    pub id: Option<u64>,
    #[serde(borrow)]
    result: Option<Outcome<'a>>,
    error: Option<Value>,
}

#[derive(Debug, Deserialize)]
struct Outcome<'a> {
    #[serde(borrow)]
    content: [Text<'a>; 1],
}

#[derive(Debug, Deserialize)]
struct Text<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

impl<'a> Answer<'a> {
    pub fn read(json: &'a str) -> Result<Self> {
        serde_json::from_str(json).with_context(|| format!("not an answer: {json}"))
    }

    pub fn text(&self) -> &str {
        match &self.result {
            Some(result) => &result.content[0].text,
            None => self.error.as_ref().and_then(|error| error["message"].as_str()).unwrap_or_default(),
        }
    }

    pub fn is_right(&self) -> bool {
        self.id.is_some_and(|id| self.text().trim_end().parse() == Ok(id + B))
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.is_right(), "a wrong answer: {self:?}");
        Ok(())
    }
}

pub struct Client {
    pub input: ChildStdin,
    pub output: Answers,
}

pub struct Answers {
    reader: BufReader<ChildStdout>,
    line: String,
}

impl Answers {
    pub fn line(&mut self) -> Result<&str> {
        self.line.clear();
        ensure!(self.reader.read_line(&mut self.line)? > 0, "the server ended");
        Ok(&self.line)
    }

    pub fn next(&mut self) -> Result<Answer<'_>> {
        Answer::read(self.line()?)
    }

    /// Whether another answer can be read without waiting.
    pub fn has_more(&self) -> bool {
        self.reader.buffer().contains(&b'\n')
    }
}

impl Client {
    /// Starts a server, and returns with its number of tools once it has listed them.
    pub fn start(command: &mut Command) -> Result<(Started, Self, usize)> {
        Self::greet(Started::new(command)?)
    }

    pub fn greet(mut server: Started) -> Result<(Started, Self, usize)> {
        let mut client = Self::of(&mut server)?;
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        client.send(&json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).to_string())?;
        client.output.line()?;
        client.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#)?;
        client.send(r#"{"jsonrpc":"2.0","id":2,"method":"tools/list"}"#)?;
        let listed: Value = serde_json::from_str(client.output.line()?)?;
        Ok((server, client, listed["result"]["tools"].as_array().context("no list of tools")?.len()))
    }

    pub fn of(server: &mut Started) -> Result<Self> {
        let input = server.child.stdin.take().context("no pipes")?;
        let output = server.child.stdout.take().context("no pipes")?;
        let reader = BufReader::with_capacity(64 << 10, output);
        Ok(Self { input, output: Answers { reader, line: String::new() } })
    }

    pub fn send(&mut self, line: &str) -> Result<()> {
        Ok(self.input.write_all(format!("{line}\n").as_bytes())?)
    }

    pub fn add(&mut self, id: u64, tool: &str) -> Result<()> {
        self.send(&call(id, tool, "", ""))?;
        let answer = self.output.next()?;
        ensure!(answer.id == Some(id), "{answer:?} does not answer {id}");
        answer.check()
    }

    /// The text of any tool's result, which must be no error.
    pub fn text(&mut self, tool: &str, arguments: &Value) -> Result<String> {
        let params = json!({"name": tool, "arguments": arguments});
        self.send(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string())?;
        let answer: Value = serde_json::from_str(self.output.line()?)?;
        let text =
            if answer["result"]["isError"] == true { None } else { answer["result"]["content"][0]["text"].as_str() };
        Ok(text.with_context(|| format!("{tool} failed: {answer}"))?.to_owned())
    }

    /// Keeps `in_flight` calls under way for as long as `next` makes one, and hands `read` each answer.
    pub fn pump(
        &mut self,
        in_flight: usize,
        mut next: impl FnMut() -> Option<String>,
        mut read: impl FnMut(Answer<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut owed = 0;
        let mut batch = String::new();
        loop {
            for line in std::iter::from_fn(&mut next).take(in_flight - owed) {
                batch.extend([&line, "\n"]);
                owed += 1;
            }
            if owed == 0 {
                return Ok(());
            }
            self.input.write_all(batch.as_bytes())?;
            batch.clear();
            loop {
                read(self.output.next()?)?;
                owed = owed.checked_sub(1).context("an answer too many")?;
                if !self.output.has_more() {
                    break;
                }
            }
        }
    }
}
