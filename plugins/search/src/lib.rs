//! Searches the root's text files, and the web through a SearXNG server.
//!
//! `search` skips hidden files, links, binary files and files over 16 MiB. Letter case does not count, nor whether an
//! accent is composed.

mod files;
mod passed_over;
mod query;
mod web;

use toolbay_plugin::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The address of a SearXNG server that allows JSON. Without it, search_web is not offered.
    searxng_url: Option<String>,
}

struct Search {
    searxng_url: Option<String>,
}

/// Searches files and the web.
#[toolkit(name = "search", permissions(read = ["."], net = ["{config.searxng_url}"]))]
impl Search {
    fn new(config: Config) -> Self {
        Self { searxng_url: config.searxng_url.filter(|url| !url.is_empty()) }
    }

    /// Search the text files in the user's folder. Returns "path:line: text" for each match, best first.
    ///
    /// Args:
    ///     query: Words that a file must all hold, in any case.
    ///     limit: The most lines to return.
    #[tool(read_only, open_world = false)]
    fn search(
        &self,
        ctx: &Context,
        query: &str,
        #[arg(default = 50, min = 1, max = 1000)] limit: usize,
    ) -> Result<String> {
        files::search(ctx, query, limit)
    }

    /// Search the web. Returns each page's title, address and a snippet.
    ///
    /// Args:
    ///     query: What to look for.
    ///     limit: The most pages to return.
    #[tool(read_only, open_world, when = |search| search.searxng_url.is_some())]
    fn search_web(
        &self,
        ctx: &Context,
        query: &str,
        #[arg(default = 10, min = 1, max = 50)] limit: usize,
    ) -> Result<String> {
        let server = self.searxng_url.as_deref().context("`searxng_url` is not set")?;
        web::search(ctx, server, query, limit)
    }
}

export!(Search);
