//! What one process may reach, as real paths.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolbay_abi::Permissions;

use crate::guarded::Guard;
use crate::paths::{self, Access, absolute, as_grant, is_inside_any};
use crate::{Basis, Error, Places, Reach, Trace, Unavailable};

/// Programs expect a temporary folder. Where there are namespaces, this one is the process's own, in memory.
pub(crate) const TEMPORARY: &str = "/dev/shm";

/// What the user has granted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grants {
    /// What it may reach.
    pub allow: Permissions,
    /// Paths that stay read-only, whatever `allow` says.
    pub protect: Vec<String>,
    /// Where the user adds a grant, such as "`allow` under [toolkits.shell]". A refusal names it.
    pub place: String,
}

/// What one process may reach. Every path is absolute, and has no link before its last part.
#[derive(Debug, Serialize, Deserialize)]
pub struct Policy {
    pub(crate) grants: Grants,
    pub(crate) root: PathBuf,
    pub(crate) code: PathBuf,
    pub(crate) state: Option<PathBuf>,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    /// Those inside a grant exist. None is inside another.
    pub(crate) protected: Vec<PathBuf>,
    /// Inside the write grants. A write grant inside one of these still holds.
    pub(crate) read_only: Vec<PathBuf>,
    notes: Vec<String>,
}

/// How a process has been confined.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether it has namespaces of its own.
    pub has_namespaces: bool,
    /// Why a grant may not serve its purpose, with the fix.
    pub notes: Vec<String>,
    /// What stays read-only inside its write grants, and would not if `write` named it so.
    pub guarded: Vec<String>,
}

impl Policy {
    /// Looks at the files as they are now, so make a new one for each process, and keep its [`Basis`] for as long
    /// as that lives. It creates the paths to write that are missing.
    pub fn new(grants: &Grants, places: &Places) -> Result<(Self, Basis), Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::Unavailable(Unavailable::NotLinux));
        }
        let Grants { allow, protect, .. } = grants;
        let root = &places.root;
        Reach::new(&allow.net)?;
        // An earlier process could have planted a link wherever it may write, to widen the next one's grants.
        let was_writable: Vec<PathBuf> =
            allow.write.iter().filter_map(|grant| absolute(root, grant).canonicalize().ok()).collect();
        let mut writable = Vec::new();
        for grant in &allow.write {
            writable.extend(paths::resolve(grant, Access::Write, root, &places.private, &was_writable)?);
        }
        let mut readable = Vec::new();
        for grant in &allow.read {
            readable.extend(paths::resolve(grant, Access::Read, root, &places.private, &was_writable)?);
        }
        let protected = places.protected.resolve(&readable, &writable)?;
        if let Some(grant) = readable.iter().chain(&writable).find(|grant| is_inside_any(grant, &protected)) {
            return Err(Error::GrantIsProtected(grant.display().to_string()));
        }

        let mut guard = Guard::new(root, &writable, &protected);
        guard.add_defaults()?;
        for path in protect {
            guard.protect(path);
        }
        let Guard { read_only, withdrawn, mut notes, mut basis, .. } = guard;
        readable.extend(writable.extract_if(.., |grant| is_inside_any(grant, &withdrawn)));
        notes.extend(writable.iter().filter_map(|grant| lone_database(root, grant, &writable)));

        for grant in allow.read.iter().chain(&allow.write) {
            basis.watch_all(Trace::of(&absolute(root, grant)).entries);
        }
        for grant in readable.iter().chain(&writable) {
            for path in protected.iter().filter(|path| path.starts_with(grant)) {
                basis.watch_around(grant, path);
            }
        }
        let policy = Self {
            grants: grants.clone(),
            root: root.clone(),
            code: places.code.clone(),
            state: places.state.clone(),
            readable,
            writable,
            protected,
            read_only: read_only.into_iter().collect(),
            notes,
        };
        Ok((policy, basis))
    }

    /// The environment with which the keeper is started.
    pub fn environment(&self) -> Vec<(&str, OsString)> {
        let mut variables = vec![("TMPDIR", TEMPORARY.into())];
        for name in &self.grants.allow.env {
            if let Some(value) = std::env::var_os(name) {
                variables.push((name, value));
            }
        }
        variables
    }

    /// The protected paths inside `folder`.
    #[cfg(target_os = "linux")]
    pub(crate) fn protected_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.protected.iter().filter(move |path| path.starts_with(folder))
    }

    /// As far as the grants and the files decide it.
    #[cfg(target_os = "linux")]
    pub(crate) fn report(&self, has_namespaces: bool) -> Report {
        let by_choice: Vec<PathBuf> = self.grants.protect.iter().map(|path| absolute(&self.root, path)).collect();
        let by_default = self.read_only.iter().filter(|path| !is_inside_any(path, &by_choice));
        let guarded = by_default.map(|path| as_grant(&self.root, path)).collect();
        Report { has_namespaces, notes: self.notes.clone(), guarded }
    }
}

/// A note, if `grant` is a SQLite database beside which nothing can be written.
fn lone_database(root: &Path, grant: &Path, writable: &[PathBuf]) -> Option<String> {
    let folder = grant.parent().filter(|folder| grant.is_file() && !is_inside_any(folder, writable))?;
    let is_named_so = grant.extension().is_some_and(|end| end == "db" || end == "sqlite" || end == "sqlite3");
    let start = paths::start_of(grant, 15);
    if start != "SQLite format 3" && !(start.is_empty() && is_named_so) {
        return None;
    }
    let (file, folder) = (as_grant(root, grant), as_grant(root, folder));
    Some(format!(
        "`write` names the file {file}, but SQLite also writes a journal beside a database; \
         grant its folder, with write = [{folder:?}]"
    ))
}
