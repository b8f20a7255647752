//! An MCP client on one HTTP connection, with the stateless revision.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{PATIENCE, Started, eventually};
use crate::stdio::{Answer, call};

const META: &str = r#","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}"#;

/// Starts a server that takes its port as its last argument.
pub fn start(command: &mut Command) -> Result<(Started, u16)> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let server = Started::new(command.arg(port.to_string()))?;
    eventually("the server listens", || Ok(Connection::open(port).is_ok()))?;
    Ok((server, port))
}

pub struct Connection {
    stream: BufReader<TcpStream>,
    text: String,
}

impl Connection {
    pub fn open(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { stream: BufReader::new(stream), text: String::new() })
    }

    pub fn send(&mut self, id: u64, tool: &str, more: &str) -> Result<()> {
        let body = call(id, tool, more, META);
        let request = format!(
            "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\nmcp-protocol-version: 2026-07-28\r\n\
             mcp-method: tools/call\r\nmcp-name: {tool}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        Ok(self.stream.get_ref().write_all(request.as_bytes())?)
    }

    /// Makes one call, and checks its sum.
    pub fn add(&mut self, id: u64, tool: &str) -> Result<()> {
        self.send(id, tool, "")?;
        self.next()?.check()
    }

    pub fn next(&mut self) -> Result<Answer<'_>> {
        let mut length = None;
        while self.text != "\r\n" {
            self.text.clear();
            ensure!(self.stream.read_line(&mut self.text)? > 0, "the server closed the connection");
            if let Some(count) = self.text.strip_prefix("content-length: ") {
                length = count.trim().parse().ok();
            }
        }
        self.text.clear();
        (&mut self.stream).take(length.context("a response without a length")?).read_to_string(&mut self.text)?;
        Answer::read(&self.text)
    }
}
