//! The checks that run the plugin. An error is the fault that was found.

use anyhow::{Context, Error, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbay_abi::host::OwnedAnswer;
use toolbay_abi::tables::{OK, UNKNOWN};
use toolbay_abi::{Definitions, ToolDefinition, ToolResult};

use super::toolkit::{Plugin, Subject, Toolkit, Twin};
use super::{features, sample};

const CYCLES: usize = 12;

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// Gives the settings schema.
    Open,
    /// Gives the tools.
    Create,
    UnknownTool,
    UnknownMessage,
    /// Gives the events that it listens to.
    Features,
    Lifecycle,
    Call(Box<ToolDefinition>, Value),
}

impl Step {
    /// How many times it may wait for the plugin.
    pub(super) fn waits(&self) -> u32 {
        match self {
            Self::Lifecycle => CYCLES as u32 + 3,
            Self::Features => 7,
            _ => 3,
        }
    }
}

pub(super) fn run(subject: &Subject, step: Step) -> Result<Value> {
    let plugin = Plugin::open(subject)?;
    let on_a_toolkit = |check: &dyn Fn(&Toolkit<'_>) -> Result<Value>| {
        let toolkit = plugin.create()?;
        let value = check(&toolkit)?;
        toolkit.destroy()?;
        Ok(value)
    };
    match step {
        Step::Open => settings_schema(&plugin),
        Step::Create => on_a_toolkit(&tools),
        Step::UnknownTool => on_a_toolkit(&unknown_tool),
        Step::UnknownMessage => on_a_toolkit(&unknown_message),
        Step::Features => on_a_toolkit(&features::examine),
        Step::Lifecycle => lifecycle(&plugin, subject.manifest.exclusive),
        Step::Call(tool, arguments) => on_a_toolkit(&|toolkit| call(toolkit, &tool, &arguments)),
    }
}

/// The JSON of an answer that must be a success.
fn json_of(answer: &OwnedAnswer) -> Result<&[u8]> {
    answer.get().result().map_err(Error::msg)
}

fn result_of(answer: &OwnedAnswer) -> Result<ToolResult> {
    let answer = answer.get();
    match answer.status {
        OK => ToolResult::from_wire(answer.json).context("its answer is not a valid result"),
        _ => Ok(ToolResult::error(String::from_utf8_lossy(answer.json))),
    }
}

fn settings_schema(plugin: &Plugin<'_>) -> Result<Value> {
    let Some(answer) = plugin.settings_schema()? else { return Ok(Value::Null) };
    serde_json::from_slice(json_of(&answer)?).context("its settings schema is not JSON")
}

fn tools(toolkit: &Toolkit<'_>) -> Result<Value> {
    let Definitions { tools, .. } =
        serde_json::from_slice(json_of(&toolkit.definitions()?)?).context("its definitions are invalid")?;
    for tool in tools.iter().filter(|tool| !tool.external) {
        let name = &tool.name;
        ensure!(tool.has_sync || tool.has_async, "`{name}` is neither sync nor async, so nothing can run it");
        ensure!(!tool.has_sync || toolkit.has_execute(), "`{name}` is a sync tool, and `execute` is NULL");
        ensure!(
            !tool.has_async || toolkit.has_execute_async(),
            "`{name}` is an async tool, and `execute_async` is NULL"
        );
    }
    Ok(json!(tools))
}

fn unknown_tool(toolkit: &Toolkit<'_>) -> Result<Value> {
    for twin in Twin::each(toolkit.has_execute(), toolkit.has_execute_async()) {
        let is_refused = result_of(&toolkit.call("toolbay_check_no_such_tool", "{}", twin)?)?.is_error;
        ensure!(is_refused, "a call of a tool that it lacks succeeded; compare the name, and reply TOOLBAY_ERROR");
    }
    Ok(Value::Null)
}

fn unknown_message(toolkit: &Toolkit<'_>) -> Result<Value> {
    let status = toolkit.send("toolbay-check/no-such-message", "{}")?.get().status;
    ensure!(status == UNKNOWN, "it answered an unknown message with status {status}; reply TOOLBAY_UNKNOWN");
    Ok(Value::Null)
}

fn lifecycle(plugin: &Plugin<'_>, is_exclusive: bool) -> Result<Value> {
    let start_and_stop = |cycle: usize| {
        let toolkit = plugin.create().with_context(|| format!("at start number {cycle}"))?;
        json_of(&toolkit.definitions()?)?;
        toolkit.destroy()
    };
    start_and_stop(1)?;
    let threads_before = count_own("task");
    let descriptors_before = count_own("fd");
    for cycle in 2..=CYCLES {
        start_and_stop(cycle)?;
    }
    let more_threads = count_own("task").saturating_sub(threads_before);
    let more_descriptors = count_own("fd").saturating_sub(descriptors_before);
    // A runtime may start a few threads late, but not one for each toolkit.
    for (kind, more) in [("threads", more_threads), ("descriptors", more_descriptors)] {
        ensure!(more < CYCLES - 1, "{CYCLES} toolkits left {more} {kind} behind; release them in `destroy`");
    }

    if !is_exclusive {
        let old = plugin.create()?;
        let new = plugin
            .create()
            .context("a reload starts one toolkit beside another, unless the manifest says `exclusive`")?;
        old.destroy()?;
        json_of(&new.definitions()?)?;
        new.destroy()?;
    }
    Ok(Value::Null)
}

/// The entries of this process's folder `name` in `/proc`; 0 where there is none.
fn count_own(name: &str) -> usize {
    std::fs::read_dir(format!("/proc/self/{name}")).map_or(0, Iterator::count)
}

/// An error result is a fair answer to made-up arguments. A panic is not.
fn call(toolkit: &Toolkit<'_>, tool: &ToolDefinition, arguments: &Value) -> Result<Value> {
    for twin in Twin::each(tool.has_sync, tool.has_async) {
        let result = result_of(&toolkit.call(&tool.name, &arguments.to_string(), twin)?)?;
        if result.is_error {
            // The ABI carries an error as text alone, so the SDK marks a panic by these words.
            ensure!(!result.to_text().starts_with(toolbay_abi::PANICKED), result.to_text());
        } else if let Some(schema) = &tool.output_schema {
            let content =
                result.structured_content.context("it has an output schema, and gave no structured content")?;
            if let Some(fault) = sample::fault(schema, &content) {
                bail!("its result breaks its output schema: {fault}");
            }
        }
    }
    Ok(Value::Null)
}
