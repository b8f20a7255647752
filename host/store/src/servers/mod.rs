//! MCP servers from npm and PyPI, in a store that all roots share.
//!
//! | Module | Does |
//! |---|---|
//! | `package` | names one, and finds it in an `npx` or `uvx` command |
//! | `npm`, `pypi` | pin its dependencies, and install those, with the user's own `npm` and `uv` |
//! | `fetcher` | runs those programs in a sandbox that reaches only their registry |
//! | `cleaning` | removes what no root uses any more |

mod cleaning;
mod fetcher;
mod npm;
mod package;
mod pypi;

use std::fs::{self, File};
use std::path::Path;

use toolbay_root::lockfile::LockedServer;
use toolbay_system::sha256;

pub use self::cleaning::Unused;
use self::fetcher::Fetcher;
pub(crate) use self::fetcher::{MASK, ask};
pub(crate) use self::npm::Registries;
pub(crate) use self::package::{Package, Registry};
pub(crate) use self::pypi::Indexes;
use crate::error::{Error, Result, io};
use crate::files::{self, Access};

/// In a server's folder: what its install made, and a file for each root that has used it.
const FILES: &str = "files";
const USERS: &str = "users";

/// The program that can be a worker, if installs are to be sandboxed.
pub(crate) type Confiner<'a> = Option<&'a Path>;

/// Finds the newest version that `package` allows, and pins all that it needs.
pub(crate) fn resolve(package: &Package, confiner: Confiner<'_>) -> Result<LockedServer> {
    let draft = files::temp_folder()?;
    let (version, pins) = match package.registry {
        Registry::Npm => npm::resolve(package, &npm::fetcher(draft.path(), confiner)?)?,
        Registry::Pypi => pypi::resolve(package, &pypi::fetcher(Some(package), draft.path(), confiner)?)?,
    };
    Ok(LockedServer { version, source: package.to_string(), program: package.program.clone(), pins, previous: None })
}

/// What a project of the user's, or an author's, says that it needs.
#[derive(Clone, PartialEq)]
pub(crate) enum Wanted {
    Requirements(Vec<String>),
    /// The texts of `pyproject.toml` and `uv.lock`.
    LockedByUv {
        project: String,
        lock: String,
    },
    /// The text of `package-lock.json` may be empty.
    Npm {
        dependencies: serde_json::Map<String, serde_json::Value>,
        lock: String,
    },
}

/// Pins all that is `wanted`.
pub(crate) fn resolve_environment(wanted: &Wanted, confiner: Confiner<'_>) -> Result<LockedServer> {
    let draft = files::temp_folder()?;
    let of_python = || pypi::fetcher(None, draft.path(), confiner);
    let (source, pins) = match wanted {
        Wanted::Requirements(lines) => {
            (LockedServer::OF_PYTHON, pypi::pin("find its dependencies", lines, &of_python()?)?)
        }
        Wanted::LockedByUv { project, lock } => {
            (LockedServer::OF_PYTHON, pypi::pins_of_lock(project, lock, &of_python()?)?)
        }
        Wanted::Npm { dependencies, lock } => {
            (LockedServer::OF_NODE, npm::pin(dependencies, lock, &npm::fetcher(draft.path(), confiner)?)?)
        }
    };
    Ok(LockedServer { source: source.to_owned(), pins, ..LockedServer::default() })
}

/// Puts exactly these versions in the store, unless they are there, and notes that `root` uses them.
pub(crate) fn fetch(server: &LockedServer, root: &Path, confiner: Confiner<'_>) -> Result<()> {
    let folder = server.folder()?;
    fs::create_dir_all(folder.join(USERS)).map_err(io("create", &folder))?;
    let _alone = lock(&folder).map_err(io("lock", &folder))?;
    let user = folder.join(USERS).join(sha256(root.as_os_str().as_encoded_bytes()));
    files::replace(&user, root.to_string_lossy().as_bytes(), Access::Private)?;
    if server.start().is_some() {
        return Ok(());
    }
    let package = if server.is_an_environment() {
        None
    } else {
        Some(Package { program: server.program.clone(), ..Package::parse(&server.source)? })
    };
    let package = package.as_ref();
    // An install that was interrupted may have left some.
    let (start_file, made) = (server.start_file()?, folder.join(FILES));
    let _ = (fs::remove_file(&start_file), fs::remove_dir_all(&made));
    fs::create_dir(&made).map_err(io("create", &made))?;
    let installed = if package.map_or(server.source == LockedServer::OF_NODE, |it| it.registry == Registry::Npm) {
        npm::fetcher(&made, confiner).and_then(|with| npm::install(package, &server.pins, &with))
    } else {
        pypi::fetcher(package, &made, confiner).and_then(|with| pypi::install(package, &server.pins, &with))
    };
    let start = installed.inspect_err(|_| _ = fs::remove_dir_all(&made))?;
    let _ = fs::remove_dir_all(made.join(Fetcher::HOME));
    let json = serde_json::to_vec(&start).map_err(|error| Error::Invalid(error.to_string()))?;
    files::replace(&start_file, &json, Access::Unchanged)
}

/// The hosts and ports that the user's own program downloads `package` from.
pub(crate) fn registry_of(package: &Package) -> Vec<String> {
    let urls = match package.registry {
        Registry::Npm => Registries::ask().map(|registries| registries.urls()),
        Registry::Pypi => Indexes::ask().map(|indexes| indexes.urls(Some(package))),
    };
    urls.unwrap_or_default().iter().filter_map(|url| fetcher::server_of(url)).collect()
}

fn lock(folder: &Path) -> std::io::Result<File> {
    let file = File::create(folder.join("lock"))?;
    file.lock()?;
    Ok(file)
}
