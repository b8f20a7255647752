//! The plugins that come with Toolbay, in its archive or its wheel.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};

/// The library of the first-party plugin `name` that came with the `toolbay` program: in an archive or a wheel, where
/// a packager puts it, or where cargo builds it.
pub fn bundled_library(program: &Path, name: &str) -> Option<PathBuf> {
    let program = dunce::canonicalize(program).ok()?;
    let beside = program.parent()?;
    let library = format!("{DLL_PREFIX}toolbay_{name}{DLL_SUFFIX}");
    let folders = [beside.join("../plugins"), beside.join("../lib/toolbay"), beside.to_owned()];
    let mut places = folders.iter().flat_map(|folder| [folder.join(&library), folder.join(name).join(&library)]);
    dunce::canonicalize(places.find(|file| file.is_file())?).ok()
}
