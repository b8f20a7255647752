//! `toolbay serve` beside other MCP servers.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::figures::{Targets, alternate, median};
use crate::http::{self, Connection};
use crate::process::Started;
use crate::scratch::{Build, Scratch, built, python, source, variable};
use crate::stdio::{Answer, Client, call};

const IN_FLIGHT: usize = 64;
const ROUND: Duration = Duration::from_millis(100);

/// Long enough for all of a server's threads to be asleep.
const PAUSE: Duration = Duration::from_millis(2);

pub fn typescript() -> Result<Command> {
    // Node.js looks for packages from the script's folder.
    let script = variable("NPM_FOLDER")?.join("typescript_server.mjs");
    std::fs::copy(source("peers/typescript_server.mjs"), &script)?;
    let mut node = Command::new("node");
    node.arg(script);
    Ok(node)
}

fn rmcp() -> Result<Command> {
    Ok(Command::new(built("peer-rmcp")?))
}

fn rmcp_over_http(threads: &str) -> Result<Command> {
    let mut rmcp = Command::new(built("peer-rmcp-http")?);
    rmcp.arg(threads);
    Ok(rmcp)
}

struct StdioServer {
    name: &'static str,
    tool: &'static str,
    /// The fewest calls a second, as a ratio to rmcp's.
    floor: Option<f64>,
    started: Started,
    client: Client,
}

impl StdioServer {
    fn start(name: &'static str, mut command: Command, tool: &'static str) -> Result<Self> {
        let (started, client, _) = Client::start(&mut command)?;
        Ok(Self { name, tool, floor: None, started, client })
    }

    fn with_floor(self, floor: f64) -> Self {
        Self { floor: Some(floor), ..self }
    }
}

pub fn over_stdio(targets: &mut Targets) -> Result<()> {
    let here = Scratch::with("fixture_adders", "")?;
    let boxed = Scratch::with("fixture_adders", "defaults.isolation = 'sandbox'")?;
    let mut servers = [
        StdioServer::start("rmcp, tuned", rmcp()?, "add")?,
        StdioServer::start("TypeScript SDK", typescript()?, "add")?,
        StdioServer::start("FastMCP", python("fastmcp_server.py")?, "add")?,
        StdioServer::start("Toolbay, inline", here.toolbay(&["serve"])?, "add_inline")?.with_floor(3.0),
        StdioServer::start("Toolbay, sync", here.toolbay(&["serve"])?, "add_sync")?.with_floor(1.2),
        StdioServer::start("Toolbay, async", here.toolbay(&["serve"])?, "add_async")?.with_floor(1.2),
        StdioServer::start("Toolbay, sandboxed", boxed.toolbay(&["serve"])?, "add_inline")?.with_floor(1.2),
        StdioServer::start("Toolbay, sandboxed sync", boxed.toolbay(&["serve"])?, "add_sync")?.with_floor(1.2),
    ];
    let figures = alternate(31, &mut servers, |StdioServer { client, tool, .. }| {
        Ok([latency(client, tool, Duration::ZERO)?, latency(client, tool, PAUSE)?, rate(client, tool)?])
    })?;

    println!("\n{:<30}{:>13}{:>15}{:>12}{:>13}", "MCP over stdio", "median call", "after a pause", "calls/s", "memory");
    let [rmcp_time, _, rmcp_rate] = figures[0];
    for (server, [time, after_pause, rate]) in servers.iter().zip(figures) {
        let name = server.name;
        let memory = server.started.process().pss();
        println!("  {name:<28}{:>10.1} µs{:>12.1} µs{rate:>12.0}{memory:>9.1} MiB", time * 1e6, after_pause * 1e6);
        targets.bar(name, rate);
        if let Some(floor) = server.floor {
            let kind = name.trim_start_matches("Toolbay, ");
            targets.show(&format!("stdio, {kind}: median, to rmcp's"), time / rmcp_time);
            targets.at_least(&format!("stdio, {kind}: calls/s, to rmcp's"), rate / rmcp_rate, floor);
        }
    }
    for (kind, root) in [("in process", &here), ("sandboxed", &boxed)] {
        targets.at_most(
            &format!("stdio, {kind}: ms until the last of 64 slow calls starts"),
            last_start(root)? * 1e3,
            50.0,
        );
    }
    Ok(())
}

/// Sends 64 calls of one second together, to a new server. Returns the median seconds by which the last one is late.
fn last_start(root: &Scratch) -> Result<f64> {
    let mut delays = Vec::new();
    for _ in 0..5 {
        let (_server, mut client, _) = Client::start(&mut root.toolbay(&["serve"])?)?;
        let mut calls = (1..=64).map(|id| crate::stdio::call(id, "add_slowly", r#","millis":1000,"width":0"#, ""));
        let began = Instant::now();
        client.pump(64, || calls.next(), |answer| answer.check())?;
        delays.push(began.elapsed().as_secs_f64() - 1.0);
    }
    Ok(median(delays))
}

/// The median seconds of one call at a time, each after a `pause`.
fn latency(client: &mut Client, tool: &str, pause: Duration) -> Result<f64> {
    let round = Instant::now();
    let mut times = Vec::new();
    while round.elapsed() < ROUND {
        std::thread::sleep(pause);
        let began = Instant::now();
        client.add(times.len() as u64, tool)?;
        times.push(began.elapsed().as_secs_f64());
    }
    Ok(median(times))
}

/// Calls a second, with [`IN_FLIGHT`] under way at a time.
pub fn rate(client: &mut Client, tool: &str) -> Result<f64> {
    let began = Instant::now();
    let mut sent = 0;
    let next = || {
        if began.elapsed() >= ROUND {
            return None;
        }
        let line = call(sent, tool, "", "");
        sent += 1;
        Some(line)
    };
    // If each id from 0 is answered once, this is 1 + 2 + … + `sent`.
    let mut checksum = 0;
    let read = |answer: Answer<'_>| {
        checksum += answer.id.unwrap_or(0) + 1;
        answer.check()
    };
    client.pump(IN_FLIGHT, next, read)?;
    ensure!(checksum == sent * (sent + 1) / 2, "not each call was answered once");
    Ok(sent as f64 / began.elapsed().as_secs_f64())
}

struct HttpServer {
    name: &'static str,
    started: Started,
    port: u16,
}

impl HttpServer {
    fn start(name: &'static str, mut command: Command) -> Result<Self> {
        let (started, port) = http::start(&mut command)?;
        Ok(Self { name, started, port })
    }
}

pub fn over_http(targets: &mut Targets) -> Result<()> {
    let math = Scratch::with("math", "")?;
    let mut servers = [
        HttpServer::start("Toolbay", math.toolbay(&["serve", "--no-token", "--http"])?)?,
        HttpServer::start("rmcp, on one thread", rmcp_over_http("one")?)?,
        HttpServer::start("rmcp, on all cores", rmcp_over_http("all")?)?,
        HttpServer::start("FastMCP", python("fastmcp_server.py")?)?,
    ];
    let rates = alternate(15, &mut servers, |server| Ok([http_rate(server.port)?]))?;
    println!("\n{:<30}{:>12}{:>13}", "MCP over HTTP, 64 connections", "calls/s", "memory");
    for (server, [rate]) in servers.iter().zip(&rates) {
        println!("  {:<28}{rate:>12.0}{:>9.1} MiB", server.name, server.started.process().pss());
    }
    let [our_rate] = rates[0];
    let rmcp_rate = rates[1][0].max(rates[2][0]);
    let [fastmcp_rate] = rates[3];
    targets.at_least("HTTP: calls/s, to the faster rmcp's", our_rate / rmcp_rate, 1.2);
    targets.show("HTTP: calls/s, to FastMCP's", our_rate / fastmcp_rate);
    Ok(())
}

/// One thread goes round the connections, so that the client takes at most one core.
fn http_rate(port: u16) -> Result<f64> {
    let mut connections = (0..IN_FLIGHT).map(|_| Connection::open(port)).collect::<Result<Vec<_>>>()?;
    let began = Instant::now();
    for (id, connection) in (0..).zip(&mut connections) {
        connection.send(id, "add", "")?;
    }
    let mut answered = 0;
    let mut goes_on = true;
    while goes_on {
        goes_on = began.elapsed() < 5 * ROUND;
        for connection in &mut connections {
            let answer = connection.next()?;
            ensure!(answer.id == Some(answered) && answer.is_right(), "{answer:?} does not answer {answered}");
            if goes_on {
                connection.send(answered + IN_FLIGHT as u64, "add", "")?;
            }
            answered += 1;
        }
    }
    Ok(answered as f64 / began.elapsed().as_secs_f64())
}

/// A server that is started anew in each round.
struct Launch {
    name: &'static str,
    command: Command,
    tool: &'static str,
    /// How many tools it must list.
    tools: usize,
}

pub fn start(targets: &mut Targets) -> Result<()> {
    let one = Scratch::with("math", "")?;
    let many = with_a_hundred_plugins()?;
    let mut servers = [
        Launch { name: "TypeScript SDK", command: typescript()?, tool: "add", tools: 1 },
        Launch { name: "Toolbay, 1 plugin", command: one.toolbay(&["serve"])?, tool: "add", tools: 1 },
        Launch { name: "Toolbay, 100 plugin files", command: many.toolbay(&["serve"])?, tool: "m099_add", tools: 100 },
        Launch { name: "rmcp, tuned", command: rmcp()?, tool: "add", tools: 1 },
        Launch { name: "FastMCP", command: python("fastmcp_server.py")?, tool: "add", tools: 1 },
    ];
    let figures = alternate(15, &mut servers, |launch| {
        let began = Instant::now();
        let (server, mut client, listed) = Client::start(&mut launch.command)?;
        let time = began.elapsed().as_secs_f64();
        let memory = server.process().pss();
        ensure!(listed == launch.tools, "{} listed {listed} tools", launch.name);
        client.add(3, launch.tool)?;
        Ok([time, memory])
    })?;
    println!("\n{:<30}{:>13}{:>13}", "Start to the first tool list", "time", "memory");
    for (launch, [time, memory]) in servers.iter().zip(&figures) {
        println!("  {:<28}{:>10.1} ms{memory:>9.1} MiB", launch.name, time * 1e3);
    }
    let [their_time, their_memory] = figures[0];
    let [time_of_one, _] = figures[1];
    let [time_of_many, memory_of_many] = figures[2];
    let [rmcp_time, _] = figures[3];
    targets.show("start, 1 plugin: time, to rmcp's", time_of_one / rmcp_time);
    targets.show("start, 1 plugin: time, to TypeScript's", time_of_one / their_time);
    targets.show("start, 100 plugins: time, to TypeScript's", time_of_many / their_time);
    targets.show("start, 100 plugins: memory, to TypeScript's", memory_of_many / their_memory);
    Ok(())
}

/// Copies of `math` named `m000` to `m099`, each with its name as the prefix of its tool.
fn with_a_hundred_plugins() -> Result<Scratch> {
    let names: Vec<_> = (0..100).map(|n| format!("m{n:03}")).collect();
    let tables: String = names.iter().map(|name| format!("[toolkits.{name}]\nprefix = '{name}_'\n")).collect();
    let scratch = Scratch::new(&tables)?;
    let math = Build::of("math")?;
    for name in &names {
        scratch.put(name, &math.with("name", name)?)?;
    }
    Ok(scratch)
}
