//! `connect`.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use crate::cli::{Client, Place};
use crate::terminal::print;

pub fn run(place: &Place, client: Client, output: &File) -> Result<()> {
    // A client starts its servers anywhere, and with its own PATH, so every path is absolute.
    let text = |path: &Path| {
        let path = std::path::absolute(path)?;
        path.to_str()
            .map(str::to_owned)
            .with_context(|| format!("{} is not UTF-8, so JSON cannot name it", path.display()))
    };
    let mut args = vec!["--root".to_owned(), text(place.root()?.path())?];
    for folder in &place.plugins {
        args.extend(["--plugins".to_owned(), text(folder)?]);
    }
    args.push("serve".to_owned());
    let command = text(&std::env::current_exe()?)?;
    let (plain, typed) =
        (json!({"command": command, "args": args}), json!({"type": "stdio", "command": command, "args": args}));
    let (key, server, file) = match client {
        Client::ClaudeDesktop => (
            "mcpServers",
            plain,
            "claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude",
        ),
        Client::ClaudeCode => ("mcpServers", typed, ".mcp.json in your project"),
        Client::Cursor => ("mcpServers", typed, ".cursor/mcp.json in your project, or ~/.cursor/mcp.json for all"),
        Client::Vscode => ("servers", typed, ".vscode/mcp.json in your workspace"),
    };
    eprintln!("Add this to {file}:");
    Ok(print(output, &format!("{:#}", json!({ key: {"toolbay": server} })))?)
}
