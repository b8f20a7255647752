//! Keeping a path inside the root, and away from what is guarded or hidden.

#[cfg(not(windows))]
pub(crate) use std::fs::canonicalize;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail};
// As the host names the root: without the `\\?\` that many programs refuse.
#[cfg(windows)]
pub(crate) use dunce::canonicalize;
use toolbay_abi::message;
use toolbay_abi::names::{self, Names, PRIVATE, Refusal};

/// Resolves `path` against `root` as the system would, and refuses it unless it ends inside.
/// The path need not exist.
pub(crate) fn inside(root: &Path, path: &Path) -> Result<PathBuf> {
    let root = canonicalize(root).with_context(|| format!("cannot open the root folder {}", root.display()))?;
    let shown = path.display();
    let mut resolved = root.clone();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(name) => {
                // Windows reads `.toolbay.` and `.toolbay::$INDEX_ALLOCATION` as `.toolbay`.
                let text = name.to_string_lossy();
                if cfg!(windows) && (text.ends_with(['.', ' ']) || text.contains(':')) {
                    bail!("`{shown}` is no valid path: a name cannot hold a colon, or end in a dot or a space");
                }
                resolved.push(name);
                // On Windows a file may also be reached by a short name, such as `TOOLBA~1`.
                if resolved.is_symlink() || (cfg!(windows) && resolved.exists()) {
                    // Writing through a dangling link would create its target, wherever that is.
                    resolved = canonicalize(&resolved).with_context(|| format!("`{shown}` is a broken link"))?;
                }
            }
        }
    }
    let Ok(relative) = resolved.strip_prefix(&root) else {
        bail!("`{shown}` is outside the root folder; give a path inside it, such as \".\"");
    };
    let is_private = relative.iter().any(|name| name.eq_ignore_ascii_case(PRIVATE))
        || canonicalize(root.join(PRIVATE)).is_ok_and(|private| resolved.starts_with(private));
    if is_private {
        bail!("`{shown}` is inside {PRIVATE}/, which tools may not touch");
    }
    Ok(resolved)
}

/// Refuses what the sandbox does, for a toolkit that has none.
#[derive(Debug)]
pub(crate) struct Rules {
    /// Made on first use, so that a plugin that never asks carries none of their code.
    names: std::sync::OnceLock<Names>,
    paths: message::PathRules,
    root: PathBuf,
    toolkit: String,
    /// The sandbox refuses these paths itself, and its refusal goes to the user's log too.
    pub(crate) is_brokered: bool,
}

impl Rules {
    pub(crate) fn new(setup: &message::Setup) -> Self {
        let root = canonicalize(&setup.root).unwrap_or_else(|_| setup.root.clone());
        let is_brokered = std::env::var_os(names::BROKERED).is_some();
        Self {
            names: Default::default(),
            paths: setup.paths.clone(),
            root,
            toolkit: setup.instance.clone(),
            is_brokered,
        }
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::new(&self.root, &self.paths))
    }

    pub(crate) fn is_hidden(&self, real: &Path) -> bool {
        self.names().refusal_to_read(real).is_some()
    }

    pub(crate) fn check_read(&self, real: &Path) -> Result<()> {
        if self.is_brokered { Ok(()) } else { self.explain("read", real, self.names().refusal_to_read(real)) }
    }

    pub(crate) fn check_change(&self, real: &Path) -> Result<()> {
        if self.is_brokered { Ok(()) } else { self.explain("write", real, self.names().refusal_to_change(real)) }
    }

    /// A folder moves with all that is in it.
    pub(crate) fn check_move(&self, from: &Path, to: &Path) -> Result<()> {
        if self.is_brokered {
            return Ok(());
        }
        self.check_change(from)?;
        self.check_change(to)?;
        if from.is_dir() && !from.is_symlink() {
            for entry in from.read_dir()? {
                let name = entry?.file_name();
                self.check_move(&from.join(&name), &to.join(&name))?;
            }
        }
        Ok(())
    }

    fn explain(&self, flag: &str, real: &Path, refusal: Option<Refusal>) -> Result<()> {
        let Some(refusal) = refusal else { return Ok(()) };
        bail!(self.names().explain(&self.toolkit, flag, real, &refusal))
    }
}
