//! A million calls, while plugins are swapped and workers are killed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::figures::median;
use crate::http::{self, Connection};
use crate::process::{PATIENCE, Process, Started, eventually};
use crate::scratch::{Build, Scratch};
use crate::stdio::{Answer, Client, call};

const SWAPS: u64 = 1000;
const KILLS: u64 = 200;
/// For each of the two servers.
const CALLS: u64 = 500_000;
const CONNECTIONS: u64 = 8;
/// What a server's memory may grow by, beside the mappings of plugins.
pub const FLAT_MIB: f64 = 16.0;
/// The threads that run sync tools end after ten idle seconds.
pub const IDLE: Duration = Duration::from_secs(12);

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

#[derive(Clone, Copy)]
struct Span {
    from: Instant,
    to: Instant,
}

impl Span {
    fn overlaps(&self, other: &Self) -> bool {
        self.from <= other.to && other.from <= self.to
    }
}

struct Call {
    id: u64,
    tool: String,
    /// Further arguments, as [`call`] takes them.
    more: &'static str,
}

/// A call that has no answer yet.
struct Pending {
    sent: Instant,
    /// What the answer must hold, if the call is one that must be refused.
    refusal: Option<&'static str>,
    /// Whether it runs in the worker that is killed.
    may_be_lost: bool,
}

/// One client's calls, which keep pace with the swaps.
struct Caller<'a> {
    swapped: &'a AtomicU64,
    quota: u64,
    rng: Rng,
    tools: Vec<String>,
    sent: u64,
    pending: HashMap<u64, Pending>,
    /// When each call that failed with a killed worker was under way.
    lost: Vec<Span>,
}

impl<'a> Caller<'a> {
    fn new(swapped: &'a AtomicU64, quota: u64, seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        Self { swapped, quota, rng, tools: tools(), sent: 0, pending: HashMap::new(), lost: Vec::new() }
    }

    /// The next call, if one is due. One in ten is wrong or slow.
    fn next(&mut self) -> Option<Call> {
        let due = self.quota * (self.swapped.load(Relaxed) + 1).min(SWAPS) / SWAPS;
        if self.sent >= due {
            return None;
        }
        self.sent += 1;
        let any_tool = self.rng.choice(&self.tools)?.as_str();
        let (tool, more, refusal) = match self.rng.u8(..50) {
            0 => ("subtract", "", Some("There is no tool")),
            1 => (any_tool, r#","c":1"#, Some("Invalid arguments")),
            2 => ("add_slowly", r#","millis":"5","width":1000"#, None),
            3 => ("boxed_add_slowly", r#","millis":20,"width":0"#, None),
            4 => ("victim_add_slowly", r#","millis":20,"width":0"#, None),
            _ => (any_tool, "", None),
        };
        let may_be_lost = tool.starts_with("victim_");
        self.pending.insert(self.sent, Pending { sent: Instant::now(), refusal, may_be_lost });
        Some(Call { id: self.sent, tool: tool.to_owned(), more })
    }

    fn read(&mut self, answer: &Answer<'_>) -> Result<()> {
        let pending = answer.id.and_then(|id| self.pending.remove(&id));
        let pending = pending.with_context(|| format!("nobody waits for {answer:?}"))?;
        if let Some(words) = pending.refusal {
            ensure!(answer.text().contains(words), "{answer:?} lacks `{words}`");
        } else if pending.may_be_lost && answer.text().contains("SIGKILL") {
            self.lost.push(Span { from: pending.sent, to: Instant::now() });
        } else {
            answer.check()?;
        }
        Ok(())
    }

    /// Pauses, so that more calls can fall due, and returns whether any are left.
    fn wait_for_more(&self) -> bool {
        std::thread::sleep(Duration::from_millis(2));
        self.sent < self.quota
    }
}

fn over_stdio(client: &mut Client, caller: Caller<'_>) -> Result<Vec<Span>> {
    let caller = RefCell::new(caller);
    while caller.borrow().wait_for_more() {
        let next = || caller.borrow_mut().next().map(|next| call(next.id, &next.tool, next.more, ""));
        client.pump(64, next, |answer| caller.borrow_mut().read(&answer))?;
    }
    Ok(caller.into_inner().lost)
}

fn over_http(port: u16, mut caller: Caller<'_>) -> Result<Vec<Span>> {
    let mut connection = Connection::open(port)?;
    while caller.wait_for_more() {
        while let Some(next) = caller.next() {
            connection.send(next.id, &next.tool, next.more)?;
            caller.read(&connection.next()?)?;
        }
    }
    Ok(caller.lost)
}

/// Kills the worker of `victim`, which is a grandchild of `server`. The span ends when the server has noticed.
fn kill_worker(server: &Started) -> Result<Span> {
    let parents = server.process().children().into_iter().filter(|child| child.read("cmdline").contains("victim.so"));
    let worker = parents.flat_map(Process::children).next().context("the victim has no worker")?;
    let from = Instant::now();
    kill_process(Pid::from_raw(worker.0 as i32).context("no process id")?, Signal::KILL)?;
    server.wait_for(&["victim", "SIGKILL"])?;
    // It logs the crash just before it fails the calls.
    Ok(Span { from, to: Instant::now() + Duration::from_millis(50) })
}

/// A server's resident memory, in MiB.
#[derive(Default)]
struct Memory {
    /// All but `plugins`.
    own: f64,
    /// The mappings of plugin files.
    plugins: f64,
}

impl Memory {
    fn of(server: &Started) -> Self {
        let plugins = server.process().mapped("/copies/");
        Self { own: server.process().memory("VmRSS") - plugins, plugins }
    }
}

/// What an idle server holds, which must be the same before and after the soak.
#[derive(Debug, PartialEq)]
pub struct Resources {
    threads: usize,
    descriptors: usize,
    workers: usize,
}

impl Resources {
    pub fn of(process: Process) -> Self {
        Self { threads: process.count("task"), descriptors: process.count("fd"), workers: process.children().len() }
    }
}

/// What [`disturb`] notes about one server.
#[derive(Default)]
struct Record {
    kills: Vec<Span>,
    /// After a fifth of the swaps.
    early_memory: Memory,
}

/// Swaps `adders` again and again, and now and then kills a worker of each server in turn.
fn disturb(scratch: &Scratch, servers: [&Started; 2], swapped: &AtomicU64) -> Result<[Record; 2]> {
    const SWAPS_PER_KILL: u64 = SWAPS / KILLS;
    let build = Build::of("fixture_adders")?;
    let mut records = [Record::default(), Record::default()];
    for swap in 1..=SWAPS {
        let version = format!("{swap:05}");
        scratch.put("adders", &build.with("version", &version)?)?;
        for server in servers {
            server.wait_for(&["ready", "boxed", &version])?;
        }
        swapped.store(swap, Relaxed);
        if swap % SWAPS_PER_KILL == 2 {
            let which = (swap / SWAPS_PER_KILL % 2) as usize;
            records[which].kills.push(kill_worker(servers[which])?);
        }
        if swap == SWAPS / 5 {
            for (record, server) in records.iter_mut().zip(servers) {
                record.early_memory = Memory::of(server);
            }
        }
    }
    Ok(records)
}

/// Calls each tool on both servers, and then waits until they are idle.
fn settle(client: &mut Client, port: u16) -> Result<()> {
    let mut connection = Connection::open(port)?;
    for tool in tools() {
        client.add(0, &tool)?;
        connection.add(0, &tool)?;
    }
    drop(connection);
    std::thread::sleep(IDLE);
    Ok(())
}

fn join(caller: ScopedJoinHandle<'_, Result<Vec<Span>>>) -> Result<Vec<Span>> {
    caller.join().map_err(|_| anyhow!("a caller panicked"))?
}

pub fn calls() -> Result<()> {
    let scratch = Scratch::new(SETTINGS)?;
    let build = Build::of("fixture_adders")?;
    scratch.put("adders", &build)?;
    scratch.put("victim", &build.with("name", "victim")?)?;
    let (stdio, mut client, _) = Client::start(&mut scratch.toolbay(&["serve"])?)?;
    let (web, port) = http::start(
        scratch.toolbay(&["serve", "--no-token", "--http"])?.env("TOOLBAY_CACHE_DIR", scratch.path("other")),
    )?;
    // Every array of two below is in this order.
    let servers = [&stdio, &web];

    settle(&mut client, port)?;
    let before = servers.map(Started::process).map(Resources::of);
    let swapped = &AtomicU64::new(0);
    let began = Instant::now();
    let (lost, records) = std::thread::scope(|scope| {
        let stdio_caller = scope.spawn(|| over_stdio(&mut client, Caller::new(swapped, CALLS, 0)));
        let connect = |seed| scope.spawn(move || over_http(port, Caller::new(swapped, CALLS / CONNECTIONS, seed)));
        let http_callers: Vec<_> = (1..=CONNECTIONS).map(connect).collect();
        let records = disturb(&scratch, servers, swapped);
        swapped.store(SWAPS, Relaxed);
        // A socket's read times out. On a pipe, a lost answer would hold its caller for ever, unless the server ends.
        while !http_callers.iter().all(|caller| caller.is_finished()) {
            std::thread::sleep(Duration::from_millis(10));
        }
        if eventually("every call is answered", || Ok(stdio_caller.is_finished())).is_err() {
            eprintln!("calls are unanswered after {PATIENCE:?}");
            kill_process(Pid::from_child(&stdio.child), Signal::KILL)?;
        }
        let lost_over_stdio = join(stdio_caller)?;
        let mut lost_over_http = Vec::new();
        for caller in http_callers {
            lost_over_http.extend(join(caller)?);
        }
        anyhow::Ok(([lost_over_stdio, lost_over_http], records?))
    })?;
    println!("{} calls, {SWAPS} swaps and {KILLS} kills in {} s", 2 * CALLS, began.elapsed().as_secs());

    settle(&mut client, port)?;
    let after = servers.map(Started::process).map(Resources::of);
    for (at, name) in ["stdio", "HTTP"].into_iter().enumerate() {
        let Record { kills, early_memory: early } = &records[at];
        let late = Memory::of(servers[at]);
        println!("{name}: {} calls were lost with a killed worker", lost[at].len());
        println!("  at rest it has {} threads and {} descriptors", after[at].threads, after[at].descriptors);
        println!("  its memory went from {:.1} MiB at swap {} to {:.1} MiB", early.own, SWAPS / 5, late.own);
        println!("  beside that, plugins went from {:.1} MiB to {:.1} MiB", early.plugins, late.plugins);
        for call in &lost[at] {
            ensure!(kills.iter().any(|kill| kill.overlaps(call)), "a call failed that was in no killed worker");
        }
        ensure!(
            before[at] == after[at],
            "threads, descriptors and workers went from {:?} to {:?}",
            before[at],
            after[at]
        );
        ensure!(late.own - early.own < FLAT_MIB, "its memory is not flat");
    }
    Ok(())
}

/// Swaps an async plugin in process until the host says that it has no room for another build.
pub fn retired() -> Result<()> {
    let scratch = Scratch::new("")?;
    let build = Build::of("fixture_adders")?;
    scratch.put("adders", &build)?;
    let (server, mut client, _) = Client::start(&mut scratch.toolbay(&["serve"])?)?;
    let before = server.process().memory("VmRSS");
    let mut times = Vec::new();
    for swap in 1..=2 * SWAPS {
        let version = format!("{swap:05}");
        scratch.put("adders", &build.with("version", &version)?)?;
        let began = Instant::now();
        let said = loop {
            let line = server.wait_for(&["adders"])?;
            if line.contains(&version) || line.contains("last good version") {
                break line;
            }
        };
        times.push(began.elapsed().as_secs_f64() * 1e3);
        client.add(swap, "add_sync")?;
        client.add(swap, "add_async")?;
        if !said.contains("ready") {
            ensure!(swap > SWAPS && said.contains("restart the host"), "swap {swap} failed: {said}");
            println!("build {swap} was refused, and the one before still serves");
            // A build that is loaded already takes no further thread-local key, so it can still be used.
            std::fs::write(
                scratch.path("root/.toolbay/config.toml"),
                "[toolkits.again]\nplugin = 'adders'\nprefix = 'again_'",
            )?;
            scratch.put("adders", &build.with("version", &format!("{:05}", swap - 1))?)?;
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
