//! Runs a step in a process of its own, so that a crash or a hang is a finding.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use toolbay::CancellationToken;
use toolbay_abi::Manifest;
use toolbay_abi::message::Setup;

use super::report::Findings;
use super::steps::{self, Step};
use super::toolkit::Subject;

/// Starts a child for each step, in a scratch root that they share.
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
            let copy_folder = folder.path().join("plugin");
            library = copy_folder.join(library.file_name().unwrap_or_default());
            fs::create_dir(copy_folder)?;
            fs::copy(plugin, &library)?;
        }
        let mut setup = Setup::default();
        setup.root = dunce::canonicalize(folder.path())?.join("root");
        setup.data_dir = library.parent().map(Path::to_owned);
        setup.instance = manifest.name.clone();
        fs::create_dir(&setup.root)?;
        if manifest.permissions.state {
            fs::create_dir(setup.state_dir.insert(setup.root.with_file_name("state")))?;
        }
        Ok(Self { subject: Subject { library, manifest: manifest.clone(), setup, patience }, folder, stop })
    }

    pub(super) fn configure(&mut self, config: Value) {
        self.subject.setup.config = config;
    }

    pub(super) fn run(&self, step: Step) -> Result<Findings> {
        let plan = self.folder.path().join("plan");
        fs::write(&plan, serde_json::to_vec(&(&self.subject, &step))?)?;
        // Files stand in for pipes, which a process that the plugin starts could hold open.
        let stdout = self.folder.path().join("stdout");
        let stderr = self.folder.path().join("stderr");
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("check-step").arg(plan).current_dir(&self.subject.setup.root);
        command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let limit = self.subject.patience.saturating_mul(step.waits());
        let status = run_with_timeout(&mut command, limit, &self.stop)?;
        ensure!(!self.stop.is_cancelled(), "the check was stopped");

        if status.is_some_and(|status| status.success())
            && let Ok(findings) = serde_json::from_slice(&fs::read(stdout)?)
        {
            return Ok(findings);
        }
        let mut fault = match status {
            Some(status) => format!("it ended its process ({status})"),
            None => format!("it hung, and was stopped after {}", humantime::format_duration(limit)),
        };
        if let Some(line) = last_message(&String::from_utf8_lossy(&fs::read(stderr)?)) {
            fault += &format!("; its last output: {}", console::truncate_str(line, 200, "…"));
        }
        Ok(Findings::fault(fault))
    }
}

/// The last line that says something. A Rust panic's message is followed by a `note:` about backtraces.
fn last_message(output: &str) -> Option<&str> {
    output.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("note: "))
}

/// `None` if it had to be killed.
fn run_with_timeout(command: &mut Command, limit: Duration, stop: &CancellationToken) -> Result<Option<ExitStatus>> {
    let mut child = command.spawn().context("cannot start a child process")?;
    let began = Instant::now();
    while began.elapsed() < limit && !stop.is_cancelled() {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}

/// What the child does: it runs the step in the file `plan`, and prints its findings as JSON.
pub fn run_step(plan: &Path, output: &File) -> Result<()> {
    let (subject, step) = serde_json::from_slice(&fs::read(plan)?)?;
    let found = match steps::run(&subject, step) {
        Ok(value) => Findings::of(value),
        Err(fault) => Findings::fault(format!("{fault:#}")),
    };
    Ok(serde_json::to_writer(output, &found)?)
}
