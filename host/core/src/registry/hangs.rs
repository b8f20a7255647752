//! Remembers, for an hour and across processes, that a toolkit hung while it loaded. Each command would otherwise wait for
//! its whole timeout again.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use toolbay_root::Root;
use toolbay_root::plugin::discover;
use toolbay_system::sha256;

use crate::load::PROBED;
use crate::runner::RunError;
use crate::toolkit::Spec;

/// What it waited for may be there by then.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

/// A file in the cache, whose name changes with the plugin's files and with the toolkit's settings.
pub(super) struct HangNote {
    /// Most toolkits have none, which shows from this folder alone.
    folder: PathBuf,
    root: Root,
    spec: Spec,
}

impl HangNote {
    /// `None` for a built-in.
    pub(super) fn of(spec: &Spec, root: &Root) -> Option<Self> {
        let copy = &spec.start_options.plugin.file()?.copy;
        let folder = copy.cache_folder().join(PROBED).join(copy.hash()).with_extension("hung");
        Some(Self { folder, root: root.clone(), spec: spec.clone() })
    }

    pub(super) fn check(&self) -> Result<(), RunError> {
        if !self.folder.exists() {
            return Ok(());
        }
        let file = self.file();
        let written = file.metadata().and_then(|metadata| metadata.modified());
        let is_recent = written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age < REMEMBERED_FOR));
        match fs::read_to_string(file) {
            Ok(cause) if is_recent => Err(RunError::HungBefore(cause)),
            _ => Ok(()),
        }
    }

    /// Without its note, a toolkit is just tried again.
    pub(super) fn keep(&self, error: &RunError) {
        let _ = fs::create_dir_all(&self.folder).and_then(|()| fs::write(self.file(), error.to_string()));
    }

    fn file(&self) -> PathBuf {
        let start_options = &self.spec.start_options;
        let files = start_options.plugin.file().map(|file| discover::at(file.source.clone()));
        let inputs = (
            &self.root,
            files,
            &start_options.config,
            start_options.isolation,
            &start_options.grants,
            self.spec.settings.timeout(),
        );
        self.folder.join(sha256(format!("{inputs:?}").as_bytes()))
    }
}
