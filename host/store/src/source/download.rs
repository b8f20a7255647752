//! A file over HTTPS.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use super::{Progress, is_loopback, is_safe};
use crate::error::{Error, Result, with_cause};
use crate::unpack::{LARGEST_FILE, too_large};

pub(super) const SILENCE: Duration = Duration::from_secs(60);

pub(super) async fn get(url: &Url, progress: Progress<'_>) -> Result<Vec<u8>> {
    let failed =
        |error: reqwest::Error| Error::Source(format!("cannot download {url}: {}", with_cause(&error.without_url())));
    let redirects = Policy::custom(|hop| match is_safe(hop.url()) && hop.previous().len() < 10 {
        true => hop.follow(),
        false => hop.error("it redirects away from HTTPS, or too often"),
    });
    let client = Client::builder()
        .redirect(redirects)
        .no_gzip()
        .connect_timeout(SILENCE)
        .read_timeout(SILENCE)
        .user_agent("toolbay");
    let client = if is_loopback(url) { client.no_proxy() } else { client }.build().map_err(failed)?;
    let response =
        client.get(url.clone()).send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    gather(response.content_length(), response.bytes_stream(), progress).await
}

pub(super) async fn gather<E: std::error::Error + 'static>(
    total: Option<u64>,
    mut chunks: impl Stream<Item = std::result::Result<impl AsRef<[u8]>, E>> + Unpin,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while total.unwrap_or(0).max(bytes.len() as u64) <= LARGEST_FILE {
        let Some(chunk) = chunks.next().await else { return Ok(bytes) };
        bytes.extend_from_slice(
            chunk
                .map_err(|error| Error::Source(format!("the download broke off: {}; try again", with_cause(&error))))?
                .as_ref(),
        );
        progress(bytes.len() as u64, total);
    }
    Err(too_large())
}
