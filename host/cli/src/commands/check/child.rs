//! Runs a step in a process of its own, so that a crash or a hang is a finding. The plugin may be a stranger's, so that
//! process is confined to a scratch root wherever the system has a sandbox.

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
use toolbay_sandbox::{Grants, Places, Policy, Upstream};

use super::report::Findings;
use super::steps::{self, Step};
use super::toolkit::Subject;

/// Starts a child for each step, in a scratch root that they share.
pub(super) struct Children {
    subject: Subject,
    folder: TempDir,
    stop: CancellationToken,
    pub(super) is_confined: bool,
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
        Ok(Self {
            subject: Subject { library, manifest: manifest.clone(), setup, patience },
            folder,
            stop,
            is_confined: toolbay_sandbox::examine().unavailable.is_none(),
        })
    }

    pub(super) fn configure(&mut self, config: Value) {
        self.subject.setup.config = config;
    }

    /// It gets the scratch root and no network. Of what it asks for, it gets its variables, the right to run programs, and
    /// to read the files that the person has named in its settings.
    fn policy(&self) -> Result<Option<Policy>> {
        if !self.is_confined {
            return Ok(None);
        }
        let Subject { library, manifest, setup, .. } = &self.subject;
        let mut grants = Grants { toolkit: manifest.name.clone(), may_lack_broker: true, ..Grants::default() };
        (grants.allow.write, grants.allow.run) = (vec![".".to_owned()], manifest.permissions.run);
        grants.allow.env = ["PATH", "LANG", "TZ"].map(str::to_owned).to_vec();
        grants.allow.env.extend(manifest.permissions.env.clone());
        add_paths(&setup.config, &mut grants.allow.read);
        let code = dunce::canonicalize(library.parent().unwrap_or(library))?;
        let places = Places { root: setup.root.clone(), code, state: setup.state_dir.clone(), ..Places::default() };
        Ok(Some(Policy::new(&grants, &places)?.0))
    }

    pub(super) fn run(&self, step: Step) -> Result<Findings> {
        let plan = self.folder.path().join("plan");
        let policy = self.policy()?;
        fs::write(&plan, serde_json::to_vec(&(&self.subject, &step, &policy))?)?;
        // Files stand in for pipes, which a process that the plugin starts could hold open.
        let stdout = self.folder.path().join("stdout");
        let stderr = self.folder.path().join("stderr");
        let mut command = Command::new(std::env::current_exe()?);
        if let Some(policy) = &policy {
            command.env_clear().envs(policy.environment());
        }
        command.arg("check-step").arg(plan).current_dir(&self.subject.setup.root);
        command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let limit = self.subject.patience.saturating_mul(step.waits());
        let status = run_with_timeout(&mut command, limit, &self.stop)?;
        ensure!(!self.stop.is_cancelled(), "the check was stopped");

        if status.is_some_and(|status| status.success())
            && let Ok(mut findings) = serde_json::from_slice::<Findings>(&fs::read(stdout)?)
        {
            let printed = String::from_utf8_lossy(&fs::read(stderr)?).into_owned();
            let denial = printed.lines().rfind(|line| line.starts_with("The sandbox "));
            if let Some((fault, denial)) = findings.faults.first_mut().zip(denial) {
                *fault += &format!(" ({})", console::truncate_str(denial, 200, "…"));
            }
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

/// Adds each text in `value` that is the whole path of something.
fn add_paths(value: &Value, paths: &mut Vec<String>) {
    match value {
        Value::String(text) if Path::new(text).is_absolute() => {
            paths.extend(dunce::canonicalize(text).map(|real| real.display().to_string()));
        }
        Value::Array(items) => items.iter().for_each(|item| add_paths(item, paths)),
        Value::Object(fields) => fields.values().for_each(|field| add_paths(field, paths)),
        _ => {}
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
    let (subject, step, policy): (_, _, Option<Policy>) = serde_json::from_slice(&fs::read(plan)?)?;
    if let Some(policy) = &policy {
        toolbay::internal::continue_confined(policy, Upstream::default())?;
    }
    let found = match steps::run(&subject, step) {
        Ok(value) => Findings::of(value),
        Err(fault) => Findings::fault(format!("{fault:#}")),
    };
    Ok(serde_json::to_writer(output, &found)?)
}
