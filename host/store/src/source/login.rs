//! The credentials for a registry: Toolbay's variables, or else whatever `docker login` has saved.

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use serde_json::Value;
use toolbay_system::{client_for, is_secure, with_causes};

use super::download::TIMEOUT;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Pull,
    Push,
}

/// Credentials go only to the registry that they are set for, since a lock file may name any registry.
pub(super) async fn log_in(reference: &Reference, scheme: &str, purpose: Purpose) -> Result<RegistryAuth> {
    let registry = reference.registry();
    let variable = |name| std::env::var(name).ok();
    if variable("TOOLBAY_REGISTRY").is_some_and(|named| named == registry) {
        let login = variable("TOOLBAY_REGISTRY_USER").zip(variable("TOOLBAY_REGISTRY_PASSWORD"));
        return Ok(login.map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user, password)));
    }
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(token)) => {
            exchange(&token, reference, scheme, purpose).await.map_err(|cause| {
                Error::Source(format!(
                    "{registry} did not take the saved login: {cause}; run `docker login {registry}`"
                ))
            })
        }
        // A public package needs no login, so none of these is an error yet.
        Err(CredentialRetrievalError::HelperCommunicationError | CredentialRetrievalError::MalformedHelperResponse) => {
            tracing::warn!("the credential helper that Docker's config.json names did not answer; is it on PATH?");
            Ok(RegistryAuth::Anonymous)
        }
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

/// An identity token is an OAuth refresh token, for which the registry's token service gives an access token.
async fn exchange(
    identity_token: &str,
    reference: &Reference,
    scheme: &str,
    purpose: Purpose,
) -> std::result::Result<RegistryAuth, String> {
    let failed = |error: reqwest::Error| with_causes(&error.without_url());
    let api =
        Url::parse(&format!("{scheme}://{}/v2/", reference.resolve_registry())).map_err(|error| error.to_string())?;
    let client = client_for(&api).timeout(TIMEOUT).build().map_err(failed)?;
    let greeting = client.get(api).send().await.map_err(failed)?;
    let Some(header) = greeting.headers().get(WWW_AUTHENTICATE) else { return Ok(RegistryAuth::Anonymous) };
    let challenges = http_auth::parse_challenges(header.to_str().unwrap_or_default()).unwrap_or_default();
    let bearer = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let parameter = |name: &str| {
        let (_, value) = bearer?.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.to_unescaped())
    };
    let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok()).filter(is_secure);
    let realm = realm.ok_or("it names no token service that is reached by HTTPS")?;

    let actions = match purpose {
        Purpose::Pull => "pull",
        Purpose::Push => "pull,push",
    };
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "refresh_token")
        .append_pair("refresh_token", identity_token)
        .append_pair("client_id", "toolbay")
        .append_pair("service", &parameter("service").unwrap_or_default())
        .append_pair("scope", &format!("repository:{}:{actions}", reference.repository()))
        .finish();
    let request = client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
    let response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    let answer: Value = serde_json::from_slice(&response.bytes().await.map_err(failed)?).unwrap_or_default();
    let token = answer["access_token"].as_str().or(answer["token"].as_str()).ok_or("its answer has no token")?;
    Ok(RegistryAuth::Bearer(token.to_owned()))
}
