//! `check`: does a plugin keep the ABI's contract, and will every client take its tools?
//!
//! This process only reads: the file, and the `definitions`. All that runs the plugin is one of the
//! `steps`, each in a `child` of its own, which calls it as a `toolkit`. `sample` makes arguments, and
//! `features` tries its events, resources and prompts. A `script` is tried in a host instead.
//!
//! | Check | Fails if |
//! |---|---|
//! | `manifest` | the file is not a library for this system, or its manifest is missing or invalid |
//! | `panic` | it is a Rust plugin built with `panic = "abort"` |
//! | `symbols` | `create_tools` or a symbol that the plugin needs is missing, or the layout of its tables differs from the host's |
//! | `settings` | its settings schema is invalid, or it requires settings; give those with `--set KEY=VALUE` |
//! | `create` | the toolkit does not start, its tool definitions are invalid, or it lacks the `execute` or `execute_async` that a tool needs |
//! | `unknown-tool`, `unknown-message` | it does not refuse a tool or a message that it does not know |
//! | `lifecycle` | it cannot start and stop 12 times; two toolkits cannot run at once, and the manifest does not say `exclusive`; or, on Linux, it leaks threads or file descriptors |
//! | `messages` | it declares events, resources or prompts and does not answer for them, or its `permissions` lack an event that it listens to |
//! | `names`, `descriptions`, `schemas` | a host would leave a tool out because of its name, description or schema |
//! | `dialects` | Anthropic would refuse an argument's name, or Gemini would refuse a required argument that is not declared |
//! | `calls` | a tool crashes, panics, gives an invalid result or breaks its output schema |
//!
//! Any step also fails if the plugin answers twice, never, or on the wrong thread. `--timeout` sets how long to wait
//! for one answer, 10 s by default.

mod child;
mod definitions;
mod features;
mod report;
mod sample;
mod script;
mod steps;
mod toolkit;

use std::fs::File;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use toolbay::{CancellationToken, ToolDefinition};
use toolbay_abi::Manifest;

use self::child::Children;
pub use self::child::run_step;
use self::report::{Findings, Report};
use self::steps::Step;
use crate::cli::CheckArgs;
use crate::project::bundle::Bundle;
use crate::terminal::print;
use crate::{Usage, signals};

pub fn run(mut args: CheckArgs, output: &File) -> Result<ExitCode> {
    // `--call` takes all the words after it, the file too.
    let file = args.file.take().or_else(|| Some(args.call.as_mut()?.pop()?.into()));
    let file = file.ok_or_else(|| Usage("name the plugin to check".to_owned()))?;
    if file.join("Cargo.toml").is_file() {
        return Err(Usage(format!("{} is a crate; name its library in target/release/", file.display())).into());
    }
    let mut path = dunce::canonicalize(&file)
        .map_err(|error| Usage(format!("cannot open {}: {error}; name a built plugin", file.display())))?;
    let scratch = tempfile::tempdir()?;
    if toolbay_store::is_a_scripted_project(&path) {
        crate::project::build_script(&path, scratch.path())?;
        path = scratch.path().to_owned();
    } else if path.is_file() {
        path = Bundle::of_library(path)?.gathered_in(scratch.path())?;
    }
    let mut report = Report::new(args.seed);
    let stop = signals::stop_token()?;
    let examined = examine(&path, &args, &mut report, &stop);
    if stop.is_cancelled() {
        return Ok(signals::INTERRUPTED.into());
    }
    examined?;
    print(output, &if args.json { format!("{:#}", report.to_json()) } else { report.to_string() })?;
    Ok(u8::from(!report.has_passed()).into())
}

/// Fails unless the plugin at `path` passes, with these settings. One that need not start may lack settings or a server.
pub fn before_packing(path: &Path, set: &[(String, String)], must_start: bool) -> Result<()> {
    let timeout = std::time::Duration::from_secs(10);
    let args = CheckArgs { file: None, call: None, seed: 0, set: set.to_vec(), timeout, json: false };
    let mut report = Report::new(args.seed);
    examine(path, &args, &mut report, &CancellationToken::new())?;
    if !must_start {
        report.make_warnings_of(&["settings", "create"]);
    }
    eprintln!("{}", crate::terminal::printable(&report.to_string()));
    anyhow::ensure!(report.has_passed(), "the plugin fails its check, so nothing was packed");
    Ok(())
}

/// Stops where the checks that are left depend on one that failed.
fn examine(path: &Path, args: &CheckArgs, report: &mut Report, stop: &CancellationToken) -> Result<()> {
    if let Some(Ok(script)) = toolbay_root::lockfile::Script::in_folder(path) {
        return script::examine(path, &script, args, report);
    }
    let (manifest, library) = match toolbay_root::plugin::plugin_at(path) {
        Ok(found) => found,
        Err(cause) => {
            let name = if cause.is_missing_factory() { "symbols" } else { "manifest" };
            report.add(name, Findings::fault(cause.to_string()));
            return Ok(());
        }
    };
    report.plugin = Some(manifest.name.clone());
    report.add("manifest", check_manifest(&manifest));
    report.add("panic", check_unwinding(&std::fs::read(&library).context("cannot read the library")?));

    let mut children = Children::new(path, &library, &manifest, args.timeout, stop.clone())?;
    if !children.is_confined {
        eprintln!("This system has no sandbox, so the plugin runs with all your rights.");
    }
    let Some(schema) = report.add("symbols", children.run(Step::Open)?) else { return Ok(()) };
    let Some(config) = report.add("settings", check_settings(&schema, &args.set)) else { return Ok(()) };
    children.configure(config);
    let Some(listed) = report.add("create", children.run(Step::Create)?) else { return Ok(()) };
    for (name, step) in
        [("unknown-tool", Step::UnknownTool), ("unknown-message", Step::UnknownMessage), ("lifecycle", Step::Lifecycle)]
    {
        report.add(name, children.run(step)?);
    }

    let mut found = children.run(Step::Features)?;
    features::check_permissions(&mut found, &manifest);
    report.add("messages", found);

    let tools: Vec<ToolDefinition> = serde_json::from_value(listed)?;
    if let (true, Some(named)) = (check_definitions(&tools, report), &args.call) {
        let call =
            |tool: &ToolDefinition, arguments| Ok(children.run(Step::Call(Box::new(tool.clone()), arguments))?.faults);
        report.add("calls", check_calls(call, &tools, named, args.seed)?);
    }
    Ok(())
}

/// Returns whether arguments can be made for them.
fn check_definitions(tools: &[ToolDefinition], report: &mut Report) -> bool {
    report.add("names", definitions::names(tools));
    report.add("descriptions", definitions::descriptions(tools));
    if report.add("schemas", definitions::schemas(tools)).is_none() {
        return false;
    }
    report.add("dialects", definitions::dialects(tools));
    true
}

fn check_manifest(manifest: &Manifest) -> Findings {
    let mut found = Findings::default();
    if manifest.version.trim().is_empty() {
        found.faults.push("its `version` is empty; give it one, such as \"0.1.0\"".to_owned());
    }
    if manifest.description.trim().is_empty() {
        found.warnings.push("it has no `description` for the person who installs it".to_owned());
    }
    found
}

/// Only a Rust build that can unwind holds the code that raises a panic.
fn check_unwinding(library: &[u8]) -> Findings {
    let has = |marker: &str| memchr::memmem::find(library, marker.as_bytes()).is_some();
    let unwinds = ["_Unwind_RaiseException", "_CxxThrowException", "MOZ\0RUST"].into_iter().any(has);
    if has("RUST_BACKTRACE") && !unwinds {
        let fix = "remove that line from its Cargo profile";
        return Findings::fault(format!(
            "it is built with panic = \"abort\", so a panic in a tool ends the host; {fix}"
        ));
    }
    Findings::default()
}

/// Gives the toolkit's `config`.
fn check_settings(schema: &Value, given: &[(String, String)]) -> Findings {
    let mut config = Value::Object(Map::new());
    for (key, text) in given {
        let mut place = &mut config;
        let mut place_schema = schema;
        for part in key.split('.') {
            if !place.is_object() {
                *place = Value::Object(Map::new());
            }
            place = &mut place[part];
            place_schema = &place_schema["properties"][part];
        }
        *place = super::call::typed(text, place_schema);
    }
    if schema.is_null() {
        return Findings::of(config);
    }
    if let Err(cause) = sample::validator(schema) {
        return Findings::fault(format!("its settings schema is not valid JSON Schema: {cause}"));
    }
    match sample::fault(schema, &config) {
        Some(cause) => {
            Findings::fault(format!("its settings are not complete and valid: {cause}; pass --set KEY=VALUE"))
        }
        None => Findings::of(config),
    }
}

/// `call` returns the faults of one call.
fn check_calls(
    call: impl Fn(&ToolDefinition, Value) -> Result<Vec<String>>,
    tools: &[ToolDefinition],
    named: &[String],
    seed: u64,
) -> Result<Findings> {
    if let Some(unknown) = named.iter().find(|name| !tools.iter().any(|tool| tool.name == **name)) {
        let known = tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(Usage(format!("--call names `{unknown}`, and the plugin's tools are: {known}")).into());
    }
    let mut found = Findings::default();
    for tool in tools.iter().filter(|tool| !tool.external && (named.is_empty() || named.contains(&tool.name))) {
        let name = &tool.name;
        if named.is_empty() && (tool.confirm || tool.annotations.destructive == Some(true)) {
            found.warnings.push(format!("`{name}` was not called, as it may do harm; --call {name} calls it"));
            continue;
        }
        let samples = sample::arguments(&tool.input_schema, seed);
        if samples.is_empty() {
            found.warnings.push(format!("`{name}` was not called, as no arguments fit; give its schema `examples`"));
        }
        for arguments in samples {
            let context = format!("`{name}` with {arguments}");
            let faults = call(tool, arguments)?;
            found.faults.extend(faults.iter().map(|fault| format!("{context}: {fault}")));
            if !faults.is_empty() {
                break;
            }
        }
    }
    Ok(found)
}
