//! Opens a library, which runs its code. It is never closed: a thread-local's destructor or a
//! stray thread would crash in code that is no longer mapped.
#![allow(unsafe_code, reason = "loads native code")]

use std::path::Path;

use libloading::Library;
use toolbay_abi::layout::{self, LayoutFn};
use toolbay_abi::symbols;
use toolbay_abi::tables::{CreateFn, SettingsSchemaFn};

use crate::error::chain;

/// A plugin's exports, valid for ever.
#[derive(Clone, Copy)]
pub struct Exports {
    /// `create_tools`.
    pub create: CreateFn,
    /// `toolbay_settings_schema`.
    pub settings_schema: Option<SettingsSchemaFn>,
}

/// Opens the library of the plugin `name`, which has been inspected.
pub fn open_plugin(path: &Path, name: &str) -> Result<Exports, String> {
    if !crate::os::has_room_for_a_library() && !path.to_str().is_some_and(is_loaded) {
        let fix = "restart the host, or set isolation = \"process\"";
        return Err(format!("this process has loaded as many builds as the system has thread keys for; {fix}"));
    }
    super::linked::open_bundled(path, name)?;
    let library = open(path)?;
    // SAFETY: the manifest states this ABI, which fixes each symbol's type, and the library stays mapped.
    unsafe {
        if let Ok(theirs) = library.get::<LayoutFn>(symbols::LAYOUT) {
            layout::check(theirs()).map_err(|report| {
                tracing::debug!(plugin = name, "layout report: {report}");
                "its tables are laid out differently from this host's (-vv shows how); rebuild it with an unchanged toolbay-abi"
            })?;
        }
        Ok(Exports {
            create: *library.get(symbols::CREATE).map_err(|error| chain(&error))?,
            settings_schema: library.get(symbols::SETTINGS_SCHEMA).ok().map(|symbol| *symbol),
        })
    }
}

pub(super) fn open(path: &Path) -> Result<std::mem::ManuallyDrop<Library>, String> {
    // Eager binding makes a missing symbol fail now, rather than kill the process in a call.
    #[cfg(unix)]
    // SAFETY: running the library's initialisers is what the user asked for by placing it.
    let opened = unsafe { libloading::os::unix::Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_LOCAL) }
        .map(Library::from);
    #[cfg(not(unix))]
    // SAFETY: as above.
    let opened = unsafe { Library::new(path) };
    opened.map(std::mem::ManuallyDrop::new).map_err(|error| {
        let whole = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        let reason = whole.strip_prefix(&format!("{}: ", path.display())).unwrap_or(&whole);
        // The loaders of Linux and macOS have no error codes, and that of Windows has words in any language.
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
        format!("the system cannot load it: {reason}; {fix}")
    })
}

/// Whether the process has a library of this name already.
pub(super) fn is_loaded(name: &str) -> bool {
    #[cfg(unix)]
    // SAFETY: `RTLD_NOLOAD` loads nothing, so no code runs.
    return unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok();
    #[cfg(windows)]
    libloading::os::windows::Library::open_already_loaded(name).is_ok()
}
