//! The token of a login, which is renewed when it runs out.

use std::io;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use toolbay_root::login::{Login, LoginClient, Stored};
use toolbay_system::{client_for, with_causes};
use url::{Url, form_urlencoded};

const LONGEST_RENEWAL: Duration = Duration::from_secs(20);
const LARGEST_ANSWER: usize = 1 << 20;

/// The token to send, which is another than `refused`. `None` if the user must log in.
pub(super) async fn token(login: &Login, refused: Option<&str>) -> io::Result<Option<String>> {
    let stored = login.read()?;
    let is_due = stored.is_due();
    let Some(token) = stored.access_token else { return Ok(None) };
    if refused != Some(&token) && !is_due {
        return Ok(Some(token));
    }
    // If the call is cancelled meanwhile, the new refresh token must still be saved.
    let renewed = tokio::spawn(renew(login.clone(), token.clone())).await?;
    if refused.is_none() && !matches!(renewed, Ok(Some(_))) {
        // It may have some seconds left.
        return Ok(Some(token));
    }
    renewed
}

async fn renew(login: Login, old: String) -> io::Result<Option<String>> {
    let to_lock = login.clone();
    let _alone = tokio::task::spawn_blocking(move || to_lock.lock()).await??;
    let mut stored = login.read()?;
    if stored.access_token.as_ref() != Some(&old) {
        // Another process was first.
        return Ok(stored.access_token);
    }
    let (Some(client), Some(refresh_token)) = (&stored.client, &stored.refresh_token) else { return Ok(None) };
    let answer = ask_for_tokens(client, refresh_token).await;
    let answer = answer.map_err(|error| io::Error::other(with_causes(&*error)))?;
    if answer["access_token"].is_string() {
        stored.set_tokens(&answer);
    } else if answer["error"] == "invalid_grant" || answer["error"] == "invalid_client" {
        (stored.access_token, stored.refresh_token) = (None, None);
    } else {
        return Err(io::Error::other("the authorization server gives no new token just now"));
    }
    login.write(&stored)?;
    Ok(stored.access_token)
}

/// Keeps what the server asks for, for the next `toolbay login`.
pub(super) async fn note_challenge(login: &Login, challenge: String) -> io::Result<()> {
    let (login, challenge) = (login.clone(), Some(challenge));
    if login.read()?.challenge == challenge {
        return Ok(());
    }
    let note = move || {
        let _alone = login.lock()?;
        login.write(&Stored { challenge, ..login.read()? })
    };
    tokio::task::spawn_blocking(note).await?
}

async fn ask_for_tokens(
    client: &LoginClient,
    refresh_token: &str,
) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
    let url = Url::parse(&client.token_endpoint)?;
    let mut request = client_for(&url).timeout(LONGEST_RENEWAL).build()?.post(url);
    let mut fields = vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
    fields.extend(client.resource.as_deref().map(|resource| ("resource", resource)));
    match client.secret.as_deref() {
        Some(secret) if !client.sends_secret_in_body => {
            let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(&client.id), Some(encoded(secret)));
        }
        Some(secret) => fields.extend([("client_id", client.id.as_str()), ("client_secret", secret)]),
        None => fields.push(("client_id", &client.id)),
    }
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").header(ACCEPT, "application/json");
    let mut response = request.body(form).send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await?
        && body.len() < LARGEST_ANSWER
    {
        body.extend(chunk);
    }
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}
