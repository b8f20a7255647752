//! A million calls, while plugins are swapped and workers are killed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::figures::median;
use crate::http::{self, Connection};
use crate::place::{Build, Place};
use crate::process::{PATIENCE, Process, Started, eventually};
use crate::stdio::{Answer, Client, call};

const SWAPS: u64 = 1000;
const KILLS: u64 = 200;
/// For each of the two servers.
const CALLS: u64 = 500_000;
const CONNECTIONS: u64 = 8;
/// What a server's memory may grow by, beside the mappings of plugins.
const FLAT_MIB: f64 = 16.0;
/// Threads that were lent to sync tools end after ten idle seconds.
const IDLE: Duration = Duration::from_secs(12);

/// `adders` is swapped, in process and in the sandbox. The worker of `victim` is killed.
const SETTINGS: &str = "
[toolkits.boxed]
plugin = 'adders'
prefix = 'boxed_'
isolation = 'sandbox'
[toolkits.victim]
prefix = 'victim_'
isolation = 'process'
";

fn tools() -> Vec<String> {
    let kinds = |prefix| ["inline", "sync", "async"].map(|kind| format!("{prefix}add_{kind}"));
    ["", "boxed_", "victim_"].into_iter().flat_map(kinds).collect()
}

/// From when to when.
type Span = (Instant, Instant);

/// One client's calls, which keep pace with the swaps.
struct Caller<'a> {
    swapped: &'a AtomicU64,
    quota: u64,
    rng: Rng,
    tools: Vec<String>,
    sent: u64,
    /// When each was sent, and what its answer must hold if that is no sum.
    waiting: HashMap<u64, (Instant, Option<&'static str>, bool)>,
    lost: Vec<Span>,
}

impl<'a> Caller<'a> {
    fn new(swapped: &'a AtomicU64, quota: u64, seed: u64) -> Self {
        let (rng, tools) = (Rng::with_seed(seed), tools());
        Self { swapped, quota, rng, tools, sent: 0, waiting: HashMap::new(), lost: Vec::new() }
    }

    /// The id, the tool and the further arguments of the next call, if it is due.
    fn next(&mut self) -> Option<(u64, String, &'static str)> {
        let due = self.quota * (self.swapped.load(Relaxed) + 1).min(SWAPS) / SWAPS;
        self.sent = Some(self.sent + 1).filter(|next| *next <= due)?;
        let (tool, more, refusal) = match (self.rng.choice(&self.tools)?.as_str(), self.rng.u8(..50)) {
            (_, 0) => ("subtract", "", Some("There is no tool")),
            (tool, 1) => (tool, r#","c":1"#, Some("Invalid arguments")),
            (_, 2) => ("add_slowly", r#","millis":"5","width":1000"#, None),
            (_, 3) => ("boxed_add_slowly", r#","millis":20,"width":0"#, None),
            (_, 4) => ("victim_add_slowly", r#","millis":20,"width":0"#, None),
            (tool, _) => (tool, "", None),
        };
        self.waiting.insert(self.sent, (Instant::now(), refusal, tool.starts_with("victim_")));
        Some((self.sent, tool.to_owned(), more))
    }

    fn read(&mut self, answer: &Answer<'_>) -> Result<()> {
        let waiting = answer.id.and_then(|id| self.waiting.remove(&id));
        let (sent, refusal, may_be_lost) = waiting.with_context(|| format!("nobody waits for {answer:?}"))?;
        match refusal {
            Some(words) => ensure!(answer.text().contains(words), "{answer:?} lacks `{words}`"),
            None if may_be_lost && answer.text().contains("SIGKILL") => self.lost.push((sent, Instant::now())),
            None => answer.check()?,
        }
        Ok(())
    }

    fn goes_on(&self) -> bool {
        std::thread::sleep(Duration::from_millis(2));
        self.sent < self.quota
    }
}

fn over_stdio(client: &mut Client, caller: Caller<'_>) -> Result<Vec<Span>> {
    let caller = RefCell::new(caller);
    while caller.borrow().goes_on() {
        let next = || caller.borrow_mut().next().map(|(id, tool, more)| call(id, &tool, more, ""));
        client.pump(64, next, |answer| caller.borrow_mut().read(&answer))?;
    }
    Ok(caller.into_inner().lost)
}

fn over_http(port: u16, mut caller: Caller<'_>) -> Result<Vec<Span>> {
    let mut connection = Connection::open(port)?;
    while caller.goes_on() {
        while let Some((id, tool, more)) = caller.next() {
            connection.send(id, &tool, more)?;
            caller.read(&connection.next()?)?;
        }
    }
    Ok(caller.lost)
}

/// Kills the worker of `victim`, which is a grandchild of `server`. The span ends when the server has noticed.
fn kill_worker(server: &Started) -> Result<Span> {
    let keepers = server.process().children().into_iter().filter(|child| child.read("cmdline").contains("victim.so"));
    let worker = keepers.flat_map(Process::children).next().context("the victim has no worker")?;
    let began = Instant::now();
    kill_process(Pid::from_raw(worker.0 as i32).context("no process id")?, Signal::KILL)?;
    server.wait_for(&["victim", "SIGKILL"])?;
    // It logs the crash just before it fails the calls.
    Ok((began, Instant::now() + Duration::from_millis(50)))
}

/// The resident memory of a server beside its plugins' mappings, and that of those mappings.
type Memory = [f64; 2];

fn memory(server: &Started) -> Memory {
    let mapped = server.process().mapped("/copies/");
    [server.process().memory("VmRSS") - mapped, mapped]
}

/// Returns the kills in each server, and its memory after a fifth of the swaps.
fn disturb(place: &Place, servers: [&Started; 2], swapped: &AtomicU64) -> Result<([Vec<Span>; 2], [Memory; 2])> {
    let (build, mut kills, mut early) = (Build::of("fixture_adders")?, [vec![], vec![]], Default::default());
    for swap in 1..=SWAPS {
        let version = format!("{swap:05}");
        place.put("adders", &build.with("version", &version)?)?;
        servers.iter().try_for_each(|server| server.wait_for(&["ready", "boxed", &version]).map(drop))?;
        swapped.store(swap, Relaxed);
        if swap % (SWAPS / KILLS) == 2 {
            let which = (swap / (SWAPS / KILLS) % 2) as usize;
            kills[which].push(kill_worker(servers[which])?);
        }
        early = if swap == SWAPS / 5 { servers.map(memory) } else { early };
    }
    Ok((kills, early))
}

pub fn calls() -> Result<()> {
    let (place, build) = (Place::new(SETTINGS)?, Build::of("fixture_adders")?);
    place.put("adders", &build).and_then(|()| place.put("victim", &build.with("name", "victim")?))?;
    let (stdio, mut client, _) = Client::start(&mut place.toolbay(&["serve"])?)?;
    let (web, port) = http::start(place.toolbay(&["serve", "--http"])?.env("TOOLBAY_CACHE_DIR", place.path("other")))?;
    let servers = [&stdio, &web];
    let at_rest = |client: &mut Client| {
        let mut connection = Connection::open(port)?;
        for tool in tools() {
            client.add(0, &tool)?;
            connection.send(0, &tool, "").and_then(|()| connection.next()?.check())?;
        }
        drop(connection);
        std::thread::sleep(IDLE);
        anyhow::Ok(
            servers.map(|server| (server.process().threads_and_descriptors(), server.process().children().len())),
        )
    };
    let (before, swapped, began) = (at_rest(&mut client)?, AtomicU64::new(0), Instant::now());

    let (lost, (kills, early)) = std::thread::scope(|scope| {
        let (swapped, client) = (&swapped, &mut client);
        let mut callers = vec![scope.spawn(move || over_stdio(client, Caller::new(swapped, CALLS, 0)))];
        let connect = |seed| scope.spawn(move || over_http(port, Caller::new(swapped, CALLS / CONNECTIONS, seed)));
        callers.extend((1..=CONNECTIONS).map(connect));
        let disturbed = disturb(&place, servers, swapped);
        swapped.store(SWAPS, Relaxed);
        // A socket's read times out. On a pipe, a lost answer would hold its caller for ever, unless the server ends.
        while !callers[1..].iter().all(|caller| caller.is_finished()) {
            std::thread::sleep(Duration::from_millis(10));
        }
        if eventually("every call is answered", || Ok(callers[0].is_finished())).is_err() {
            eprintln!("calls are unanswered after {PATIENCE:?}");
            kill_process(Pid::from_child(&stdio.child), Signal::KILL)?;
        }
        let lost = callers.into_iter().map(|caller| caller.join().map_err(|_| anyhow!("a caller panicked"))?);
        anyhow::Ok((lost.collect::<Result<Vec<_>>>()?, disturbed?))
    })?;
    println!("{} calls, {SWAPS} swaps and {KILLS} kills in {} s", 2 * CALLS, began.elapsed().as_secs());

    let (after, lost) = (at_rest(&mut client)?, [lost[0].clone(), lost[1..].concat()]);
    for (at, name) in ["stdio", "HTTP"].into_iter().enumerate() {
        let ([own, mapped], ([threads, descriptors], _)) = (memory(servers[at]), after[at]);
        println!("{name}: {} calls were lost with a killed worker", lost[at].len());
        println!("  at rest it has {threads} threads and {descriptors} descriptors");
        println!("  its memory went from {:.1} MiB at swap {} to {own:.1} MiB", early[at][0], SWAPS / 5);
        println!("  beside that, plugins went from {:.1} MiB to {mapped:.1} MiB", early[at][1]);
        let was_in_flight = |(sent, failed): &Span| kills[at].iter().any(|(from, to)| sent <= to && from <= failed);
        ensure!(lost[at].iter().all(was_in_flight), "a call failed that was in no killed worker");
        ensure!(
            before[at] == after[at],
            "threads, descriptors and workers went from {:?} to {:?}",
            before[at],
            after[at]
        );
        ensure!(own - early[at][0] < FLAT_MIB, "its memory is not flat");
    }
    Ok(())
}

/// Swaps an async plugin in process until the host says that it has no room for another build.
pub fn retired() -> Result<()> {
    let (place, build) = (Place::new("")?, Build::of("fixture_adders")?);
    place.put("adders", &build)?;
    let (server, mut client, _) = Client::start(&mut place.toolbay(&["serve"])?)?;
    let (before, mut times) = (server.process().memory("VmRSS"), Vec::new());
    for swap in 1..=2 * SWAPS {
        let version = format!("{swap:05}");
        place.put("adders", &build.with("version", &version)?)?;
        let began = Instant::now();
        let said = loop {
            let line = server.wait_for(&["adders"])?;
            if line.contains(&version) || line.contains("last good version") {
                break line;
            }
        };
        times.push(began.elapsed().as_secs_f64() * 1e3);
        ["add_sync", "add_async"].into_iter().try_for_each(|tool| client.add(swap, tool))?;
        if !said.contains("ready") {
            ensure!(swap > SWAPS && said.contains("restart the host"), "swap {swap} failed: {said}");
            println!("build {swap} was refused, and the one before still serves");
            // A build that is loaded needs no new key.
            std::fs::write(
                place.path("root/.toolbay/config.toml"),
                "[toolkits.again]\nplugin = 'adders'\nprefix = 'again_'",
            )?;
            place.put("adders", &build.with("version", &format!("{:05}", swap - 1))?)?;
            server.wait_for(&["again", "ready"])?;
            let told = client.output.line()?;
            ensure!(told.contains("notifications/tools/list_changed"), "the new tools were not announced: {told}");
            client.add(swap, "again_add_async")?;
            break;
        }
    }
    let each = (server.process().memory("VmRSS") - before) * 1024.0 / times.len() as f64;
    println!("each retired build of {} KiB leaves {each:.0} KiB resident", build.0.len() >> 10);
    println!("a new build serves after {:.0} ms", median(times));
    Ok(())
}
