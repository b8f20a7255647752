//! Lists and gets prompts, and completes their arguments. A toolkit's `prefix` goes before each name.

use serde_json::{Map, Value, json};
use toolbay_abi::message;
use toolbay_schema::suggest::{hint, shorten};

use super::request::{Lists, OfferError, Offers, Source};
use super::resources::first_of_each;

/// A prompt, and the toolkit that has it.
struct Found {
    source: Source,
    own_name: String,
    entry: Value,
}

impl Offers<'_> {
    pub(crate) async fn prompts(self) -> Result<Vec<Value>, OfferError> {
        Ok(first_of_each(self.prompts_by_source().await?.1.entries, "name"))
    }

    async fn prompts_by_source(self) -> Result<(Vec<Source>, Lists), OfferError> {
        let sources = self.sources(|toolkit| toolkit.prompts.as_ref(), None).await?;
        let mut lists = self.lists(&sources, message::PROMPTS_LIST, "prompts").await;
        for (source, list) in sources.iter().zip(&mut lists.entries) {
            for entry in list {
                if let Value::String(name) = &mut entry["name"] {
                    name.insert_str(0, &source.prefix);
                }
            }
        }
        Ok((sources, lists))
    }

    async fn find_prompt(self, name: &str) -> Result<Found, OfferError> {
        let (sources, lists) = self.prompts_by_source().await?;
        for (source, list) in sources.into_iter().zip(&lists.entries) {
            if let Some(entry) = list.iter().find(|entry| entry["name"] == name) {
                return Ok(Found { own_name: name[source.prefix.len()..].to_owned(), source, entry: entry.clone() });
            }
        }
        if let Some(failure) = lists.failure {
            return Err(failure);
        }
        let known = lists.entries.iter().flatten().filter_map(|entry| entry["name"].as_str());
        Err(OfferError::NotFound(format!("There is no prompt `{}`; {}", shorten(name, 80), hint(name, known))))
    }

    pub(crate) async fn get_prompt(self, name: &str, arguments: Map<String, Value>) -> Result<Value, OfferError> {
        let Found { source, own_name, entry } = self.find_prompt(name).await?;
        let required =
            entry["arguments"].as_array().into_iter().flatten().filter(|argument| argument["required"] == true);
        if let Some(missing) =
            required.filter_map(|argument| argument["name"].as_str()).find(|key| !arguments.contains_key(*key))
        {
            return Err(OfferError::Invalid(format!("The prompt `{name}` needs the argument `{missing}`.")));
        }
        let answer =
            self.request(&source, message::PROMPTS_GET, json!({"name": own_name, "arguments": arguments})).await?;
        answer.ok_or_else(|| {
            OfferError::Failed(format!("`{}` lists prompts, but does not know `prompts.get`.", source.name))
        })
    }

    /// `params` and the result are those of MCP's `completion/complete`.
    pub(crate) async fn complete(self, mut params: Value) -> Result<Value, OfferError> {
        let source = if let Some(name) = params["ref"]["name"].as_str() {
            let found = self.find_prompt(name).await?;
            params["ref"]["name"] = found.own_name.into();
            Some(found.source)
        } else if let Some(template) = params["ref"]["uri"].as_str() {
            self.owner_of_template(template).await?
        } else {
            return Err(OfferError::Invalid(
                "`ref` must have the `name` of a prompt, or the `uri` of a template.".to_owned(),
            ));
        };
        let mut answer = None;
        if let Some(source) = source {
            answer = self.request(&source, message::COMPLETE, params).await?;
        }
        Ok(answer.unwrap_or_else(|| json!({"completion": {"values": []}})))
    }
}
