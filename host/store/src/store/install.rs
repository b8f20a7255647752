//! Install and update: the operations that put a new version in the lock file.

use std::path::Path;

use serde_json::Value;
use toolbay::Isolation;
use toolbay::internal;
use toolbay_root::lockfile::Locked;

use super::installed_version;
use super::servers::names_a_server;
use crate::candidate::{Candidate, with_other_keys};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::source::Source;
use crate::transaction::Transaction;
use crate::{Description, Options, Question, Store, configure, consent, keys, version};

impl Store {
    /// Installs by name, as `files`, `notes@1.2` or `team/notes`; or from a library, a plugin's folder, a
    /// package, a crate's folder, or a git, HTTPS or `oci://` URL; or an MCP server, as `npm:NAME`, `pypi:NAME` or `mcp+URL`.
    pub fn install(&self, source: &str, options: &Options) -> Result<Description> {
        self.check_isolation(options.isolation)?;
        if names_a_server(source) {
            return self.install_server(source, options);
        }
        if options.name.is_some() || !options.args.is_empty() {
            return Err(Error::Invalid(
                "a name and arguments are for a server, as in npm:NAME; a plugin takes --set".to_owned(),
            ));
        }
        let mut change = self.begin()?;
        let draft = change.draft()?;
        let candidate = self.fetch_new(source, draft.path())?;
        let name = &candidate.manifest.name;
        change.check_trusted(name)?;
        if let Some(old) = change.lock.plugins.get(name)
            && old.builds != candidate.locked.builds
            && !candidate.is_part_of(old)
            && !(old.is_first_party() && candidate.locked.is_first_party())
        {
            let fix = format!("run `toolbay update {name} {source}` to replace it, or `toolbay remove {name}`");
            return Err(Error::Unfit(format!(
                "the name `{name}` is taken by version {} from {}; {fix}",
                old.version, old.source
            )));
        }
        let why_trusted = self.check_origin(&change, &candidate, options, None)?;
        let isolation = options.isolation.unwrap_or(Isolation::Sandbox);
        if name == "shell" && candidate.manifest.permissions.run && isolation == Isolation::Sandbox {
            configure::add_grants(&mut change.texts, name, "also_allow", &consent::for_toolchains(self.root.path()))?;
        }
        let description = self.describe_for_consent(&mut change, &candidate, isolation, options)?;
        self.ask(Question::Install(&description.trusted_as(why_trusted)))?;
        self.try_and_commit(change, candidate, isolation, options)
    }

    /// Fetches a plugin again from its source, or from a new one. `None` if it is up to date.
    pub fn update(&self, name: &str, source: Option<&str>, options: &Options) -> Result<Option<Description>> {
        self.check_isolation(options.isolation)?;
        if self.is_a_server(name)? {
            return self.update_server(name, source, options);
        }
        let mut change = self.begin()?;
        let old = installed_version(&change.lock, name)?.clone();
        change.check_trusted(name)?;
        // A new entry in the lock file would gain nothing here, and stop the plugin for a teammate with version 0.1.
        let asks_no_more =
            self.follows_toolbay(name, &old).is_some_and(|now| now.permissions.missing_from(&old.allow).is_empty());
        if asks_no_more
            && source.is_none()
            && options.isolation.is_none()
            && options.set.is_empty()
            && options.unset.is_empty()
            && !options.names_origin()
        {
            return Ok(None);
        }
        let draft = change.draft()?;
        let candidate = match source {
            Some(new_source) => self.fetch_new(new_source, draft.path())?,
            None => {
                let mut found = match Name::parse(&old.source, self.root.path())? {
                    Some(wanted) => self.fetch_named(&wanted, draft.path())?,
                    None => self.fetch(&Source::parse(&old.source, self.root.path())?, draft.path())?,
                };
                found.locked.source.clone_from(&old.source);
                found
            }
        };
        if candidate.manifest.name != name {
            return Err(Error::Unfit(format!(
                "that source now holds `{}`, not `{name}`; install it by itself",
                candidate.manifest.name
            )));
        }

        self.tell_if_withdrawn(name, &old)?;
        let is_same = Locked { previous: None, ..old.clone() } == candidate.locked || candidate.is_part_of(&old);
        let is_same = is_same && change.is_intact(candidate.build()?);
        let is_up_to_date =
            is_same && options.isolation.is_none() && options.set.is_empty() && options.unset.is_empty();
        let mut why_trusted = None;
        if !is_up_to_date || options.names_origin() {
            why_trusted = self.check_origin(&change, &candidate, options, Some(&old))?;
        }
        if is_up_to_date {
            return Ok(None);
        }

        let mut before = self.describe(name, &old);
        // A new name for a setting grants nothing new, unless the author's default would fill it.
        if consent::unset_in_grants(&change.texts, &candidate.manifest).is_empty() {
            let tables = configure::tables(&change.texts, name);
            let is_unused = |new: &String| tables.values().all(|table| table["config"].get(new).is_none());
            let renamed = candidate.manifest.renamed_settings.iter().filter(|(_, new)| is_unused(new));
            before.permissions = with_other_keys(&before.permissions, renamed);
        }
        let after = candidate.describe(options.isolation.unwrap_or(before.isolation));
        if after.signer != before.signer || !after.grants_added_since(&before).is_empty() {
            let description = self.describe_for_consent(&mut change, &candidate, after.isolation, options)?;
            self.ask(Question::Update(&before, &description.trusted_as(why_trusted)))?;
        }
        if version::is_older(&after.version, &before.version) {
            self.ask(Question::Older(&before, &after))?;
        }
        let real = after.clone().with_settings(&self.root, &change.texts);
        if real.isolation != Isolation::Sandbox && options.isolation.is_none() && old.builds != candidate.locked.builds
        {
            self.ask(Question::StillUnconfined(&real))?;
        }
        self.try_and_commit(change, candidate, after.isolation, options).map(Some)
    }

    /// Fetches from a source that the user has typed.
    fn fetch_new(&self, source: &str, draft: &Path) -> Result<Candidate> {
        if let Some(name) = Name::parse(source, Path::new("."))? {
            return self.fetch_named(&name, draft);
        }
        if toolbay::ToolDefinition::is_valid_name(source) && Path::new(source).is_file() {
            (self.notice)(&format!(
                "`{source}` is taken for the file here; for the plugin of that name, write {source}@latest"
            ));
        }
        if crate::project::is_a_scripted_project(source.as_ref()) {
            return Err(Error::Invalid(
                "that is a project; run `toolbay pack` in it, and install the package".to_owned(),
            ));
        }
        let source = Source::parse(source, Path::new("."))?;
        let candidate = self.fetch(&source, draft)?;
        // Nobody shares a customer's lock file.
        if let Some(caveat) = source.caveat(self.root.path())
            && !self.has_a_ceiling()
        {
            (self.notice)(caveat);
        }
        Ok(candidate)
    }

    /// Describes the candidate with the settings that it will have. A setting that a grant depends on gets its
    /// default, which only the plugin's code can tell.
    fn describe_for_consent(
        &self,
        change: &mut Transaction<'_>,
        candidate: &Candidate,
        isolation: Isolation,
        options: &Options,
    ) -> Result<Description> {
        let name = &candidate.manifest.name;
        let mut preview = change.texts.clone();
        for (key, value) in &options.settings() {
            // The schema is not known yet, and a list stands for one grant an item.
            match serde_json::from_str(value) {
                Ok(items) if !key.contains('.') => configure::set_list(&mut preview, name, key, items)?,
                _ => configure::set(&mut preview, name, &Value::Null, key, value)?,
            }
        }
        let unset = consent::unset_in_grants(&preview, &candidate.manifest);
        if !unset.is_empty()
            && let Some(schema) = internal::peek_at_settings((self.host)(), &self.root, &candidate.folder)
        {
            consent::write_defaults(&mut preview, &unset, &schema)?;
            consent::write_defaults(&mut change.texts, &unset, &schema)?;
        }
        Ok(candidate.describe(isolation).with_settings(&self.root, &preview))
    }

    /// Checks the signer and the hash that the options name. If they name neither, it asks before going on with a
    /// download whose signer the lock file lacks. `old` is the version that an update replaces. Returns why the
    /// signer is trusted, if it is.
    fn check_origin(
        &self,
        change: &Transaction<'_>,
        candidate: &Candidate,
        options: &Options,
        old: Option<&Locked>,
    ) -> Result<Option<String>> {
        // A plugin that cannot run here is refused before any question about it.
        candidate.check_runs_here()?;
        self.check_ceiling(&candidate.manifest.name, &candidate.manifest.permissions)?;
        let Locked { signer, sha256, .. } = &candidate.locked;
        if let Some(given) = &options.signer {
            let wanted = keys::public_key(given)?;
            if signer.as_ref() != Some(&wanted) {
                let found = signer.as_deref().unwrap_or("nobody");
                return Err(Error::Invalid(format!("it is signed by {found}, not by {wanted}; do not install it")));
            }
        }
        if let Some(given) = &options.sha256 {
            let wanted = given.trim_start_matches("sha256:").to_lowercase();
            if sha256.as_ref() != Some(&wanted) {
                let found = sha256.as_deref().unwrap_or("undefined for a folder");
                return Err(Error::Invalid(format!("its SHA-256 is {found}, not {wanted}; do not install it")));
            }
        }
        // An update trusts only the signer of the plugin itself. An install trusts that of any installed plugin.
        let why_trusted = match old {
            _ if signer.is_none() => None,
            _ if options.signer.is_some() => Some("you named it".to_owned()),
            _ if let Some(index) = &candidate.listed_in => Some(format!("your index `{index}` lists it")),
            Some(old) => (old.signer == *signer).then(|| format!("it signed version {}", old.version)),
            None => {
                let signed = change.lock.plugins.iter().find(|(_, other)| other.signer == *signer);
                signed.map(|(other, _)| format!("it signed `{other}`, which is installed here"))
            }
        };
        if candidate.needs_verification && !options.names_origin() && why_trusted.is_none() {
            self.ask(Question::Unverified(&candidate.describe(Isolation::Sandbox)))?;
        }
        Ok(why_trusted)
    }

    /// Gives the candidate a trial run, and makes it the installed version if it passes.
    fn try_and_commit(
        &self,
        mut change: Transaction<'_>,
        mut candidate: Candidate,
        isolation: Isolation,
        options: &Options,
    ) -> Result<Description> {
        let name = candidate.manifest.name.clone();
        let build = candidate.build()?.clone();
        candidate.locked.previous = match change.lock.plugins.remove(&name) {
            Some(old) if candidate.is_part_of(&old) => {
                candidate.locked.builds = old.builds;
                old.previous
            }
            // Installing the same files again keeps the version that a rollback goes to.
            Some(old) if old.builds == candidate.locked.builds => old.previous,
            Some(old) => Some(Box::new(Locked { previous: None, ..old })),
            None => None,
        };
        change.lock.plugins.insert(name.clone(), candidate.locked.clone());
        let isolation = self.try_out(&mut change, &candidate, isolation, options)?;
        change.check_unchanged()?;
        change.add(&build, &candidate.folder)?;
        change.set_isolation(&build, isolation)?;
        let installed = candidate.describe(isolation).with_settings(&self.root, &change.texts);
        change.commit()?;
        change.accept(&name)?;
        Ok(installed)
    }
}

impl Options {
    /// `set`, with its values as the settings have them.
    pub(crate) fn settings(&self) -> Vec<(String, String)> {
        let written = |value: &String| if self.names_variables { value.clone() } else { configure::literal(value) };
        self.set.iter().map(|(key, value)| (key.clone(), written(value))).collect()
    }

    /// Whether they say who must have signed the plugin, or what its hash must be.
    fn names_origin(&self) -> bool {
        self.signer.is_some() || self.sha256.is_some()
    }
}
