//! Install, restore, update, roll back, remove and inspect.

use std::path::Path;

use toolbay::internal::{self, Locked, Paths, Texts};
use toolbay::{HostBuilder, Isolation, Root};

use crate::candidate::{Candidate, inspect_folder};
use crate::error::{Error, Result, io, with_cause};
use crate::source::Source;
use crate::transaction::Transaction;
use crate::{Description, Question, Setting, configure, keys};

/// How to install or update.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The public key, or its file, that must have signed the package.
    pub signer: Option<String>,
    /// The hash that the package or the library must have.
    pub sha256: Option<String>,
    /// How it runs on this machine. The default is the sandbox, or for an update what it had.
    pub isolation: Option<Isolation>,
    /// Values for dotted keys of its `config`, or for `prefix`.
    pub set: Vec<(String, String)>,
}

/// The installed plugins of one root. Each operation happens whole or not at all, and waits for any other.
#[must_use]
pub struct Store {
    pub(crate) root: Root,
    pub(crate) host: Box<dyn Fn() -> HostBuilder + Send + Sync>,
    pub(crate) setting: Box<AskSetting>,
    question: Box<dyn Fn(&Question<'_>) -> bool + Send + Sync>,
    progress: Box<dyn Fn(u64, Option<u64>) + Send + Sync>,
}

type AskSetting = dyn Fn(&Setting) -> Option<String> + Send + Sync;

impl Store {
    /// `host` makes a builder like the app's own, with its toolkits and its worker: a plugin is tried there first.
    pub fn new(root: Root, host: impl Fn() -> HostBuilder + Send + Sync + 'static) -> Self {
        Self {
            root,
            host: Box::new(host),
            setting: Box::new(|_| None),
            question: Box::new(|_| false),
            progress: Box::new(|_, _| {}),
        }
    }

    /// Answers questions. Without this, every answer is no.
    pub fn on_question(self, answer: impl Fn(&Question<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self { question: Box::new(answer), ..self }
    }

    /// Supplies a required setting that the options lack.
    pub fn on_setting(self, answer: impl Fn(&Setting) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { setting: Box::new(answer), ..self }
    }

    /// Follows a download: its bytes so far, and its size if that is known.
    pub fn on_progress(self, progress: impl Fn(u64, Option<u64>) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Installs from a library, a plugin's folder, a package, a crate's folder, or a git, HTTPS or `oci://` URL.
    pub fn install(&self, source: &str, options: &Options) -> Result<Description> {
        let change = Transaction::begin(&self.root)?;
        let draft = change.draft()?;
        let candidate = self.fetch(&Source::parse(source, Path::new("."))?, draft.path())?;
        let (name, isolation) = (&candidate.manifest.name, options.isolation.unwrap_or(Isolation::Sandbox));
        if let Some(old) = change.lock.plugins.get(name).filter(|old| old.builds != candidate.locked.builds) {
            let fix = format!("run `toolbay update {name} {source}` to replace it, or `toolbay remove {name}`");
            return Err(Error::Unfit(format!(
                "the name `{name}` is taken by version {} from {}; {fix}",
                old.version, old.source
            )));
        }
        self.check_origin(&change, &candidate, options, None)?;
        self.ask(Question::Install(&configure::overridden(&change.texts, candidate.describe(isolation))))?;
        self.commit(change, candidate, isolation, options)
    }

    /// Fetches a plugin again from its source, or from a new one. `None` if it is up to date.
    pub fn update(&self, name: &str, source: Option<&str>, options: &Options) -> Result<Option<Description>> {
        let change = Transaction::begin(&self.root)?;
        let (old, draft) = (entry(&change.lock, name)?.clone(), change.draft()?);
        let source = source
            .map_or_else(|| Source::parse(&old.source, self.root.path()), |new| Source::parse(new, Path::new(".")))?;
        let (candidate, was) = (self.fetch(&source, draft.path())?, self.describe(name, &old));
        if candidate.manifest.name != name {
            return Err(Error::Unfit(format!(
                "that source now holds `{}`, not `{name}`; install it by itself",
                candidate.manifest.name
            )));
        }
        let is_same =
            Locked { previous: None, ..old.clone() } == candidate.locked && change.has_whole(candidate.build()?);
        let is_up_to_date = is_same && options.isolation.is_none() && options.set.is_empty();
        if !is_up_to_date || options.signer.is_some() || options.sha256.is_some() {
            self.check_origin(&change, &candidate, options, Some(&old))?;
        }
        if is_up_to_date {
            return Ok(None);
        }
        let new = candidate.describe(options.isolation.unwrap_or(was.isolation));
        if new.signer != was.signer || !new.grown_since(&was).is_empty() {
            self.ask(Question::Update(&was, &configure::overridden(&change.texts, new.clone())))?;
        }
        self.commit(change, candidate, new.isolation, options).map(Some)
    }

    /// Installs exactly what the lock file names and is missing or changed here, and returns those. The
    /// lock file and the settings stay as they are. If one fails, the others are still restored.
    pub fn restore(&self, isolation: Option<Isolation>) -> Result<Vec<Description>> {
        let change = Transaction::begin(&self.root)?;
        let (mut restored, mut failure) = (Vec::new(), None);
        for (name, locked) in &change.lock.plugins {
            match self.bring_back(&change, name, locked, isolation) {
                Ok(true) => restored.push(configure::overridden(&change.texts, self.describe(name, locked))),
                Ok(false) => {}
                Err(error) if failure.is_some() => tracing::warn!("`{name}` was not restored: {}", with_cause(&error)),
                Err(error) => failure = Some(error),
            }
        }
        if !restored.is_empty() {
            // A running host reloads when the lock file is touched.
            let lock = Paths::of(&self.root).lock;
            let _ = std::fs::File::options()
                .append(true)
                .open(lock)
                .and_then(|file| file.set_modified(std::time::SystemTime::now()));
        }
        let Some(failure) = failure else { return Ok(restored) };
        restored.iter().for_each(|one| tracing::warn!("`{}` was restored, despite the error that follows", one.name));
        Err(failure)
    }

    /// Goes back to the version before the last update, with its grants and no less isolation than now.
    /// Doing it again returns to the later version.
    pub fn rollback(&self, name: &str) -> Result<Description> {
        let mut change = Transaction::begin(&self.root)?;
        let mut current = entry(&change.lock, name)?.clone();
        let mut earlier = *current
            .previous
            .take()
            .ok_or_else(|| Error::Unfit(format!("`{name}` has no earlier version to go back to")))?;
        self.bring_back(&change, name, &earlier, None)?;
        // Going back never loosens the isolation that the plugin has now.
        let isolation = self.describe(name, &current).isolation.max(self.describe(name, &earlier).isolation);
        earlier.builds.get(&internal::platform()).map_or(Ok(()), |build| change.set_isolation(build, isolation))?;
        let description = configure::overridden(&change.texts, self.describe(name, &earlier));
        earlier.previous = Some(Box::new(current));
        change.lock.plugins.insert(name.to_owned(), earlier);
        change.commit().map(|()| description)
    }

    /// Removes a plugin. Its tables stay in the settings, switched off, and its data stays too.
    pub fn remove(&self, name: &str) -> Result<()> {
        let mut change = Transaction::begin(&self.root)?;
        entry(&change.lock, name)?;
        change.lock.plugins.remove(name);
        configure::switch_off(&mut change.texts, name)?;
        change.commit()
    }

    /// Every installed plugin.
    pub fn list(&self) -> Result<Vec<Description>> {
        let texts = Texts::read(&self.root)?;
        let describe = |(name, locked): (&String, _)| configure::overridden(&texts, self.describe(name, locked));
        Ok(texts.parse_lock(&self.root)?.plugins.iter().map(describe).collect())
    }

    /// Describes an installed plugin or a source, and runs none of its code.
    pub fn inspect(&self, name_or_source: &str) -> Result<Description> {
        if let Some(installed) = self.list()?.into_iter().find(|installed| installed.name == name_or_source) {
            return Ok(installed);
        }
        let source = Source::parse(name_or_source, Path::new("."))?;
        if source.needs_build() {
            return Err(Error::Source(
                "a crate has its manifest only once it is built, which runs its code; inspect its library".to_owned(),
            ));
        }
        let draft = tempfile::tempdir().map_err(io("make a folder in", &std::env::temp_dir()))?;
        Ok(self.fetch(&source, draft.path())?.describe(Isolation::Sandbox))
    }

    pub(crate) fn ask(&self, question: Question<'_>) -> Result<()> {
        if (self.question)(&question) { Ok(()) } else { Err(Error::Declined(question.how_to_agree().to_owned())) }
    }

    fn fetch(&self, source: &Source, draft: &Path) -> Result<Candidate> {
        if source.needs_build() {
            self.ask(Question::Build(&source.record(self.root.path())))?;
        }
        source.fetch(self.root.path(), draft, &*self.progress)
    }

    fn describe(&self, name: &str, locked: &Locked) -> Description {
        let build = locked.builds.get(&internal::platform()).map_or("none", String::as_str);
        let about =
            inspect_folder(&Paths::of(&self.root).installed.join(build)).map(|(manifest, _)| manifest.description);
        Description::new(name, locked, &about.unwrap_or_default(), internal::consent(&self.root, build))
    }

    /// A signer is trusted if the options name it, or the lock file has it: for this plugin, in an update.
    fn check_origin(
        &self,
        change: &Transaction<'_>,
        candidate: &Candidate,
        options: &Options,
        old: Option<&Locked>,
    ) -> Result<()> {
        let Locked { signer, sha256, .. } = &candidate.locked;
        candidate.build()?;
        if let Some(wanted) = options
            .signer
            .as_deref()
            .map(keys::public_key)
            .transpose()?
            .filter(|wanted| signer.as_ref() != Some(wanted))
        {
            return Err(Error::Invalid(format!(
                "it is signed by {}, not by {wanted}; do not install it",
                signer.as_deref().unwrap_or("nobody")
            )));
        }
        let pinned = options.sha256.as_ref().map(|wanted| wanted.trim_start_matches("sha256:").to_lowercase());
        if let Some(wanted) = pinned.filter(|wanted| sha256.as_ref() != Some(wanted)) {
            return Err(Error::Invalid(format!(
                "its SHA-256 is {}, not {wanted}; do not install it",
                sha256.as_deref().unwrap_or("undefined for a folder")
            )));
        }
        let is_known = signer.is_some()
            && old.map_or_else(
                || change.lock.plugins.values().any(|other| other.signer == *signer),
                |old| old.signer == *signer,
            );
        if candidate.needs_proof && options.signer.is_none() && options.sha256.is_none() && !is_known {
            self.ask(Question::Unverified(&candidate.describe(Isolation::Sandbox)))?;
        }
        Ok(())
    }

    fn commit(
        &self,
        mut change: Transaction<'_>,
        mut candidate: Candidate,
        isolation: Isolation,
        options: &Options,
    ) -> Result<Description> {
        let (name, build) = (candidate.manifest.name.clone(), candidate.build()?.clone());
        candidate.locked.previous =
            change.lock.plugins.remove(&name).and_then(|old| match old.builds == candidate.locked.builds {
                true => old.previous,
                false => Some(Box::new(Locked { previous: None, ..old })),
            });
        change.lock.plugins.insert(name, candidate.locked.clone());
        let isolation = self.try_out(&mut change, &candidate, isolation, options)?;
        change.check_unchanged()?;
        change.add(&build, &candidate.folder)?;
        change.set_isolation(&build, isolation)?;
        let installed = configure::overridden(&change.texts, candidate.describe(isolation));
        change.commit().map(|()| installed)
    }

    /// Makes sure of the files of a version in the lock file. True if anything had to be done.
    fn bring_back(
        &self,
        change: &Transaction<'_>,
        name: &str,
        locked: &Locked,
        isolation: Option<Isolation>,
    ) -> Result<bool> {
        let here = internal::platform();
        let build = locked.builds.get(&here).ok_or_else(|| {
            Error::Unfit(format!("the lock file has no build of `{name}` for {here}; ask its author for one"))
        })?;
        let mut wanted = self.describe(name, locked);
        if change.has_whole(build) && isolation.is_none_or(|isolation| isolation == wanted.isolation) {
            return Ok(false);
        }
        wanted.isolation = isolation.unwrap_or(wanted.isolation);
        // A lock file may come from anyone, so what it grants is shown here too.
        self.ask(Question::Install(&configure::overridden(&change.texts, wanted.clone())))?;
        if !change.has_whole(build) {
            let (source, draft) =
                (Source::parse(locked.pinned.as_ref().unwrap_or(&locked.source), self.root.path())?, change.draft()?);
            let found = self.fetch(&source, draft.path())?;
            if found.build()? != build || found.locked.signer != locked.signer {
                let how = if source.needs_build() {
                    "builds to other bytes here, as another compiler would,"
                } else {
                    "now holds another plugin"
                };
                return Err(Error::Invalid(format!(
                    "{} {how} than the lock file has for `{name}`; `toolbay update {name}` takes it as it is now",
                    locked.source
                )));
            }
            change.add(build, draft.path())?;
        }
        change.set_isolation(build, wanted.isolation).map(|()| true)
    }
}

fn entry<'a>(lock: &'a internal::Lock, name: &str) -> Result<&'a Locked> {
    lock.plugins
        .get(name)
        .ok_or_else(|| Error::Unfit(format!("`{name}` is not installed; `toolbay inspect` lists what is")))
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("root", &self.root).finish_non_exhaustive()
    }
}
