//! Who may call the HTTP server, as `[serve]` has it now. A rule that is wrong or missing denies.
//!
//! While `[serve]` has a mistake, each client whose table has changed is denied. Removing the last scope of a running
//! server denies all.

use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toolbay::{Catalog, Host, Root};
use toolbay_mcp::Access;
use toolbay_root::lockfile::Texts;
use toolbay_root::settings::{expand, raw_section, variables_in_file};
use toolbay_root::token_file;
use toolbay_schema::suggest::hint;

use crate::Usage;

const TOKEN_VARIABLE: &str = "TOOLBAY_TOKEN";

/// The `[serve]` table of the settings, once it is checked against its schema.
pub fn serve_table(host: &Host) -> Result<Value> {
    let names = json!({"type": "array", "items": {"type": "string"}});
    let count = json!({"type": "integer", "minimum": 1});
    let text = json!({"type": "string", "minLength": 1});
    let client = json!({
        "type": "object",
        "properties": {"token": text, "include": names, "exclude": names, "max_calls": count},
        "required": ["token"],
        "additionalProperties": false,
    });
    let scopes = json!({"type": "object", "additionalProperties": names});
    let oauth = json!({
        "type": "object",
        "properties": {"issuer": text, "audience": text, "resource": text, "user_claim": text, "scopes": scopes, "default_scopes": names},
        "required": ["issuer", "audience"],
        "additionalProperties": false,
    });
    let schema = json!({
        "type": "object",
        "properties": {
            "token": text,
            "clients": {"type": "object", "additionalProperties": client},
            "oauth": oauth,
            "max_calls_per_client": count,
            "allowed_hosts": names,
            "allowed_origins": names,
            "max_connections": count,
            "max_calls": count,
            "max_sessions": count,
            "max_body": {"type": ["string", "integer"], "minimum": 1},
            "drain": {"type": ["string", "integer"], "minimum": 0},
        },
        "additionalProperties": false,
    });
    Ok(host.settings_section("serve", schema)?)
}

pub struct Callers {
    host: Host,
    /// The catalog at the time that `access` was read. Each reload makes a new one.
    read_at: Weak<Catalog>,
    /// The last that could be read.
    access: Access,
    /// The table that gave it, as it was written.
    written: Value,
    is_broken: bool,
    /// That of `.env`, as of the last time that the host accepted the files.
    token_in_file: Option<String>,
    /// For while the settings name no way in.
    made_token: Option<String>,
    /// Those of the last reading, so that the log has each once.
    warnings: Vec<String>,
}

impl Callers {
    pub fn new(host: &Host, no_token: bool) -> Result<Self> {
        let mut callers = Self {
            host: host.clone(),
            read_at: Weak::new(),
            access: Access::default(),
            written: Value::Null,
            is_broken: false,
            token_in_file: None,
            made_token: None,
            warnings: Vec::new(),
        };
        callers.read_table()?;
        if callers.access.is_open() && !no_token {
            callers.made_token = Some(made_token(host.root())?);
            tracing::info!("clients must send this root's token, which `toolbay connect` prints");
        }
        Ok(callers)
    }

    /// The name by which the clients of OAuth reach the server.
    pub fn own_name(&self) -> Option<String> {
        Some(self.access.oauth.as_ref()?.resource().split('/').nth(2)?.to_owned())
    }

    pub fn refresh(&mut self) -> Access {
        let catalog = self.host.catalog();
        let mut warnings = Vec::new();
        let is_new = !Arc::downgrade(&catalog).ptr_eq(&self.read_at);
        if is_new {
            self.read_at = Arc::downgrade(&catalog);
            self.is_broken = catalog.settings_fault().is_some();
            if let Err(error) = self.read_table() {
                self.is_broken = true;
                warnings.push(format!("the last good [serve] stays in force, without what has changed: {error:#}"));
            }
            self.deny_wrong_rules(&catalog, &mut warnings);
            for warning in warnings.iter().filter(|warning| !self.warnings.contains(warning)) {
                tracing::warn!("{warning}");
            }
            self.warnings = warnings;
        }
        if self.access.is_open() {
            let mut access = Access::default();
            access.token.clone_from(&self.made_token);
            if self.made_token.is_some() && self.is_broken && names_a_way_in(self.host.root()) {
                close(&mut access);
            }
            return access;
        }
        self.without_what_is_withdrawn()
    }

    fn read_table(&mut self) -> Result<()> {
        let table = serve_table(&self.host)?;
        let texts = Texts::read(self.host.root())?;
        let mut access: Access = serde_json::from_value(table.clone())?;
        // `.env` is read past the host, so it counts only while the host has accepted the files.
        let token = access.token.or_else(|| std::env::var(TOKEN_VARIABLE).ok());
        if token.is_some() {
            self.token_in_file = None;
        } else if !self.is_broken {
            self.token_in_file = variables_in_file(&texts.variables).remove(TOKEN_VARIABLE);
        }
        let token = token.or_else(|| self.token_in_file.clone());
        access.token = token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        access.check().map_err(|error| Usage(format!("under [serve], {error}")))?;
        if access.is_open() && table.get("clients").is_some() {
            close(&mut access);
        }
        let had_scopes = self.access.oauth.as_ref().is_some_and(|oauth| !oauth.scopes.is_empty());
        if let Some(oauth) = access.oauth.as_mut().filter(|oauth| oauth.scopes.is_empty())
            && (had_scopes || table["oauth"].get("scopes").is_some())
        {
            // With no scope at all, every token would have every tool.
            oauth.scopes.insert("none".to_owned(), Vec::new());
        }
        self.access = access;
        if !self.is_broken {
            self.written = raw_section(&texts.settings, "serve").unwrap_or_default();
        }
        Ok(())
    }

    /// A misspelt name in `exclude`, or one of a tool that has been renamed, would leave the tool open.
    fn deny_wrong_rules(&mut self, catalog: &Catalog, warnings: &mut Vec<String>) {
        for name in self.written["clients"].as_object().into_iter().flat_map(|clients| clients.keys()) {
            if !self.access.clients.contains_key(name) {
                let table = self.written["clients"][name].to_string();
                let needed = toolbay_system::variables_in(&table).collect::<Vec<_>>().join(", ");
                warnings.push(format!("the client `{name}` is denied, as one of these variables is not set: {needed}"));
            }
        }
        for (name, client) in &mut self.access.clients {
            let mut is_denied = false;
            for entry in client.include.iter().flatten().chain(&client.exclude) {
                if Host::from(self.host.view().include([entry])).catalog().tools().is_empty() {
                    let hint = hint(entry, catalog.tools().iter().map(|tool| tool.name()));
                    let effect = if client.exclude.contains(entry) { ", so that client has none" } else { "" };
                    is_denied |= !effect.is_empty();
                    warnings.push(format!("`{entry}` under [serve.clients.{name}] matches no tool{effect}; {hint}"));
                }
            }
            if is_denied {
                client.include = Some(Vec::new());
            } else if !client.exclude.is_empty() {
                // A tool that is renamed from now on stays out until these rules have been checked again.
                let view = self.host.view();
                let included =
                    Host::from(if let Some(tools) = &client.include { view.include(tools) } else { view }).catalog();
                let without_tools =
                    included.statuses().iter().filter(|status| status.tools.is_empty()).map(|it| it.name.clone());
                client.include =
                    Some(included.tools().iter().map(|tool| tool.name().to_owned()).chain(without_tools).collect());
            }
        }
    }

    /// A host keeps the last good settings, even if they were broken by taking a right away. So the files themselves
    /// say which tokens and rules are still there.
    fn without_what_is_withdrawn(&self) -> Access {
        let mut access = self.access.clone();
        let Ok(texts) = Texts::read(self.host.root()) else { return access };
        let written = serve_as_written(&texts.settings);
        let is_still = |written: &Value, token: &str| match written {
            Value::String(text) => expand(&texts.variables, text).is_some_and(|now| now.trim() == token.trim()),
            other => other.to_string().as_str() == token,
        };
        access.clients.retain(|name, client| is_still(&written["clients"][name]["token"], &client.token));
        if self.token_in_file.is_some() {
            access.token.take_if(|token| !is_still(&json!(format!("${{{TOKEN_VARIABLE}}}")), token));
        }
        if !written["token"].is_null() || !self.written["token"].is_null() {
            access.token.take_if(|token| !is_still(&written["token"], token));
        }
        if self.is_broken {
            access.clients.retain(|name, _| written["clients"][name] == self.written["clients"][name]);
            access.oauth.take_if(|_| written["oauth"] != self.written["oauth"]);
        }
        if access.is_open() {
            close(&mut access);
        }
        access
    }
}

/// If the settings are not TOML, each table that is not counts as missing.
fn serve_as_written(settings: &str) -> Value {
    if let Some(table) = raw_section(settings, "serve") {
        return table;
    }
    let mut tables: Vec<String> = Vec::new();
    for line in settings.split_inclusive('\n') {
        match tables.last_mut() {
            Some(table) if !line.trim_start().starts_with('[') => table.push_str(line),
            _ => tables.push(line.to_owned()),
        }
    }
    tables.retain(|table| raw_section(table, "serve").is_some_and(|serve| !serve.is_null()));
    raw_section(&tables.concat(), "serve").unwrap_or_default()
}

/// Whether the root's files have a token, a client or an issuer, any of which replaces the token that is made.
pub fn names_a_way_in(root: &Root) -> bool {
    let Ok(texts) = Texts::read(root) else { return false };
    let written = serve_as_written(&texts.settings);
    ["token", "clients", "oauth"].iter().any(|key| !written[key].is_null())
        || expand(&texts.variables, &format!("${{{TOKEN_VARIABLE}}}")).is_some_and(|token| !token.trim().is_empty())
}

fn close(access: &mut Access) {
    // No client can send this one.
    access.token = Some(String::new());
}

/// The root's own token, which is made the first time.
fn made_token(root: &Root) -> Result<String> {
    let file = token_file(root)?;
    if let Ok(token) = std::fs::read_to_string(&file) {
        return Ok(token);
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("cannot make a token: {error}"))?;
    let token = toolbay_system::sha256(&random);
    let saved = toolbay_system::replace_file(&file, token.as_bytes(), toolbay_system::Access::Private);
    saved.with_context(|| format!("cannot keep a token in {}; set {TOKEN_VARIABLE}", file.display()))?;
    Ok(token)
}
