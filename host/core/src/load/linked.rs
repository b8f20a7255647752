//! The libraries that come in a plugin's folder.
//!
//! A process has one library of each name: the loader hands a second plugin whichever came first.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::hash::sha256;
use super::{inspect, library};
use crate::runtime::lock;

/// For each library that a plugin has brought into this process, its hash and that plugin.
static BROUGHT: Mutex<BTreeMap<String, (String, String)>> = Mutex::new(BTreeMap::new());

struct Bundled {
    name: String,
    path: PathBuf,
    hash: String,
}

/// Opens what `library` links to from its own folder, so that it needs no search path of its own.
pub(super) fn open_bundled(library: &Path, plugin: &str) -> Result<(), String> {
    let (mut bundled, mut others) = (Vec::new(), Vec::new());
    gather(library.parent().unwrap_or(library), library, &mut Vec::new(), &mut bundled, &mut others)?;
    let mut brought = lock(&BROUGHT);
    if let Some((name, (_, owner))) = others.iter().find_map(|name| brought.get_key_value(name)) {
        return Err(format!(
            "it links to {name} but does not bring it, and would run on the copy that `{owner}` brought; \
             put {name} in a folder with the plugin, or set isolation = \"process\""
        ));
    }
    for Bundled { name, path, hash } in bundled {
        let owner = match brought.get(&name) {
            Some((known, _)) if *known == hash => continue,
            Some((_, owner)) => format!("`{owner}`"),
            None if library::is_loaded(&name) => "the app".to_owned(),
            None => {
                library::open(&path).map_err(|cause| format!("{name}: {cause}"))?;
                brought.insert(name, (hash, plugin.to_owned()));
                continue;
            }
        };
        return Err(format!(
            "it brings its own {name}, but {owner} has loaded a different {name} into this process; \
             set isolation = \"process\" for this toolkit"
        ));
    }
    Ok(())
}

/// Lists what `library` links to, each library after those that it needs.
fn gather(
    folder: &Path,
    library: &Path,
    seen: &mut Vec<String>,
    bundled: &mut Vec<Bundled>,
    others: &mut Vec<String>,
) -> Result<(), String> {
    for name in inspect::needed(library)? {
        if seen.contains(&name) {
            continue;
        }
        seen.push(name.clone());
        let file = Path::new(&name).file_name().unwrap_or_default();
        match [folder.join(file), folder.join("lib").join(file)].into_iter().find(|path| path.is_file()) {
            Some(path) => {
                let bytes = std::fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                gather(folder, &path, seen, bundled, others).map_err(|cause| format!("{name}: {cause}"))?;
                bundled.push(Bundled { name, path, hash: sha256(&bytes) });
            }
            None => others.push(name),
        }
    }
    Ok(())
}
