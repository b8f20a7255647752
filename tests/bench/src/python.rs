//! The Python package, as its wheel has it, beside what a Python program would use instead.

use std::process::Command;

use anyhow::Result;

use crate::cases::{Case, compare, compare_over, in_python};
use crate::figures::Targets;
use crate::process::output;
use crate::scratch::{Scratch, variable};

fn case(name: &'static str, arguments: &[&str]) -> Result<Case> {
    in_python(name, "from_python.py", arguments)
}

pub fn run(targets: &mut Targets) -> Result<()> {
    calls(targets)?;
    adapters(targets)?;
    import(targets)?;
    threads(targets)
}

fn calls(targets: &mut Targets) -> Result<()> {
    let [ours, _, extism, agno, sandboxed, _, over_mcp] = compare(
        "From Python",
        [
            case("host.call", &["call", "none"])?,
            case("host.acall", &["acall", "none"])?,
            in_python("an Extism echo", "in_process.py", &["extism"])?,
            in_python("Agno, with its own tool", "in_process.py", &["agno"])?,
            case("host.call, sandboxed", &["call", "sandbox"])?,
            case("host.acall, sandboxed", &["acall", "sandbox"])?,
            case("the MCP client, with a FastMCP server", &["mcp_client", ""])?,
        ],
    )?;
    targets.at_least("python: speed, to Agno's", agno / ours, 40.0);
    targets.show("python: speed, to Extism's", extism / ours);
    targets.show("python: sandboxed speed, to that over MCP", over_mcp / sandboxed);
    Ok(())
}

fn adapters(targets: &mut Targets) -> Result<()> {
    for framework in ["agno", "langchain"] {
        let cases = [case("the adapter", &[framework, "ours"])?, case("its own function", &[framework, "def"])?];
        let [ours, own] = compare(framework, cases)?;
        targets.show(&format!("python: speed in {framework}, to its own"), own / ours);
    }
    // These run a plain function on a thread, and an async one on their loop.
    for framework in ["pydantic_ai", "openai_agents"] {
        let cases = [
            case("the adapter", &[framework, "ours"])?,
            case("its own function", &[framework, "def"])?,
            case("its own async function", &[framework, "async"])?,
        ];
        let [ours, own, _] = compare(framework, cases)?;
        targets.show(&format!("python: speed in {framework}, to its own"), own / ours);
    }
    Ok(())
}

/// Times `code` in a new interpreter, without that interpreter's own start.
fn at_start(name: &'static str, code: &'static str) -> Case {
    Case::new(name, move || {
        let timed = format!("import time; began = time.perf_counter(); {code}; print(time.perf_counter() - began)");
        Ok(output(Command::new(variable("PYTHON")?).args(["-c", &timed]))?.trim().parse()?)
    })
}

fn import(targets: &mut Targets) -> Result<()> {
    let first_call = "import toolbay; assert toolbay.Host(plugins=['math']).call('add', dict(a=2, b=40)).text == '42'";
    let cases = [
        at_start("import toolbay, and a first call", first_call),
        at_start("import FastMCP", "from fastmcp import FastMCP"),
    ];
    let [ours, fastmcp] = compare_over(9, "Start", cases)?;
    targets.show("python: speed of a first call, to importing FastMCP", fastmcp / ours);
    Ok(())
}

fn threads(targets: &mut Targets) -> Result<()> {
    let adders = Scratch::with("fixture_adders", "")?;
    let folder = adders.path("root/.toolbay/plugins").display().to_string();
    let cases = [case("on two threads", &["threads", "2", &folder])?, case("on one", &["threads", "1", &folder])?];
    let [two, one] = compare("64 calls that compute", cases)?;
    targets.show("python: speed on two threads, to that on one", one / two);
    Ok(())
}
