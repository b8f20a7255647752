//! Changes a root in one step.
//!
//! A build's folder is named by its hash and never changes, and a host loads only what the lock file
//! names. So everything else is put in place first, and replacing the lock file commits the change.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use toolbay::{Isolation, Root};
use toolbay_root::lockfile::{Lock, Texts, installed_folder, staged_settings};

use crate::env_file;
use crate::error::{Error, Result, io};
use crate::files::{self, Access};
use crate::lock_text;

/// The sole right to change a root's installed plugins, until it is dropped.
pub(crate) struct Transaction<'a> {
    root: &'a Root,
    installed: PathBuf,
    /// The files as they were at `begin`.
    before: Texts,
    /// The settings and variables that `commit` writes.
    pub(crate) texts: Texts,
    /// The lock file that `commit` writes.
    pub(crate) lock: Lock,
    /// Keeps other transactions out while it is open.
    _guard: File,
}

impl<'a> Transaction<'a> {
    /// Waits for any other transaction, and cleans up after one that was killed.
    pub(crate) fn begin(root: &'a Root, notice: &dyn Fn(&str)) -> Result<Self> {
        let installed = installed_folder(root);
        let guard = lock_folder(&installed, notice).map_err(io("lock", &installed))?;
        let texts = Texts::read(root)?;
        // They differ if a transaction staged its settings, and was killed after it replaced the lock file.
        if texts.settings != toolbay_root::read_text(&root.settings())? {
            files::replace_text(&root.settings(), &texts.settings, Access::Unchanged)?;
        }
        let lock = texts.parse_lock(root)?;
        let transaction = Self { root, installed, before: texts.clone(), texts, lock, _guard: guard };
        transaction.remove_drafts();
        Ok(transaction)
    }

    /// An empty folder for a plugin's files, on the same file system as their final place.
    pub(crate) fn draft(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.installed).map_err(io("make a folder in", &self.installed))
    }

    pub(crate) fn folder_of(&self, build: &str) -> PathBuf {
        self.installed.join(build)
    }

    /// Whether the build's folder is there, and its files still have its hash.
    pub(crate) fn is_intact(&self, build: &str) -> bool {
        toolbay_root::plugin::hash_folder(&self.folder_of(build)).is_ok_and(|hash| hash == build)
    }

    /// Moves a build to its place.
    pub(crate) fn add(&self, build: &str, draft: &Path) -> Result<()> {
        let folder = self.folder_of(build);
        if self.is_intact(build) {
            return Ok(());
        }
        // A restore commits nothing.
        self.gitignore_builds()?;
        let _ = fs::remove_dir_all(&folder);
        let move_draft = || {
            // A temporary folder is private, and a server may run as another user.
            fs::set_permissions(draft, self.installed.metadata()?.permissions())?;
            files::sync_folder(draft)?;
            fs::rename(draft, &folder)?;
            files::sync_folder(&self.installed)
        };
        move_draft().map_err(io("write", &folder))
    }

    /// Records the user's consent to run a build outside the sandbox, or withdraws it. It takes effect at once.
    pub(crate) fn set_isolation(&self, build: &str, isolation: Isolation) -> Result<()> {
        Ok(toolbay_root::trust::choose_isolation(self.root, build, isolation)?)
    }

    /// The texts as they would be after `commit`.
    pub(crate) fn proposed(&self) -> Result<Texts> {
        let lock = lock_text::write(&self.lock, &self.before.parse_lock(self.root)?, &self.before.lock)?;
        Ok(env_file::keep_names(&self.before, Texts { lock, ..self.texts.clone() }))
    }

    pub(crate) fn was_installed(&self, plugin: &str) -> bool {
        self.before.parse_lock(self.root).is_ok_and(|lock| lock.plugins.contains_key(plugin))
    }

    /// Fails if a change to the toolkits of `plugin` waits for `toolbay trust`, which this one would accept with it.
    pub(crate) fn check_trusted(&self, plugin: &str) -> Result<()> {
        let waiting = toolbay_root::trust::waiting_for_trust(self.root, &self.before, plugin)?;
        if waiting.is_empty() {
            return Ok(());
        }
        Err(Error::Unfit(format!(
            "a change to `{plugin}` waits for `toolbay trust`: {}; look at .toolbay/, and run that first if it is yours",
            waiting.join("; ")
        )))
    }

    /// Accepts this change. Call it only after `check_trusted` has passed.
    pub(crate) fn accept(&self, plugin: &str) -> Result<()> {
        let mut texts = self.proposed()?;
        // `commit` may have removed secrets that were replaced.
        let on_disk = Texts::read(self.root)?;
        if on_disk.variables.lines().all(|line| texts.variables.contains(line)) {
            texts.variables = on_disk.variables;
        }
        Ok(toolbay_root::trust::accept_plugin(self.root, &texts, plugin)?)
    }

    /// Fails if the files have changed since `begin`: a person may edit them while a question waits.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        if Texts::read(self.root)? == self.before {
            return Ok(());
        }
        Err(Error::Unfit("the settings changed meanwhile, so nothing was; run the command again".to_owned()))
    }

    pub(crate) fn commit(&self) -> Result<()> {
        let after = self.proposed()?;
        self.check_unchanged()?;
        self.gitignore_builds()?;
        let variables_changed = after.variables != self.before.variables;
        if variables_changed {
            self.gitignore_variables()?;
            self.check_no_secret_is_staged(&after.variables)?;
            self.write_variables(&after.variables)?;
        }
        if let Err(error) = self.write_settings_and_lock(&after) {
            self.remove_drafts();
            if variables_changed {
                let _ = self.write_variables(&self.before.variables);
            }
            return Err(error);
        }
        // Only now does nothing need the secrets that others have replaced.
        let mut replaced = env_file::stored_secrets(&self.before.settings);
        replaced.retain(|name| !env_file::stored_secrets(&after.settings).contains(name));
        let still_needed = env_file::without_variables(&after.variables, &replaced);
        if still_needed != after.variables {
            self.write_variables(&still_needed)?;
        }
        self.remove_unused_builds();
        Ok(())
    }

    /// `.gitignore` does not hold for a file that is tracked already, or for one that `.env` is a link to.
    fn check_no_secret_is_staged(&self, variables: &str) -> Result<()> {
        let has_a_new_line = variables.lines().any(|line| !self.before.variables.contains(line));
        if !has_a_new_line || !toolbay_root::trust::would_be_staged(&self.root.variables()) {
            return Ok(());
        }
        let file = dunce::canonicalize(self.root.variables()).unwrap_or_else(|_| self.root.variables());
        Err(Error::Unfit(format!(
            "a secret would go to {}, which git does not ignore, so nothing was changed; list that file in .gitignore, \
             and take it out of git with `git rm --cached`",
            file.display()
        )))
    }

    fn write_variables(&self, text: &str) -> Result<()> {
        // A draft that a crash leaves in this folder is ignored by git.
        files::replace_text(&self.root.variables(), text, Access::PrivateWithDraftIn(&self.installed))
    }

    /// Changes both in one step, or neither.
    fn write_settings_and_lock(&self, after: &Texts) -> Result<()> {
        let settings_changed = after.settings != self.before.settings;
        if settings_changed && after.lock == self.before.lock {
            // Settings that are staged for the present lock file would count at once.
            return files::replace_text(&self.root.settings(), &after.settings, Access::Unchanged);
        }
        if settings_changed {
            let staged = staged_settings(self.root, &self.before.settings, &after.lock);
            // Without the line end, empty settings would read as if none were staged.
            files::replace(&staged, format!("{}\n", after.settings).as_bytes(), Access::Private)?;
        }
        files::replace(&self.root.lock_file(), after.lock.as_bytes(), Access::Unchanged)?;

        // The change is committed. If the settings cannot be written, the staged ones stay, and hosts read those
        // until the next transaction.
        if !settings_changed || files::replace_text(&self.root.settings(), &after.settings, Access::Unchanged).is_ok() {
            self.remove_drafts();
        }
        Ok(())
    }

    fn gitignore_builds(&self) -> Result<()> {
        let file = self.installed.join(".gitignore");
        if fs::read(&file).is_ok_and(|text| text == b"*\n") {
            return Ok(());
        }
        files::replace(&file, b"*\n", Access::Unchanged)
    }

    /// Keeps `.env`, which holds secrets, out of version control.
    fn gitignore_variables(&self) -> Result<()> {
        let file = self.root.variables().with_file_name(".gitignore");
        let text = toolbay_root::read_text(&file)?;
        if text.lines().any(|line| line == ".env") {
            return Ok(());
        }
        let text = format!("{}\n.env\n", text.trim_end());
        files::replace_text(&file, text.trim_start(), Access::Unchanged)
    }

    /// Removes entries from the folder of installed builds, and returns their names. That folder may be a link to
    /// one with other files, so `is_unwanted` must match only names that a transaction makes.
    fn remove_where(&self, is_unwanted: impl Fn(&str) -> bool) -> Vec<String> {
        let Ok(entries) = self.installed.read_dir() else { return Vec::new() };
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let unwanted: Vec<_> = names.filter(|name| is_unwanted(name)).collect();
        for name in &unwanted {
            let path = self.installed.join(name);
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
        unwanted
    }

    /// Removes temporary files and folders, and staged settings.
    fn remove_drafts(&self) {
        let is_temporary = |name: &str| name.starts_with(".tmp") && name.len() == ".tmpXXXXXX".len();
        self.remove_where(|name| is_temporary(name) || name.starts_with(".settings-"));
        // A draft of `.env` holds secrets.
        let beside = self.root.private().read_dir().into_iter().flatten().flatten();
        for draft in beside.filter(|entry| entry.file_name().to_str().is_some_and(is_temporary)) {
            let _ = fs::remove_file(draft.path());
        }
    }

    /// Removes the builds that the lock file does not name, with their consent. A running host has its own copies.
    pub(crate) fn remove_unused_builds(&self) {
        let mut used = Vec::new();
        for locked in self.lock.plugins.values() {
            used.extend(locked.builds.values().map(String::as_str));
            if let Some(previous) = &locked.previous {
                used.extend(previous.builds.values().map(String::as_str));
            }
        }
        let is_build = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        for build in self.remove_where(|name| is_build(name) && !used.contains(&name)) {
            let _ = self.set_isolation(&build, Isolation::Sandbox);
        }
    }
}

/// Waits for the folder's exclusive lock, which lasts until the file is closed.
fn lock_folder(folder: &Path, notice: &dyn Fn(&str)) -> std::io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join(".lock"))?;
    if file.try_lock().is_err() {
        notice("Another command is changing this root's plugins; waiting for it to end.");
        file.lock()?;
    }
    Ok(file)
}
