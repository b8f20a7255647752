//! Runs the command that was chosen. Most modules are named for their one command; these hold several:
//!
//! | Module | Commands |
//! |---|---|
//! | `agent` | `run`, `chat` |
//! | `install` | `install`, `update`, `rollback`, `remove`, `inspect` |
//! | `login` | `login`, `logout` |
//! | `publish` | `keygen`, `pack`, `index`, `push` |
//! | `roots` | `init`, `trust` |
//! | `running` | `status --running` |

mod agent;
mod allow;
mod call;
mod check;
mod clean;
mod connect;
mod dev;
mod doctor;
mod import;
mod install;
mod list;
mod log;
mod login;
mod new;
mod publish;
mod roots;
mod running;
mod search;
mod serve;
mod status;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::CommandFactory;
use toolbay::{Host, HostBuilder, Root};

use crate::cli::{Cli, Command, HostArgs, InstallArgs};
use crate::streams::Streams;
use crate::{Usage, terminal};

const WAIT_FOR_SERVERS: Duration = Duration::from_secs(2);

pub fn run(Cli { host_args, command, .. }: Cli, streams: Streams) -> Result<ExitCode> {
    let output = &streams.output;
    match command {
        Command::Call(args) => return call::run(&host_args.prompt_builder()?.build()?, &args, &streams),
        Command::Status { running: true, json } => return running::run(&host_args.root()?, json, output),
        Command::Status { json, .. } => return status::run(&host_args.host()?, json, output),
        Command::Doctor { json } => return doctor::run(json, output),
        Command::Run { prompt, agent } => {
            return agent::run(host_args.prompt_builder()?, &prompt, &agent, &streams);
        }
        Command::Chat(agent) => return agent::chat(host_args.prompt_builder()?, &agent, &streams),
        Command::List { tool, format } => {
            list::run(&host_args.prompt_builder()?.build()?, tool.as_deref(), format, output)?
        }
        Command::Init => roots::init(&host_args)?,
        Command::Trust { name: None } => roots::trust(&host_args, &streams)?,
        Command::Trust { name: Some(name) } => roots::trust_toolkit(&host_args.host()?, &name, &streams)?,
        Command::Allow(args) => allow::run(&host_args, args, &streams)?,
        Command::Log { toolkit, json, follow } => {
            log::run(&host_args.root()?, toolkit.as_deref(), json, follow, output)?
        }
        Command::Serve(args) => {
            let builder = host_args.builder_allowing_missing_folders()?.wait_for_servers(WAIT_FOR_SERVERS);
            serve::run(&builder.watch(true).build()?, &args, streams)?
        }
        Command::Connect { client, write, yes } => connect::run(&host_args, client, write, yes, &streams)?,
        Command::Install { source: None, args, .. } => install::restore(&host_args, &args, &streams)?,
        Command::Install { source: Some(source), name, server_args, args } => {
            install::install(&host_args, &source, (name, server_args), &args, &streams)?
        }
        Command::Search { words, json } => search::run(&host_args, &words, json, &streams)?,
        Command::Import { file, yes, isolation, json } => {
            return import::run(&host_args, &file, yes, isolation, json, &streams);
        }
        Command::Update { name, source, dry_run: true, args, .. } => {
            install::show_updates(&host_args, name, source.as_deref(), &args, &streams)?
        }
        Command::Update { name, source, unset, args, .. } => {
            install::update(&host_args, name, source.as_deref(), unset, &args, &streams)?
        }
        Command::Login(args) => login::login(&host_args, &args, &streams)?,
        Command::Logout { name } => login::logout(&host_args, &name, &streams)?,
        Command::Rollback { name, set, unset, yes } => {
            install::rollback(&host_args, &name, unset, &InstallArgs { yes, set, ..InstallArgs::default() }, &streams)?
        }
        Command::Remove { name, purge, json } => install::remove(&host_args, &name, purge, json, &streams)?,
        Command::Clean { yes } => clean::run(yes, &streams)?,
        Command::Inspect { what, json } => install::inspect(&host_args, what.as_deref(), json, &streams)?,
        Command::Keygen { file } => publish::keygen(file, &streams)?,
        Command::Pack(args) => publish::pack(&args, &streams)?,
        Command::Index { dir, key } => publish::index(&dir, key.as_deref(), &streams)?,
        Command::Push { package, target, replace } => publish::push(&package, &target, replace, &streams)?,
        Command::New { dir, lang } => new::run(&dir, lang)?,
        Command::Dev { dir } => dev::run(&host_args, &dir, &streams)?,
        Command::Check(args) => return check::run(args, output),
        Command::CheckStep { plan } => check::run_step(&plan, output)?,
        Command::Manual { dir } => clap_mangen::generate_to(Cli::command(), dir)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "toolbay", &mut script);
            terminal::print(output, &String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl HostArgs {
    fn root(&self) -> Result<Root, toolbay::Error> {
        match &self.root {
            Some(folder) => Root::at(folder),
            None => Root::find(),
        }
    }

    fn host(&self) -> Result<Host> {
        Ok(self.builder()?.build()?)
    }

    fn builder(&self) -> Result<HostBuilder> {
        if let Some(missing) = self.plugins.iter().find(|folder| !folder.is_dir()) {
            return Err(Usage(format!("--plugins takes a folder, and {} is none", missing.display())).into());
        }
        self.builder_allowing_missing_folders()
    }

    /// For a command that a server which hangs at its start must not hold up.
    fn prompt_builder(&self) -> Result<HostBuilder> {
        Ok(self.builder()?.wait_for_servers(WAIT_FOR_SERVERS))
    }

    /// For a server, which waits for a plugins folder to appear.
    fn builder_allowing_missing_folders(&self) -> Result<HostBuilder> {
        Ok(rootless_builder(&self.plugins).root(self.root()?))
    }
}

/// How every host of this command is set up, but for its root.
fn rootless_builder(plugin_folders: &[PathBuf]) -> HostBuilder {
    let mut builder = Host::builder().probe(true);
    for folder in plugin_folders {
        builder = builder.plugins(folder);
    }
    builder
}

fn explain_missing_tools(host: &Host) {
    let awaited = host.awaited_servers();
    for name in &awaited {
        eprintln!("`{name}` is still starting, so its tools are missing. `toolbay status` waits for it.");
    }
    if awaited.is_empty() && host.catalog().tools().is_empty() {
        explain_empty(host);
    }
}

/// Says how to get tools, for a host that has none.
fn explain_empty(host: &Host) {
    match host.catalog().statuses() {
        [] => eprintln!(
            "No plugins yet. `toolbay search` lists those that `toolbay install NAME` installs,\n\
             `toolbay import FILE` adds your MCP servers or Python tools, and `toolbay new DIR` starts your own.\n\
             You can also put a toolkit's library (.{}) in {}.",
            std::env::consts::DLL_EXTENSION,
            host.root().plugins().display()
        ),
        _ => eprintln!("No tools are on offer; `toolbay status` says why."),
    }
}
