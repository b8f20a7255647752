//! The checks that run the plugin. An error is the fault that was found.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbay_abi::tables::{OK, UNKNOWN};
use toolbay_abi::{Definitions, ToolDefinition, ToolResult};

use super::child::Subject;
use super::sample;
use super::toolkit::{Plugin, Said, Toolkit};

const CYCLES: usize = 12;

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// Gives the settings schema.
    Open,
    /// Gives the tools.
    Create,
    UnknownTool,
    UnknownMessage,
    Lifecycle,
    Call(Box<ToolDefinition>, Value),
}

impl Step {
    /// How many times it may wait for the plugin.
    pub(super) fn waits(&self) -> u32 {
        match self {
            Self::Lifecycle => CYCLES as u32 + 3,
            _ => 3,
        }
    }
}

pub(super) fn run(subject: &Subject, step: Step) -> Result<Value> {
    let plugin = Plugin::open(subject)?;
    let on_a_toolkit = |check: &dyn Fn(&mut Toolkit) -> Result<Value>| {
        let mut toolkit = plugin.create()?;
        let value = check(&mut toolkit)?;
        toolkit.destroy().map(|()| value)
    };
    match step {
        Step::Open => plugin.settings_schema()?.map_or(Ok(Value::Null), |said| {
            serde_json::from_slice(said.json()?).context("its settings schema is not JSON")
        }),
        Step::Create => on_a_toolkit(&tools),
        Step::UnknownTool => on_a_toolkit(&unknown_tool),
        Step::UnknownMessage => on_a_toolkit(&unknown_message),
        Step::Lifecycle => lifecycle(&plugin, subject.manifest.exclusive),
        Step::Call(tool, arguments) => on_a_toolkit(&|toolkit| call(toolkit, &tool, &arguments)),
    }
}

fn tools(toolkit: &mut Toolkit) -> Result<Value> {
    let Definitions { tools, .. } =
        serde_json::from_slice(toolkit.definitions()?.json()?).context("its definitions are invalid")?;
    let [has_sync, has_async] = toolkit.slots();
    for ToolDefinition { name, has_sync: is_sync, has_async: is_async, .. } in
        tools.iter().filter(|tool| !tool.external)
    {
        ensure!(*is_sync || *is_async, "`{name}` is neither sync nor async, so nothing can run it");
        ensure!(has_sync || !is_sync, "`{name}` is a sync tool, and `execute` is NULL");
        ensure!(has_async || !is_async, "`{name}` is an async tool, and `execute_async` is NULL");
    }
    Ok(json!(tools))
}

fn result(said: &Said) -> Result<ToolResult> {
    match said.status {
        OK => ToolResult::from_wire(&said.json).context("its answer is not a valid result"),
        _ => Ok(ToolResult::error(String::from_utf8_lossy(&said.json))),
    }
}

/// For each twin of these that is there, whether it is the async one.
fn twins([has_sync, has_async]: [bool; 2]) -> impl Iterator<Item = bool> {
    has_sync.then_some(false).into_iter().chain(has_async.then_some(true))
}

fn unknown_tool(toolkit: &mut Toolkit) -> Result<Value> {
    for is_async in twins(toolkit.slots()) {
        let is_refused = result(&toolkit.call("toolbay_check_no_such_tool", "{}", is_async)?)?.is_error;
        ensure!(is_refused, "a call of a tool that it lacks succeeded; compare the name, and reply TOOLBAY_ERROR");
    }
    Ok(Value::Null)
}

fn unknown_message(toolkit: &mut Toolkit) -> Result<Value> {
    let status = toolkit.request("toolbay-check/no-such-message")?.map_or(UNKNOWN, |said| said.status);
    ensure!(status == UNKNOWN, "it answered an unknown message with status {status}; reply TOOLBAY_UNKNOWN");
    Ok(Value::Null)
}

fn lifecycle(plugin: &Plugin<'_>, is_exclusive: bool) -> Result<Value> {
    let mut held = Vec::new();
    for cycle in 1..=CYCLES {
        let mut toolkit = plugin.create().with_context(|| format!("at start number {cycle}"))?;
        toolkit.definitions()?.json()?;
        toolkit.destroy()?;
        held.push(
            ["task", "fd"].map(|kind| std::fs::read_dir(format!("/proc/self/{kind}")).map_or(0, Iterator::count)),
        );
    }
    // A runtime may start a few threads late, but not one for each toolkit.
    for (index, kind) in ["threads", "descriptors"].into_iter().enumerate() {
        let more = held[CYCLES - 1][index].saturating_sub(held[0][index]);
        ensure!(more < CYCLES - 1, "{CYCLES} toolkits left {more} {kind} behind; release them in `destroy`");
    }
    if !is_exclusive {
        let (old, new) = (plugin.create()?, plugin.create());
        let mut new =
            new.context("a reload starts one toolkit beside another, unless the manifest says `exclusive`")?;
        old.destroy()?;
        new.definitions()?.json()?;
        new.destroy()?;
    }
    Ok(Value::Null)
}

/// An error result is a fair answer to made-up arguments. A panic is not.
fn call(toolkit: &mut Toolkit, tool: &ToolDefinition, arguments: &Value) -> Result<Value> {
    for is_async in twins([tool.has_sync, tool.has_async]) {
        let result = result(&toolkit.call(&tool.name, &arguments.to_string(), is_async)?)?;
        ensure!(!(result.is_error && result.to_text().starts_with(toolbay_abi::PANICKED)), result.to_text());
        if let Some(schema) = tool.output_schema.as_ref().filter(|_| !result.is_error) {
            let content =
                result.structured_content.context("it has an output schema, and gave no structured content")?;
            if let Some(fault) = sample::fault(schema, &content) {
                bail!("its result breaks its output schema: {fault}");
            }
        }
    }
    Ok(Value::Null)
}
