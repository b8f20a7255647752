//! What differs between clients.

use crate::formats::Format;

/// An MCP client.
pub struct Client {
    /// As `connect` takes it.
    pub name: &'static str,
    pub(super) in_project: Option<&'static str>,
    /// Each starts with `~`, or with a word for a folder of settings.
    pub(super) for_all: &'static [&'static str],
    pub(super) format: Format,
    /// The key of its servers.
    pub(super) list: &'static str,
    /// Its names for the usual keys, where they differ.
    pub(super) keys: &'static [(&'static str, &'static str)],
    /// What else it needs in the entry of a program, as JSON.
    pub(super) also: &'static str,
    /// How it is told to pass on the variable `NAME`, unless it has a key for `passed`.
    pub(super) reference: &'static str,
    pub(super) switch: Switch,
}

/// How a server is switched off in a client's file.
pub(crate) enum Switch {
    Key(&'static str, bool),
    ExcludedList,
    /// Only by taking its entry out.
    None,
}

pub(super) const PLACEHOLDER: &str = "PUT THE VALUE OF NAME HERE";

const USUAL: Client = Client {
    name: "",
    in_project: None,
    for_all: &[],
    format: Format::Json,
    list: "mcpServers",
    keys: &[],
    also: "{}",
    reference: PLACEHOLDER,
    switch: Switch::None,
};
const STDIO: &str = r#"{"type": "stdio"}"#;
const NOT_ENABLED: Switch = Switch::Key("enabled", false);

/// All that are known.
pub const CLIENTS: [Client; 10] = [
    Client { name: "claude-desktop", for_all: &["SYSTEM/Claude/claude_desktop_config.json"], ..USUAL },
    Client {
        name: "claude-code",
        in_project: Some(".mcp.json"),
        for_all: &["~/.claude.json"],
        also: STDIO,
        reference: "${NAME}",
        ..USUAL
    },
    Client {
        name: "cursor",
        in_project: Some(".cursor/mcp.json"),
        for_all: &["~/.cursor/mcp.json"],
        also: STDIO,
        reference: "${env:NAME}",
        ..USUAL
    },
    Client {
        name: "vscode",
        in_project: Some(".vscode/mcp.json"),
        for_all: &["SYSTEM/Code/User/mcp.json"],
        list: "servers",
        also: STDIO,
        reference: "${env:NAME}",
        ..USUAL
    },
    Client {
        name: "codex",
        for_all: &["CODEX/config.toml"],
        format: Format::Toml,
        list: "mcp_servers",
        keys: &[
            ("headers", "http_headers"),
            ("passed", "env_vars"),
            ("disabledTools", "disabled_tools"),
            ("includeTools", "enabled_tools"),
        ],
        switch: NOT_ENABLED,
        ..USUAL
    },
    Client {
        name: "gemini",
        for_all: &["~/.gemini/settings.json"],
        keys: &[("disabledTools", "excludeTools")],
        reference: "${NAME}",
        switch: Switch::ExcludedList,
        ..USUAL
    },
    Client {
        name: "windsurf",
        for_all: &["~/.codeium/windsurf/mcp_config.json"],
        reference: "${env:NAME}",
        switch: Switch::Key("disabled", true),
        ..USUAL
    },
    Client { name: "zed", for_all: &["XDG/zed/settings.json"], list: "context_servers", switch: NOT_ENABLED, ..USUAL },
    Client {
        name: "opencode",
        for_all: &["~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc"],
        list: "mcp",
        keys: &[("env", "environment"), ("args", "command")],
        also: r#"{"type": "local"}"#,
        reference: "{env:NAME}",
        switch: NOT_ENABLED,
        ..USUAL
    },
    Client {
        name: "goose",
        for_all: &[if cfg!(windows) { "XDG/Block/goose/config/config.yaml" } else { "XDG/goose/config.yaml" }],
        format: Format::Yaml,
        list: "extensions",
        keys: &[
            ("command", "cmd"),
            ("env", "envs"),
            ("url", "uri"),
            ("passed", "env_keys"),
            ("includeTools", "available_tools"),
        ],
        also: r#"{"type": "stdio", "name": "toolbay", "description": "Toolbay", "enabled": true}"#,
        switch: NOT_ENABLED,
        ..USUAL
    },
];
