//! Gets the address that a login ends on: from the browser, which is sent to loopback, or pasted by the user.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use url::Url;

use super::parameter;

const PATIENCE: Duration = Duration::from_secs(600);
const LARGEST_REQUEST: u64 = 64 << 10;

pub(super) struct Callback {
    listener: TcpListener,
    pub(super) address: String,
}

/// Passes on an address only if it answers this login. Any page or program can send one to loopback.
#[derive(Clone)]
struct Answers {
    state: Option<String>,
    sender: Sender<Url>,
}

impl Answers {
    fn own(&self, text: &str) -> Option<Url> {
        Url::parse(text.trim()).ok().filter(|url| parameter(url, "state") == self.state)
    }
}

impl Callback {
    /// With port 0, the system chooses.
    pub(super) fn listen(port: u16) -> Result<Self> {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| format!("cannot use port {port}"))?;
        Ok(Self { address: format!("http://{}/callback", listener.local_addr()?), listener })
    }

    pub(super) fn wait(self, state: Option<String>, input: &File) -> Result<Url> {
        let (sender, receiver) = mpsc::channel();
        let answers = Answers { state, sender };
        let (pasted, input) = (answers.clone(), input.try_clone()?);
        thread::spawn(move || {
            for line in BufReader::new(input).lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
                match pasted.own(&line) {
                    Some(url) => _ = pasted.sender.send(url),
                    None => eprintln!("That does not end this login; paste the whole address, with its `state`."),
                }
            }
        });
        thread::spawn(move || {
            // A browser opens connections on which it sends nothing.
            for connection in self.listener.incoming().flatten() {
                let answers = answers.clone();
                let _ = thread::Builder::new().spawn(move || serve(&connection, &answers));
            }
        });
        receiver.recv_timeout(PATIENCE).ok().context("nobody finished it within ten minutes")
    }
}

fn serve(mut connection: &TcpStream, answers: &Answers) -> io::Result<()> {
    connection.set_read_timeout(Some(Duration::from_secs(10)))?;
    let lines = BufReader::new(connection.take(LARGEST_REQUEST)).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let url = answers.own(&format!("http://127.0.0.1{target}"));
    let (status, text) = match url {
        Some(_) => ("200 OK", "You can close this page, and go back to Toolbay."),
        None => ("404 Not Found", "This does not belong to the login that Toolbay waits for."),
    };
    let length = text.len();
    let head =
        format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {length}\r\nconnection: close");
    let written = write!(connection, "{head}\r\n\r\n{text}");
    if let Some(url) = url {
        let _ = answers.sender.send(url);
    }
    written
}
