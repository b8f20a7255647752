//! The agent that the flags and `[agent]` describe. A flag wins.

use anyhow::Result;
use serde_json::json;
use toolbay::Host;
use toolbay_agent::{Agent, Provider};

use crate::Usage;
use crate::cli::AgentArgs;

/// With its limit on loops.
pub fn agent(host: &Host, args: &AgentArgs) -> Result<(Agent, usize)> {
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 1}));
    let keys = json!({
        "model": text, "base_url": text, "api_key": text, "system": text, "temperature": {"type": "number", "minimum": 0},
        "max_tokens": count, "max_loops": count, "max_tool_calls": count,
    });
    let table =
        host.settings_section("agent", json!({"type": "object", "properties": keys, "additionalProperties": false}))?;
    let missing = || {
        Usage("name a model with --model PROVIDER:NAME, such as ollama:qwen3, or set `model` under [agent]".to_owned())
    };
    let model = args.model.as_deref().or(table["model"].as_str()).ok_or_else(missing)?;

    // The table's address and key belong to its provider: another must not be sent there, nor be given that key.
    let provider_of = |model: &str| model.split(':').next().map(str::to_owned);
    let applies = table["model"].as_str().is_none_or(|own| provider_of(own) == provider_of(model));
    let base_url = args.base_url.as_deref().or(table["base_url"].as_str().filter(|_| applies));
    let provider = match table["api_key"].as_str().filter(|_| applies && args.base_url.is_none()) {
        Some(key) => Provider::new(model, base_url, Some(key.to_owned())),
        None => Provider::from_env(model, base_url),
    };

    let max_loops = args.max_loops.or(table["max_loops"].as_u64()).unwrap_or(5) as usize;
    let mut agent = Agent::new(provider.map_err(|error| Usage(error.to_string()))?, host.clone()).max_loops(max_loops);
    agent = args.system.as_deref().or(table["system"].as_str()).into_iter().fold(agent, Agent::system);
    agent = args.temperature.or(table["temperature"].as_f64()).into_iter().fold(agent, Agent::temperature);
    agent = args.max_tokens.or(table["max_tokens"].as_u64()).into_iter().fold(agent, Agent::max_tokens);
    agent = args
        .max_tool_calls
        .or(table["max_tool_calls"].as_u64())
        .map(|count| count as usize)
        .into_iter()
        .fold(agent, Agent::max_tool_calls);
    Ok((agent, max_loops))
}
