//! The tutorial's project: its cold build, its size, and the time from a save to a call of the new code.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::figures::{Targets, median};
use crate::process::{Started, eventually, output};
use crate::scratch::{Scratch, source};
use crate::stdio::Client;

const COUNT: &str =
    r#"{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"count_words","arguments":{"file":"empty"}}}"#;

fn seconds(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    output(command)?;
    Ok(began.elapsed().as_secs_f64())
}

pub fn run(targets: &mut Targets) -> Result<()> {
    let scratch = Scratch::new("")?;
    let project = scratch.path("words");
    let tutorial = fs::read_to_string(source("../../docs/tutorial.md"))?;
    let code = tutorial.split("```rust\n").nth(1).and_then(|rest| rest.split("```").next()).context("no code")?;
    // Each edit makes the tool count `more` words than there are, which tells the builds apart.
    let edit =
        |more: usize| fs::write(project.join("src/lib.rs"), code.replace(".count()", &format!(".count() + {more}")));
    let cargo =
        |args: &[&str]| seconds(Command::new("cargo").args(args).current_dir(&project).env_remove("CARGO_TARGET_DIR"));
    seconds(scratch.toolbay(&["new"])?.arg(&project))?;
    fs::write(scratch.path("root/empty"), "")?;
    edit(0)?;
    cargo(&["fetch"])?;
    let cold = cargo(&["build"])?;
    let release = cargo(&["build", "--release"])?;
    let size = project.join("target/release/libwords_toolkit.so").metadata()?.len() as f64 / 1000.0;
    let mut rebuilds = Vec::new();
    for more in 1..=9 {
        edit(more)?;
        rebuilds.push(cargo(&["build"])?);
    }
    let alone = median(rebuilds);

    let dev = Started::new(scratch.toolbay(&["dev"])?.arg(&project).env_remove("CARGO_TARGET_DIR"))?;
    dev.wait_for(&["is ready"])?;
    let (_server, mut client, _) = Client::start(&mut scratch.toolbay(&["serve"])?)?;
    let mut saves = Vec::new();
    for more in 10..19 {
        let began = Instant::now();
        edit(more)?;
        eventually("the new code answers", || {
            std::thread::sleep(Duration::from_millis(5));
            client.send(COUNT)?;
            Ok(client.output.next()?.text() == more.to_string())
        })?;
        saves.push(began.elapsed().as_secs_f64());
        dev.wait_for(&["is ready"])?;
    }
    let callable = median(saves);

    println!("\nThe tutorial's plugin");
    println!("  a cold build takes {cold:.0} s, and {release:.0} s for release, which has {size:.0} kB");
    println!("  a save is callable after {callable:.2} s, which is {:.2}× `cargo build` alone", callable / alone);
    targets.show("authoring: seconds from a save to a call", callable);
    targets.show("authoring: kB of the plugin", size);
    Ok(())
}
