//! A process that this program started, and what it uses.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Far more than anything should take.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn eventually(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds()? {
        ensure!(began.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// What a command prints. It must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let ran = command.output()?;
    let (printed, errors) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    ensure!(ran.status.success(), "{command:?} failed: {printed}{errors}");
    Ok(printed.into_owned())
}

/// Ends its process on drop.
pub struct Started {
    pub child: Child,
    log: Receiver<String>,
}

impl Started {
    pub fn new(command: &mut Command) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {command:?}"))?;
        let errors = BufReader::new(child.stderr.take().context("no log")?);
        let (sender, log) = mpsc::channel();
        std::thread::spawn(move || errors.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { child, log })
    }

    /// Reads its log up to a line that holds all of `parts`.
    pub fn wait_for(&self, parts: &[&str]) -> Result<String> {
        let mut last = String::new();
        while !parts.iter().all(|part| last.contains(part)) {
            last = self.log.recv_timeout(PATIENCE).with_context(|| format!("no {parts:?} in the log after: {last}"))?;
        }
        Ok(last)
    }

    pub fn process(&self) -> Process {
        Process(self.child.id())
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}

/// Any process, by its id, as `/proc` shows it.
#[derive(Clone, Copy, PartialEq)]
pub struct Process(pub u32);

impl Process {
    pub fn read(self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{}/{file}", self.0)).unwrap_or_default()).into_owned()
    }

    /// A line of its status, such as `VmRSS`, in MiB.
    pub fn memory(self, kind: &str) -> f64 {
        self.read("status").lines().find_map(|line| mebibytes(line, kind)).unwrap_or(0.0)
    }

    /// What is resident of the mappings of files under `folder`, in MiB.
    pub fn mapped(self, folder: &str) -> f64 {
        let mut is_inside = false;
        let mut sum = 0.0;
        for line in self.read("smaps").lines() {
            let starts_a_mapping = line.split(' ').next().is_some_and(|range| range.contains('-'));
            if starts_a_mapping {
                is_inside = line.contains(folder);
            } else if is_inside {
                sum += mebibytes(line, "Rss").unwrap_or(0.0);
            }
        }
        sum
    }

    /// The number of its entries of a `kind`: `task` for threads, or `fd` for descriptors.
    pub fn count(self, kind: &str) -> usize {
        fs::read_dir(format!("/proc/{}/{kind}", self.0)).map_or(0, Iterator::count)
    }

    pub fn children(self) -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Self);
        all.filter(|other| other.parent() == Some(self)).collect()
    }

    fn parent(self) -> Option<Self> {
        // The line starts "ID (NAME) STATE PARENT".
        let stat = self.read("stat");
        let (_, after_name) = stat.rsplit_once(") ")?;
        after_name.split(' ').nth(1)?.parse().ok().map(Self)
    }

    /// The PSS of it and all below it, in MiB: a page that several processes share is divided among them.
    pub fn pss(self) -> f64 {
        let own = self.read("smaps_rollup").lines().find_map(|line| mebibytes(line, "Pss")).unwrap_or(0.0);
        own + self.children().into_iter().map(Self::pss).sum::<f64>()
    }
}

fn mebibytes(line: &str, kind: &str) -> Option<f64> {
    let value = line.strip_prefix(kind)?.strip_prefix(':')?;
    let kibibytes: f64 = value.trim_end_matches("kB").trim().parse().ok()?;
    Some(kibibytes / 1024.0)
}
