//! Tries an in-process plugin in a worker first, so that one that crashes or hangs on load does not
//! take the host along. Each build is tried once: a mark in the cache says that it passed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use toolbay_abi::host::Inbox;

use super::WorkerLauncher;
use super::output::Output;
use crate::runner::{AliveGuard, Factory, RunError, Runner};

pub(crate) struct Probe {
    pub(crate) launcher: WorkerLauncher,
    /// The marks are files that begin with this path.
    pub(crate) marks: PathBuf,
}

impl Probe {
    /// Tries the library, and then runs `open_here`. What that returns has its toolkit tried first too.
    pub(crate) fn open(
        self,
        open_here: impl FnOnce() -> Result<Box<dyn Factory>, RunError>,
    ) -> Result<Box<dyn Factory>, RunError> {
        self.try_once("opened", None)?;
        Ok(Box::new(ProbedFactory { probe: self, inner: open_here()? }))
    }

    fn try_once(&self, step: &str, setup: Option<&[u8]>) -> Result<(), RunError> {
        let mark = self.marks.with_extension(step);
        if mark.exists() {
            return Ok(());
        }
        match self.try_in_worker(setup) {
            Err(error) if error.is_crash() => return Err(RunError::ProbeCrashed(Box::new(error))),
            Err(RunError::Abandoned) => return Err(RunError::Abandoned),
            // The real load reports an ordinary failure.
            Err(_) => {}
            Ok(()) => write_mark(&mark),
        }
        Ok(())
    }

    /// Opens the library, and with a `setup` also makes and destroys a toolkit.
    fn try_in_worker(&self, setup: Option<&[u8]>) -> Result<(), RunError> {
        let process = self.launcher.open(Output::Dropped)?.process;
        if let Some(setup) = setup {
            self.launcher.create(&process, setup, None)?;
            self.launcher.definitions(&process)?;
        }
        process.stop();
        process.gone.wait(Instant::now() + self.launcher.load_timeout);
        Ok(())
    }
}

/// Without its mark, a build is just tried again.
fn write_mark(mark: &Path) {
    if let Some(folder) = mark.parent() {
        let _ = fs::create_dir_all(folder);
    }
    let _ = fs::write(mark, "");
}

struct ProbedFactory {
    probe: Probe,
    inner: Box<dyn Factory>,
}

impl Factory for ProbedFactory {
    fn settings_schema(&self) -> Result<Option<Value>, RunError> {
        self.inner.settings_schema()
    }

    fn create(
        self: Box<Self>,
        setup: &[u8],
        inbox: Arc<dyn Inbox>,
        guard: AliveGuard,
    ) -> Result<Arc<dyn Runner>, RunError> {
        self.probe.try_once("created", Some(setup))?;
        self.inner.create(setup, inbox, guard)
    }
}
