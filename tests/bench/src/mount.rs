//! A TypeScript server behind the `mcp` plugin, in the sandbox: beside the same server alone, and behind a proxy.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::figures::{Targets, alternate};
use crate::process::output;
use crate::scratch::{Scratch, python, variable};
use crate::servers::{rate, typescript};
use crate::stdio::Client;

/// The table that mounts the TypeScript server as the toolkit `name`, with that as the prefix of its tool.
pub fn table(name: &str) -> Result<String> {
    let node = typescript()?;
    let script = node.get_args().next().context("no script")?;
    let path = variable("PATH")?;
    let programs = std::env::split_paths(&path).next().context("no PATH")?;
    let read = [variable("NPM_FOLDER")?, programs.with_file_name("")];
    Ok(format!(
        "[toolkits.{name}]\nplugin = 'mcp'\nprefix = '{name}_'\nisolation = 'sandbox'\n\
         allow = {{ run = true, state = true, env = ['PATH'], read = {read:?} }}\n\
         config = {{ command = ['node', {script:?}] }}\n"
    ))
}

pub fn run(targets: &mut Targets) -> Result<()> {
    calls(targets)?;
    start(targets)
}

fn calls(targets: &mut Targets) -> Result<()> {
    let mounted = Scratch::with("mcp", &table("ts")?)?;
    let mut proxy = python("fastmcp_proxy.py")?;
    proxy.args(typescript()?.get_args());
    let mut servers = [
        ("Toolbay, sandboxed", Client::start(&mut mounted.toolbay(&["serve"])?)?, "ts_add"),
        ("nothing", Client::start(&mut typescript()?)?, "add"),
        ("FastMCP's proxy", Client::start(&mut proxy)?, "add"),
    ];
    let rates = alternate(31, &mut servers, |(_, (_, client, _), tool)| Ok([rate(client, tool)?]))?;
    println!("\n{:<30}{:>12}", "A TypeScript server behind", "calls/s");
    for ((name, ..), [rate]) in servers.iter().zip(&rates) {
        println!("  {name:<28}{rate:>12.0}");
    }
    targets.show("mount: calls/s, to the server's own", rates[0][0] / rates[1][0]);
    targets.show("mount: calls/s, to FastMCP's proxy's", rates[0][0] / rates[2][0]);
    Ok(())
}

fn start(targets: &mut Targets) -> Result<()> {
    let tables: String = (0..10).map(|n| table(&format!("ts{n}"))).collect::<Result<_>>()?;
    let ten = Scratch::with("mcp", &tables)?;
    // `status` waits for every server, however slow, so that each list is remembered.
    output(&mut ten.toolbay(&["status"])?)?;
    let mut launches = [(ten.toolbay(&["serve"])?, 10, "ts9_add"), (typescript()?, 1, "add")];
    let times = alternate(15, &mut launches, |(command, tools, tool)| {
        let began = Instant::now();
        let (_server, mut client, listed) = Client::start(command)?;
        let time = began.elapsed().as_secs_f64();
        ensure!(listed == *tools, "{listed} tools were listed");
        client.add(3, tool)?;
        Ok([time])
    })?;
    let (ours, theirs) = (times[0][0], times[1][0]);
    println!("\nTen mounted servers are listed in {:.1} ms; one alone starts in {:.1} ms", ours * 1e3, theirs * 1e3);
    targets.show("mount: time to list ten, to the start of one", ours / theirs);
    Ok(())
}
