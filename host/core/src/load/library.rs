//! Opens a library, which runs its code. It is never closed: a thread-local's destructor or a
//! stray thread would crash in code that is no longer mapped.
#![allow(unsafe_code, reason = "loads native code")]

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use libloading::Library;
use serde::{Deserialize, Serialize};
use toolbay_root::plugin::LoadError;

/// Who sees a library's symbols.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Symbols {
    /// Only what links to it, so that the plugins of one process cannot disturb each other.
    Private,
    /// All that is loaded later too, as for a library that a program links to. Python's extension modules
    /// count on that.
    Global,
}

#[cfg_attr(not(unix), allow(unused_variables, reason = "Windows has no global symbols"))]
pub(super) fn open(path: &Path, symbols: Symbols) -> Result<ManuallyDrop<Library>, LoadError> {
    // Eager binding makes a missing symbol fail now, rather than kill the process in a call.
    #[cfg(unix)]
    let flags = libc::RTLD_NOW | if symbols == Symbols::Global { libc::RTLD_GLOBAL } else { libc::RTLD_LOCAL };
    #[cfg(unix)]
    // SAFETY: running the library's initialisers is what the user asked for by placing it.
    let opened = unsafe { libloading::os::unix::Library::open(Some(path), flags) }.map(Library::from);
    #[cfg(not(unix))]
    // SAFETY: as above.
    let opened = unsafe { Library::new(path) };
    opened.map(ManuallyDrop::new).map_err(|error| explain(&error, path))
}

/// Picks the advice for a loader's error. The loaders of Linux and macOS have no error codes, so this has
/// to go by their words.
fn explain(error: &libloading::Error, path: &Path) -> LoadError {
    let whole = std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
    let reason = whole.strip_prefix(&format!("{}: ", path.display())).unwrap_or(&whole);
    let says = |signs: &[&str]| signs.iter().any(|sign| reason.contains(sign));
    // The loader knows a library that is open by its SONAME alone, and else looks for it in the system's folders.
    if let Some((needed, _)) = reason.split_once(": cannot open shared object")
        && let Some(folder) = path.parent()
        && find_bundled(folder, needed).is_some()
    {
        return LoadError::NoSoname(needed.to_owned());
    }
    let fix = if says(&["cannot open shared object", "Library not loaded", "(os error 126)"]) {
        "install that library, or put it in a folder with the plugin, under exactly that name"
    } else if says(&["static TLS"]) {
        "build that library with -ftls-model=global-dynamic instead of the initial-exec TLS model; \
         for jemalloc, that is --disable-initial-exec-tls, or the feature disable_initial_exec_tls"
    } else if says(&["executable stack"]) {
        "link that library with -Wl,-z,noexecstack"
    } else if says(&["version `"]) {
        "build it against the older version that this system has, or put the newer library in a folder with the plugin"
    } else if says(&["undefined symbol", "ymbol not found", "(os error 127)"]) {
        "link the plugin with the library that defines it"
    } else if says(&["failed to map segment"]) {
        "set TOOLBAY_CACHE_DIR to a folder that is not mounted noexec"
    } else {
        "get a build for this system"
    };
    LoadError::Loader { reason: reason.to_owned(), fix }
}

/// Where a plugin's `folder` has the library that another needs by this name.
pub(super) fn find_bundled(folder: &Path, needed: &str) -> Option<PathBuf> {
    let file = Path::new(needed).file_name()?;
    [folder.join(file), folder.join("lib").join(file), folder.join("lib64").join(file)]
        .into_iter()
        .find(|path| path.is_file())
}

/// Whether the process has a library of this name already.
pub(super) fn is_loaded(name: &str) -> bool {
    #[cfg(unix)]
    // SAFETY: `RTLD_NOLOAD` loads nothing, so no code runs.
    return unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok();
    #[cfg(windows)]
    libloading::os::windows::Library::open_already_loaded(name).is_ok()
}
