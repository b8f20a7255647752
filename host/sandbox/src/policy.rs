//! What one process may reach, as real paths.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolbay_abi::Permissions;
use toolbay_abi::message::PathRules;
use toolbay_abi::names::{Names, glob_from};

use crate::guarded::Guard;
use crate::paths::{self, Access, absolute, as_bytes, as_grant, is_inside_any, real_path};
use crate::protected::is_protected;
use crate::snapshot::Missed;
use crate::{Error, Places, Reach, Snapshot, Trace, Unavailable, variables};

/// Programs expect a temporary folder. Where there are namespaces, this one is the process's own, in memory.
pub(crate) const TEMPORARY: &str = "/dev/shm";

/// What the user has granted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grants {
    /// To whom. A refusal names it.
    pub toolkit: String,
    /// What it may reach.
    pub allow: Permissions,
    /// Globs of what stays read-only, whatever `allow` says.
    pub protect: Vec<String>,
    /// Globs of what cannot be read either.
    pub hide: Vec<String>,
    /// Its programs may run with a write grant even where there can be no broker.
    pub may_lack_broker: bool,
}

impl Grants {
    /// What they say of single paths, as the files are now.
    pub fn path_rules(&self, root: &Path) -> PathRules {
        let real = |grants: &[String]| grants.iter().map(|grant| real_path(&absolute(root, grant))).collect();
        let glob = |entry: &String| match dirs::home_dir() {
            Some(home) if Path::new(entry).starts_with("~") => glob_from(&real_path(&home), entry),
            _ => glob_from(root, entry),
        };
        let mut rules = PathRules::default();
        (rules.read, rules.write) = (real(&self.allow.read), real(&self.allow.write));
        rules.protect = self.protect.iter().map(glob).collect();
        rules.hide = self.hide.iter().map(glob).collect();
        rules
    }
}

/// What one process may reach. Every path is absolute, and has no link before its last part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    pub(crate) grants: Grants,
    pub(crate) root: PathBuf,
    /// The user's own.
    pub(crate) home: Option<PathBuf>,
    pub(crate) code: PathBuf,
    pub(crate) state: Option<PathBuf>,
    /// The grants that exist.
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    /// All of the grants.
    pub(crate) rules: PathRules,
    /// The host's own.
    #[serde(with = "as_bytes")]
    pub(crate) protected: Vec<PathBuf>,
    /// The root, if it is inside one of those.
    pub(crate) excepted: Option<PathBuf>,
    /// The host's own too, though a grant lets them be read.
    pub(crate) never_writable: Vec<PathBuf>,
    /// Inside the write grants. A write grant inside one of these still holds.
    #[serde(with = "as_bytes")]
    pub(crate) read_only: Vec<PathBuf>,
    /// The secrets that were found inside the grants.
    #[serde(with = "as_bytes")]
    pub(crate) hidden: Vec<PathBuf>,
    /// The machine's own certificate authorities.
    pub(crate) certificates: Vec<PathBuf>,
    variables: Vec<(String, OsString)>,
    pub(crate) notes: Vec<String>,
}

/// How a process has been confined.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether a broker tells what it is denied.
    pub has_broker: bool,
    /// Why a grant may not serve its purpose, with the fix.
    pub notes: Vec<String>,
    pub(crate) missed: Missed,
}

impl Report {
    /// Whether the process, which was confined with this snapshot, still has the right view of the files.
    pub fn fits(&self, snapshot: &Snapshot) -> bool {
        snapshot.holds(self.missed)
    }
}

impl Policy {
    /// Looks at the files as they are now, so make a new one for each process, and keep its [`Snapshot`] for as long
    /// as that lives. It creates the paths to write that the process could not create itself.
    pub fn new(grants: &Grants, places: &Places) -> Result<(Self, Snapshot), Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::Unavailable(Unavailable::NotLinux));
        }
        let (allow, root) = (&grants.allow, &places.root);
        Reach::new(&allow.net)?;
        // An earlier process could have planted a link wherever it may write, to widen the next one's grants.
        let was_writable: Vec<PathBuf> =
            allow.write.iter().filter_map(|grant| absolute(root, grant).canonicalize().ok()).collect();
        let mut writable = Vec::new();
        for grant in &allow.write {
            writable.extend(paths::resolve(grant, Access::Write, root, &was_writable)?);
        }
        let mut readable = Vec::new();
        for grant in &allow.read {
            readable.extend(paths::resolve(grant, Access::Read, root, &was_writable)?);
        }
        let mut rules = grants.path_rules(root);
        let protected = places.protected.resolve(&readable, &writable)?;
        let excepted = places.protected.except.clone();
        let mut all = readable.iter().chain(&rules.write);
        if let Some(grant) = all.find(|grant| is_protected(grant, &protected, excepted.as_deref())) {
            return Err(Error::GrantIsProtected(grant.display().to_string()));
        }

        let mut guard = Guard {
            root: root.clone(),
            names: Names::new(root, &rules),
            readable: readable.clone(),
            writable: rules.write.clone(),
            protected,
            ..Guard::default()
        };
        guard.add_defaults()?;
        for path in &grants.protect {
            guard.protect(path);
        }
        let Guard { protected, read_only, hidden, withdrawn, mut notes, mut snapshot, .. } = guard;
        readable.extend(writable.extract_if(.., |grant| is_inside_any(grant, &withdrawn)));
        rules.read.extend(rules.write.extract_if(.., |grant| is_inside_any(grant, &withdrawn)));
        notes.extend(writable.iter().filter_map(|grant| lone_database(root, grant, &writable)));

        for grant in allow.read.iter().chain(&allow.write) {
            snapshot.watch_all(Trace::of(&absolute(root, grant)).entries);
        }
        for grant in readable.iter().chain(&writable) {
            for path in protected.iter().chain(&hidden).filter(|path| path.starts_with(grant)) {
                snapshot.watch_around(grant, path);
            }
        }

        let certificates = if allow.sockets || !allow.net.is_empty() { variables::certificates() } else { Vec::new() };
        let mut variables: Vec<_> = certificates.iter().map(|(name, path)| (name.clone(), path.into())).collect();
        if let Some(repository) = rules.write.iter().find(|grant| allow.run && grant.ends_with(".git")) {
            variables.extend(variables::git_identity(repository));
        }
        let policy = Self {
            grants: grants.clone(),
            root: root.clone(),
            home: dirs::home_dir().as_deref().map(real_path),
            code: places.code.clone(),
            state: places.state.clone(),
            readable,
            writable,
            rules,
            protected,
            excepted,
            never_writable: places.protected.never_writable.clone(),
            read_only: read_only.into_iter().collect(),
            hidden: hidden.into_iter().collect(),
            certificates: certificates.into_iter().map(|(_, path)| path).collect(),
            variables,
            notes,
        };
        Ok((policy, snapshot))
    }

    /// The environment with which the keeper is started.
    pub fn environment(&self) -> Vec<(&str, OsString)> {
        let mut variables = vec![("TMPDIR", TEMPORARY.into())];
        variables.extend(self.variables.iter().map(|(name, value)| (name.as_str(), value.clone())));
        for name in self.grants.allow.env.iter().map(String::as_str).chain(["RUST_BACKTRACE"]) {
            if let Some(value) = std::env::var_os(name) {
                variables.push((name, value));
            }
        }
        variables
    }

    /// How a grant would name `path`.
    #[cfg(target_os = "linux")]
    pub(crate) fn as_grant(&self, path: &Path) -> String {
        paths::as_grant_with(&self.root, self.home.as_deref(), path)
    }

    /// The paths inside `folder` that must not be read.
    #[cfg(target_os = "linux")]
    pub(crate) fn unreadable_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.protected.iter().chain(&self.hidden).filter(move |path| path.starts_with(folder))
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
