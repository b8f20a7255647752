//! `connect`: prints the settings with which an MCP client starts `toolbay serve`.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use crate::cli::{Client, HostArgs};
use crate::terminal::print;

pub fn run(host_args: &HostArgs, client: Client, output: &File) -> Result<()> {
    let mut args = vec!["--root".to_owned(), absolute(host_args.root()?.path())?];
    for folder in &host_args.plugins {
        args.extend(["--plugins".to_owned(), absolute(folder)?]);
    }
    args.push("serve".to_owned());
    let command = absolute(&std::env::current_exe()?)?;
    let settings = match client {
        Client::ClaudeDesktop => json!({"mcpServers": {"toolbay": {"command": command, "args": args}}}),
        Client::ClaudeCode | Client::Cursor => {
            json!({"mcpServers": {"toolbay": {"type": "stdio", "command": command, "args": args}}})
        }
        Client::Vscode => json!({"servers": {"toolbay": {"type": "stdio", "command": command, "args": args}}}),
    };
    let file = match client {
        Client::ClaudeDesktop => "claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude",
        Client::ClaudeCode => ".mcp.json in your project",
        Client::Cursor => ".cursor/mcp.json in your project, or ~/.cursor/mcp.json for all",
        Client::Vscode => ".vscode/mcp.json in your workspace",
    };
    eprintln!("Add this to {file}:");
    Ok(print(output, &format!("{settings:#}"))?)
}

/// A client starts its servers in any folder, and with its own PATH, so every path is absolute.
fn absolute(path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    let text = path.to_str().with_context(|| format!("{} is not UTF-8, so JSON cannot name it", path.display()))?;
    Ok(text.to_owned())
}
