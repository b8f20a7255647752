//! Tells the sandbox what to protect: all through which a toolkit could run code unconfined, or learn secrets.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_abi::names::PRIVATE;
use toolbay_root::lockfile::{FIRST_PARTY, server_store};
use toolbay_root::plugin::{bundled_library, discover};
use toolbay_root::trust::trusted_roots;
use toolbay_root::{Root, data_folder};
use toolbay_sandbox::{Places, Protected, Trace};
use toolbay_system::locks::Mutex;
use toolbay_system::private_folder;

use super::Sources;
use crate::load::{COPIES, PARKED, PROBED};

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
        Places { root: root.path().to_owned(), code: code.to_owned(), state, protected: Arc::clone(protected) }
    }

    fn find(&self, cache: &Path) -> Protected {
        let sources = &self.sources;
        let mut folders = sources.folders.clone();
        folders.push(sources.root.private());
        // What does not exist cannot be hidden.
        let data = data_folder().ok().inspect(|data| _ = private_folder(data));
        folders.extend(data.iter().flat_map(|data| [data.clone(), data.join("root").join(PRIVATE)]));
        folders.extend(trusted_roots().iter().map(Root::private));

        let mut paths = sources.root_files();
        // The data folder holds the toolkits' state, in which they can make links.
        let searched: Vec<PathBuf> = folders.iter().filter(|folder| Some(*folder) != data.as_ref()).cloned().collect();
        paths.extend(discover::folders_and_links(&searched));
        paths.extend(self.audit_file.as_ref().map(|file| sources.root.path().join(file)));
        // Only the host writes in these, and it makes no links.
        folders.extend([COPIES, PROBED, PARKED].map(|name| cache.join(name)));
        let programs = sources.worker_program.clone().into_iter().chain(std::env::current_exe());
        let mut read_only: Vec<PathBuf> = programs.flat_map(|it| installation_of(&it)).collect();
        read_only.extend(
            server_store().inspect(|store| _ = private_folder(store)).iter().flat_map(|it| Trace::of(it).entries),
        );
        let protected = Protected::new(folders, &paths).never_writable(read_only);
        // Where no root is found, tools work in one of Toolbay's own.
        match data.and_then(|data| dunce::canonicalize(data.join("root")).ok()) {
            Some(own) if own == sources.root.path() => protected.except(own),
            _ => protected,
        }
    }
}

/// `program`, each link on the way to it, and what came with it: its plugins, and a wheel's package and launcher.
fn installation_of(program: &Path) -> Vec<PathBuf> {
    let trace = Trace::of(program);
    let Some(real) = trace.end else { return Vec::new() };
    let mut paths = trace.entries;
    paths.extend(FIRST_PARTY.iter().filter_map(|name| bundled_library(&real, name)));
    paths.extend(real.ancestors().nth(2).filter(|package| package.join("__init__.py").is_file()).map(Path::to_owned));
    let environment = real.ancestors().find(|above| above.join("pyvenv.cfg").is_file());
    paths.extend(environment.map(|folder| folder.join("bin/toolbay")).filter(|launcher| launcher.exists()));
    paths
}
