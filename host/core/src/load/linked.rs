//! The libraries that come in a plugin's folder.
//!
//! A process has one library of each name: the loader hands a second plugin whichever came first.
//! So a plugin that would run on another plugin's copy is refused.
//!
//! A library in a plugin's folder needs a SONAME, and little static thread-local storage; the error says how to get
//! either. In a worker, a plugin's symbols are visible to the libraries that it opens, as Python's extension modules
//! need. In the host's process they stay private.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolbay_root::plugin::{LoadError, needed};
use toolbay_system::locks::Mutex;
use toolbay_system::sha256;

use super::{Symbols, library};

/// Each library that a plugin has brought into this process, by name.
static BROUGHT: Mutex<BTreeMap<String, Brought>> = Mutex::new(BTreeMap::new());

struct Brought {
    hash: String,
    plugin: String,
}

/// What a plugin links to, directly or not.
#[derive(Default)]
struct Links {
    seen: Vec<String>,
    /// Those in its folder, each after those that it needs.
    bundled: Vec<Bundled>,
    /// The names of the rest.
    others: Vec<String>,
}

struct Bundled {
    name: String,
    path: PathBuf,
    hash: String,
}

/// Opens what `library` links to from its own folder, so that it needs no search path of its own.
pub(super) fn open_bundled(library: &Path, plugin: &str, symbols: Symbols) -> Result<(), LoadError> {
    let mut links = Links::default();
    links.add_those_of(library, library.parent().unwrap_or(library))?;
    let mut brought = BROUGHT.lock();
    for name in links.others {
        if let Some(first) = brought.get(&name) {
            return Err(LoadError::BorrowedLibrary { library: name, owner: first.plugin.clone() });
        }
    }
    for Bundled { name, path, hash } in links.bundled {
        if let Some(first) = brought.get(&name) {
            if first.hash == hash {
                continue;
            }
            return Err(LoadError::LibraryClash { library: name, owner: format!("`{}`", first.plugin) });
        }
        if library::is_loaded(&name) {
            return Err(LoadError::LibraryClash { library: name, owner: "the app".to_owned() });
        }
        library::open(&path, symbols).map_err(|cause| cause.in_library(&name))?;
        brought.insert(name, Brought { hash, plugin: plugin.to_owned() });
    }
    Ok(())
}

impl Links {
    fn add_those_of(&mut self, library: &Path, folder: &Path) -> Result<(), LoadError> {
        for name in needed(library)? {
            if self.seen.contains(&name) {
                continue;
            }
            self.seen.push(name.clone());
            let Some(path) = library::find_bundled(folder, &name) else {
                self.others.push(name);
                continue;
            };
            let bytes = std::fs::read(&path).map_err(|error| LoadError::read(&path, &error))?;
            self.add_those_of(&path, folder).map_err(|cause| cause.in_library(&name))?;
            self.bundled.push(Bundled { name, path, hash: sha256(&bytes) });
        }
        Ok(())
    }
}
