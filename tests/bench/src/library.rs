//! A call through the library, from JSON text to a checked result.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use toolbay::{Builtin, CallResult, Content, Hook, Host, HostBuilder, Invocation, Isolation, Next};
use toolbay_plugin::{Tool, Tools, tool, tools};

use crate::cases::{Case, compare, in_python};
use crate::extism;
use crate::figures::{Targets, time};
use crate::scratch::Scratch;

const ADD: &str = r#"{"a": 2, "b": 40}"#;

fn add(name: &'static str, builder: HostBuilder) -> Result<Case> {
    let host = builder.build()?;
    let right = [Content::text("42")];
    let call = move || {
        let result = host.call_blocking("add", black_box(ADD));
        ensure!(result.content == right, result.to_text());
        Ok(())
    };
    Ok(Case::timing(name, call))
}

/// A toolkit of `count` tools that are never called.
fn others(count: usize) -> Builtin {
    let other = |n| {
        let tool = Tool::builder::<Value>(&format!("t{n}"), "Other.");
        tool.define(|tool| tool.input_schema = json!({"type": "object"})).run(|_, _| ()).build()
    };
    (0..count).map(other).fold(Tools::new(), Tools::with).into_builtin("others")
}

pub fn against_peers(targets: &mut Targets) -> Result<()> {
    let math = Scratch::with("math", "")?;
    let echo = extism::echo(ADD)?;
    let [ours, among_many, extism, extism_in_python, agno, _] = compare(
        "In process",
        [
            add("Toolbay, among 10 tools", math.builder().toolkit(others(9)))?,
            add("Toolbay, among 10,000 tools", math.builder().toolkit(others(9999)))?,
            Case::timing("an Extism echo, through its C API", echo),
            in_python("an Extism echo, through its Python SDK", "in_process.py", &["extism"])?,
            in_python("Agno", "in_process.py", &["agno"])?,
            in_python("LangChain", "in_process.py", &["langchain"])?,
        ],
    )?;
    targets.at_least("library: speed, to Agno's", agno / ours, 150.0);
    targets.show("library: speed, to Extism's from Python", extism_in_python / ours);
    targets.show("library: speed, to Extism's from C", extism / ours);
    targets.show("library: time among 10,000 tools, to that among 10", among_many / ours);
    Ok(())
}

struct PassOn;

impl Hook for PassOn {
    async fn call(&self, call: Invocation, next: Next<'_>) -> CallResult {
        next.run(call).await
    }
}

/// Sums numbers.
#[tool(inline)]
fn sum(numbers: Vec<i64>) -> i64 {
    numbers.iter().sum()
}

/// A list in about `megabytes` of JSON, of which each `item` has nine characters.
fn large_call(name: &'static str, megabytes: usize, item: &str) -> Result<Case> {
    let host = Host::builder().toolkit(tools![sum].into_builtin("sum")).build()?;
    let count = megabytes * 100_000;
    let text = format!("{{\"numbers\":[{}]}}", vec![item; count].join(","));
    let call = move || {
        ensure!(host.call_blocking("sum", text.as_str()).to_text() == format!("{count}000000"), "a wrong sum");
        Ok(())
    };
    Ok(Case::timing(name, call))
}

pub fn features(_: &mut Targets) -> Result<()> {
    let math = Scratch::with("math", "")?;
    let isolated = |mode| math.builder().defaults(move |all| all.isolation = Some(mode));
    let cached = math.builder().configure("math", |math| _ = math.cache.insert("add".into(), Duration::from_secs(600)));
    compare(
        "What each feature costs",
        [
            add("inline", math.builder())?,
            add("with a hook", math.builder().hook(PassOn))?,
            add("from the cache", cached)?,
            add("with an audit file", math.builder().audit("/dev/null"))?,
            add("on another thread, under a deadline", math.builder().defaults(|all| all.inline = Some(false)))?,
            add("in a worker process", isolated(Isolation::Process))?,
            add("in the sandbox", isolated(Isolation::Sandbox))?,
        ],
    )?;
    for (title, item) in [("Large, valid arguments", "  1000000"), ("The same, each in need of repair", "\"1000000\"")]
    {
        compare(title, [large_call("1 MB", 1, item)?, large_call("10 MB", 10, item)?])?;
    }
    Ok(())
}

/// Enough service calls in one call of a tool that the call itself does not count.
const SERVICE_CALLS: usize = 500;

/// A round gives the time of one service call.
fn service_calls(name: &'static str, builder: HostBuilder) -> Result<Case> {
    let host = builder.build()?;
    let arguments = json!({"a": 2, "b": 40, "times": SERVICE_CALLS}).to_string();
    let call = move || {
        let text = host.call_blocking("add_by_service", arguments.as_str()).to_text();
        ensure!(text == (42 * SERVICE_CALLS).to_string(), text);
        Ok(())
    };
    Ok(Case::new(name, move || Ok(time(&call)? / SERVICE_CALLS as f64)))
}

pub fn services(targets: &mut Targets) -> Result<()> {
    let math = Scratch::with("math", "")?;
    let adders = Scratch::with("fixture_adders", "")?;
    for (mode, title, target) in [
        (Isolation::None, "A service in process", "service: time, to an inline call's"),
        (Isolation::Process, "A service from a worker", "service from a worker: time, to a round trip's"),
    ] {
        let on = |root: &Scratch| root.builder().defaults(move |all| all.isolation = Some(mode));
        let sum = |(a, b): (i64, i64)| a.checked_add(b).ok_or("too large");
        let [call, of_async, of_blocking] = compare(
            title,
            [
                add("an inline call of a tool", on(&math))?,
                service_calls("an async service", on(&adders).service("add", move |_, pair| async move { sum(pair) }))?,
                service_calls("a blocking service", on(&adders).service_blocking("add", move |_, pair| sum(pair)))?,
            ],
        )?;
        targets.show(&format!("async {target}"), of_async / call);
        targets.show(&format!("blocking {target}"), of_blocking / call);
    }
    Ok(())
}
