//! `toolbay serve` beside other MCP servers.

use std::cell::Cell;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::figures::{Targets, alternate, median};
use crate::http::{self, Connection};
use crate::place::{Build, Place, built, python, source, variable};
use crate::stdio::{Client, call};

const IN_FLIGHT: usize = 64;
const ROUND: Duration = Duration::from_millis(100);

/// Long enough for all of a server's threads to be asleep.
const PAUSE: Duration = Duration::from_millis(2);

fn typescript() -> Result<Command> {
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

pub fn over_stdio(targets: &mut Targets) -> Result<()> {
    let (here, boxed) =
        (Place::with("fixture_adders", "")?, Place::with("fixture_adders", "defaults.isolation = 'sandbox'")?);
    let servers = [
        ("rmcp", rmcp()?, "add", None),
        ("TypeScript SDK", typescript()?, "add", None),
        ("FastMCP", python("fastmcp_server.py")?, "add", None),
        ("Toolbay, inline", here.toolbay(&["serve"])?, "add_inline", Some((0.7, 3.3))),
        ("Toolbay, sync", here.toolbay(&["serve"])?, "add_sync", Some((1.0, 2.0))),
        ("Toolbay, async", here.toolbay(&["serve"])?, "add_async", Some((1.0, 2.0))),
        ("Toolbay, sandboxed", boxed.toolbay(&["serve"])?, "add_inline", Some((1.3, 1.5))),
        ("Toolbay, sandboxed sync", boxed.toolbay(&["serve"])?, "add_sync", Some((1.3, 1.5))),
    ];
    let mut running = Vec::new();
    for (name, mut command, tool, wanted) in servers {
        let (server, client, _) = Client::start(&mut command)?;
        running.push((name, server, client, tool, wanted));
    }
    let figures = alternate(31, &mut running, |(_, _, client, tool, _)| {
        Ok([latency(client, tool, Duration::ZERO)?, latency(client, tool, PAUSE)?, rate(client, tool)?])
    })?;

    println!("\n{:<30}{:>13}{:>15}{:>12}{:>13}", "MCP over stdio", "median call", "after a pause", "calls/s", "memory");
    let [their_time, _, their_rate] = figures[0];
    for ((name, server, _, _, wanted), [time, rested, rate]) in running.iter().zip(figures) {
        println!(
            "  {name:<28}{:>10.1} µs{:>12.1} µs{rate:>12.0}{:>9.1} MiB",
            time * 1e6,
            rested * 1e6,
            server.process().resident()
        );
        targets.bar(name, rate);
        if let Some(((most, least), kind)) = wanted.zip(name.strip_prefix("Toolbay, ")) {
            targets.at_most(&format!("stdio, {kind}: median, to rmcp's"), time / their_time, most);
            targets.at_least(&format!("stdio, {kind}: calls/s, to rmcp's"), rate / their_rate, least);
        }
    }
    Ok(())
}

fn latency(client: &mut Client, tool: &str, pause: Duration) -> Result<f64> {
    let (round, mut times) = (Instant::now(), Vec::new());
    while round.elapsed() < ROUND {
        std::thread::sleep(pause);
        let began = Instant::now();
        client.add(times.len() as u64, tool)?;
        times.push(began.elapsed().as_secs_f64());
    }
    Ok(median(times))
}

fn rate(client: &mut Client, tool: &str) -> Result<f64> {
    let (began, sent, mut answered) = (Instant::now(), Cell::new(0), 0);
    let next = || (began.elapsed() < ROUND).then(|| call(sent.replace(sent.get() + 1), tool, "", ""));
    client.pump(IN_FLIGHT, next, |answer| answer.check().map(|()| answered += answer.id.unwrap_or(0) + 1))?;
    ensure!(answered == sent.get() * (sent.get() + 1) / 2, "not each call was answered once");
    Ok(sent.get() as f64 / began.elapsed().as_secs_f64())
}

pub fn over_http(targets: &mut Targets) -> Result<()> {
    let math = Place::with("math", "")?;
    let mut servers = [
        ("Toolbay", http::start(&mut math.toolbay(&["serve", "--http"])?)?),
        ("rmcp", http::start(&mut rmcp()?)?),
        ("FastMCP", http::start(&mut python("fastmcp_server.py")?)?),
    ];
    let rates = alternate(15, &mut servers, |(_, (_, port))| Ok([http_rate(*port)?]))?;
    println!("\n{:<30}{:>12}{:>13}", "MCP over HTTP, 64 connections", "calls/s", "memory");
    for ((name, (server, _)), [rate]) in servers.iter().zip(&rates) {
        println!("  {name:<28}{rate:>12.0}{:>9.1} MiB", server.process().resident());
    }
    targets.at_least("HTTP: calls/s, to rmcp's", rates[0][0] / rates[1][0], 0.9);
    targets.at_least("HTTP: calls/s, to FastMCP's", rates[0][0] / rates[2][0], 20.0);
    Ok(())
}

/// One thread goes round the connections, so that the client takes at most one core.
fn http_rate(port: u16) -> Result<f64> {
    let mut connections = (0..IN_FLIGHT).map(|_| Connection::open(port)).collect::<Result<Vec<_>>>()?;
    let (began, mut sent, mut goes_on) = (Instant::now(), 0, true);
    (0..).zip(&mut connections).try_for_each(|(id, connection)| connection.send(id, "add", ""))?;
    while goes_on {
        goes_on = began.elapsed() < 5 * ROUND;
        for connection in &mut connections {
            let answer = connection.next()?;
            ensure!(answer.id == Some(sent) && answer.is_right(), "{answer:?} does not answer {sent}");
            if goes_on {
                connection.send(sent + IN_FLIGHT as u64, "add", "")?;
            }
            sent += 1;
        }
    }
    Ok(sent as f64 / began.elapsed().as_secs_f64())
}

pub fn start(targets: &mut Targets) -> Result<()> {
    let tables: String = (0..100).map(|n| format!("[toolkits.m{n:03}]\nprefix = 'm{n:03}_'\n")).collect();
    let (one, many, math) = (Place::with("math", "")?, Place::new(&tables)?, Build::of("math")?);
    (0..100).map(|n| format!("m{n:03}")).try_for_each(|name| many.put(&name, &math.with("name", &name)?))?;
    let mut servers = [
        ("TypeScript SDK", typescript()?, "add", 1),
        ("Toolbay, 1 plugin", one.toolbay(&["serve"])?, "add", 1),
        ("Toolbay, 100 plugin files", many.toolbay(&["serve"])?, "m099_add", 100),
        ("rmcp", rmcp()?, "add", 1),
        ("FastMCP", python("fastmcp_server.py")?, "add", 1),
    ];
    let figures = alternate(15, &mut servers, |(name, command, tool, tools)| {
        let began = Instant::now();
        let (server, mut client, listed) = Client::start(command)?;
        let figures = [began.elapsed().as_secs_f64(), server.process().resident()];
        ensure!(listed == *tools, "{name} listed {listed} tools");
        client.add(3, tool).map(|()| figures)
    })?;
    println!("\n{:<30}{:>13}{:>13}", "Start to the first tool list", "time", "memory");
    for ((name, ..), [time, memory]) in servers.iter().zip(&figures) {
        println!("  {name:<28}{:>10.1} ms{memory:>9.1} MiB", time * 1e3);
    }
    let [their_time, their_memory] = figures[0];
    targets.at_most("start, 1 plugin: time, to TypeScript's", figures[1][0] / their_time, 1.0 / 30.0);
    targets.at_most("start, 100 plugins: time, to TypeScript's", figures[2][0] / their_time, 0.25);
    targets.at_most("start, 100 plugins: memory, to TypeScript's", figures[2][1] / their_memory, 0.5);
    Ok(())
}
