//! Tells the sandbox what to protect: all through which a toolkit could run code unconfined, or learn secrets.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolbay_sandbox::{Places, Protected};

use super::Sources;
use crate::load::{COPIES, PARKED, PROBED, discover};
use crate::model::{RUNNING, Root, STATE, data_folder};
use crate::os;
use crate::toolkit::ACCEPTED;
use crate::trust::{GUARDED, RECORDS};

/// Finding the paths takes time in proportion to the number of plugins, so the starts of one reload share
/// them. A worker that starts later, after a crash, gets new ones.
const SHARED_FOR: Duration = Duration::from_secs(2);

/// Make one for each reload.
pub(super) struct ProtectedPaths {
    sources: Arc<Sources>,
    audit_file: Option<PathBuf>,
    found: Mutex<Option<(Instant, Arc<Protected>)>>,
}

impl ProtectedPaths {
    pub(super) fn new(sources: Arc<Sources>, audit_file: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self { sources, audit_file, found: Mutex::default() })
    }

    /// `code` is the plugin's private copy, inside `cache`.
    pub(super) fn places(&self, code: &Path, cache: &Path, state: Option<PathBuf>) -> Places {
        let mut found = self.found.lock();
        found.take_if(|(at, _)| at.elapsed() > SHARED_FOR);
        let (_, protected) = found.get_or_insert_with(|| (Instant::now(), Arc::new(self.find(cache))));
        let root = &self.sources.root;
        Places {
            root: root.path().to_owned(),
            code: code.to_owned(),
            state,
            private: root.private(),
            protected: Arc::clone(protected),
        }
    }

    fn find(&self, cache: &Path) -> Protected {
        let sources = &self.sources;
        let mut folders = sources.folders.clone();
        folders.push(sources.root.private());
        if let Ok(data) = data_folder() {
            let records = [
                "trusted",
                "consent",
                ACCEPTED,
                GUARDED,
                RECORDS,
                "tokens",
                "keys",
                "chat",
                "downloads",
                RUNNING,
                "root/.toolbay",
            ];
            folders.extend(records.map(|name| data.join(name)));
            // What does not exist cannot be hidden, and another toolkit may make this at any time.
            let _ = os::private_folder(&data.join(STATE));
            folders.push(data.join(STATE));
        }
        folders.extend(Root::all_trusted().iter().map(Root::private));

        let mut paths = sources.root_files();
        paths.extend(discover::folders_and_links(&folders));
        paths.extend(self.audit_file.as_ref().map(|file| sources.root.path().join(file)));
        paths.extend(sources.worker_program.clone());
        // Only the host writes in these, and it makes no links.
        folders.extend([COPIES, PROBED, PARKED].map(|name| cache.join(name)));
        match std::env::current_exe().ok().filter(|program| program.exists()) {
            Some(program) if sources.is_in_an_interpreter => Protected::new(folders, &paths).never_writable(program),
            program => {
                paths.extend(program);
                Protected::new(folders, &paths)
            }
        }
    }
}
