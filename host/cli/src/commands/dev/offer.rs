//! Offers the last good build to hosts, in the plugins folder, from which it is removed when `dev` ends.

use std::env::consts::DLL_SUFFIX;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use toolbay::Root;
use toolbay_abi::Manifest;
use toolbay_root::lockfile::Texts;
use toolbay_root::plugin::plugin_at;
use toolbay_root::trust::accept_build;
use toolbay_system::{Access, replace_file, sha256};

use crate::project::bundle::Bundle;

/// What this run of `dev` has in the plugins folder.
pub struct Offer<'a> {
    folder: &'a Path,
    root: &'a Root,
    /// The claim on the plugin's name, whose library is the last good build.
    plugin: Option<Claim>,
    /// Keeps a second run from building the same project, before a build has told the plugin's name.
    _project: Claim,
}

impl<'a> Offer<'a> {
    pub fn new(project: &Path, folder: &'a Path, root: &'a Root) -> Result<Self> {
        let project_hash = sha256(project.as_os_str().as_encoded_bytes());
        let claim = Claim::take(folder, &project_hash[..16])?
            .context("`toolbay dev` is running for this project already; use that one, or stop it")?;
        Ok(Self { folder, root, plugin: None, _project: claim })
    }

    pub fn has_build(&self) -> bool {
        self.plugin.is_some()
    }

    /// Offers `build` instead of the last.
    pub fn replace(&mut self, build: &Bundle) -> Result<Manifest> {
        let library = build.library.as_path();
        let (manifest, _) = plugin_at(build.plugin()).map_err(|error| anyhow!("{error}"))?;
        let name = &manifest.name;
        // A host loads neither of two plugins that have one name.
        if Texts::read(self.root)?.parse_lock(self.root)?.plugins.contains_key(name) {
            bail!("`{name}` is installed in this root; run `toolbay remove {name}`, or use another --root");
        }
        if library.parent() == Some(self.folder) {
            accept_build(self.root, library)?;
            return Ok(manifest);
        }
        match &self.plugin {
            Some(claim) if claim.name == *name => self.put(build, claim)?,
            _ => {
                let Some(claim) = Claim::take(self.folder, name)? else {
                    bail!("another `toolbay dev` offers `{name}` here; stop it, or use another --root");
                };
                self.put(build, &claim)?;
                self.plugin = Some(claim);
            }
        }
        Ok(manifest)
    }

    fn put(&self, build: &Bundle, claim: &Claim) -> Result<()> {
        // The last folder goes in there too, and is deleted with it.
        let drafts = tempfile::tempdir_in(self.folder)?;
        if build.is_one_file() {
            let _ = fs::rename(&claim.folder, drafts.path().join("old"));
            return self.copy(&build.library, &claim.library);
        }
        build.copy_to(&drafts.path().join("new"))?;
        accept_build(self.root, &drafts.path().join("new"))?;
        let _ = fs::remove_file(&claim.library);
        let _ = fs::rename(&claim.folder, drafts.path().join("old"));
        fs::rename(drafts.path().join("new"), &claim.folder)
            .with_context(|| format!("cannot write {}", claim.folder.display()))
    }

    /// Copies under a temporary name first, so that no host sees half a library.
    fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        fs::read(from)
            .and_then(|library| replace_file(to, &library, Access::Unchanged))
            .with_context(|| format!("cannot write {}", to.display()))?;
        Ok(accept_build(self.root, to)?)
    }
}

/// A name in the plugins folder that is this run's alone. Its files are removed on drop.
struct Claim {
    name: String,
    /// Where a build of that name goes.
    library: PathBuf,
    /// The same for one that has other files with it.
    folder: PathBuf,
    lock_path: PathBuf,
    _lock: File,
}

impl Claim {
    /// `None` if another run has it.
    fn take(folder: &Path, name: &str) -> Result<Option<Self>> {
        let lock_path = folder.join(format!(".{name}.dev.lock"));
        let lock = File::create(&lock_path).with_context(|| format!("cannot write in {}", folder.display()))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Ok(None);
        }
        let library = folder.join(format!("{name}.dev{DLL_SUFFIX}"));
        Ok(Some(Self {
            name: name.to_owned(),
            library,
            folder: folder.join(format!("{name}.dev.d")),
            lock_path,
            _lock: lock,
        }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.library);
        let _ = fs::remove_dir_all(&self.folder);
        let _ = fs::remove_file(&self.lock_path);
    }
}
