//! End-to-end tests, in one binary so that they link once.
#![allow(clippy::unwrap_used, reason = "tests")]

/// Runs the function `name` as three tests, each with a scratch root of another isolation.
macro_rules! in_each_mode {
    ($name:ident) => {
        mod $name {
            use toolbay::Isolation;
            use toolbay_tests::Scratch;

            #[test]
            fn in_process() {
                super::$name(&Scratch::new(Isolation::None));
            }

            #[test]
            fn in_a_worker() {
                super::$name(&Scratch::new(Isolation::Process));
            }

            #[test]
            fn sandboxed() {
                super::$name(&Scratch::new(Isolation::Sandbox));
            }
        }
    };
}

mod agent;
mod authoring;
mod calling;
mod cli;
mod extending;
mod hosting;
mod sandbox;
mod serving;
mod store;
mod toolkits;

use serde_json::Value;
use toolbay::{Host, Status};

/// The text of a call that must succeed.
#[track_caller]
fn ok(host: &Host, tool: &str, arguments: Value) -> String {
    let result = host.call_blocking(tool, arguments);
    assert!(!result.is_error, "{}\n{:#?}", result.to_text(), host.catalog().statuses());
    result.to_text()
}

/// The text of a call that must fail.
#[track_caller]
fn err(host: &Host, tool: &str, arguments: Value) -> String {
    let result = host.call_blocking(tool, arguments);
    assert!(result.is_error, "succeeded with: {}", result.to_text());
    result.to_text()
}

#[track_caller]
fn status(host: &Host, name: &str) -> Status {
    let catalog = host.catalog();
    catalog.statuses().iter().find(|status| status.name == name).unwrap_or_else(|| panic!("{catalog:#?}")).clone()
}

#[track_caller]
fn cause(host: &Host, name: &str) -> String {
    status(host, name).cause.unwrap()
}

/// Waits on an executor that is not the host's.
fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

/// A built-in toolkit whose tool `echo` has this schema, and returns what it was given.
fn echo(schema: Value) -> toolbay::HostBuilder {
    let tool = toolbay_plugin::Tool::builder::<Value>("echo", "Echoes.")
        .define(|tool| (tool.input_schema, tool.inline) = (schema, true));
    Host::builder().toolkit(toolbay_plugin::tools![tool.run(|_, given| given).build()].into_builtin("echo"))
}
