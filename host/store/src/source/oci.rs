//! A package as an artifact in an OCI registry.

use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use toolbay_system::{is_loopback, with_causes};

use super::download::{TIMEOUT, read_body};
use super::login::{Purpose, log_in};
use super::{Fetched, Progress};
use crate::error::{Error, Result};

pub(super) const PACKAGE_MEDIA_TYPE: &str = "application/vnd.toolbay.package.v1.tar+gzip";

/// Downloads a package, which is pinned to its digest.
pub(super) async fn pull(source: &str, progress: Progress<'_>) -> Result<Fetched> {
    let Connection { client, reference, auth } = Connection::new(source, Purpose::Pull).await?;
    let (manifest, digest) = client.pull_image_manifest(&reference, &auth).await.map_err(failed(&reference))?;
    let Some(layer) = manifest.layers.iter().find(|layer| layer.media_type == PACKAGE_MEDIA_TYPE) else {
        return Err(Error::Invalid(format!("{source} holds no Toolbay package; publish one with `toolbay push`")));
    };
    // The stream checks the layer's digest at its end.
    let blob = client.pull_blob_stream(&reference, layer).await.map_err(failed(&reference))?;
    let bytes = read_body(layer.size.try_into().ok(), blob.stream, progress).await?;
    Ok(Fetched { bytes, pinned: Some(pin(&reference, &digest)) })
}

pub(super) fn pin(reference: &Reference, digest: &str) -> String {
    format!("oci://{}/{}@{digest}", reference.registry(), reference.repository())
}

/// All that a request about one artifact needs.
pub(super) struct Connection {
    pub(super) client: Client,
    pub(super) reference: Reference,
    pub(super) auth: RegistryAuth,
}

impl Connection {
    pub(super) async fn new(text: &str, purpose: Purpose) -> Result<Self> {
        let reference = parse_reference(text)
            .ok_or_else(|| Error::Source(format!("{text} is not oci://REGISTRY/NAME[:TAG], in lower case")))?;
        let registry = reference.registry();
        let is_local =
            format!("http://{registry}").parse().is_ok_and(|url: reqwest::Url| url.host_str().is_some_and(is_loopback));
        let protocol =
            if is_local { ClientProtocol::HttpsExcept(vec![registry.to_owned()]) } else { ClientProtocol::Https };
        let config = ClientConfig {
            protocol,
            // Registries disagree on the size of a chunk, and some take none.
            use_monolithic_push: true,
            read_timeout: Some(TIMEOUT),
            connect_timeout: Some(TIMEOUT),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config).map_err(failed(&reference))?;
        let auth = log_in(&reference, if is_local { "http" } else { "https" }, purpose).await?;
        Ok(Self { client, reference, auth })
    }
}

fn parse_reference(text: &str) -> Option<Reference> {
    let rest = text.strip_prefix("oci://")?;
    let reference: Reference = rest.parse().ok()?;
    // The parser fills in Docker Hub for a reference that names no registry.
    if rest.starts_with(reference.registry()) { Some(reference) } else { None }
}

/// For `map_err`: adds the reference, and what to try.
pub(super) fn failed(reference: &Reference) -> impl Fn(OciDistributionError) -> Error {
    move |error| {
        let registry = reference.registry();
        let fix = if needs_login(&error) {
            format!(
                "run `docker login {registry}`, or set TOOLBAY_REGISTRY={registry} with TOOLBAY_REGISTRY_USER and TOOLBAY_REGISTRY_PASSWORD"
            )
        } else {
            "check the registry, the name and the tag".to_owned()
        };
        Error::Source(format!("{reference}: {}; {fix}", with_causes(&error)))
    }
}

/// Whether the registry refused the credentials, or the lack of them.
pub(super) fn needs_login(error: &OciDistributionError) -> bool {
    let is_refusal = |status: u16| matches!(status, 401 | 403);
    match error {
        OciDistributionError::AuthenticationFailure(_) | OciDistributionError::UnauthorizedError { .. } => true,
        OciDistributionError::ServerError { code, .. } => is_refusal(*code),
        OciDistributionError::RequestError(error) => error.status().is_some_and(|status| is_refusal(status.as_u16())),
        OciDistributionError::RegistryError { envelope, .. } => {
            envelope.errors.iter().any(|error| matches!(error.code, OciErrorCode::Unauthorized | OciErrorCode::Denied))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_refusal_suggests_logging_in() {
        // Words and digits in a name or a digest say nothing about the failure.
        let url = || "http://localhost/v2/authentic/manifests/sha256:401403".to_owned();
        let with_status = |code| OciDistributionError::ServerError { code, url: url(), message: String::new() };
        let with_code = |code: &str| OciDistributionError::RegistryError {
            envelope: serde_json::from_value(json!({"errors": [{"code": code}]})).unwrap(),
            url: url(),
        };
        assert!(needs_login(&OciDistributionError::UnauthorizedError { url: url() }));
        assert!(needs_login(&with_status(401)));
        assert!(needs_login(&with_status(403)));
        assert!(needs_login(&with_code("DENIED")));
        assert!(!needs_login(&with_status(500)));
        assert!(!needs_login(&with_code("MANIFEST_UNKNOWN")));
    }
}
