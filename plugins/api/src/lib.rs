//! Reads from and posts to one JSON API, through the host's HTTP service.
//!
//! Text is read in its declared charset. An image or a sound comes back as such, and other binary data as a note of its
//! type and size. Headers that lead on, such as `Link` and `X-Total-Count`, are added to the result.

mod endpoint;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::RawValue;
use toolbay_plugin::http::{Request, Response};
use toolbay_plugin::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// Every endpoint is under this URL.
    base_url: String,
    /// Seconds to wait for each response.
    #[serde(default = "default_timeout")]
    #[schemars(range(min = 0.001, max = 86400))]
    timeout: f64,
    /// Sent with every request.
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

fn default_timeout() -> f64 {
    30.0
}

struct Api {
    config: Config,
}

/// Talks to one JSON API.
#[toolkit(name = "api", permissions(net = ["{config.base_url}"]))]
impl Api {
    fn new(config: Config) -> Result<Self> {
        let url = &config.base_url;
        ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "`base_url` must start with http:// or https://"
        );
        ensure!(!url.contains(['?', '#']), "`base_url` cannot hold `?` or `#`; put a key in `headers`");
        Ok(Self { config })
    }

    /// Read one resource from the API.
    ///
    /// Args:
    ///     endpoint: A path under the base URL, with any query, such as "/orders?page=2".
    #[tool(read_only, open_world)]
    fn fetch_data(&self, ctx: &Context, endpoint: &str) -> Result<ToolResult> {
        Ok(self.to_result(&self.request(ctx, "GET", endpoint)?.send()?, endpoint))
    }

    // A second method with the same tool name is its async twin, which serves async callers.
    #[tool(name = "fetch_data")]
    async fn afetch_data(&self, ctx: &Context, endpoint: &str) -> Result<ToolResult> {
        Ok(self.to_result(&self.request(ctx, "GET", endpoint)?.send_async().await?, endpoint))
    }

    /// Send JSON to the API.
    ///
    /// Args:
    ///     endpoint: A path under the base URL, such as "/orders".
    ///     data: The request's body.
    #[tool(read_only = false, open_world)]
    fn post_data(&self, ctx: &Context, endpoint: &str, data: Body) -> Result<ToolResult> {
        Ok(self.to_result(&self.post(ctx, endpoint, &data)?.send()?, endpoint))
    }

    #[tool(name = "post_data")]
    async fn apost_data(&self, ctx: &Context, endpoint: &str, data: Body) -> Result<ToolResult> {
        Ok(self.to_result(&self.post(ctx, endpoint, &data)?.send_async().await?, endpoint))
    }

    fn to_result(&self, response: &Response, asked: &str) -> ToolResult {
        response.to_result(|link| endpoint::describe(link, &self.config.base_url, asked))
    }

    fn post(&self, ctx: &Context, endpoint: &str, data: &Body) -> Result<Request> {
        Ok(self.request(ctx, "POST", endpoint)?.header("content-type", "application/json").body(data.0.get()))
    }

    fn request(&self, ctx: &Context, method: &str, endpoint: &str) -> Result<Request> {
        ensure!(!names_a_host(endpoint), "`endpoint` is a path under the base URL, such as \"/orders/7\", not a URL");
        let Config { base_url, timeout, headers } = &self.config;
        let url = format!("{}/{}", base_url.trim_end_matches('/'), endpoint.trim_start_matches('/'));
        let mut request = ctx
            .http(method, url)
            // The host then refuses `..` and redirects that lead elsewhere.
            .within(base_url)
            .timeout(Duration::from_secs_f64(*timeout))
            .header("accept", "application/json, */*;q=0.5");
        for (name, value) in headers {
            request = request.header(name, value);
        }
        Ok(request)
    }
}

/// Whether `endpoint` starts as `https://host` or `//host` does.
fn names_a_host(endpoint: &str) -> bool {
    let first_segment = endpoint.split(['/', '?']).next().unwrap_or_default();
    let has_scheme = first_segment.ends_with(':') && endpoint.contains("://");
    has_scheme || endpoint.starts_with("//")
}

// Declared as an object or a list, so that the host decodes one that a model sent as a string. It stays
// text, as a `Value` could round its numbers.
#[derive(Deserialize, JsonSchema)]
struct Body(#[schemars(with = "Value", extend("type" = ["object", "array"], "items" = {}))] Box<RawValue>);

export!(Api);
