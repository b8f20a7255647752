//! What `toolbay-store` writes and a host reads: the lock file, the installed files, and consent.
//!
//! It is public for that crate and the command alone, and not part of this one's API.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolbay_abi::Permissions;

pub use crate::load::hash::{TreeHash, sha256};
pub use crate::load::inspect::any_plugin as inspect;
pub use crate::settings::{looks_secret, read_text};
use crate::{Error, Isolation, Root};

/// The version of the lock file's format.
pub const FORMAT: u32 = 1;

/// How the cause begins when the system cannot confine a toolkit at all.
pub const NO_SANDBOX: &str = "this system has no sandbox";

/// How the cause begins when `create_tools` makes no toolkit.
pub const NOT_STARTED: &str = "it did not start";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub format: u32,
    #[serde(default)]
    pub plugins: BTreeMap<String, Locked>,
}

/// One installed version of a plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Locked {
    pub version: String,
    /// Where `update` looks.
    pub source: String,
    /// The same with its commit or digest, if it can move.
    pub pinned: Option<String>,
    /// Of the package or the library file.
    pub sha256: Option<String>,
    /// A minisign public key.
    pub signer: Option<String>,
    /// Its entries may hold `{config.KEY}`.
    pub allow: Permissions,
    /// For each platform, the hash of its files, which names their folder too.
    pub builds: BTreeMap<String, String>,
    pub previous: Option<Box<Locked>>,
}

/// Such as `x86_64-linux`.
pub fn platform() -> String {
    format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS)
}

/// The texts of the files that say what a root runs.
#[derive(Clone, Default, PartialEq)]
pub struct Texts {
    pub settings: String,
    pub variables: String,
    pub lock: String,
}

pub struct Paths {
    pub lock: PathBuf,
    pub installed: PathBuf,
    pub variables: PathBuf,
}

impl Paths {
    pub fn of(root: &Root) -> Self {
        Self {
            lock: root.private().join("toolbay.lock"),
            installed: root.private().join("installed"),
            variables: root.variables(),
        }
    }

    /// An install changes both the settings and the lock file, and only one can be replaced at a time. So it
    /// first writes the new settings here, under a name that fits only the old settings with the new lock file.
    pub fn staged_settings(&self, old_settings: &str, new_lock: &str) -> PathBuf {
        self.installed.join(format!(".settings-{}", sha256([old_settings, "\0", new_lock].concat().as_bytes())))
    }
}

impl Texts {
    pub fn read(root: &Root) -> Result<Self, Error> {
        let paths = Paths::of(root);
        // In the reverse of the order in which an install writes them.
        let (lock, mut settings) = (read_text(&paths.lock)?, read_text(&root.settings())?);
        if !lock.is_empty() {
            let staged = read_text(&paths.staged_settings(&settings, &lock))?;
            settings = if staged.is_empty() { read_text(&root.settings())? } else { staged };
        }
        Ok(Self { settings, variables: read_text(&paths.variables)?, lock })
    }

    /// A text of the settings with each `${NAME}` filled in; `None` if one is not set.
    pub fn expand(&self, text: &str) -> Option<String> {
        crate::settings::expand(&self.variables, text)
    }

    pub fn parse_lock(&self, root: &Root) -> Result<Lock, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        let error = |line, message| Error::Settings { file: Paths::of(root).lock, line, message };
        let invalid = |fault: toml_edit::de::Error| {
            let line = fault.span().map(|span| crate::settings::line_at(self.lock.as_bytes(), span.start));
            error(
                line,
                format!(
                    "{}; restore the file from version control, or delete it and install again",
                    fault.message().trim()
                ),
            )
        };
        if self.lock.trim().is_empty() {
            return Ok(Lock { format: FORMAT, ..Lock::default() });
        }
        let Versioned { format } = toml_edit::de::from_str(&self.lock).map_err(invalid)?;
        if format != FORMAT {
            return Err(error(
                None,
                format!("it has format {format}, and this Toolbay reads format {FORMAT}; update Toolbay"),
            ));
        }
        let lock: Lock = toml_edit::de::from_str(&self.lock).map_err(invalid)?;
        // A hash becomes a path.
        let versions = lock
            .plugins
            .values()
            .flat_map(|locked| std::iter::successors(Some(locked), |locked| locked.previous.as_deref()));
        match versions
            .flat_map(|locked| locked.builds.values())
            .find(|hash| hash.len() != 64 || !hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            Some(hash) => Err(error(None, format!("{hash:?} is no SHA-256 hash"))),
            None => Ok(lock),
        }
    }
}

/// The file that lets one build run in one root with less than the sandbox. It is outside the root, so
/// that a lock file never weakens another machine's install.
pub fn consent_file(root: &Root, build: &str) -> Result<PathBuf, Error> {
    let key = [root.path().as_os_str().as_encoded_bytes(), b"\0", build.as_bytes()].concat();
    Ok(crate::root::data_folder()?.join("consent").join(sha256(&key)))
}

pub fn consent(root: &Root, build: &str) -> Isolation {
    match consent_file(root, build).ok().and_then(|file| std::fs::read_to_string(file).ok()).as_deref() {
        Some("none") => Isolation::None,
        Some("process") => Isolation::Process,
        _ => Isolation::Sandbox,
    }
}

/// The hash of the files in a plugin's folder, as a host computes it.
pub fn hash_folder(folder: &Path) -> Result<String, String> {
    crate::load::hash::hash(&crate::load::discover::at(folder.to_owned()).files?)
}

/// Each file of a plugin's folder, with its path inside it and whether it is executable.
pub fn list_folder(folder: &Path) -> Result<Vec<(PathBuf, bool)>, String> {
    Ok(crate::load::discover::at(folder.to_owned())
        .files?
        .into_iter()
        .map(|file| (file.name, file.stamp.executable))
        .collect())
}

/// A root as an install would leave it, for a host to try.
#[derive(Clone)]
pub struct Proposal {
    pub texts: Texts,
    /// The new build's hash, where its files are for now, and how it is to run.
    pub build: String,
    pub folder: PathBuf,
    pub isolation: Isolation,
}

/// What such a host found out about one toolkit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub settings_schema: Option<serde_json::Value>,
    /// Each tool that it lost to another toolkit, and that toolkit.
    pub clashes: Vec<(String, String)>,
}

pub fn propose(mut builder: crate::HostBuilder, proposal: Proposal) -> crate::HostBuilder {
    builder.proposal = Some(proposal);
    builder
}

pub fn findings(status: &crate::Status) -> &Findings {
    &status.findings
}
