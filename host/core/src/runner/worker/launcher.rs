//! Starts a worker, and takes it through the steps of loading.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use toolbay_abi::host::{Inbox, OwnedAnswer};
use toolbay_root::log::ToolkitLog;
use toolbay_root::{Secrets, data_folder};
use toolbay_sandbox::{Grants, Places, Policy, Upstream};

use super::child::this_program;
use super::config::{CAN_BE_WORKER, FLAG, FirstAnswer, KeeperConfig, WorkerConfig};
use super::frame::{self, Kind, LOADING};
use super::output::Output;
use super::process::{OwnedProcess, Process, Request};
use crate::executor::Executor;
use crate::load::Symbols;
use crate::runner::{DeniedSlot, Outcome, RunError, WorkerEnded};

/// How often a start that waits for its worker looks whether it is still wanted.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// How to start a worker for one toolkit.
pub(crate) struct WorkerLauncher {
    /// `None` is this very program.
    pub(crate) program: Option<PathBuf>,
    pub(crate) library: PathBuf,
    pub(crate) plugin: String,
    pub(crate) symbols: Symbols,
    /// Whether two of its workers must never run at once.
    pub(crate) is_exclusive: bool,
    pub(crate) max_memory: Option<usize>,
    pub(crate) idle_timeout: Option<Duration>,
    /// `None` runs it with all the user's rights.
    pub(crate) grants: Option<Grants>,
    /// What the sandbox must protect. Asked again for each start, as the files may have changed.
    pub(crate) places: Box<dyn Fn() -> Places + Send + Sync>,
    /// How long each step of loading may take.
    pub(crate) load_timeout: Duration,
    /// Fires if nobody waits for the first start any more, which then ends its worker.
    pub(crate) abandoned: CancellationToken,
    pub(crate) secrets: Secrets,
    pub(crate) log: ToolkitLog,
    pub(crate) executor: Executor,
}

/// A worker that has loaded its plugin.
pub(super) struct Opened {
    pub(super) process: OwnedProcess,
    pub(super) settings_schema: Option<Value>,
}

impl WorkerLauncher {
    pub(super) fn open(&self, output: Output) -> Result<Opened, RunError> {
        let policy = self.grants.as_ref().map(|grants| Policy::new(grants, &(self.places)()));
        let (sandbox, snapshot) = policy.transpose()?.unzip();
        let program = self.program()?;
        let mut command = Command::new(&program);
        // The last argument is for people who read a list of processes.
        command.arg(FLAG).arg(&self.library);
        if let Some(policy) = &sandbox {
            command.env_clear().envs(policy.environment());
        }
        let config = WorkerConfig {
            library: self.library.clone(),
            plugin: self.plugin.clone(),
            symbols: self.symbols,
            max_memory: self.max_memory,
            sandbox,
        };
        let config = serde_json::to_vec(&config).map_err(RunError::UnsendableConfig)?;
        let (secrets, log) = (self.secrets.clone(), self.log.clone());
        let process = Process::spawn(command, self.max_memory, snapshot, output, secrets, log, self.executor.clone())
            .map_err(|cause| RunError::Spawn { program, cause })?;
        if self.grants.is_some() {
            let config =
                KeeperConfig { upstream: Upstream::from_env(), lock: lock_of_brokers(), log: self.log.clone() };
            process.tell_keeper(&serde_json::to_vec(&config).map_err(RunError::UnsendableConfig)?);
        }

        let answer = self.step(&process, Kind::Start, &config, RunError::Reported)?;
        let answer: FirstAnswer = serde_json::from_slice(&answer).map_err(RunError::InvalidFirstAnswer)?;
        if let Some(report) = answer? {
            process.confinement.get_or_init(|| Arc::new(report));
        }
        let schema = self.step(&process, Kind::Open, &[], RunError::Reported)?;
        let settings_schema = serde_json::from_slice(&schema).map_err(RunError::SettingsSchemaNotJson)?;
        Ok(Opened { process, settings_schema })
    }

    /// Loads the plugin only to learn the schema of its settings. Nothing that it prints is shown.
    pub(crate) fn settings_schema(&self) -> Result<Option<Value>, RunError> {
        Ok(self.open(Output::Dropped)?.settings_schema)
    }

    /// Without an `inbox`, the toolkit's messages are refused.
    pub(super) fn create(
        &self,
        process: &Process,
        setup: &[u8],
        inbox: Option<Arc<dyn Inbox>>,
    ) -> Result<(), RunError> {
        if let Some(inbox) = inbox {
            process.inbox.get_or_init(|| inbox);
        }
        self.step(process, Kind::Create, setup, RunError::NotStarted)?;
        Ok(())
    }

    pub(super) fn definitions(&self, process: &Process) -> Result<Vec<u8>, RunError> {
        self.step(process, Kind::Definitions, &[], RunError::Reported)
    }

    /// Returns the JSON of the worker's answer. `refused` makes an error of its refusal. After any error the
    /// worker is gone.
    fn step(
        &self,
        process: &Process,
        kind: Kind,
        json: &[u8],
        refused: fn(String) -> RunError,
    ) -> Result<Vec<u8>, RunError> {
        let (sender, answered) = mpsc::channel();
        let on_outcome = Box::new(move |outcome: Outcome<'_>| drop(sender.send(outcome.map(OwnedAnswer::new))));
        let denied = DeniedSlot::default();
        let frame = frame::encode(kind, 0, LOADING, [&[], json, &[]]);
        let request = Request { id: LOADING, kind, frame, on_outcome, denied: Some(Arc::clone(&denied)) };
        if let Err(unsent) = process.submit(request)
            && let Some(ended) = process.ended()
        {
            (unsent.on_outcome)(Err(ended));
        }
        let result =
            self.wait_for(&answered).and_then(|answer| answer.get().result().map(<[u8]>::to_vec).map_err(refused));
        if result.is_err() {
            // What it printed may explain the failure, and a command exits right after this.
            process.kill();
            process.gone.wait(Instant::now() + Duration::from_secs(2));
        }
        result.map_err(|mut error| {
            if let RunError::NotStarted(said) | RunError::Reported(said) | RunError::EndedWhileLoading(said) =
                &mut error
                && let Some((denied, grants)) = denied.get().zip(self.grants.as_ref())
                && let Some(words) = denied.explain(&grants.toolkit, said, true, &self.log)
            {
                *said = format!("{}. {words}", said.trim_end_matches('.'));
            }
            error
        })
    }

    fn wait_for(&self, answered: &mpsc::Receiver<Result<OwnedAnswer, WorkerEnded>>) -> Result<OwnedAnswer, RunError> {
        let began = Instant::now();
        while !self.abandoned.is_cancelled() {
            match answered.recv_timeout(LOOK_EVERY) {
                Ok(outcome) => return outcome.map_err(|ended| RunError::EndedWhileLoading(ended.how)),
                Err(mpsc::RecvTimeoutError::Timeout) if began.elapsed() < self.load_timeout => {}
                Err(_) => return Err(RunError::LoadTimeout(self.load_timeout)),
            }
        }
        Err(RunError::Abandoned)
    }

    fn program(&self) -> Result<PathBuf, RunError> {
        match &self.program {
            Some(program) => Ok(program.clone()),
            None if CAN_BE_WORKER.load(Ordering::Relaxed) => this_program().map_err(RunError::OwnProgramMissing),
            None => Err(RunError::NoWorkerProgram),
        }
    }
}

fn lock_of_brokers() -> Option<PathBuf> {
    Some(data_folder().ok()?.join("broker.lock")).filter(|file| file.to_str().is_some())
}
