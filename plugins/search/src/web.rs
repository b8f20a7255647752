//! Search through SearXNG's JSON API.

use toolbay_plugin::prelude::*;

#[derive(Deserialize)]
struct Found {
    results: Vec<Page>,
}

#[derive(Deserialize)]
struct Page {
    title: Option<String>,
    url: Option<String>,
    content: Option<String>,
}

impl Page {
    /// The parts that it has, one a line.
    fn into_text(self) -> String {
        let lines: Vec<_> = [self.title, self.url, self.content].into_iter().flatten().collect();
        lines.join("\n")
    }
}

pub fn search(ctx: &Context, server: &str, query: &str, limit: usize) -> Result<String> {
    ensure!(!query.trim().is_empty(), "`query` is empty; say what to look for");
    let url = format!("{}/search", server.trim_end_matches('/').trim_end_matches("/search"));
    let response = ctx.http("GET", url).query("q", query).query("format", "json").send()?;
    ensure!(response.status() != 403, "SearXNG refused the search; add `json` to `search.formats` in its settings.yml");
    let found: Found = response.error_for_status()?.json().context("`searxng_url` does not answer as SearXNG does")?;
    let pages: Vec<_> = found.results.into_iter().take(limit).map(Page::into_text).collect();
    if pages.is_empty() {
        return Ok(format!("Nothing was found for \"{query}\"."));
    }
    Ok(pages.join("\n\n"))
}
