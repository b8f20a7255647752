//! Resources, prompts and completions: the host's JSON, as rmcp's types.

use rmcp::model::{
    CompleteRequestParams, CompleteResult, GetPromptRequestParams, GetPromptResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, PromptMessage, ReadResourceResult,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolbay::OfferError;

use crate::protocol::content::to_block;
use crate::protocol::revision::Revision;
use crate::state::ServerState;

/// One request.
pub(crate) struct Offers<'a> {
    pub(crate) server: &'a ServerState,
    pub(crate) context: RequestContext<RoleServer>,
}

impl Offers<'_> {
    pub(crate) async fn resources(&self) -> Result<ListResourcesResult, ErrorData> {
        let entries = self.in_turn(self.server.host().resources()).await.map_err(to_error)?;
        Ok(ListResourcesResult::with_all_items(valid_ones(entries, "resource")))
    }

    pub(crate) async fn templates(&self) -> Result<ListResourceTemplatesResult, ErrorData> {
        let entries = self.in_turn(self.server.host().resource_templates()).await.map_err(to_error)?;
        Ok(ListResourceTemplatesResult::with_all_items(valid_ones(entries, "resource template")))
    }

    pub(crate) async fn prompts(&self) -> Result<ListPromptsResult, ErrorData> {
        let entries = self.in_turn(self.server.host().prompts()).await.map_err(to_error)?;
        Ok(ListPromptsResult::with_all_items(valid_ones(entries, "prompt")))
    }

    pub(crate) async fn read(&self, uri: &str) -> Result<ReadResourceResult, ErrorData> {
        let mut read = self.in_turn(self.server.host().read_resource(uri)).await.map_err(|error| match error {
            OfferError::NotFound(text) => ErrorData::resource_not_found(text, Some(json!({"uri": uri}))),
            other => to_error(other),
        })?;
        let mut result = ReadResourceResult::new(parse(read["contents"].take())?);
        result.meta = parse(read["_meta"].take())?;
        Ok(result)
    }

    pub(crate) async fn get_prompt(&self, request: GetPromptRequestParams) -> Result<GetPromptResult, ErrorData> {
        let host = self.server.host();
        let getting = host.get_prompt(&request.name, request.arguments.unwrap_or_default());
        let mut prompt = self.in_turn(getting).await.map_err(to_error)?;
        let mut messages = Vec::new();
        for message in parse::<Vec<Value>>(prompt["messages"].take())? {
            let block = to_block(parse(message["content"].clone())?, Revision::of(&self.context))?;
            messages.push(PromptMessage::new(parse(message["role"].clone())?, block));
        }
        let mut result = GetPromptResult::new(messages);
        result.description = parse(prompt["description"].take())?;
        result.meta = parse(prompt["_meta"].take())?;
        Ok(result)
    }

    pub(crate) async fn complete(&self, request: CompleteRequestParams) -> Result<CompleteResult, ErrorData> {
        let mut answer = self.in_turn(self.server.host().complete(json!(request))).await.map_err(to_error)?;
        Ok(CompleteResult::new(parse(answer["completion"].take())?))
    }

    /// An answer may be as large as any result, so it takes a place among the running requests.
    async fn in_turn<T>(&self, work: impl Future<Output = Result<T, OfferError>>) -> Result<T, OfferError> {
        let in_turn = Box::pin(async {
            let _running = self.server.flow.start("").await;
            work.await
        });
        let cancelled = || Err(OfferError::Failed("The request was cancelled.".to_owned()));
        self.context.ct.run_until_cancelled(in_turn).await.unwrap_or_else(cancelled)
    }
}

fn to_error(error: OfferError) -> ErrorData {
    match error {
        OfferError::NotFound(text) | OfferError::Invalid(text) => ErrorData::invalid_params(text, None),
        other => ErrorData::internal_error(other.to_string(), None),
    }
}

fn parse<T: DeserializeOwned>(part: Value) -> Result<T, ErrorData> {
    serde_json::from_value(part)
        .map_err(|error| ErrorData::internal_error(format!("The toolkit's answer is not valid MCP: {error}"), None))
}

/// A bad entry costs only itself.
fn valid_ones<T: DeserializeOwned>(entries: Vec<Value>, kind: &str) -> Vec<T> {
    let mut valid = Vec::new();
    for entry in entries {
        match serde_json::from_value(entry) {
            Ok(entry) => valid.push(entry),
            Err(error) => tracing::warn!("a {kind} is left out, as it is not valid MCP: {error:?}"),
        }
    }
    valid
}
