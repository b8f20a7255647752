//! Adds the servers of an MCP client's settings, or the tools of a Python file, as toolkits of the `mcp` plugin.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use serde_json::Value;
use toolbay::internal::findings;
use toolbay::{Isolation, State, Status};
use toolbay_root::lockfile::{FIRST_PARTY, Texts};
use toolbay_root::log::{LogKind, read_log};
use toolbay_root::settings::variables_in_file;
use toolbay_root::trust::key_of_toolkit;
use toolbay_system::with_causes;

use crate::env_file;
use crate::error::{Error, Result};
use crate::import::client::{self, ClientFile};
use crate::import::{Mount, PLUGIN, python, toolkit_name};
use crate::servers::{self, Package};
use crate::transaction::Transaction;
use crate::{Options, Question, Store, configure};

/// What became of one server.
#[derive(Debug)]
#[non_exhaustive]
pub struct Imported {
    /// Its toolkit's name, or its own if it has no toolkit.
    pub name: String,
    /// How it went.
    pub outcome: Outcome,
    /// What the sandbox refused it as it started. Each continues "The sandbox".
    pub denied: BTreeSet<String>,
}

impl Imported {
    fn new(name: String, outcome: Outcome) -> Self {
        Self { name, outcome, denied: BTreeSet::new() }
    }
}

/// Each text says why.
#[derive(Debug)]
pub enum Outcome {
    /// It has a table, and this is how that runs.
    Tried(Box<Status>),
    /// It has a table, and its server refuses to answer without a login.
    NeedsLogin,
    /// It is not to be imported.
    Skipped(String),
    /// It cannot be imported.
    Refused(String),
}

/// The toolkits to add, and what became of the other servers.
#[derive(Default)]
struct Plan {
    mounts: Vec<Mount>,
    /// Those that have a table from an earlier import.
    known: Vec<String>,
    /// Those of `mounts` whose table runs `npx` or `uvx`, and is to run an install instead.
    converted: Vec<String>,
    left_out: Vec<Imported>,
    /// Whether one of the known ones has another secret now.
    has_new_secrets: bool,
}

impl Store {
    /// Asks, adds a table for each server in `file`, and then tries them. One that fails keeps its table, where the
    /// user can add what it was denied. `file` is only read.
    #[doc(hidden)]
    pub fn import(&self, file: &Path, isolation: Option<Isolation>) -> Result<Vec<Imported>> {
        // A file that is wrong is refused before anything is installed for it.
        let client = if python::is_python(file) { None } else { Some(ClientFile::read(file, self.root.path())?) };
        let tools = if client.is_none() { Some(python::mount(file, self.root.path())?) } else { None };
        self.add_mounts(client.as_ref(), tools, isolation)
    }

    pub(super) fn add_mounts(
        &self,
        client: Option<&ClientFile>,
        tools: Option<Mount>,
        isolation: Option<Isolation>,
    ) -> Result<Vec<Imported>> {
        let before = self.statuses()?;
        let placed = before.iter().find(|status| status.plugin.as_deref() == Some(PLUGIN) && status.version.is_some());
        let is_installed = placed.is_none_or(|status| status.installed);
        let isolation = match placed {
            Some(_) => isolation.unwrap_or(Isolation::Sandbox),
            None => self.install_plugin_for_import(isolation)?,
        };

        let mut change = self.begin()?;
        change.check_trusted(PLUGIN)?;
        let mut taken: BTreeSet<String> = before.into_iter().map(|status| status.name).collect();
        taken.extend(FIRST_PARTY.map(str::to_owned));
        let mut plan = Plan::default();
        if let Some(client) = client {
            self.plan_servers(client, &mut change.texts, &mut taken, &mut plan);
        }
        if let Some(mount) = tools {
            plan_python(mount, &change.texts, &mut taken, &mut plan);
        }

        let mut declined = None;
        for mut mount in std::mem::take(&mut plan.mounts) {
            if isolation == Isolation::Sandbox && !plan.converted.contains(&mount.name) {
                crate::import::known::add_arguments(&mut mount);
            }
            match self.agree_and_fetch(&mut change, &mount, isolation) {
                Ok(()) => {}
                Err(error) => {
                    let outcome = match &error {
                        Error::Declined(_) => Outcome::Skipped("you did not accept it".to_owned()),
                        other => Outcome::Refused(with_causes(other)),
                    };
                    declined = declined.or(matches!(outcome, Outcome::Skipped(_)).then_some(error));
                    let config = serde_json::json!(mount.config).to_string();
                    if !plan.converted.contains(&mount.name) {
                        change.texts.variables =
                            env_file::without_variables(&change.texts.variables, &env_file::stored_secrets(&config));
                    }
                    plan.left_out.push(Imported::new(mount.name, outcome));
                    continue;
                }
            }
            if plan.converted.contains(&mount.name) {
                convert(&mut change.texts, &mount)?;
                plan.mounts.push(mount);
                continue;
            }
            // Only an install accepts what the plugin itself asks for.
            if !is_installed {
                mount.grants.run = true;
                mount.grants.state = true;
                mount.grants.net.extend(mount.config.url.as_ref().map(|_| "{config.url}".to_owned()));
            }
            // Less than the sandbox is a choice for this toolkit on this machine, so the settings do not hold it.
            let is_own_choice = isolation != Isolation::Sandbox && is_installed;
            mount.write(&mut change.texts, if is_own_choice { None } else { Some(isolation) })?;
            change.set_isolation(&key_of_toolkit(&mount.name), isolation)?;
            plan.mounts.push(mount);
        }
        if let Some(declined) = declined
            && plan.mounts.is_empty()
        {
            return Err(declined);
        }
        if !plan.mounts.is_empty() || plan.has_new_secrets {
            change.commit()?;
            change.accept(PLUGIN)?;
        }
        drop(change);

        let began = now();
        let mut statuses = self.statuses()?;
        if self.correct_exclusions(&plan.mounts, &statuses)? {
            statuses = self.statuses()?;
        }
        let added: Vec<_> = plan.mounts.into_iter().map(|mount| mount.name).collect();
        if self.add_prefixes(&added, &statuses)? {
            statuses = self.statuses()?;
        }
        statuses.retain(|status| added.contains(&status.name) || plan.known.contains(&status.name));
        Ok(statuses.into_iter().map(|status| self.tried(status, &began)).chain(plan.left_out).collect())
    }

    /// Tries a toolkit that `import` has added, such as after it was granted more.
    #[doc(hidden)]
    pub fn try_again(&self, name: &str) -> Result<Imported> {
        let began = now();
        let status = self.statuses()?.into_iter().find(|status| status.name == name);
        Ok(self.tried(status.ok_or_else(|| Error::Unfit(format!("`{name}` is gone")))?, &began))
    }

    /// `began` is the time at which its trial did.
    fn tried(&self, status: Status, began: &str) -> Imported {
        if status.cause.as_ref().is_some_and(|cause| cause.contains("`toolbay login ")) {
            return Imported::new(status.name, Outcome::NeedsLogin);
        }
        let entries = read_log(&self.root, Some(&status.name)).into_iter();
        let denied =
            entries.filter(|entry| entry.kind == LogKind::Denied && *entry.time > *began).map(|entry| entry.text);
        Imported { denied: denied.collect(), ..Imported::new(status.name.clone(), Outcome::Tried(status.into())) }
    }

    /// Asks about one server, and puts its package in the store and the lock file.
    fn agree_and_fetch(&self, change: &mut Transaction<'_>, mount: &Mount, isolation: Isolation) -> Result<()> {
        let confined = if isolation == Isolation::Sandbox {
            "in a sandbox, and touches nothing else"
        } else {
            "with all your rights"
        };
        self.ask(Question::Import(&format!("{mount}\nIt runs {confined}.")))?;
        if let Some(package) = &mount.package {
            let server = self.resolve_server(package, isolation)?;
            self.fetch_server(&server, isolation)?;
            change.lock.servers.insert(mount.name.clone(), server);
        } else if !mount.requirements.is_empty() {
            let wanted = servers::Wanted::Requirements(mount.requirements.clone());
            let environment = servers::resolve_environment(&wanted, self.confiner(isolation))?;
            self.fetch_server(&environment, isolation)?;
            change.lock.servers.insert(mount.name.clone(), environment);
        }
        Ok(())
    }

    /// Returns the isolation that it can have here. The plugin's other toolkits stay in the sandbox.
    fn install_plugin_for_import(&self, isolation: Option<Isolation>) -> Result<Isolation> {
        let isolation =
            self.install(&format!("toolbay:{PLUGIN}"), &Options { isolation, ..Options::default() })?.isolation;
        let change = self.begin()?;
        if let Some(locked) = change.lock.plugins.get(PLUGIN)
            && isolation != Isolation::Sandbox
        {
            change.set_isolation(locked.consent_key(), Isolation::Sandbox)?;
            change.accept(PLUGIN)?;
        }
        Ok(isolation)
    }

    /// The text of `.env` with the secrets that `entry` has now, if it is otherwise the server of `table`.
    fn with_new_secrets(
        &self,
        client: &ClientFile,
        name: &str,
        entry: &Value,
        table: &Value,
        texts: &Texts,
    ) -> Option<String> {
        let written = table["config"].to_string();
        let stored = env_file::stored_secrets(&written);
        let mut variables = env_file::without_variables(&texts.variables, &stored);
        let config = serde_json::json!(client.mount(name, name, entry, &mut variables, &|_| None).ok()?.config);
        let is_the_same =
            ["command", "args", "env", "url", "headers"].iter().all(|key| config[key] == table["config"][key]);
        let (before, now) = (variables_in_file(&texts.variables), variables_in_file(&variables));
        let is_whole = stored.iter().all(|name| now.contains_key(*name));
        let is_elsewhere = |name: &&str| destination(before.get(*name)) != destination(now.get(*name));
        let was_elsewhere = stored.iter().filter(|name| before.contains_key(**name)).any(is_elsewhere);
        if is_the_same && is_whole && !was_elsewhere && before != now { Some(variables) } else { None }
    }

    pub(super) fn statuses(&self) -> Result<Vec<Status>> {
        Ok((self.host)().root(&self.root).build()?.catalog().statuses().to_vec())
    }

    fn plan_servers(&self, client: &ClientFile, texts: &mut Texts, taken: &mut BTreeSet<String>, plan: &mut Plan) {
        for project in &client.other_projects {
            (self.notice)(&format!(
                "The servers of {project} are left out; import the file again with that as --root."
            ));
        }
        let mut mounted = configure::tables(texts, PLUGIN);
        for (given, entry) in &client.servers {
            let mut leave_out = |outcome| plan.left_out.push(Imported::new(given.clone(), outcome));
            if client::is_toolbay(given, entry) {
                leave_out(Outcome::Skipped("it is Toolbay itself".to_owned()));
                continue;
            }
            let wanted = toolkit_name(given);
            if let Some((name, table)) = names_for(&wanted).take(2).find_map(|name| mounted.remove_entry(&name)) {
                let command: Vec<String> =
                    serde_json::from_value(table["config"]["command"].clone()).unwrap_or_default();
                if let Some((package, count)) = Package::run_by(&command) {
                    let mut mount = Mount { name: name.clone(), package: Some(package), ..Mount::default() };
                    mount.config.args = command[count..].to_vec();
                    mount.notes.push("it keeps its settings and its grants, but for those of its registry".to_owned());
                    plan.converted.push(name);
                    plan.mounts.push(mount);
                    continue;
                }
                if let Some(variables) = self.with_new_secrets(client, &name, entry, &table, texts) {
                    let question = format!("{name}  has a table already, and gets the secrets that the file has now.");
                    if self.ask(Question::Import(&question)).is_err() {
                        leave_out(Outcome::Skipped("you did not accept its new secrets".to_owned()));
                        continue;
                    }
                    (texts.variables, plan.has_new_secrets) = (variables, true);
                } else {
                    (self.notice)(&format!(
                        "`{name}` has a table already, which stays as it is. If this is another server, rename it in the file."
                    ));
                }
                plan.known.push(name);
                continue;
            }
            let mut variables = texts.variables.clone();
            match client.mount(given, &take_name(&wanted, taken), entry, &mut variables, &self.setting) {
                Ok(mount) => {
                    texts.variables = variables;
                    plan.mounts.push(mount);
                }
                Err(why) => leave_out(Outcome::Refused(why)),
            }
        }
    }

    /// Excludes each disabled tool under the name that it has turned out to have. Returns whether one had another.
    fn correct_exclusions(&self, mounts: &[Mount], statuses: &[Status]) -> Result<bool> {
        let mut has_changed = false;
        for mount in mounts {
            let Some(status) = statuses.iter().find(|status| status.name == mount.name) else { continue };
            let names = mount.excluded_among(&status.tools);
            if names != mount.excluded_among(&[]) {
                let mut change = self.begin()?;
                change.check_trusted(PLUGIN)?;
                configure::write(&mut change.texts, &mount.name, &["exclude"], names.into_iter().collect())?;
                change.commit()?;
                change.accept(PLUGIN)?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Gives a prefix to each of the `added` toolkits that has a tool of the same name as another. Returns whether
    /// there was one.
    fn add_prefixes(&self, added: &[String], statuses: &[Status]) -> Result<bool> {
        let mut clashing = BTreeSet::new();
        for status in statuses.iter().filter(|status| status.state != State::Failed) {
            for (_, winner) in &findings(status).clashes {
                // What was there before keeps its names.
                clashing.extend([&status.name, winner].into_iter().find(|name| added.contains(name)));
            }
        }
        if clashing.is_empty() {
            return Ok(false);
        }
        let mut change = self.begin()?;
        change.check_trusted(PLUGIN)?;
        for name in clashing {
            (self.notice)(&format!(
                "Another toolkit has tools of the same names, so those of `{name}` start with `{name}_`."
            ));
            configure::write(&mut change.texts, name, &["prefix"], format!("{name}_").into())?;
        }
        change.commit()?;
        change.accept(PLUGIN)?;
        Ok(true)
    }
}

/// As the log has its times.
fn now() -> String {
    humantime::format_rfc3339_micros(SystemTime::now()).to_string()
}

/// Where a secret leads, if it is a URL: its server, and for a database also its name.
fn destination(secret: Option<&String>) -> Option<String> {
    let url = url::Url::parse(secret?).ok()?;
    let database = if url.scheme().starts_with("http") { "" } else { url.path() };
    Some(format!("{}://{}:{:?}{database}", url.scheme(), url.host_str()?, url.port_or_known_default()))
}

/// Has a table that ran `npx` or `uvx` run the install, and takes away what only the download needed.
fn convert(texts: &mut Texts, mount: &Mount) -> Result<()> {
    configure::unset(texts, &mount.name, &["config", "command"])?;
    for variable in ["PATH", "npm_config_registry", "UV_PYTHON", "UV_DEFAULT_INDEX"] {
        configure::unset(texts, &mount.name, &["config", "env", variable])?;
    }
    if !mount.config.args.is_empty() {
        configure::set_list(texts, &mount.name, "args", mount.config.args.clone())?;
    }
    let registry = mount.package.as_ref().map(servers::registry_of).unwrap_or_default();
    configure::remove_grants(texts, &mount.name, |key, entry| {
        key == "net" && registry.iter().any(|server| server == entry)
    })
}

fn plan_python(mut mount: Mount, texts: &Texts, taken: &mut BTreeSet<String>, plan: &mut Plan) {
    let mut mounted = configure::tables(texts, PLUGIN).into_iter();
    match mounted.find(|(_, table)| table["config"]["python"].as_str() == mount.config.python.as_deref()) {
        // Its requirements may have changed.
        Some((name, _)) if !mount.requirements.is_empty() => {
            plan.converted.push(name.clone());
            plan.mounts.push(Mount { name, ..mount });
        }
        Some((name, _)) => plan.known.push(name),
        None => {
            mount.name = take_name(&mount.name, taken);
            plan.mounts.push(mount);
        }
    }
}

fn names_for(wanted: &str) -> impl Iterator<Item = String> {
    [wanted.to_owned(), format!("{wanted}_mcp")]
        .into_iter()
        .chain((2..).map(move |number| format!("{wanted}_{number}")))
}

fn take_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    names_for(wanted).find(|name| taken.insert(name.clone())).unwrap_or_default()
}
