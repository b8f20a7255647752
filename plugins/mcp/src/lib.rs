//! Mounts one MCP server as a toolkit.
//!
//! | Module | Job |
//! |---|---|
//! | `server` | starts the server when it is needed, and stops it when it is idle |
//! | `session` | one connection: its handshake and its requests |
//! | `answer` | a result, as it was sent |
//! | `incoming`, `questions` | what the server sends by itself: progress, logs, changes and questions |
//! | `stdio`, `process`, `http` | the two ways to reach a server |
//! | `listing`, `definitions` | what the server offers, as it is remembered and as the host takes it |
//! | `python` | the server that runs a file of Python tools |
//!
//! - A tool name that is too long or taken ends in a hash. Schemas of older drafts load; a rule in one that cannot be
//!   understood is dropped.
//! - The command waits 2 s for a server's first list, and a later one joins when it is ready.
//! - To stop a server, its input is closed; SIGTERM follows after 2 s, and SIGKILL 3 s later.
//! - A server does not say which call a log line or a question is for. While it may be another client's, even a
//!   cancelled one, no client gets it. Over HTTP, each session is a client, and so is each request without one.
//! - A line on its standard output that is not MCP is logged. A message may have 64 MiB, and 2,000,000 values.

mod answer;
mod config;
mod definitions;
mod http;
mod incoming;
mod listing;
mod process;
mod python;
mod questions;
mod server;
mod session;
mod stdio;

use std::sync::Arc;

use serde_json::value::RawValue;
use toolbay_plugin::bridge;
use toolbay_plugin::prelude::*;

use crate::config::Config;
use crate::listing::{List, Listed};
use crate::server::Server;
use crate::session::Refusal;

/// MCP's codes for a resource that does not exist: its own, and since 2026 the one for invalid parameters.
const NOT_FOUND: [i32; 2] = [-32002, -32602];

struct Mount {
    server: Arc<Server>,
}

/// Mounts an MCP server, or a file of Python tools.
#[toolkit(
    name = "mcp",
    worker,
    dynamic,
    track_changes,
    permissions(run, state, net = ["{config.url}"]),
    tools_from = Self::tools
)]
impl Mount {
    fn new(setup: &Setup, config: Config) -> Result<Self> {
        toolbay_plugin::bridge::ignore_logs_of("rmcp");
        let mount = Self { server: Server::new(setup, config)? };
        if !mount.server.is_listed() {
            toolbay_plugin::runtime()?.block_on(mount.server.session())?;
        }
        Ok(mount)
    }

    fn tools(self: &Arc<Self>) -> Tools {
        let listing = self.server.listing();
        let mut tools = Tools::new();
        for (definition, listed) in definitions::of(&listing.tools, self.server.runs_python()) {
            let server = Arc::clone(&self.server);
            let listed = Arc::new(listed.clone());
            let run = move |ctx, arguments| call(Arc::clone(&server), Arc::clone(&listed), ctx, arguments);
            tools = tools.with(Tool::from_definition(definition).run_async(run).build());
        }
        if let Some(instructions) = &listing.instructions {
            tools = tools.instructions(instructions);
        }
        if listing.has_resources {
            tools = self.relay_list(tools, "resources.list", List::RESOURCES);
            tools = self.relay_list(tools, "resources.templates.list", List::TEMPLATES);
            let server = Arc::clone(&self.server);
            tools = tools.relay("resources.read", move |ctx, params| read(Arc::clone(&server), ctx, params));
        }
        if listing.has_prompts {
            tools = self.relay_list(tools, "prompts.list", List::PROMPTS);
            tools = self.relay(tools, "prompts.get", "prompts/get");
        }
        if listing.has_completions {
            tools = self.relay(tools, "completion.complete", "completion/complete");
        }
        tools
    }

    fn relay(&self, tools: Tools, message: &str, method: &'static str) -> Tools {
        let server = Arc::clone(&self.server);
        tools.relay(message, move |ctx, params| {
            let server = Arc::clone(&server);
            async move { server.request(&ctx, method, &params).await }
        })
    }

    fn relay_list(&self, tools: Tools, message: &str, list: List) -> Tools {
        let server = Arc::clone(&self.server);
        tools.relay(message, move |ctx, _| {
            let server = Arc::clone(&server);
            async move { Ok(json!({list.field: server.list(&ctx, list).await?})) }
        })
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        self.server.close();
    }
}

async fn call(server: Arc<Server>, tool: Arc<Listed>, ctx: Context, arguments: Box<RawValue>) -> Result<ToolResult> {
    ensure!(
        !bridge::would_round(arguments.get()),
        "a number in the arguments has more digits than can be passed on exactly; send it as text"
    );
    let arguments: Value = serde_json::from_str(arguments.get())?;
    let mut params = json!({"name": tool.name, "arguments": arguments});
    if server.runs_python() {
        params["user"] = json!(ctx.user());
        params["conversation"] = json!(ctx.conversation());
    }
    let (server, tool, ctx, params) = (&server, &tool, &ctx, &params);
    let answer = server.in_a_session(|session| async move {
        server.check_unchanged(tool)?;
        tokio::select! {
            biased;
            answer = session.request_as_text(ctx, "tools/call", params.clone()) => answer?.into_tool_result(),
            // A server never says whether it has stopped.
            () = ctx.cancelled() => Ok(serde_json::from_value(json!({
                "content": [{"type": "text", "text": "Cancelled."}], "isError": true, "_meta": {ToolResult::MAY_STILL_RUN: true},
            }))?),
        }
    });
    answer.await
}

async fn read(server: Arc<Server>, ctx: Context, params: Value) -> Result<Value> {
    match server.request(&ctx, "resources/read", &params).await {
        // The host then asks its other toolkits.
        Err(error) if Refusal::code_of(&error).is_some_and(|code| NOT_FOUND.contains(&code)) => {
            Ok(json!({"contents": []}))
        }
        answer => answer,
    }
}

export!(Mount);
