//! Opens a plugin's library, and finds its exports.
#![allow(unsafe_code, reason = "gives symbols their types")]

use std::path::Path;

use toolbay_abi::host::Plugin;
use toolbay_abi::layout::{self, LayoutFn};
use toolbay_abi::symbols;
use toolbay_abi::tables::{CreateFn, SettingsSchemaFn};
use toolbay_root::plugin::LoadError;

use super::{Symbols, library, linked};
use crate::os;

/// Opens the library of the plugin `name`, which has been inspected. This runs its initialisers.
pub(crate) fn open_plugin(path: &Path, name: &str, visibility: Symbols) -> Result<Plugin, LoadError> {
    if !os::has_room_for_a_library() && !path.to_str().is_some_and(library::is_loaded) {
        return Err(LoadError::TooManyBuilds);
    }
    linked::open_bundled(path, name, visibility)?;
    let library = library::open(path, visibility)?;
    // SAFETY: the manifest states this ABI, which fixes each symbol's type, and the library stays mapped.
    unsafe {
        if let Ok(theirs) = library.get::<LayoutFn>(symbols::LAYOUT)
            && let Err(report) = layout::check(theirs())
        {
            tracing::debug!(plugin = name, "layout report: {report}");
            return Err(LoadError::OtherLayout);
        }
        let create = *library.get::<CreateFn>(symbols::CREATE).map_err(|_| LoadError::NoFactory)?;
        let settings_schema = library.get::<SettingsSchemaFn>(symbols::SETTINGS_SCHEMA).ok().map(|symbol| *symbol);
        Ok(Plugin::from_exports(create, settings_schema))
    }
}
