//! Opens a library, which runs its code. It is never closed: a thread-local's destructor or a
//! stray thread would crash in code that is no longer mapped.
#![allow(unsafe_code, reason = "loads native code")]

use std::mem::ManuallyDrop;
use std::path::Path;

use libloading::Library;

use super::LoadError;

pub(super) fn open(path: &Path) -> Result<ManuallyDrop<Library>, LoadError> {
    // Eager binding makes a missing symbol fail now, rather than kill the process in a call.
    #[cfg(unix)]
    // SAFETY: running the library's initialisers is what the user asked for by placing it.
    let opened = unsafe { libloading::os::unix::Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_LOCAL) }
        .map(Library::from);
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
    let fix = if says(&["cannot open shared object", "Library not loaded", "(os error 126)"]) {
        "install that library, or put it in a folder with the plugin"
    } else if says(&["undefined symbol", "ymbol not found", "(os error 127)"]) {
        "link the plugin with the library that defines it"
    } else if says(&["failed to map segment"]) {
        "set TOOLBAY_CACHE_DIR to a folder that is not mounted noexec"
    } else {
        "get a build for this system"
    };
    LoadError::Loader { reason: reason.to_owned(), fix }
}

/// Whether the process has a library of this name already.
pub(super) fn is_loaded(name: &str) -> bool {
    #[cfg(unix)]
    // SAFETY: `RTLD_NOLOAD` loads nothing, so no code runs.
    return unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok();
    #[cfg(windows)]
    libloading::os::windows::Library::open_already_loaded(name).is_ok()
}
