//! `install`, `update`, `rollback`, `remove` and `inspect`.

use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use toolbay::CancellationToken;
use toolbay_store::{Description, Options, Question, Setting, Store};

use crate::Usage;
use crate::cli::{HostArgs, InstallArgs};
use crate::streams::Streams;
use crate::terminal::{Person, print, printable};

/// `for_a_server` are its name and its arguments.
pub fn install(
    host_args: &HostArgs,
    source: &str,
    for_a_server: (Option<String>, Vec<String>),
    args: &InstallArgs,
    streams: &Streams,
) -> Result<()> {
    let mut options = options(args);
    (options.name, options.args) = for_a_server;
    let installed = store(host_args, args, streams)?.install(source, &options)?;
    report("Installed", &installed);
    print_json(args.json, &installed, streams)
}

/// `install` with no source. It also offers each first-party plugin that a table names, and that is missing.
pub fn restore(host_args: &HostArgs, args: &InstallArgs, streams: &Streams) -> Result<()> {
    refuse_options_for_one(args)?;
    let store = store(host_args, args, streams)?;
    let mut restored = store.restore(args.isolation)?;
    for plugin in &restored {
        report("Restored", plugin);
    }
    for name in store.missing_first_party()? {
        let installed = store.install(&format!("toolbay:{name}"), &options(args))?;
        report("Installed", &installed);
        restored.push(installed);
    }
    if restored.is_empty() {
        eprintln!("All that the lock file names is installed.");
    }
    print_json(args.json, &restored, streams)
}

fn print_json(is_wanted: bool, value: &impl serde::Serialize, streams: &Streams) -> Result<()> {
    if is_wanted {
        print(&streams.output, &serde_json::to_string_pretty(value)?)?;
    }
    Ok(())
}

/// `update --dry-run`.
pub fn show_updates(
    host_args: &HostArgs,
    name: Option<String>,
    source: Option<&str>,
    args: &InstallArgs,
    streams: &Streams,
) -> Result<()> {
    let store = store(host_args, args, streams)?;
    let installed = store.list()?;
    let names = name.map_or_else(|| installed.iter().map(|it| it.name.clone()).collect(), |name| vec![name]);
    let mut newer = Vec::new();
    let mut failures = Vec::new();
    for name in &names {
        let now = installed.iter().find(|it| it.name == *name).map_or("", |it| it.version.as_str());
        match store.newer(name, source) {
            Ok(Some(version)) if args.json => newer.push(json!({"name": name, "version": now, "newer": version})),
            Ok(Some(version)) if version == now => {
                print(&streams.output, &printable(&format!("{name} {now} -> another build of {now}")))?
            }
            Ok(Some(version)) => print(&streams.output, &printable(&format!("{name} {now} -> {version}")))?,
            Ok(None) => eprintln!("{} is up to date.", printable(name)),
            Err(error) => failures.push(anyhow::Error::from(error).context(name.clone())),
        }
    }
    print_json(args.json, &newer, streams)?;
    fail_with(failures)
}

/// `main` prints the last failure, and chooses the exit code by it.
fn fail_with(mut failures: Vec<anyhow::Error>) -> Result<()> {
    let Some(last) = failures.pop() else { return Ok(()) };
    for error in failures {
        eprintln!("error: {}", printable(&format!("{error:#}")));
    }
    Err(last)
}

pub fn update(
    host_args: &HostArgs,
    name: Option<String>,
    source: Option<&str>,
    unset: Vec<String>,
    args: &InstallArgs,
    streams: &Streams,
) -> Result<()> {
    let store = store(host_args, args, streams)?;
    let names = match name {
        Some(name) => vec![name],
        None => {
            refuse_options_for_one(args)?;
            store.list()?.into_iter().map(|plugin| plugin.name).collect()
        }
    };
    let mut options = options(args);
    options.unset = unset;
    let mut updated = Vec::new();
    let mut failures = Vec::new();
    for name in &names {
        match store.update(name, source, &options) {
            Ok(Some(plugin)) => {
                report("Updated to", &plugin);
                updated.push(plugin);
            }
            Ok(None) => eprintln!("{} is up to date.", printable(name)),
            Err(error) => failures.push(anyhow::Error::from(error).context(name.clone())),
        }
    }
    print_json(args.json, &updated, streams)?;
    fail_with(failures)
}

pub fn rollback(
    host_args: &HostArgs,
    name: &str,
    unset: Vec<String>,
    args: &InstallArgs,
    streams: &Streams,
) -> Result<()> {
    let mut options = options(args);
    options.unset = unset;
    report("Went back to", &store(host_args, args, streams)?.rollback_with(name, &options)?);
    Ok(())
}

pub fn remove(host_args: &HostArgs, name: &str, purge: bool, json: bool, streams: &Streams) -> Result<()> {
    let store = store(host_args, &InstallArgs::default(), streams)?;
    let is_a_server = store.is_a_server(name)?;
    let was_installed = is_a_server || store.list()?.iter().any(|installed| installed.name == name);
    if purge {
        store.purge(name)?
    } else {
        store.remove(name)?
    }
    match (was_installed, is_a_server, purge) {
        (false, ..) => {
            eprintln!("Deleted the private state of {name}. It was not installed, so nothing else is removed.")
        }
        (_, true, true) => eprintln!("Removed {name}, with its table, its secrets and its private state."),
        (_, true, false) => eprintln!("Removed {name}, with its table and its secrets. Its data is kept."),
        (_, false, true) => {
            eprintln!("Removed {name} and its private state. Its settings, and its files in the root, are kept.")
        }
        (_, false, false) => eprintln!("Removed {name}. Its settings and its data are kept."),
    }
    print_json(json, &json!({"name": name, "removed": was_installed, "purged": purge}), streams)
}

pub fn inspect(host_args: &HostArgs, what: Option<&str>, json: bool, streams: &Streams) -> Result<()> {
    let store = store(host_args, &InstallArgs::default(), streams)?;
    let found = match what {
        Some(what) => vec![store.inspect(what)?],
        None => store.list()?,
    };
    let text = match (json, what) {
        (true, Some(_)) => serde_json::to_string_pretty(&found[0])?,
        (true, None) => serde_json::to_string_pretty(&found)?,
        (false, _) => found.iter().map(Description::to_string).collect::<Vec<_>>().join("\n\n"),
    };
    if found.is_empty() {
        eprintln!("Nothing is installed; `toolbay install SOURCE` installs a plugin.");
    }
    Ok(print(&streams.output, &text)?)
}

/// For a command that is about all plugins.
fn refuse_options_for_one(args: &InstallArgs) -> Result<(), Usage> {
    if args.signer.is_some() || args.sha256.is_some() || !args.set.is_empty() {
        return Err(Usage("--signer, --sha256 and --set are about one plugin; name it".to_owned()));
    }
    Ok(())
}

fn report(verb: &str, plugin: &Description) {
    let Description { name, version, isolation, .. } = plugin;
    eprintln!("{}", printable(&format!("{verb} {name} {version} (isolation: {isolation}).")));
}

fn options(args: &InstallArgs) -> Options {
    let mut options = Options::default();
    options.signer = args.signer.clone();
    options.sha256 = args.sha256.clone();
    options.isolation = args.isolation;
    options.set = args.set.clone();
    options.names_variables = true;
    options
}

pub fn store(host_args: &HostArgs, args: &InstallArgs, streams: &Streams) -> Result<Store> {
    let style = ProgressStyle::with_template("downloading {bar:30} {bytes}/{total_bytes}")?;
    let dialog = Arc::new(Dialog {
        person: Person::at(&streams.input),
        yes: args.yes,
        unverified: args.unverified,
        allow_older: args.allow_older,
        offline: args.offline,
        download: ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear),
    });
    let folders = host_args.plugins.clone();
    Ok(Store::new(host_args.root()?, move || super::rootless_builder(&folders))
        .on_notice(|notice| eprintln!("{}", printable(notice)))
        .on_question({
            let dialog = Arc::clone(&dialog);
            move |question| dialog.answer(question)
        })
        .on_setting({
            let dialog = Arc::clone(&dialog);
            move |setting| dialog.ask_for(setting)
        })
        .on_progress(move |done, total| dialog.show_download(done, total)))
}

/// Answers the store from the flags, or else through the person at the terminal.
///
/// Nothing cancels a question: Ctrl-C simply ends these commands, which leaves the root whole.
struct Dialog {
    person: Option<Person>,
    yes: bool,
    unverified: bool,
    allow_older: bool,
    offline: bool,
    download: ProgressBar,
}

impl Dialog {
    fn answer(&self, question: &Question<'_>) -> bool {
        self.download.finish_and_clear();
        eprintln!("{}", printable(&question.to_string()));
        let has_its_flag = match question {
            Question::Unverified(_) => self.unverified,
            Question::Older(..) => self.allow_older,
            Question::StaleIndex(_) => self.offline,
            _ => false,
        };
        if has_its_flag {
            return true;
        }
        // With `--yes` nobody is asked, so a question that it does not cover gets a no.
        if self.yes {
            return question.is_routine();
        }
        let Some(person) = &self.person else { return false };
        let prompt = if question.is_routine() { "Go on?" } else { "Go on without that protection?" };
        person.agrees(prompt, &CancellationToken::new())
    }

    fn ask_for(&self, setting: &Setting) -> Option<String> {
        let person = self.person.as_ref()?;
        person.ask_for(&setting.name, setting.description.as_deref(), setting.is_secret, &CancellationToken::new())
    }

    fn show_download(&self, done: u64, total: Option<u64>) {
        if self.download.is_finished() {
            self.download.reset();
        }
        self.download.set_length(total.unwrap_or(done));
        self.download.set_position(done);
    }
}
