//! Runs the command that was chosen.

mod agent;
mod call;
mod check;
mod connect;
mod dev;
mod install;
mod list;
mod new;
mod publish;
mod roots;
mod serve;
mod status;

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use toolbay::{Host, HostBuilder, Root};

use crate::cli::{Cli, Command, Place};
use crate::streams::Streams;
use crate::{Usage, terminal};

pub fn run(Cli { place, command, .. }: Cli, streams: Streams) -> Result<ExitCode> {
    let output = &streams.output;
    match command {
        Command::Call(args) => return call::run(&place.host()?, &args, &streams),
        Command::Status { json } => return status::run(&place.host()?, json, output),
        Command::Run { prompt, agent } => {
            return agent::run(place.with_folders()?, &prompt, &agent, &streams);
        }
        Command::Chat(agent) => return agent::chat(place.with_folders()?, &agent, &streams),
        Command::List { tool, format } => list::run(&place.host()?, tool.as_deref(), format, output)?,
        Command::Init => roots::init(&place)?,
        Command::Trust => roots::trust(&place)?,
        Command::Serve(args) => serve::run(&place.builder()?.watch(true).build()?, &args, streams)?,
        Command::Connect { client } => connect::run(&place, client, output)?,
        Command::Install { source, args } => install::install(&place, source.as_deref(), &args, &streams)?,
        Command::Update { name, source, args } => install::update(&place, name, source.as_deref(), &args, &streams)?,
        Command::Rollback { name, yes } => install::rollback(&place, &name, yes, &streams)?,
        Command::Remove { name } => install::remove(&place, &name, &streams)?,
        Command::Inspect { what, json } => install::inspect(&place, what.as_deref(), json, &streams)?,
        Command::Keygen { file } => publish::keygen(file, &streams)?,
        Command::Pack(args) => publish::pack(&args, &streams)?,
        Command::Push { package, target } => publish::push(&package, &target, &streams)?,
        Command::New { dir, lang } => new::run(&dir, lang)?,
        Command::Dev { dir } => dev::run(&place, &dir)?,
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

impl Place {
    fn root(&self) -> Result<Root, toolbay::Error> {
        self.root.as_ref().map_or_else(Root::find, Root::at)
    }

    fn builder(&self) -> Result<HostBuilder> {
        Ok(builder(&self.plugins).root(self.root()?))
    }

    fn host(&self) -> Result<Host> {
        Ok(self.with_folders()?.build()?)
    }

    /// Only a server waits for a plugins folder to appear.
    fn with_folders(&self) -> Result<HostBuilder> {
        if let Some(missing) = self.plugins.iter().find(|folder| !folder.is_dir()) {
            return Err(Usage(format!("--plugins takes a folder, and {} is none", missing.display())).into());
        }
        self.builder()
    }
}

fn builder(folders: &[std::path::PathBuf]) -> HostBuilder {
    folders.iter().fold(Host::builder().probe(true), HostBuilder::plugins)
}

/// Says how to get tools, for a host that has none.
fn explain_empty(host: &Host) {
    match host.catalog().statuses() {
        [] => eprintln!(
            "No plugins yet. Put a toolkit's library (.{}) in {},\n\
             or run `toolbay install SOURCE` to install one, or `toolbay new DIR` to write one.",
            std::env::consts::DLL_EXTENSION,
            host.root().plugins().display()
        ),
        _ => eprintln!("No tools are on offer; `toolbay status` says why."),
    }
}
