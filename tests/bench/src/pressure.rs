//! Clients that ask for more than a server can give. Its memory must stay bounded, and it must recover.

use std::collections::HashSet;
use std::io::Write;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::http::{self, Connection};
use crate::process::{Started, eventually};
use crate::scratch::Scratch;
use crate::stdio::{Answer, Client, call};

/// The default of `max_concurrent`, and of `max_calls` over HTTP.
const LIMIT: u64 = 256;
/// A server owes at most 1,024 answers, each of which may be held in a few forms.
const BOUND_MIB: f64 = 256.0;

/// Each call must get one answer: its sum, or a refusal that says that it did not run.
#[derive(Default)]
struct Tally {
    answered: HashSet<u64>,
    refused: u64,
}

impl Tally {
    fn read(&mut self, answer: &Answer<'_>) -> Result<()> {
        ensure!(answer.id.is_none_or(|id| self.answered.insert(id)), "a second answer: {answer:?}");
        if ["did not run", "nothing ran"].iter().any(|words| answer.text().contains(words)) {
            self.refused += 1;
            return Ok(());
        }
        answer.check()
    }

    fn report(&self, what: &str, calls: u64, server: &Started) -> Result<()> {
        let peak = server.process().memory("VmHWM");
        println!("{what}: {calls} calls, {} refused, at most {peak:.0} MiB", self.refused);
        ensure!(peak < BOUND_MIB, "that is more than {BOUND_MIB} MiB");
        Ok(())
    }
}

/// Sends all calls at once, and reads nothing for a `pause`.
fn flood_stdio(what: &str, calls: u64, more: &str, pause: Duration) -> Result<()> {
    let scratch = Scratch::with("fixture_adders", "")?;
    let (server, mut client, _) = Client::start(&mut scratch.toolbay(&["serve"])?)?;
    let Client { input, output } = &mut client;
    let mut tally = Tally::default();
    std::thread::scope(|scope| {
        let writer = scope.spawn(move || {
            for id in 0..calls {
                input.write_all((call(id, "add_slowly", more, "") + "\n").as_bytes())?;
            }
            anyhow::Ok(())
        });
        std::thread::sleep(pause);
        for _ in 0..calls {
            tally.read(&output.next()?)?;
        }
        writer.join().map_err(|_| anyhow!("the writer panicked"))?
    })?;
    client.add(calls, "add_sync")?;
    tally.report(what, calls, &server)
}

fn recovers(port: u16) -> Result<()> {
    let ask = || Connection::open(port)?.add(1, "add_sync");
    eventually("the server answers again", || Ok(ask().is_ok()))
}

pub fn stalled() -> Result<()> {
    // Together the answers have more than a gigabyte.
    const LARGE: &str = r#","millis":0,"width":60000"#;
    const CALLS: u64 = 20_000;
    const CONNECTIONS: usize = 100;
    const PAUSE: Duration = Duration::from_secs(10);
    flood_stdio("stdio, not reading", CALLS, LARGE, PAUSE)?;

    let scratch = Scratch::with("fixture_adders", "")?;
    let (server, port) = http::start(&mut scratch.toolbay(&["serve", "--no-token", "--http"])?)?;
    let mut connections = (0..CONNECTIONS).map(|_| Connection::open(port)).collect::<Result<Vec<_>>>()?;
    for id in 0..CALLS {
        connections[id as usize % CONNECTIONS].send(id, "add_slowly", LARGE)?;
    }
    std::thread::sleep(PAUSE);
    recovers(port)?;
    let mut tally = Tally::default();
    for id in 0..CALLS {
        tally.read(&connections[id as usize % CONNECTIONS].next()?)?;
    }
    tally.report("HTTP, not reading", CALLS, &server)
}

pub fn overload() -> Result<()> {
    const SLOW: &str = r#","millis":2000,"width":0"#;
    const CALLS: u64 = 10 * LIMIT;
    flood_stdio("stdio, ten times the limit", CALLS, SLOW, Duration::ZERO)?;

    let mut descriptors = getrlimit(Resource::Nofile);
    descriptors.current = descriptors.maximum;
    setrlimit(Resource::Nofile, descriptors)?;
    let scratch = Scratch::with("fixture_adders", "")?;
    let (server, port) = http::start(&mut scratch.toolbay(&["serve", "--no-token", "--http"])?)?;
    let ask = |id| {
        let mut connection = Connection::open(port)?;
        connection.send(id, "add_slowly", SLOW)?;
        anyhow::Ok(connection)
    };
    let connections: Vec<_> = (0..CALLS).map(ask).collect();
    let mut tally = Tally::default();
    for connection in connections {
        // Far past the cap on connections, the server just closes them.
        match connection.ok().as_mut().and_then(|connection| connection.next().ok()) {
            Some(answer) => tally.read(&answer)?,
            None => tally.refused += 1,
        }
    }
    ensure!(CALLS - tally.refused >= LIMIT, "fewer calls ran than the limit allows");
    recovers(port)?;
    tally.report("HTTP, ten times the limit", CALLS, &server)
}

/// Few requests, but large ones, or ones with large answers.
pub fn bytes() -> Result<()> {
    const STDIO_BOUND_MIB: f64 = 350.0;
    // The server parses the largest arguments that it takes, while it holds as many bodies as it will.
    const HTTP_BOUND_MIB: f64 = 512.0;
    let report = |what: &str, server: &Started, bound: f64| {
        let peak = server.process().memory("VmHWM");
        println!("{what}: at most {peak:.0} MiB");
        ensure!(peak < bound, "that is more than {bound} MiB");
        Ok(())
    };
    let zeros = |bytes: usize| format!(r#","millis":[{}0]"#, "0,".repeat(bytes / 2));
    let scratch = Scratch::with("fixture_adders", "[defaults]\nmax_output = '4MiB'")?;

    let (server, mut client, _) = Client::start(&mut scratch.toolbay(&["serve"])?)?;
    let wide = format!(r#","millis":0,"width":{}"#, 2 << 20);
    let requests: Vec<String> = (0..1000).map(|id| call(id, "add_slowly", &wide, "")).collect();
    client.send(&requests.join("\n"))?;
    std::thread::sleep(Duration::from_secs(10));
    for _ in &requests {
        client.output.next()?.check()?;
    }
    report("stdio, 1,000 unread answers of 2 MiB", &server, STDIO_BOUND_MIB)?;

    let (server, mut client, _) = Client::start(&mut scratch.toolbay(&["serve"])?)?;
    for tool in ["add_slowly", "unknown"] {
        client.send(&call(1, tool, &zeros(14_000_000), ""))?;
        ensure!(!client.output.next()?.is_right(), "a list was taken for a number");
    }
    report("stdio, a list of 14 MB", &server, STDIO_BOUND_MIB)?;

    let (server, port) = http::start(&mut scratch.toolbay(&["serve", "--no-token", "--http"])?)?;
    let large = zeros(3_990_000);
    let ask = || {
        let mut connection = Connection::open(port)?;
        connection.send(1, "add_slowly", &large)?;
        connection.next().map(drop)
    };
    let answered = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..300).map(|_| scope.spawn(ask)).collect();
        clients.into_iter().filter_map(|client| client.join().ok()?.ok()).count()
    });
    ensure!(answered > 0, "no request was answered");
    recovers(port)?;
    report(&format!("HTTP, 300 requests of 4 MB at once, {answered} answered or refused"), &server, HTTP_BOUND_MIB)
}
