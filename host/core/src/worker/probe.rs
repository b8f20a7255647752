//! Tries an in-process plugin in a child first, so that one that crashes or hangs on load does not
//! take the host along. Each build is tried once: a mark in the cache says that it passed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::Launch;
use super::process::Process;
use crate::backend::{Backend, Factory, Inbox};

pub(crate) struct Probe {
    pub(crate) launch: Launch,
    /// The marks are files that begin with this path.
    pub(crate) marks: PathBuf,
}

impl Probe {
    /// Opens the library, and with a `setup` also makes and destroys a toolkit.
    pub(crate) fn run(&self, setup: Option<&[u8]>) -> Result<(), String> {
        let mark = self.marks.with_extension(if setup.is_some() { "created" } else { "opened" });
        if mark.exists() {
            return Ok(());
        }
        let tried = Process::open(&self.launch, true).and_then(|(process, _)| {
            setup.map(|setup| process.0.create(setup, None)).transpose()?;
            process.0.stop();
            process.0.gone.wait(Instant::now() + self.launch.patience);
            Ok(())
        });
        match tried {
            Err(failed) if failed.is_crash => {
                Err(format!("it was tried in a child first, and {}; mend the plugin, or remove it", failed.cause))
            }
            // The real load reports an ordinary failure.
            Err(_) => Ok(()),
            // Without its mark, it is just tried again.
            Ok(()) => {
                let _ = mark.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&mark, ""));
                Ok(())
            }
        }
    }
}

/// A factory whose toolkit is tried first.
pub(crate) struct Probed(pub(crate) Probe, pub(crate) Box<dyn Factory>);

impl Factory for Probed {
    fn settings_schema(&self) -> Result<Option<Value>, String> {
        self.1.settings_schema()
    }

    fn create(self: Box<Self>, setup: &[u8], inbox: Arc<dyn Inbox>) -> Result<(Arc<dyn Backend>, Vec<u8>), String> {
        self.0.run(Some(setup))?;
        self.1.create(setup, inbox)
    }
}
