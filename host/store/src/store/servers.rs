//! The operations on an MCP server, which is a toolkit of the `mcp` plugin with a version of its own.

use serde_json::{Value, json};
use toolbay::internal::findings;
use toolbay::{Isolation, State, ToolDefinition};
use toolbay_root::lockfile::{Locked, LockedServer, Texts};
use toolbay_root::trust::key_of_toolkit;

use super::Outcome;
use crate::env_file;
use crate::error::{Error, Result};
use crate::import::client::ClientFile;
use crate::import::{PLUGIN, toolkit_name};
use crate::servers::{self, Confiner, Package, Registry};
use crate::transaction::Transaction;
use crate::{Description, Options, Question, Setting, Store, configure, version};

const REMOTE: &str = "mcp+";

pub(super) fn names_a_server(source: &str) -> bool {
    Package::is_named_by(source) || source.starts_with(REMOTE)
}

/// The table of `name`, if that is a server's.
pub(super) fn table_of_server(texts: &Texts, name: &str) -> Option<Value> {
    if name == PLUGIN { None } else { configure::tables(texts, PLUGIN).remove(name) }
}

impl Store {
    /// One that does not start keeps its table, so that the user can grant what it lacks. Under a ceiling it goes.
    pub(super) fn install_server(&self, source: &str, options: &Options) -> Result<Description> {
        refuse_an_origin(options)?;
        let (usual_name, entry) = entry_for(source, options)?;
        let table = if source.starts_with(REMOTE) { "headers" } else { "env" };
        let name = options.name.clone().unwrap_or_else(|| toolkit_name(&usual_name));
        if !ToolDefinition::is_valid_name(&name) {
            return Err(Error::Invalid(format!("`{name}` is no name for a toolkit; use letters, digits, `_` and `-`")));
        }
        let is_taken = self.statuses()?.iter().any(|status| status.name == name);
        if is_taken || (options.name.is_some() && toolbay_root::lockfile::FIRST_PARTY.contains(&name.as_str())) {
            return Err(Error::Unfit(format!(
                "the name `{name}` is taken; pass another with --name, or run `toolbay update {name}`"
            )));
        }
        let client = ClientFile::with_one(&name, entry, self.root.path());
        let Some(added) = self.add_mounts(Some(&client), None, options.isolation)?.pop() else {
            return Err(Error::Unfit(format!("`{name}` was not added")));
        };
        match added.outcome {
            Outcome::Skipped(why) | Outcome::Refused(why) => Err(Error::Source(why)),
            Outcome::NeedsLogin => {
                (self.notice)(&format!("The server wants a login; run `toolbay login {}`.", added.name));
                self.describe_server(&Texts::read(&self.root)?, &added.name)
            }
            Outcome::Tried(status) if status.state != State::Ready && self.has_a_ceiling() => {
                self.remove_server(&status.name)?;
                let cause = status.cause.unwrap_or_default();
                Err(Error::Unfit(format!("`{}` would not work, so it is not installed: {cause}", status.name)))
            }
            Outcome::Tried(status) if status.state != State::Ready => Err(Error::Unfit(format!(
                "`{0}` is installed, and does not start: {1}\n`toolbay update {0} --set {table}.NAME=VALUE` adds to its `{table}`, and `toolbay remove {0}` removes it",
                status.name,
                status.cause.unwrap_or_default()
            ))),
            Outcome::Tried(status) => self.describe_server(&Texts::read(&self.root)?, &status.name),
        }
    }

    /// `None` if it is up to date. A version that does not start is not kept.
    pub(super) fn update_server(
        &self,
        name: &str,
        source: Option<&str>,
        options: &Options,
    ) -> Result<Option<Description>> {
        refuse_an_origin(options)?;
        let mut change = self.begin()?;
        change.check_trusted(PLUGIN)?;
        let isolation = options.isolation.unwrap_or(self.describe_server(&change.texts, name)?.isolation);
        let before = (change.texts.clone(), change.lock.clone());
        if let Some(old) = change.lock.servers.get(name).filter(|old| !old.is_an_environment()).cloned() {
            let named = Package::parse(source.unwrap_or(&old.source))?;
            let is_the_same_package =
                Package::parse(&old.source).is_ok_and(|it| (it.registry, &it.name) == (named.registry, &named.name));
            if !is_the_same_package {
                return Err(Error::Unfit(format!(
                    "`{name}` is {}, and its secrets are for that; install {named} by itself",
                    old.source
                )));
            }
            let mut new = self.resolve_server(&Package { program: old.program.clone(), ..named }, isolation)?;
            if version::is_older(&new.version, &old.version) {
                let was = self.describe_server(&change.texts, name)?;
                self.ask(Question::Older(&was, &was.with_version(&new.version)))?;
            }
            if new.pins != old.pins && isolation != Isolation::Sandbox && options.isolation.is_none() {
                self.ask(Question::StillUnconfined(&self.describe_server(&change.texts, name)?))?;
            }
            self.fetch_server(&new, isolation)?;
            new.previous = if new.pins == old.pins {
                old.previous
            } else {
                Some(Box::new(LockedServer { previous: None, ..old }))
            };
            change.lock.servers.insert(name.to_owned(), new);
        } else if source.is_some() {
            return Err(Error::Unfit(format!(
                "`{name}` is no installed package; edit its table, or remove it and install the other"
            )));
        }
        change_settings(&mut change.texts, name, options)?;
        if (&change.texts, &change.lock) == (&before.0, &before.1) && options.isolation.is_none() {
            return Ok(None);
        }
        change.set_isolation(&key_of_toolkit(name), isolation)?;
        self.commit_if_it_starts(change, name).map(Some)
    }

    pub(super) fn roll_server_back(&self, name: &str, options: &Options) -> Result<Description> {
        let mut change = self.begin()?;
        change.check_trusted(PLUGIN)?;
        let mut current = change.lock.servers.remove(name).unwrap_or_default();
        let Some(mut earlier) = current.previous.take() else {
            return Err(Error::Unfit(format!("`{name}` has no earlier version to go back to")));
        };
        self.fetch_server(&earlier, self.describe_server(&change.texts, name)?.isolation)?;
        earlier.previous = Some(Box::new(current));
        change.lock.servers.insert(name.to_owned(), *earlier);
        change_settings(&mut change.texts, name, options)?;
        self.commit_if_it_starts(change, name)
    }

    fn commit_if_it_starts(&self, change: Transaction<'_>, name: &str) -> Result<Description> {
        let statuses = self.try_texts(change.proposed()?)?;
        let own = statuses.iter().find(|status| status.name == name && findings(status).unset_variable.is_none());
        if let Some(cause) = own.and_then(|status| status.cause.as_ref()) {
            return Err(Error::Unfit(format!("`{name}` would not work, so nothing was changed: {cause}")));
        }
        change.commit()?;
        change.accept(PLUGIN)?;
        self.describe_server(&change.proposed()?, name)
    }

    /// Its table goes too, as nothing could start from that. Its secrets go with it.
    pub(super) fn remove_server(&self, name: &str) -> Result<()> {
        let mut change = self.begin()?;
        let was_trusted = change.check_trusted(PLUGIN).is_ok();
        change.lock.servers.remove(name);
        configure::unset(&mut change.texts, name, &[])?;
        change.commit()?;
        self.delete_logins(name)?;
        change.set_isolation(&key_of_toolkit(name), Isolation::Sandbox)?;
        if was_trusted { change.accept(PLUGIN) } else { Ok(()) }
    }

    /// Fetches each that is not in the store, and asks for the secrets that any server lacks. Returns those that it fetched.
    pub(super) fn restore_servers(&self, isolation: Option<Isolation>) -> Result<Vec<Description>> {
        let mut change = self.begin()?;
        let mut restored = Vec::new();
        let mut first_failure = None;
        for (name, server) in change.lock.servers.clone() {
            match self.restore_server(&change, &name, &server, isolation) {
                Ok(fetched) => restored.extend(fetched),
                Err(error) if first_failure.is_none() => first_failure = Some(error),
                Err(error) => tracing::warn!("`{name}` was not restored: {}", toolbay_system::with_causes(&error)),
            }
        }
        let before = change.texts.variables.clone();
        for (name, table) in
            configure::tables(&change.texts, PLUGIN).into_iter().filter(|(_, it)| it["enabled"] != false)
        {
            for variable in env_file::stored_secrets(&table.to_string()) {
                if toolbay_root::settings::expand(&change.texts.variables, &format!("${{{variable}}}")).is_some() {
                    continue;
                }
                // Nobody is to type a secret for a server that they have not accepted.
                change.check_trusted(PLUGIN)?;
                let setting = Setting {
                    name: variable.to_owned(),
                    description: Some(format!("A secret of `{name}`")),
                    is_secret: true,
                };
                match (self.setting)(&setting) {
                    Some(value) => env_file::append_variable(&mut change.texts.variables, variable, &value),
                    None => (self.notice)(&format!(
                        "`{name}` needs {variable}; set it in .toolbay/.env, or run this on a terminal."
                    )),
                }
            }
        }
        if change.texts.variables != before {
            change.commit()?;
            change.accept(PLUGIN)?;
        }
        first_failure.map_or(Ok(restored), Err)
    }

    fn restore_server(
        &self,
        change: &Transaction<'_>,
        name: &str,
        server: &LockedServer,
        isolation: Option<Isolation>,
    ) -> Result<Option<Description>> {
        let was = self.describe_server(&change.texts, name)?;
        let isolation = isolation.unwrap_or(was.isolation);
        let is_new = server.start().is_none() || isolation != was.isolation;
        if is_new {
            // Without a sandbox, its install scripts would run on the word of a file that anyone may have written.
            // And a new isolation is accepted below, which must not take along what waits.
            if isolation != Isolation::Sandbox || isolation != was.isolation {
                change.check_trusted(PLUGIN)?;
            }
            let mut shown = was.clone();
            shown.isolation = isolation;
            self.ask(Question::Install(&shown))?;
        }
        self.fetch_server(server, isolation)?;
        if isolation != was.isolation {
            change.set_isolation(&key_of_toolkit(name), isolation)?;
            change.accept(PLUGIN)?;
        }
        if is_new { self.describe_server(&change.texts, name).map(Some) } else { Ok(None) }
    }

    /// The version that `update` would install, if anything would change.
    pub(super) fn newer_server(
        &self,
        old: &LockedServer,
        source: Option<&str>,
        isolation: Isolation,
    ) -> Result<Option<String>> {
        if old.is_an_environment() {
            return Ok(None);
        }
        let new = self.resolve_server(&Package::parse(source.unwrap_or(&old.source))?, isolation)?;
        Ok((new.pins != old.pins).then_some(new.version))
    }

    pub(super) fn describe_server(&self, texts: &Texts, name: &str) -> Result<Description> {
        let lock = texts.parse_lock(&self.root)?;
        let table = table_of_server(texts, name).unwrap_or_default();
        let mut described =
            Locked { allow: toolbay_root::trust::grants_of_toolkit(&self.root, texts, name)?, ..Locked::default() };
        match (lock.servers.get(name), table["config"]["url"].as_str()) {
            (Some(server), _) => {
                (described.version, described.source) = (server.version.clone(), server.source.clone())
            }
            (None, Some(url)) => described.source = format!("{REMOTE}{url}"),
            (None, None) => {
                described.source = table["config"].get("python").unwrap_or(&table["config"]["command"]).to_string()
            }
        }
        let of_the_plugin = lock
            .plugins
            .get(PLUGIN)
            .map(|locked| toolbay_root::trust::chosen_isolation(&self.root, locked.consent_key()));
        let chosen = toolbay_root::trust::chosen_isolation(&self.root, &key_of_toolkit(name))
            .min(of_the_plugin.unwrap_or(Isolation::Sandbox));
        let isolation = match table["isolation"].as_str() {
            None => chosen,
            Some("sandbox") => Isolation::Sandbox,
            Some("process") => Isolation::Process,
            Some(_) => Isolation::None,
        };
        Ok(Description::new(name, &described, "An MCP server.", isolation))
    }

    pub(super) fn resolve_server(&self, package: &Package, isolation: Isolation) -> Result<LockedServer> {
        (self.notice)(&format!("Looking for {package} …"));
        servers::resolve(package, self.confiner(isolation))
    }

    pub(crate) fn fetch_server(&self, server: &LockedServer, isolation: Isolation) -> Result<()> {
        if server.start().is_none() {
            let what = if server.is_an_environment() {
                "its dependencies".to_owned()
            } else {
                format!("version {} of {}", server.version, server.source)
            };
            (self.notice)(&format!("Fetching {what} ({} packages) …", server.pins.len()));
        }
        servers::fetch(server, self.root.path(), self.confiner(isolation))
    }

    /// Other roots run what is in the store in a sandbox, so an install has one wherever the system can give it.
    pub(crate) fn confiner(&self, isolation: Isolation) -> Confiner<'_> {
        let can_be_had = isolation == Isolation::Sandbox || toolbay_sandbox::examine().unavailable.is_none();
        can_be_had.then_some(&self.bundled)
    }
}

fn change_settings(texts: &mut Texts, name: &str, options: &Options) -> Result<()> {
    for key in &options.unset {
        configure::unset_setting(texts, name, key)?;
    }
    for (key, value) in &options.settings() {
        // Any variable may be a secret.
        let schema =
            json!({"properties": {"env": {"properties": {key.trim_start_matches("env."): {"writeOnly": true}}}}});
        configure::set(texts, name, &schema, key, value)?;
    }
    Ok(())
}

fn refuse_an_origin(options: &Options) -> Result<()> {
    if options.signer.is_some() || options.sha256.is_some() {
        let why =
            "a server has no signer or hash of its own to check; name its version, and the lock file pins its hashes";
        return Err(Error::Invalid(why.to_owned()));
    }
    Ok(())
}

/// A name for the server, and its entry as a client would have it.
fn entry_for(source: &str, options: &Options) -> Result<(String, Value)> {
    let (name, mut entry, table) = if let Some(url) = source.strip_prefix(REMOTE) {
        let host = url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned));
        let host = host.ok_or_else(|| Error::Source("write a remote server as mcp+https://HOST/PATH".to_owned()))?;
        let name = host.split('.').find(|part| !["mcp", "api", "www"].contains(part) && part.parse::<u8>().is_err());
        if !options.args.is_empty() {
            return Err(Error::Invalid("a remote server takes no arguments".to_owned()));
        }
        (name.unwrap_or("remote").to_owned(), json!({"url": url}), "headers")
    } else {
        let package = Package::parse(source)?;
        let launcher = if package.registry == Registry::Npm { "npx" } else { "uvx" };
        let words = [&[format!("{}{}", package.name, package.versions)], &options.args[..]].concat();
        (package.toolkit_name(), json!({"command": launcher, "args": words}), "env")
    };
    for (key, value) in options.settings() {
        let Some(name) = key.trim_start_matches("config.").strip_prefix(table).and_then(|rest| rest.strip_prefix('.'))
        else {
            return Err(Error::Invalid(format!("this server takes --set {table}.NAME=VALUE, and no `{key}`")));
        };
        entry[table][name] = value.into();
    }
    Ok((name, entry))
}
