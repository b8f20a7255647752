//! The call path, from JSON text to a result, as ratios to the least that any host must do.
#![allow(missing_docs, clippy::unwrap_used, reason = "a benchmark")]

use std::hint::black_box;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolbay::{CallResult, Hook, Host, HostBuilder, Invocation, Next};
use toolbay_plugin::prelude::{tool, tools};
use toolbay_tests::{Ran, Scratch};

const ADD: &str = r#"{"a": 2, "b": 40}"#;
const ROUNDS: usize = 21;

type Case<'a> = (&'a str, Box<dyn Fn() + 'a>);

/// Prints each case's median time over alternating rounds, and its ratio to the first.
fn compare(title: &str, cases: &[Case<'_>]) {
    let round = |run: &dyn Fn()| {
        let (began, mut calls) = (Instant::now(), 0);
        while began.elapsed() < Duration::from_millis(20) {
            let batch = calls / 4 + 1;
            (0..batch).for_each(|_| run());
            calls += batch;
        }
        began.elapsed().as_secs_f64() * 1e6 / f64::from(calls)
    };
    let mut times = vec![Vec::new(); cases.len()];
    for _ in 0..ROUNDS {
        cases.iter().zip(&mut times).for_each(|((_, run), times)| times.push(round(run)));
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    println!("\n{title}");
    for ((name, _), own) in cases.iter().zip(&times) {
        println!("  {name:<54}{:>12.2} µs{:>8.2}×", own[ROUNDS / 2], own[ROUNDS / 2] / times[0][ROUNDS / 2]);
    }
}

struct PassOn;

impl Hook for PassOn {
    async fn call(&self, call: Invocation, next: Next<'_>) -> CallResult {
        next.run(call).await
    }
}

fn add<'a>(name: &'a str, builder: HostBuilder) -> Case<'a> {
    let host = builder.worker_program(std::env::current_exe().unwrap()).build().unwrap();
    let right = [toolbay::Content::text("42")];
    (name, Box::new(move || assert_eq!(host.call_blocking("add", black_box(ADD)).content, right)))
}

/// Sums numbers.
#[tool(inline)]
fn sum(numbers: Vec<i64>) -> i64 {
    numbers.iter().sum()
}

/// A list of numbers in about `megabytes` of JSON; sent as strings, each needs repair.
fn large_call(megabytes: usize, as_strings: bool) -> impl Fn() {
    let (host, count) =
        (Host::builder().toolkit(tools![sum].into_builtin("sum")).build().unwrap(), megabytes * 100_000);
    let text =
        format!("{{\"numbers\":[{}]}}", vec![if as_strings { "\"1000000\"" } else { "  1000000" }; count].join(","));
    move || assert_eq!(host.call_blocking("sum", text.as_str()).to_text(), format!("{count}000000"))
}

/// From a new build's rename into the folder until the catalog has it.
fn reload_time() {
    let s = Scratch::default();
    let host = s.builder().worker_program(std::env::current_exe().unwrap()).probe(true).watch(true).build().unwrap();
    let (mut changes, mut build) = (host.subscribe(), std::fs::read(toolbay_tests::library("math")).unwrap());
    let swap = |_| {
        build.push(0);
        s.write(s.plugin_path("math.so"), &build);
        let began = Instant::now();
        assert!(changes.next_blocking().unwrap().tool("add").is_some());
        began.elapsed().as_millis()
    };
    let mut times: Vec<_> = (0..ROUNDS).map(swap).collect();
    times.sort_unstable();
    println!(
        "\nA new build serves after {} ms; the slowest of {ROUNDS} took {} ms",
        times[ROUNDS / 2],
        times[ROUNDS - 1]
    );
}

fn peak_memory() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
}

fn main() {
    toolbay::run_worker_if_asked();
    // Peak memory is measured in a process that does nothing else.
    if let Some(megabytes) = std::env::args().nth(1).and_then(|word| word.parse().ok()) {
        let (call, before) = (large_call(megabytes, true), peak_memory());
        call();
        return print!("{}", peak_memory() - before);
    }
    let s = Scratch::default();
    let math = s.plugin("math");
    let schema = math.host().catalog().tool("add").unwrap().definition().input_schema.clone();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let floor = move || {
        let arguments: Value = serde_json::from_str(black_box(ADD)).unwrap();
        assert!(validator.is_valid(&arguments));
        assert_eq!((arguments["a"].as_i64().unwrap() + arguments["b"].as_i64().unwrap()).to_string(), "42");
    };
    let other = |n| {
        toolbay_plugin::Tool::builder::<Value>(&format!("t{n}"), "Other.")
            .define(|tool| tool.input_schema = json!({"type": "object"}))
    };
    let others = |count| {
        (0..count)
            .map(|n| other(n).run(|_, _| ()).build())
            .fold(tools![], toolbay_plugin::Tools::with)
            .into_builtin("others")
    };
    let elsewhere = |toolkit: &mut toolbay::ToolkitSettings| {
        toolkit.confirm.push("t0".into());
        toolkit.cache.insert("t1".into(), Duration::from_secs(60));
        toolkit.controls.max_concurrent = Some(1);
    };
    let cached =
        |toolkit: &mut toolbay::ToolkitSettings| _ = toolkit.cache.insert("add".into(), Duration::from_secs(600));
    compare(
        "add(a, b) in the math plugin",
        &[
            ("no host: parse, validate and add in one function", Box::new(floor)),
            add("inline, plain settings", math.builder()),
            add("  with repair off", math.builder().defaults(|all| all.repair = Some(false))),
            add(
                "  with confirmation, cache and a limit on other tools",
                math.builder().toolkit(others(10)).configure("others", elsewhere),
            ),
            add("  among 10,000 tools", math.builder().toolkit(others(10_000))),
            add("  with a hook", math.builder().hook(PassOn)),
            add("  from the cache", math.builder().configure("math", cached)),
            add("  with an audit file", math.builder().audit("/dev/null")),
            add("on another thread, under a deadline", math.builder().defaults(|all| all.inline = Some(false))),
            add(
                "in a worker process",
                math.builder().defaults(|all| all.isolation = Some(toolbay::Isolation::Process)),
            ),
            add("in the sandbox", math.builder().defaults(|all| all.isolation = Some(toolbay::Isolation::Sandbox))),
        ],
    );
    reload_time();
    for (title, as_strings) in [("Valid arguments", false), ("Arguments of which every item needs repair", true)] {
        compare(
            title,
            &[("1 MB", Box::new(large_call(1, as_strings))), ("10 MB", Box::new(large_call(10, as_strings)))],
        );
    }
    let memory = |megabytes| Ran::of(s.program(std::env::current_exe().unwrap()).arg(megabytes), "").exits(0).out;
    println!("  peak memory of one such call: {} MiB at 1 MB, {} MiB at 10 MB", memory("1"), memory("10"));
}
