//! The agent that the flags and `[agent]` describe. A flag wins.

use anyhow::Result;
use serde_json::{Value, json};
use toolbay::Host;
use toolbay_agent::{Agent, Provider};

use crate::Usage;
use crate::cli::AgentArgs;

const DEFAULT_MAX_LOOPS: u64 = 25;

pub struct Configured {
    pub agent: Agent,
    /// The agent's limit, which the dashboard shows.
    pub max_loops: usize,
}

pub fn configure(host: &Host, args: &AgentArgs) -> Result<Configured> {
    let table = agent_table(host)?;
    let max_loops = args.max_loops.or(table["max_loops"].as_u64()).unwrap_or(DEFAULT_MAX_LOOPS) as usize;
    let mut provider = provider(args, &table)?;
    if let Some(tokens) = args.context_size.or(table["context_size"].as_u64()) {
        provider = provider.context_size(tokens);
    }
    let mut agent = Agent::new(provider, host.clone()).max_loops(max_loops);
    if let Some(prompt) = args.system.as_deref().or(table["system"].as_str()) {
        agent = agent.system(prompt);
    }
    if let Some(temperature) = args.temperature.or(table["temperature"].as_f64()) {
        agent = agent.temperature(temperature);
    }
    if let Some(tokens) = args.max_tokens.or(table["max_tokens"].as_u64()) {
        agent = agent.max_tokens(tokens);
    }
    if let Some(calls) = args.max_tool_calls.or(table["max_tool_calls"].as_u64()) {
        agent = agent.max_tool_calls(calls as usize);
    }
    Ok(Configured { agent, max_loops })
}

/// The `[agent]` table of the settings, once it is checked against its schema.
fn agent_table(host: &Host) -> Result<Value> {
    let text = json!({"type": "string"});
    let count = json!({"type": "integer", "minimum": 1});
    let schema = json!({
        "type": "object",
        "properties": {
            "model": text,
            "base_url": text,
            "api_key": text,
            "system": text,
            "temperature": {"type": "number", "minimum": 0},
            "max_tokens": count,
            "context_size": count,
            "max_loops": count,
            "max_tool_calls": count,
        },
        "additionalProperties": false,
    });
    Ok(host.settings_section("agent", schema)?)
}

fn provider(args: &AgentArgs, table: &Value) -> Result<Provider, Usage> {
    let table_model = table["model"].as_str();
    let model = args.model.as_deref().or(table_model).ok_or_else(|| {
        Usage("name a model with --model PROVIDER:NAME, such as ollama:qwen3, or set `model` under [agent]".to_owned())
    })?;

    // The table's address and key belong to the table's provider. Another provider's requests do not go to that
    // address, and the key goes neither to another provider nor to an address from the command line.
    let is_table_provider = table_model.is_none_or(|table_model| provider_name(table_model) == provider_name(model));
    let mut base_url = args.base_url.as_deref();
    let mut api_key = None;
    if is_table_provider && base_url.is_none() {
        base_url = table["base_url"].as_str();
        api_key = table["api_key"].as_str();
    }
    let named = args
        .api_key_env
        .as_ref()
        .map(|name| std::env::var(name).map_err(|_| Usage(format!("--api-key-env names {name}, which is not set"))));
    let provider = match named.transpose()?.as_deref().or(api_key) {
        Some(key) => Provider::new(model, base_url, Some(key.to_owned())),
        None => Provider::from_env(model, base_url),
    };
    provider.map_err(|error| Usage(error.to_string()))
}

/// The first part of `PROVIDER:NAME`. OpenAI's two formats share an address and a key.
fn provider_name(model: &str) -> &str {
    model.split_once(':').map_or(model, |(provider, _)| provider).trim_end_matches("-responses")
}
