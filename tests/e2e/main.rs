//! End-to-end tests, in one binary so that they link once.
#![allow(clippy::unwrap_used, reason = "tests")]

/// Defines each test once for every isolation mode.
macro_rules! in_each_mode {
    ($(fn $name:ident($scratch:ident) $body:block)+) => {$(
        mod $name {
            use super::*;

            fn run($scratch: &toolbay_tests::Scratch) $body

            #[test]
            fn in_process() {
                run(&toolbay_tests::Scratch::new(toolbay::Isolation::None));
            }

            #[test]
            fn in_a_worker() {
                run(&toolbay_tests::Scratch::new(toolbay::Isolation::Process));
            }

            #[test]
            fn sandboxed() {
                run(&toolbay_tests::Scratch::new(toolbay::Isolation::Sandbox));
            }
        }
    )+};
}

mod abi;
mod agent;
mod app;
mod arguments;
mod authoring;
mod bridging;
mod calls;
mod checking;
mod cli;
mod consent;
mod containers;
mod control;
mod dialects;
mod documents;
mod events;
mod exactness;
mod examples;
mod file_changes;
mod files;
mod git_sources;
mod http_streams;
mod importing;
mod installing;
mod journal;
mod life_cycle;
mod loading;
mod lock_file;
mod managing;
mod mcp_direct;
mod mcp_http;
mod mcp_offers;
mod mcp_questions;
mod mcp_revisions;
mod mcp_stdio;
mod messages;
mod model_servers;
mod mounted_sessions;
mod mounting;
mod names;
mod nested_calls;
mod observing;
mod openapi;
mod packages;
mod permission_forms;
mod plugins;
mod pressure;
mod projects;
mod providers;
mod questions;
mod reloading;
mod sandbox;
mod sandbox_git;
mod sandbox_grants;
mod sandbox_network;
mod sandbox_systems;
mod scripts;
mod sdk;
mod services;
mod settings;
mod shell_output;
mod sqlite;
mod starting;
mod state;
mod team;
mod timeouts;
mod trust;
mod views;
mod web_pages;
mod workers;
mod wrapped_libraries;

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
