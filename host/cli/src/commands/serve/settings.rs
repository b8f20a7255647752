//! `[serve]`, as the HTTP server's options.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use toolbay::internal::{Texts, expand, raw_section, variables_in_file};
use toolbay::{Catalog, Host};
use toolbay_mcp::{Access, HttpOptions};
use toolbay_schema::suggest::hint;

use crate::Usage;

const TOKEN_VARIABLE: &str = "TOOLBAY_TOKEN";

/// The `[serve]` table of the settings, once it is checked against its schema.
fn serve_table(host: &Host) -> Result<Value> {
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

pub fn http_options(host: &Host) -> Result<HttpOptions> {
    let table = serve_table(host)?;
    let wrong = |key: &str, example: &str| Usage(format!("`{key}` under [serve] takes a value such as \"{example}\""));
    let count = |key: &str| table[key].as_u64().map(|count| count as usize);
    let names =
        |key: &str| table[key].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect();

    let mut options = HttpOptions::default();
    options.allowed_hosts = names("allowed_hosts");
    options.allowed_origins = names("allowed_origins");
    options.max_connections = count("max_connections").unwrap_or(options.max_connections);
    options.max_calls = count("max_calls").unwrap_or(options.max_calls);
    options.max_sessions = count("max_sessions").unwrap_or(options.max_sessions);
    if let Some(bytes) = count("max_body") {
        options.max_body = bytes;
    } else if let Some(text) = table["max_body"].as_str() {
        let size: bytesize::ByteSize = text.parse().map_err(|_| wrong("max_body", "4MiB"))?;
        options.max_body = size.as_u64() as usize;
    }
    if let Some(seconds) = table["drain"].as_u64() {
        options.drain = Duration::from_secs(seconds);
    } else if let Some(text) = table["drain"].as_str() {
        options.drain = humantime::parse_duration(text).map_err(|_| wrong("drain", "30s"))?;
    }
    let access = access_in(table)?;
    // That is the name by which clients reach it.
    let own_name = access.oauth.as_ref().and_then(|oauth| oauth.resource().split('/').nth(2));
    options.allowed_hosts.extend(own_name.map(str::to_owned));
    let texts = Texts::read(host.root())?;
    if access.token.is_none() && variables_in_file(&texts.variables).contains_key(TOKEN_VARIABLE) {
        tracing::warn!("{TOKEN_VARIABLE} in .env has no effect, until [serve] has token = \"${{{TOKEN_VARIABLE}}}\"");
    }
    let current = Current { host: host.clone(), read_at: Weak::new(), access, warnings: Vec::new() };
    let current = Mutex::new(current);
    Ok(options.access_from(move || current.lock().refresh()))
}

fn access_in(table: Value) -> Result<Access> {
    let mut access: Access = serde_json::from_value(table)?;
    let token = access.token.or_else(|| std::env::var(TOKEN_VARIABLE).ok());
    access.token = token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
    access.check().map_err(|error| Usage(format!("under [serve], {error}")))?;
    Ok(access)
}

/// Who may call, as the settings have it now.
struct Current {
    host: Host,
    /// The catalog at the time that `access` was read. Each reload makes a new one.
    read_at: Weak<Catalog>,
    access: Access,
    /// Those of the last reading, so that the log has each once.
    warnings: Vec<String>,
}

impl Current {
    fn refresh(&mut self) -> Access {
        let catalog = Arc::downgrade(&self.host.catalog());
        if !catalog.ptr_eq(&self.read_at) {
            self.read_at = catalog;
            self.read_table();
        }
        self.without_withdrawn_tokens()
    }

    fn read_table(&mut self) {
        let warnings = match serve_table(&self.host).and_then(access_in) {
            Ok(now) => {
                self.access = now;
                self.entries_without_effect()
            }
            Err(error) => {
                vec![format!("the last good [serve] stays in force, without the tokens that are gone: {error:#}")]
            }
        };
        for warning in warnings.iter().filter(|warning| !self.warnings.contains(warning)) {
            tracing::warn!("{warning}");
        }
        self.warnings = warnings;
    }

    /// A misspelt name in `exclude` leaves the tool open to that client.
    fn entries_without_effect(&self) -> Vec<String> {
        let catalog = self.host.catalog();
        let mut warnings = Vec::new();
        for (name, client) in &self.access.clients {
            for entry in client.include.iter().flatten().chain(&client.exclude) {
                if Host::from(self.host.view().include([entry])).catalog().tools().is_empty() {
                    let hint = hint(entry, catalog.tools().iter().map(|tool| tool.name()));
                    warnings.push(format!("`{entry}` under [serve.clients.{name}] matches no tool; {hint}"));
                }
            }
        }
        warnings
    }

    /// Deleting a token from `.env` breaks its table, and a host keeps the last good settings. So the files
    /// themselves say which tokens are still there.
    fn without_withdrawn_tokens(&self) -> Access {
        let mut access = self.access.clone();
        if access.is_open() {
            return access;
        }
        let Ok(texts) = Texts::read(self.host.root()) else { return access };
        let Some(written) = raw_section(&texts.settings, "serve") else { return access };
        let is_still = |written: &Value, token: &str| match written {
            Value::String(text) => expand(&texts.variables, text).is_some_and(|now| now.trim() == token.trim()),
            other => other.to_string().as_str() == token,
        };
        access.clients.retain(|name, client| is_still(&written["clients"][name]["token"], &client.token));
        if !written["token"].is_null() && access.token.as_ref().is_some_and(|token| !is_still(&written["token"], token))
        {
            access.token = None;
        }
        if access.is_open() {
            // No client can send this one, so the server stays closed.
            access.token = Some(String::new());
        }
        access
    }
}
