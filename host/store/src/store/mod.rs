//! The [`Store`], with the operations that remove and describe plugins. Those that add one are in `install` and
//! `restore`, which find names through `by_name`. `import` adds toolkits of the `mcp` plugin, `servers` has the operations on those, and `allow`
//! changes grants.

mod allow;
mod by_name;
mod import;
mod install;
mod login;
mod restore;
mod servers;
mod settings;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toolbay::internal;
use toolbay::{HostBuilder, Isolation, Root, ToolDefinition};
use toolbay_root::lockfile::{Lock, Locked, Texts, installed_folder};

pub use self::by_name::Available;
pub use self::import::{Imported, Outcome};
use crate::candidate::Candidate;
use crate::error::{Error, Result, io};
use crate::import::PLUGIN;
use crate::name::Name;
use crate::source::Source;
use crate::transaction::Transaction;
use crate::{Description, Question, Setting, bundled, configure, files, plugin_folder};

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
    /// Dotted keys to take out of its `config`.
    pub unset: Vec<String>,
    /// For a server, the name of its toolkit.
    pub name: Option<String>,
    /// For a server, the arguments of its program.
    pub args: Vec<String>,
    /// Whether a `${NAME}` in `set` stands for a variable. By default it is text, as the values may be a stranger's.
    pub names_variables: bool,
}

/// The installed plugins of one root. Each operation happens whole or not at all, and waits for any other.
#[must_use]
pub struct Store {
    pub(crate) root: Root,
    pub(crate) host: Box<dyn Fn() -> HostBuilder + Send + Sync>,
    pub(crate) setting: Box<AskSetting>,
    pub(crate) notice: Box<dyn Fn(&str) + Send + Sync>,
    pub(crate) spell_settings: SpellSettings,
    /// The `toolbay` program that the first-party plugins came with.
    bundled: PathBuf,
    question: Box<dyn Fn(&Question<'_>) -> bool + Send + Sync>,
    progress: Box<dyn Fn(u64, Option<u64>) + Send + Sync>,
}

/// How the caller passes these keys with these values, for an error's advice. `None` takes a key out.
type SpellSettings = fn(&[(&str, Option<&str>)]) -> String;
type AskSetting = dyn Fn(&Setting) -> Option<String> + Send + Sync;

impl Store {
    fn begin(&self) -> Result<Transaction<'_>> {
        self.check_no_link(&self.root.private())?;
        Transaction::begin(&self.root, &*self.notice)
    }

    fn has_a_ceiling(&self) -> bool {
        internal::ceiling_of((self.host)()).is_some()
    }

    fn check_no_link(&self, path: &Path) -> Result<()> {
        if self.has_a_ceiling() { toolbay_root::settings::check_no_link(path).map_err(Error::Unfit) } else { Ok(()) }
    }

    /// `host` makes a builder like the app's own, with its toolkits and its worker: a plugin is tried there first.
    pub fn new(root: Root, host: impl Fn() -> HostBuilder + Send + Sync + 'static) -> Self {
        Self {
            root,
            host: Box::new(host),
            setting: Box::new(|_| None),
            notice: Box::new(|_| {}),
            spell_settings: as_flags,
            bundled: std::env::current_exe().unwrap_or_default(),
            question: Box::new(|_| false),
            progress: Box::new(|_, _| {}),
        }
    }

    /// Takes the first-party plugins from those that came with this `toolbay` program, and not with the running one.
    pub fn bundled_with(self, program: &Path) -> Self {
        Self { bundled: program.to_owned(), ..self }
    }

    /// Has errors name settings as `spell` writes them, and not as the command's `--set`.
    pub fn spell_settings(self, spell: SpellSettings) -> Self {
        Self { spell_settings: spell, ..self }
    }

    /// Answers questions. Without this, every answer is no.
    pub fn on_question(self, answer: impl Fn(&Question<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self { question: Box::new(answer), ..self }
    }

    /// Supplies a required setting that the options lack.
    pub fn on_setting(self, answer: impl Fn(&Setting) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { setting: Box::new(answer), ..self }
    }

    /// Hears what a person should know, and need not answer: that an operation waits for another, or a warning.
    pub fn on_notice(self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { notice: Box::new(notice), ..self }
    }

    /// Follows a download: its bytes so far, and its size if that is known.
    pub fn on_progress(self, progress: impl Fn(u64, Option<u64>) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Removes a plugin. Its tables stay in the settings, switched off, and its data stays too.
    /// A server goes with its table and its secrets.
    pub fn remove(&self, name: &str) -> Result<()> {
        if self.is_a_server(name)? {
            return self.remove_server(name);
        }
        let mut change = self.begin()?;
        installed_version(&change.lock, name)?;
        let was_trusted = change.check_trusted(name).is_ok();
        change.lock.plugins.remove(name);
        configure::switch_off(&mut change.texts, name)?;
        match change.commit() {
            // The plugin's own files make room for the new lock file.
            Err(Error::Io { source, .. })
                if matches!(source.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                change.remove_unused_builds();
                change.commit()?;
            }
            committed => committed?,
        }
        if was_trusted { change.accept(name) } else { Ok(()) }
    }

    /// Removes a plugin if it is still installed, and deletes the private state of its toolkits in this root.
    pub fn purge(&self, name: &str) -> Result<()> {
        // The name becomes a path.
        if !ToolDefinition::is_valid_name(name) {
            return self.remove(name);
        }
        let mut state = toolbay_root::state_of_a_root(self.root.path())?.join(name);
        let of_a_server = state.with_file_name(PLUGIN).join(name);
        let mut is_installed = Texts::read(&self.root)?.parse_lock(&self.root)?.plugins.contains_key(name);
        if self.is_a_server(name)? || (!is_installed && !state.exists() && of_a_server.exists()) {
            (state, is_installed) = (of_a_server, self.is_a_server(name)?);
        }
        if is_installed || !state.exists() {
            self.remove(name)?;
        }
        match std::fs::remove_dir_all(&state) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(io("delete", &state)(error)),
            _ => Ok(toolbay_root::trust::forget_tools(&self.root, name)?),
        }
    }

    /// Every installed plugin, and every server that the lock file pins.
    pub fn list(&self) -> Result<Vec<Description>> {
        let texts = Texts::read(&self.root)?;
        let lock = texts.parse_lock(&self.root)?;
        let plugins =
            lock.plugins.iter().map(|(name, locked)| Ok(self.describe(name, locked).with_settings(&self.root, &texts)));
        plugins.chain(lock.servers.keys().map(|name| self.describe_server(&texts, name))).collect()
    }

    /// Whether `name` is a toolkit of the `mcp` plugin.
    pub fn is_a_server(&self, name: &str) -> Result<bool> {
        let texts = Texts::read(&self.root)?;
        Ok(servers::table_of_server(&texts, name).is_some() || texts.parse_lock(&self.root)?.servers.contains_key(name))
    }

    /// Describes an installed plugin or a source, and runs none of its code.
    pub fn inspect(&self, name_or_source: &str) -> Result<Description> {
        if self.is_a_server(name_or_source)? {
            return self.describe_server(&Texts::read(&self.root)?, name_or_source);
        }
        if let Some(installed) = self.list()?.into_iter().find(|installed| installed.name == name_or_source) {
            let lock = Texts::read(&self.root)?.parse_lock(&self.root)?;
            self.tell_if_withdrawn(name_or_source, installed_version(&lock, name_or_source)?)?;
            return Ok(installed);
        }
        if servers::names_a_server(name_or_source) {
            let why = "a server has no manifest; `toolbay install` shows what it would get, and asks before it runs";
            return Err(Error::Source(why.to_owned()));
        }
        let draft = files::temp_folder()?;
        if let Some(name) = Name::parse(name_or_source, Path::new("."))? {
            return Ok(self.fetch_named(&name, draft.path())?.describe(Isolation::Sandbox));
        }
        let source = Source::parse(name_or_source, Path::new("."))?;
        if source.needs_build() {
            return Err(Error::Source(
                "a crate has its manifest only once it is built, which runs its code; inspect its library".to_owned(),
            ));
        }
        Ok(self.fetch(&source, draft.path())?.describe(Isolation::Sandbox))
    }

    /// Fails unless the answer is yes.
    pub(crate) fn ask(&self, question: Question<'_>) -> Result<()> {
        let leaves_the_sandbox = matches!(question, Question::Build(_) | Question::Unconfined(_));
        if leaves_the_sandbox {
            self.check_isolation(Some(Isolation::Process))?;
        }
        if (self.question)(&question) { Ok(()) } else { Err(Error::Declined(question.how_to_agree().to_owned())) }
    }

    /// Fails if the app has a ceiling, and `grants` go past it. A host checks those that follow a setting.
    fn check_ceiling(&self, name: &str, grants: &toolbay::Permissions) -> Result<()> {
        let Some(most) = internal::ceiling_of((self.host)()) else { return Ok(()) };
        match toolbay_root::settings::beyond_ceiling(self.root.path(), &most, &grants.filled_in(&Default::default())) {
            Some(why) => Err(Error::Unfit(format!("`{name}` asks for too much, so nothing was changed: {why}"))),
            None => Ok(()),
        }
    }

    fn check_isolation(&self, isolation: Option<Isolation>) -> Result<()> {
        if isolation.is_some_and(|it| it != Isolation::Sandbox) && self.has_a_ceiling() {
            return Err(Error::Unfit(
                "this app runs others' code only in the sandbox, so nothing was changed".to_owned(),
            ));
        }
        Ok(())
    }

    /// Puts a plugin's files in the folder `draft`. It asks first if that takes a build.
    fn fetch(&self, source: &Source, draft: &Path) -> Result<Candidate> {
        if source.needs_build() {
            self.ask(Question::Build(&source.lock_file_text(self.root.path())))?;
        }
        if let Some(path) = source.local_path() {
            self.check_no_link(path)?;
        }
        source.fetch(self.root.path(), draft, &*self.progress)
    }

    /// Describes a version in the lock file. Its line about itself is empty if its files are not here.
    fn describe(&self, name: &str, locked: &Locked) -> Description {
        let mut described =
            Description::new(name, locked, "", toolbay_root::trust::chosen_isolation(&self.root, locked.consent_key()));
        if let Some(listed) = self.follows_toolbay(name, locked) {
            (described.version, described.description) = (listed.version, listed.description);
        } else if let Ok(library) = plugin_folder::inspect(&installed_folder(&self.root).join(locked.consent_key())) {
            described.description = library.manifest.description;
        }
        described
    }

    /// The plugin that runs for `locked`, if that is first-party and came with this Toolbay.
    fn follows_toolbay(&self, name: &str, locked: &Locked) -> Option<crate::Listed> {
        if locked.is_first_party() { bundled::find(&self.bundled, name) } else { None }
    }
}

fn as_flags(settings: &[(&str, Option<&str>)]) -> String {
    let flag = |(key, value): &(&str, Option<&str>)| match value {
        Some(value) => format!("--set {key}={value}"),
        None => format!("--unset {key}"),
    };
    settings.iter().map(flag).collect::<Vec<_>>().join(" ")
}

fn installed_version<'a>(lock: &'a Lock, name: &str) -> Result<&'a Locked> {
    lock.plugins
        .get(name)
        .ok_or_else(|| Error::Unfit(format!("`{name}` is not installed; `toolbay inspect` lists what is")))
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("root", &self.root).finish_non_exhaustive()
    }
}
