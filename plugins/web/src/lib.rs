//! Reads web pages as Markdown, through the host's HTTP service.
//!
//! `html` takes a page through the steps: `parse` it, keep its `main_content`, and rewrite what Markdown has no form
//! for, in `marks`, `math` and `table`.

mod html;
mod main_content;
mod marks;
mod math;
mod parse;
mod table;

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use toolbay_plugin::http::Response;
use toolbay_plugin::page;
use toolbay_plugin::prelude::*;
use url::Url;

const KEPT_PAGES: usize = 4;
const SHOWN_OF_AN_ERROR: usize = 1000;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// All that it may reach. "*" is any public address; a private one must be named, as in "wiki.corp:8080".
    #[serde(default = "any_public_host")]
    hosts: Vec<String>,
}

fn any_public_host() -> Vec<String> {
    vec!["*".to_owned()]
}

#[derive(PartialEq)]
struct Asked {
    url: Url,
    all: bool,
}

struct Web {
    hosts: Vec<String>,
    /// The last texts, so that the parts of one fit together even if the page changes.
    recent: Mutex<VecDeque<(Asked, Arc<str>)>>,
}

/// Reads web pages as Markdown.
#[toolkit(name = "web", worker, permissions(net = ["{config.hosts}"]))]
impl Web {
    fn new(config: Config) -> Self {
        Self { hosts: config.hosts, recent: Mutex::default() }
    }

    /// Fetch a web page, and read its main content as Markdown. Plain text and JSON come as they are.
    ///
    /// Args:
    ///     url: Such as "https://example.com/docs".
    ///     offset: The character to start at, for the next part of a long page.
    ///     all: Keep menus, comments and all else around the main content.
    #[tool(read_only, open_world)]
    fn fetch_page(
        &self,
        ctx: &Context,
        url: &str,
        #[arg(default)] offset: usize,
        #[arg(default)] all: bool,
    ) -> Result<ToolResult> {
        let url = url.trim();
        let whole = if url.contains("://") { url.to_owned() } else { format!("https://{url}") };
        let url = Url::parse(&whole).with_context(|| format!("`{url}` is no URL"))?;
        let asked = Asked { url: url.clone(), all };
        let known = self.recent.lock().iter().find(|(known, _)| *known == asked).map(|(_, text)| Arc::clone(text));
        if let (1.., Some(text)) = (offset, known) {
            return Ok(ToolResult::text(page(&text, offset)?));
        }

        let accept = "text/markdown, text/html;q=0.9, text/*;q=0.8, application/json;q=0.8, */*;q=0.1";
        let response = ctx.http("GET", url.as_str()).hosts(&self.hosts).header("accept", accept).send()?;
        let status = response.status();
        let text = if is_html(&response) {
            html::to_markdown(&response, response.url().and_then(|last| last.parse().ok()).unwrap_or(url), all)?
        } else {
            let result = response.to_result(str::to_owned);
            if result.is_error || !matches!(result.content.first(), Some(Content::Text { .. })) {
                return Ok(result);
            }
            result.to_text()
        };
        ensure!(
            (200..300).contains(&status),
            "HTTP {status}: {}",
            &text[..text.floor_char_boundary(SHOWN_OF_AN_ERROR)]
        );

        let part = page(&text, offset)?;
        let mut recent = self.recent.lock();
        recent.retain(|(known, _)| *known != asked);
        recent.push_front((asked, text.into()));
        recent.truncate(KEPT_PAGES);
        Ok(ToolResult::text(part))
    }
}

fn is_html(response: &Response) -> bool {
    match response.header("content-type").map(str::to_lowercase) {
        Some(kind) => kind.starts_with("text/html") || kind.starts_with("application/xhtml"),
        None => response.bytes().trim_ascii_start().starts_with(b"<"),
    }
}

export!(Web);
