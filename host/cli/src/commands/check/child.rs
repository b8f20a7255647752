//! Runs a step in a process of its own, so that a crash or a hang is a finding.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;
use toolbay::CancellationToken;
use toolbay_abi::Manifest;
use toolbay_abi::message::Setup;

use super::report::Findings;
use super::steps::{self, Step};

/// All that a child is told of the plugin.
#[derive(Serialize, Deserialize)]
pub(super) struct Subject {
    pub(super) library: PathBuf,
    pub(super) manifest: Manifest,
    pub(super) setup: Setup,
    /// How long to wait for one answer.
    pub(super) patience: Duration,
}

pub(super) struct Children {
    subject: Subject,
    folder: TempDir,
    stop: CancellationToken,
}

impl Children {
    /// A plugin that is one file is copied, as a host would see none of the files beside it.
    pub(super) fn new(
        plugin: &Path,
        library: &Path,
        manifest: &Manifest,
        patience: Duration,
        stop: CancellationToken,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a scratch root")?;
        let mut library = library.to_owned();
        if plugin.is_file() {
            let alone = folder.path().join("plugin");
            library = alone.join(library.file_name().unwrap_or_default());
            fs::create_dir(alone).and_then(|()| fs::copy(plugin, &library))?;
        }
        let mut setup = Setup::default();
        setup.root = dunce::canonicalize(folder.path())?.join("root");
        (setup.data_dir, setup.instance) = (library.parent().map(Path::to_owned), manifest.name.clone());
        fs::create_dir(&setup.root)?;
        Ok(Self { subject: Subject { library, manifest: manifest.clone(), setup, patience }, folder, stop })
    }

    pub(super) fn configure(&mut self, config: Value) {
        self.subject.setup.config = config;
    }

    /// Files stand in for pipes, which a process that the plugin starts could hold open.
    pub(super) fn run(&self, step: Step) -> Result<Findings> {
        let [plan, found, said] = ["plan", "found", "said"].map(|name| self.folder.path().join(name));
        fs::write(&plan, serde_json::to_vec(&(&self.subject, &step))?)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("check-step").arg(plan).current_dir(&self.subject.setup.root).stdin(Stdio::null());
        let limit = self.subject.patience.saturating_mul(step.waits());
        let ended = run_for(command.stdout(File::create(&found)?).stderr(File::create(&said)?), limit, &self.stop)?;
        ensure!(!self.stop.is_cancelled(), "the check was stopped");

        let how = match (ended, serde_json::from_slice(&fs::read(found)?)) {
            (Some(status), Ok(findings)) if status.success() => return Ok(findings),
            (Some(status), _) => format!("it ended its process ({status})"),
            (None, _) => format!("it hung, and was stopped after {}", humantime::format_duration(limit)),
        };
        let said = String::from_utf8_lossy(&fs::read(said)?).into_owned();
        let last = said.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("note: "));
        let last = last.map(|line| format!("; its last output: {}", console::truncate_str(line, 200, "…")));
        Ok(Findings::fault(how + &last.unwrap_or_default()))
    }
}

/// `None` if it had to be killed.
fn run_for(command: &mut Command, limit: Duration, stop: &CancellationToken) -> Result<Option<ExitStatus>> {
    let (mut child, began) = (command.spawn().context("cannot start a child process")?, Instant::now());
    while began.elapsed() < limit && !stop.is_cancelled() {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().and_then(|()| child.wait())?;
    Ok(None)
}

/// The child's side.
pub fn run_step(plan: &Path, output: &File) -> Result<()> {
    let (subject, step) = serde_json::from_slice(&fs::read(plan)?)?;
    let found = steps::run(&subject, step).map_or_else(|fault| Findings::fault(format!("{fault:#}")), Findings::of);
    Ok(serde_json::to_writer(output, &found)?)
}
