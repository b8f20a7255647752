//! `connect`: prints the settings with which an MCP client starts `toolbay serve`.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, json};
use toolbay::Root;
use toolbay::internal::{Texts, variables_in_file, variables_named};

use crate::cli::{Client, HostArgs};
use crate::terminal::print;

pub fn run(host_args: &HostArgs, client: Client, output: &File) -> Result<()> {
    let root = host_args.root()?;
    let mut args = vec!["--root".to_owned(), absolute(root.path())?];
    for folder in &host_args.plugins {
        args.extend(["--plugins".to_owned(), absolute(folder)?]);
    }
    args.push("serve".to_owned());
    let command = absolute(&std::env::current_exe()?)?;
    let mut settings = match client {
        Client::ClaudeDesktop => json!({"mcpServers": {"toolbay": {"command": command, "args": args}}}),
        Client::ClaudeCode | Client::Cursor => {
            json!({"mcpServers": {"toolbay": {"type": "stdio", "command": command, "args": args}}})
        }
        Client::Vscode => json!({"servers": {"toolbay": {"type": "stdio", "command": command, "args": args}}}),
    };
    let needed = variables_needed(&root)?;
    if !needed.is_empty() {
        let env: Map<_, _> = needed.iter().map(|name| (name.clone(), json!(reference(client, name)))).collect();
        let list = if matches!(client, Client::Vscode) { "servers" } else { "mcpServers" };
        settings[list]["toolbay"]["env"] = env.into();
        eprintln!(
            "The settings need {} from the environment, and a client passes on few variables by itself. Have it pass \
             them as below, or set them in .toolbay/.env.",
            needed.into_iter().collect::<Vec<_>>().join(", ")
        );
    }
    let file = match client {
        Client::ClaudeDesktop => "claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude",
        Client::ClaudeCode => ".mcp.json in your project",
        Client::Cursor => ".cursor/mcp.json in your project, or ~/.cursor/mcp.json for all",
        Client::Vscode => ".vscode/mcp.json in your workspace",
    };
    if let Some(token) = toolbay::internal::token_file(&root).ok().and_then(|file| std::fs::read_to_string(file).ok()) {
        eprintln!("A client of `toolbay serve --http` sends this instead: Authorization: Bearer {token}");
    }
    eprintln!("Add this to {file}:");
    Ok(print(output, &format!("{settings:#}"))?)
}

/// Those that the toolkits' tables name, and that `.env` lacks.
fn variables_needed(root: &Root) -> Result<BTreeSet<String>> {
    let texts = Texts::read(root)?;
    let in_file = variables_in_file(&texts.variables);
    Ok(variables_named(&texts.settings).into_iter().filter(|name| !in_file.contains_key(name)).collect())
}

/// How the client is told to pass on a variable. Its value is never printed.
fn reference(client: Client, name: &str) -> String {
    match client {
        Client::ClaudeDesktop => format!("PUT THE VALUE OF {name} HERE"),
        Client::ClaudeCode => format!("${{{name}}}"),
        Client::Cursor | Client::Vscode => format!("${{env:{name}}}"),
    }
}

/// A client starts its servers in any folder, and with its own PATH, so every path is absolute.
fn absolute(path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    let text = path.to_str().with_context(|| format!("{} is not UTF-8, so JSON cannot name it", path.display()))?;
    Ok(text.to_owned())
}
