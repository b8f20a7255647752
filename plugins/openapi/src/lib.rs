//! Offers the operations of an OpenAPI document as tools.
//!
//! | Module | Job |
//! |---|---|
//! | `document`, `yaml` | read the document, and follow its references |
//! | `operation` | works out the tool for one operation |
//! | `schemas` | makes a tool's schema stand by itself |
//! | `request` | turns a call's arguments into a request |
//! | `style` | writes one parameter in its style |
//!
//! A form is offered without the files that it does not require. Where schemas lead on to many others, a tool has the
//! nearest, and takes any value for the rest.

mod document;
mod operation;
mod request;
mod schemas;
mod style;
mod yaml;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;
use toolbay_plugin::bridge;
use toolbay_plugin::prelude::*;

use crate::document::Document;
use crate::operation::Operation;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The OpenAPI 3.0 or 3.1 document, in JSON or YAML: a path from the root, or a URL.
    spec: String,
    /// Every path of the document is under this URL. The document's own `servers` are not used.
    base_url: String,
    /// Sent with every request, and never shown to the model.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// The same for parameters of the query, such as a key.
    #[serde(default)]
    query: BTreeMap<String, String>,
}

struct OpenApi {
    config: Config,
    /// Each with the JSON of its tool's definition, which takes far less memory than the definition would.
    operations: Vec<(String, Arc<Operation>)>,
    /// Why each of the others is left out.
    left_out: Vec<String>,
}

/// Offers the operations of an OpenAPI document as tools.
#[toolkit(
    name = "openapi",
    permissions(read = ["{config.spec}"], net = ["{config.spec}", "{config.base_url}"]),
    tools_from = Self::tools
)]
impl OpenApi {
    fn new(root: &Path, config: Config) -> Result<Self> {
        let url = &config.base_url;
        ensure!(document::is_url(url), "`base_url` must start with http:// or https://");
        ensure!(!url.contains(['?', '#']), "`base_url` cannot hold `?` or `#`; put a key in `headers` or `query`");
        let document = Document::read(root, &config).context("cannot use `spec`")?;
        let (found, left_out) = operation::all(&document, &config);
        ensure!(!found.is_empty() || !left_out.is_empty(), "`spec` has no operations under `paths`");
        let mut operations = Vec::new();
        for (definition, operation) in found {
            operations.push((serde_json::to_string(&definition)?, Arc::new(operation)));
        }
        Ok(Self { config, operations, left_out })
    }

    fn tools(self: &Arc<Self>) -> Tools {
        let mut tools = self.left_out.iter().fold(Tools::new(), Tools::warning);
        for (definition, operation) in &self.operations {
            let definition = match serde_json::from_str(definition) {
                Ok(definition) => definition,
                Err(error) => {
                    tools = tools.warning(format!("{} is left out: {error}", operation.path));
                    continue;
                }
            };
            let (api, operation) = (Arc::clone(self), Arc::clone(operation));
            let run = move |ctx, arguments| Arc::clone(&api).call(Arc::clone(&operation), ctx, arguments);
            tools = tools.with(Tool::from_definition(definition).run_async(run).build());
        }
        tools
    }

    async fn call(
        self: Arc<Self>,
        operation: Arc<Operation>,
        ctx: Context,
        given: Box<RawValue>,
    ) -> Result<ToolResult> {
        ensure!(
            !bridge::would_round(given.get()),
            "a number in the arguments has more digits than can be sent exactly"
        );
        let mut request = request::build(&ctx, &self.config, &operation, &serde_json::from_str(given.get())?)?;
        // The host then refuses a redirect that leads elsewhere.
        request = request.within(&self.config.base_url).timeout(ctx.timeout().unwrap_or(Duration::from_secs(60)));
        let response = request.send_async().await?;
        Ok(response
            .to_result(|link| format!("{} (pass the values of its query as arguments)", self.without_keys(link))))
    }

    /// A link to the next page repeats the request's query.
    fn without_keys(&self, link: &str) -> String {
        let Some((path, query)) = link.split_once('?') else { return link.to_owned() };
        let is_set = |pair: &&str| self.config.query.contains_key(pair.split('=').next().unwrap_or_default());
        format!("{path}?{}", query.split('&').filter(|pair| !is_set(pair)).collect::<Vec<_>>().join("&"))
    }
}

export!(OpenApi);
