//! Sends a request with the user's token.

use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, StatusCode};
use toolbay_abi::message::HttpRequest;
use toolbay_root::log::ToolkitLog;
use toolbay_root::login::Login;
use url::Url;

use super::clients::Clients;
use super::error::HttpError;
use super::tokens;

/// A request that has a token of its own keeps it.
pub(super) fn is_for(login: &Login, request: &HttpRequest) -> bool {
    let has_its_own = request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    !has_its_own && Url::parse(&request.url).is_ok_and(|url| url == login.url)
}

pub(super) async fn exchange(
    login: &Login,
    clients: &Clients,
    log: &ToolkitLog,
    request: HttpRequest,
    body: Vec<u8>,
) -> Result<Response, HttpError> {
    let send = |token: Option<&str>| {
        let mut request = request.clone();
        request.headers.extend(token.map(|token| ("authorization".to_owned(), format!("Bearer {token}"))));
        super::exchange::exchange(clients, log, request, body.clone())
    };
    let token = tokens::token(login, None).await?;
    let mut response = send(token.as_deref()).await?;
    if response.url().origin() != login.url.origin() {
        return Ok(response);
    }
    // The server has not run a request that it answers so.
    if response.status() == StatusCode::UNAUTHORIZED
        && token.is_some()
        && let Some(renewed) = tokens::token(login, token.as_deref()).await?
    {
        response = send(Some(&renewed)).await?;
    }
    if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status())
        && let Some(challenge) = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok())
    {
        tokens::note_challenge(login, challenge.to_owned()).await?;
    }
    Ok(response)
}
