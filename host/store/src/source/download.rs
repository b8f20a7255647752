//! A file over HTTPS.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use reqwest::Url;
use reqwest::redirect::Policy;
use toolbay_system::{client_for, is_secure, with_causes};

use super::Progress;
use super::naming::without_secrets;
use crate::error::{Error, Result};
use crate::unpack::{LARGEST_FILE, too_large};

/// How long a server may take to accept a connection, or to send more bytes.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;

pub(super) async fn get(url: &Url, progress: Progress<'_>) -> Result<Vec<u8>> {
    let shown = without_secrets(url.as_str());
    let failed = |error: reqwest::Error| {
        Error::Source(format!("cannot download {shown}: {}", with_causes(&error.without_url())))
    };
    let redirects = Policy::custom(|hop| {
        if is_secure(hop.url()) && hop.previous().len() < MAX_REDIRECTS {
            hop.follow()
        } else {
            hop.error("it redirects away from HTTPS, or too often")
        }
    });
    let builder = client_for(url).redirect(redirects).no_gzip().connect_timeout(TIMEOUT).read_timeout(TIMEOUT);
    let client = builder.build().map_err(failed)?;
    let response = client.get(url.clone()).send().await.map_err(failed)?;
    let response = response.error_for_status().map_err(failed)?;
    read_body(response.content_length(), response.bytes_stream(), progress).await
}

/// Collects a download, and stops as soon as it is too large. `total` is the size that the server announced.
pub(super) async fn read_body<E: std::error::Error + 'static>(
    total: Option<u64>,
    mut chunks: impl Stream<Item = std::result::Result<impl AsRef<[u8]>, E>> + Unpin,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    if total.is_some_and(|total| total > LARGEST_FILE) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk
            .map_err(|error| Error::Source(format!("the download broke off: {}; try again", with_causes(&error))))?;
        bytes.extend_from_slice(chunk.as_ref());
        progress(bytes.len() as u64, total);
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(too_large());
        }
    }
    Ok(bytes)
}
