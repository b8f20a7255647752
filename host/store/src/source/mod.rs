//! Where a plugin comes from: a local path, a `download`, an `oci` registry, or a crate to `build`.

pub(crate) mod build;
mod download;
pub(crate) mod oci;

use std::io::Read;
use std::path::{Path, PathBuf};

use reqwest::Url;
use toolbay::internal::sha256;

use crate::candidate::{Candidate, copy_plugin, place_library, with_slashes};
use crate::error::{Error, Result, io};
use crate::unpack;

/// Told the bytes so far, and the whole if it is known.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64, Option<u64>) + Send + Sync);

pub(crate) enum Source {
    /// A library, a plugin's folder or a package.
    Local(PathBuf),
    Crate(PathBuf),
    /// With a branch, a tag or a commit.
    Git(String, Option<String>),
    Download(Url),
    Oci(String),
}

impl Source {
    /// A relative path is taken from `base`.
    pub(crate) fn parse(text: &str, base: &Path) -> Result<Self> {
        let (address, revision) =
            text.split_once('#').map_or((text, None), |(address, revision)| (address, Some(revision.to_owned())));
        let url = Url::parse(address.trim_start_matches("git+")).ok().filter(|_| text.contains("://"));
        if url.as_ref().is_some_and(|url| url.password().is_some()) {
            return Err(Error::Source("a source goes into the lock file, so it cannot hold a password".to_owned()));
        }
        let is_forge = |url: &Url| {
            matches!(url.host_str(), Some("github.com" | "gitlab.com" | "codeberg.org"))
                && url.path().trim_matches('/').split('/').count() == 2
        };
        let is_git = |url: &Url| {
            text.starts_with("git+")
                || matches!(url.scheme(), "ssh" | "file")
                || url.path().ends_with(".git")
                || is_forge(url)
        };
        match url {
            _ if text.starts_with("oci://") => Ok(Self::Oci(text.to_owned())),
            Some(url) if !is_safe(&url) && !matches!(url.scheme(), "ssh" | "file") => Err(Error::Source(format!(
                "{text} could be changed on its way; use https://, which only loopback may do without"
            ))),
            Some(url) if is_git(&url) => Ok(Self::Git(url.into(), revision)),
            Some(url) => Ok(Self::Download(url)),
            None if text.starts_with("git@") => Ok(Self::Git(address.to_owned(), revision)),
            None => match dunce::canonicalize(base.join(text)) {
                Ok(path) if path.join("Cargo.toml").is_file() => Ok(Self::Crate(path)),
                Ok(path) => Ok(Self::Local(path)),
                Err(error) => Err(Error::Source(format!(
                    "cannot find {text}: {error}; give a library, a package, a crate's folder, or a git, https:// or oci:// URL"
                ))),
            },
        }
    }

    pub(crate) fn needs_build(&self) -> bool {
        matches!(self, Self::Crate(_) | Self::Git(..))
    }

    /// As the lock file has it. A path in the root is relative, so that it holds for a teammate too.
    pub(crate) fn record(&self, root: &Path) -> String {
        match self {
            Self::Local(path) | Self::Crate(path) => {
                let relative = path.strip_prefix(root).map(|inside| format!("./{}", with_slashes(inside).display()));
                relative.unwrap_or_else(|_| path.display().to_string())
            }
            Self::Git(url, revision) => build::git_source(url, revision.as_deref()),
            Self::Download(url) => url.to_string(),
            Self::Oci(reference) => reference.clone(),
        }
    }

    /// Puts this platform's files in `folder`.
    pub(crate) fn fetch(&self, root: &Path, folder: &Path, progress: Progress<'_>) -> Result<Candidate> {
        let (bytes, pinned) = match self {
            Self::Local(path) if path.is_dir() => (None, copy_plugin(path, folder).map(|()| None)?),
            Self::Local(path) => (Some(read_file(path)?), None),
            Self::Crate(path) => (Some(build::from_crate(path)?), None),
            Self::Git(url, revision) => {
                build::from_git(url, revision.as_deref()).map(|(bytes, pinned)| (Some(bytes), Some(pinned)))?
            }
            Self::Download(url) => (Some(block_on(download::get(url, progress))?), None),
            Self::Oci(reference) => {
                block_on(oci::pull(reference, progress)).map(|(bytes, pinned)| (Some(bytes), Some(pinned)))?
            }
        };
        let mut candidate = match &bytes {
            Some(bytes) if unpack::is_package(bytes) => unpack::unpack(bytes, folder)?,
            _ => bytes
                .iter()
                .try_for_each(|bytes| place_library(bytes, folder))
                .and_then(|()| Candidate::of_folder(folder))?,
        };
        candidate.needs_proof = matches!(self, Self::Download(_))
            || matches!(self, Self::Oci(reference) if !reference.contains("@sha256:"));
        (candidate.locked.source, candidate.locked.pinned, candidate.locked.sha256) =
            (self.record(root), pinned, bytes.as_deref().map(sha256));
        Ok(candidate)
    }
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(unpack::LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(io("read", path))?;
    if bytes.len() as u64 > unpack::LARGEST_FILE { Err(unpack::too_large()) } else { Ok(bytes) }
}

fn is_safe(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// On a thread of its own, as the caller's may belong to a runtime.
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
