//! Restore and roll back: the operations that install a version which the lock file has already.

use toolbay::Isolation;
use toolbay_root::lockfile::{Locked, installed_folder};
use toolbay_system::with_causes;

use super::installed_version;
use crate::candidate::Candidate;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::source::Source;
use crate::transaction::Transaction;
use crate::{Description, Options, Question, Store};

impl Store {
    /// Installs exactly what the lock file names and is missing or changed here, and returns those. The
    /// lock file and the settings stay as they are. If one fails, the others are still restored.
    pub fn restore(&self, isolation: Option<Isolation>) -> Result<Vec<Description>> {
        let change = self.begin()?;
        let mut restored = Vec::new();
        let mut first_failure = None;
        for (name, locked) in &change.lock.plugins {
            match self.restore_version(&change, name, locked, isolation) {
                Ok(true) => restored.push(self.describe(name, locked).with_settings(&self.root, &change.texts)),
                Ok(false) => {}
                Err(error) if first_failure.is_none() => first_failure = Some(error),
                Err(error) => tracing::warn!("`{name}` was not restored: {}", with_causes(&error)),
            }
        }
        drop(change);
        match self.restore_servers(isolation) {
            Ok(servers) => restored.extend(servers),
            Err(error) => first_failure = first_failure.or(Some(error)),
        }
        if !restored.is_empty() || first_failure.is_some() {
            toolbay_root::trust::tell_hosts(&self.root);
        }
        let Some(failure) = first_failure else { return Ok(restored) };
        for plugin in &restored {
            tracing::warn!("`{}` was restored, despite the error that follows", plugin.name);
        }
        Err(failure)
    }

    /// Goes back to the version before the last update, with its grants and no less isolation than now.
    /// Doing it again returns to the later version.
    pub fn rollback(&self, name: &str) -> Result<Description> {
        self.rollback_with(name, &Options::default())
    }

    /// The same, with `set` and `unset` of the options. Nothing changes unless that version starts.
    pub fn rollback_with(&self, name: &str, options: &Options) -> Result<Description> {
        if self.is_a_server(name)? {
            return self.roll_server_back(name, options);
        }
        let mut change = self.begin()?;
        let mut current = installed_version(&change.lock, name)?.clone();
        let Some(mut earlier) = current.previous.take() else {
            return Err(Error::Unfit(format!("`{name}` has no earlier version to go back to")));
        };
        change.check_trusted(name)?;
        self.restore_version(&change, name, &earlier, None)?;
        self.tell_if_withdrawn(name, &earlier)?;
        let stricter = self.describe(name, &current).isolation.max(self.describe(name, &earlier).isolation);
        if let Some(build) = earlier.builds.get(&toolbay_root::lockfile::platform()) {
            change.set_isolation(build, stricter)?;
        }
        let description = self.describe(name, &earlier);
        let folder = installed_folder(&self.root).join(earlier.consent_key());
        let has_its_own_files = self.follows_toolbay(name, &earlier).is_none();
        earlier.previous = Some(Box::new(current));
        change.lock.plugins.insert(name.to_owned(), *earlier);
        if has_its_own_files {
            self.try_out(&mut change, &Candidate::from_folder(&folder)?, stricter, options)?;
        }
        let description = description.with_settings(&self.root, &change.texts);
        change.commit()?;
        change.accept(name)?;
        Ok(description)
    }

    /// Fetches a version's files if they are missing or changed, and sets its isolation. True if either was needed.
    fn restore_version(
        &self,
        change: &Transaction<'_>,
        name: &str,
        locked: &Locked,
        isolation: Option<Isolation>,
    ) -> Result<bool> {
        let platform = toolbay_root::lockfile::platform();
        let follows_toolbay = self.follows_toolbay(name, locked).is_some();
        if !follows_toolbay && !locked.builds.contains_key(&platform) {
            return Err(Error::Unfit(format!(
                "the lock file has no build of `{name}` for {platform}; ask its author for one"
            )));
        }
        let build = locked.consent_key();
        let is_here = follows_toolbay || change.is_intact(build);
        let mut description = self.describe(name, locked);
        let isolation = isolation.unwrap_or(description.isolation);
        let folder = installed_folder(&self.root).join(build);
        let script = toolbay_root::lockfile::Script::in_folder(&folder).and_then(Result::ok);
        let has_its_dependencies = script.is_none_or(|script| script.environment.start().is_some());
        if is_here && has_its_dependencies && isolation == description.isolation {
            return Ok(false);
        }
        description.isolation = isolation;
        // A lock file may come from anyone, so what it grants is shown here too.
        self.ask(Question::Install(&description.with_settings(&self.root, &change.texts)))?;
        if !is_here {
            self.fetch_again(change, name, locked, build)?;
        }
        self.fetch_dependencies(&folder, isolation)?;
        let trusted = change.check_trusted(name);
        change.set_isolation(build, isolation)?;
        match trusted {
            Ok(()) => change.accept(name)?,
            Err(waits) => (self.notice)(&waits.to_string()),
        }
        Ok(true)
    }

    /// Puts `build` in its place, if the source still gives the files and the signer that the lock file has.
    fn fetch_again(&self, change: &Transaction<'_>, name: &str, locked: &Locked, build: &str) -> Result<()> {
        let draft = change.draft()?;
        let (found, how) = if let Some(wanted) = Name::parse(&locked.source, self.root.path())? {
            (self.fetch_locked(&wanted, locked, draft.path())?, "is another build in this release of Toolbay")
        } else {
            let source = Source::parse(locked.pinned.as_ref().unwrap_or(&locked.source), self.root.path())?;
            let how = if source.needs_build() {
                "builds to other bytes here, as another compiler would,"
            } else {
                "now holds another plugin"
            };
            (self.fetch(&source, draft.path())?, how)
        };
        found.check_runs_here()?;
        if found.build()? != build || found.locked.signer != locked.signer {
            return Err(Error::Invalid(format!(
                "{} {how} than the lock file has for `{name}`; `toolbay update {name}` takes it as it is now",
                locked.source
            )));
        }
        change.add(build, draft.path())
    }
}
