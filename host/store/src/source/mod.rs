//! Where a plugin comes from: a local path, a `download`, an `oci` registry, or a crate to `build`.
//!
//! `naming` says how the lock file names one. `push` publishes to a registry, and `login` gets in.

pub(crate) mod build;
mod download;
mod login;
mod naming;
mod oci;
pub(crate) mod push;

use std::io::Read;
use std::path::Path;

use reqwest::Url;
use toolbay_system::is_secure;
use toolbay_system::{expand_home, sha256};

use self::naming::{LocalPath, without_secrets};
use crate::candidate::Candidate;
use crate::error::{Error, Result, io};
use crate::{plugin_folder, unpack};

/// Is called with the bytes downloaded so far, and the total if it is known.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64, Option<u64>) + Send + Sync);

pub(crate) enum Source {
    /// A library, a plugin's folder or a package.
    Local(LocalPath),
    Crate(LocalPath),
    Git {
        url: String,
        /// A branch, a tag or a commit.
        revision: Option<String>,
    },
    Download(Url),
    Oci(String),
}

/// A library or a package, as a source gave it.
struct Fetched {
    bytes: Vec<u8>,
    /// The source with its commit or digest, if it has one.
    pinned: Option<String>,
}

impl Fetched {
    fn unpinned(bytes: Vec<u8>) -> Self {
        Self { bytes, pinned: None }
    }

    /// Writes the library, or the package's build for this platform, into `folder`.
    fn extract(self, folder: &Path) -> Result<Candidate> {
        let mut candidate = if unpack::is_package(&self.bytes) {
            unpack::unpack(&self.bytes, folder)?
        } else {
            plugin_folder::write_library(&self.bytes, folder)?;
            Candidate::from_folder(folder)?
        };
        candidate.locked.pinned = self.pinned;
        candidate.locked.sha256 = Some(sha256(&self.bytes));
        Ok(candidate)
    }
}

impl Source {
    /// A relative path is taken from `base`.
    pub(crate) fn parse(text: &str, base: &Path) -> Result<Self> {
        let (address, revision) = match text.split_once('#') {
            Some((address, revision)) => (address, Some(revision.to_owned())),
            None => (text, None),
        };
        // Without `://`, a Windows path such as `C:\plugin.dll` would parse as a URL.
        let url = if text.contains("://") { Url::parse(address.trim_start_matches("git+")).ok() } else { None };
        if url.as_ref().is_some_and(|url| url.password().is_some()) {
            return Err(Error::Source("a source goes into the lock file, so it cannot hold a password".to_owned()));
        }
        if text.starts_with("oci://") {
            return Ok(Self::Oci(text.to_owned()));
        }
        match url {
            Some(url) if matches!(url.scheme(), "ssh" | "file") => Ok(Self::Git { url: url.into(), revision }),
            Some(url) if !is_secure(&url) => Err(Error::Source(format!(
                "{} could be changed on its way; use https://, which only loopback may do without",
                without_secrets(url.as_str())
            ))),
            Some(url) if text.starts_with("git+") || is_repository(&url) => Ok(Self::Git { url: url.into(), revision }),
            Some(url) => Ok(Self::Download(url)),
            None if text.starts_with("git@") => Ok(Self::Git { url: address.to_owned(), revision }),
            None => Self::parse_path(text, base),
        }
    }

    fn parse_path(text: &str, base: &Path) -> Result<Self> {
        let typed = expand_home(text.into());
        match dunce::canonicalize(base.join(&typed)).map(|real| LocalPath { real, is_relative: typed.is_relative() }) {
            Ok(path) if path.real.join("Cargo.toml").is_file() => Ok(Self::Crate(path)),
            Ok(path) => Ok(Self::Local(path)),
            Err(error) => Err(Error::Source(format!(
                "cannot find {text}: {error}; give a name, a library, a package, a crate's folder, or a git, https:// or oci:// URL"
            ))),
        }
    }

    pub(crate) fn local_path(&self) -> Option<&Path> {
        if let Self::Local(path) = self { Some(&path.real) } else { None }
    }

    pub(crate) fn needs_build(&self) -> bool {
        matches!(self, Self::Crate(_) | Self::Git { .. })
    }

    /// Whether it is downloaded by a name whose content can change.
    fn needs_verification(&self) -> bool {
        match self {
            Self::Download(_) => true,
            Self::Oci(reference) => !reference.contains("@sha256:"),
            Self::Local(_) | Self::Crate(_) | Self::Git { .. } => false,
        }
    }

    /// How the lock file names it, which others will read.
    pub(crate) fn lock_file_text(&self, root: &Path) -> String {
        match self {
            Self::Local(path) | Self::Crate(path) => path.for_lock_file(root),
            Self::Git { url, revision } => build::git_source(url, revision.as_deref()),
            Self::Download(url) => without_secrets(url.as_str()),
            Self::Oci(reference) => reference.clone(),
        }
    }

    /// Why that name may not serve for a restore or an update.
    pub(crate) fn caveat(&self, root: &Path) -> Option<&'static str> {
        let url = match self {
            Self::Local(path) | Self::Crate(path) if Path::new(&path.for_lock_file(root)).is_absolute() => {
                return Some(
                    "The lock file has this path in full, as you gave it; give a relative one if others have it elsewhere.",
                );
            }
            Self::Local(_) | Self::Crate(_) | Self::Oci(_) => return None,
            Self::Git { url, .. } => url.as_str(),
            Self::Download(url) => url.as_str(),
        };
        let caveat = "The lock file has this URL without its secret; give it again to `toolbay update NAME URL`.";
        if without_secrets(url) == url { None } else { Some(caveat) }
    }

    /// Puts this platform's files in `folder`.
    pub(crate) fn fetch(&self, root: &Path, folder: &Path, progress: Progress<'_>) -> Result<Candidate> {
        let mut candidate = match self {
            Self::Local(path) if path.real.is_dir() => {
                plugin_folder::copy(&path.real, folder)?;
                Candidate::from_folder(folder)?
            }
            Self::Local(path) => Fetched::unpinned(read_file(&path.real)?).extract(folder)?,
            Self::Crate(path) => Fetched::unpinned(build::from_crate(&path.real, &[])?).extract(folder)?,
            Self::Git { url, revision } => build::from_git(url, revision.as_deref())?.extract(folder)?,
            Self::Download(url) => Fetched::unpinned(download(url, progress)?).extract(folder)?,
            Self::Oci(reference) => block_on(oci::pull(reference, progress))?.extract(folder)?,
        };
        candidate.needs_verification = self.needs_verification();
        candidate.locked.source = self.lock_file_text(root);
        Ok(candidate)
    }
}

pub(crate) fn download(url: &Url, progress: Progress<'_>) -> Result<Vec<u8>> {
    block_on(download::get(url, progress))
}

/// Writes a library, or a package's build for this platform, into `folder`.
pub(crate) fn extract(bytes: Vec<u8>, folder: &Path) -> Result<Candidate> {
    Fetched::unpinned(bytes).extract(folder)
}

/// Reads a library or a package, unless it is too large to be one.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = std::fs::File::open(path).map_err(io("read", path))?;
    let mut bytes = Vec::new();
    file.take(unpack::LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(io("read", path))?;
    if bytes.len() as u64 > unpack::LARGEST_FILE {
        return Err(unpack::too_large());
    }
    Ok(bytes)
}

/// Whether it ends in `.git`, or is `OWNER/NAME` at a well-known git host.
fn is_repository(url: &Url) -> bool {
    let is_git_host = matches!(url.host_str(), Some("github.com" | "gitlab.com" | "codeberg.org"));
    let segments = url.path().trim_matches('/').split('/').count();
    url.path().ends_with(".git") || (is_git_host && segments == 2)
}

/// Runs `work` on a thread of its own, as the caller's thread may belong to an async runtime.
fn block_on<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| Error::Source(format!("cannot start a runtime: {error}")))?
            .block_on(work)
    };
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
