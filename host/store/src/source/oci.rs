//! A package as an artifact in an OCI registry.

use std::path::{Path, PathBuf};

use base64::Engine;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::Value;

use super::download::{TIMEOUT, read_body};
use super::{Fetched, Progress, block_on, is_loopback, read_file};
use crate::error::{Error, Result, with_cause};
use crate::files;
use crate::unpack::unpack;

const PACKAGE_MEDIA_TYPE: &str = "application/vnd.toolbay.package.v1.tar+gzip";
const CONFIG_MEDIA_TYPE: &str = "application/vnd.toolbay.manifest.v1+json";

/// Publishes a package at `oci://REGISTRY/NAME[:TAG]`, and returns a reference that is pinned to its
/// digest. Without a tag, it gets both its version and `latest`.
pub fn push(package: &Path, target: &str) -> Result<String> {
    let bytes = read_file(package)?;
    let scratch = files::temp_folder()?;
    let manifest = unpack(&bytes, scratch.path())?.manifest;
    let has_tag = target.rsplit('/').next().is_some_and(|last| last.contains(':'));
    let targets = if has_tag {
        vec![target.to_owned()]
    } else {
        // A tag cannot hold a `+`, and a reference without a tag means `latest`.
        vec![format!("{target}:{}", manifest.version.replace('+', "_")), target.to_owned()]
    };
    let layers = [ImageLayer::new(bytes, PACKAGE_MEDIA_TYPE.to_owned(), None)];
    block_on(async {
        let mut pinned = String::new();
        for target in targets {
            let Connection { client, reference, auth } = Connection::new(&target)?;
            let config = Config::new(serde_json::json!(manifest).to_string(), CONFIG_MEDIA_TYPE.to_owned(), None);
            client.push(&reference, &layers, config, &auth, None).await.map_err(failed(&reference))?;
            let digest = client.fetch_manifest_digest(&reference, &auth).await.map_err(failed(&reference))?;
            pinned = pin(&reference, &digest);
        }
        Ok(pinned)
    })
}

/// Downloads a package, which is pinned to its digest.
pub(super) async fn pull(source: &str, progress: Progress<'_>) -> Result<Fetched> {
    let Connection { client, reference, auth } = Connection::new(source)?;
    let (manifest, digest) = client.pull_image_manifest(&reference, &auth).await.map_err(failed(&reference))?;
    let Some(layer) = manifest.layers.iter().find(|layer| layer.media_type == PACKAGE_MEDIA_TYPE) else {
        return Err(Error::Invalid(format!("{source} holds no Toolbay package; publish one with `toolbay push`")));
    };
    // The stream checks the layer's digest at its end.
    let blob = client.pull_blob_stream(&reference, layer).await.map_err(failed(&reference))?;
    let bytes = read_body(layer.size.try_into().ok(), blob.stream, progress).await?;
    Ok(Fetched { bytes, pinned: Some(pin(&reference, &digest)) })
}

fn pin(reference: &Reference, digest: &str) -> String {
    format!("oci://{}/{}@{digest}", reference.registry(), reference.repository())
}

/// All that a request about one artifact needs.
struct Connection {
    client: Client,
    reference: Reference,
    auth: RegistryAuth,
}

impl Connection {
    fn new(text: &str) -> Result<Self> {
        let reference = parse_reference(text)
            .ok_or_else(|| Error::Source(format!("{text} is not oci://REGISTRY/NAME[:TAG], in lower case")))?;
        let registry = reference.registry();
        let is_local = format!("http://{registry}").parse().is_ok_and(|url| is_loopback(&url));
        let protocol =
            if is_local { ClientProtocol::HttpsExcept(vec![registry.to_owned()]) } else { ClientProtocol::Https };
        let config = ClientConfig {
            protocol,
            read_timeout: Some(TIMEOUT),
            connect_timeout: Some(TIMEOUT),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config).map_err(failed(&reference))?;
        let auth = credentials(registry).unwrap_or(RegistryAuth::Anonymous);
        Ok(Self { client, reference, auth })
    }
}

fn parse_reference(text: &str) -> Option<Reference> {
    let rest = text.strip_prefix("oci://")?;
    let reference: Reference = rest.parse().ok()?;
    // The parser fills in Docker Hub for a reference that names no registry.
    if rest.starts_with(reference.registry()) { Some(reference) } else { None }
}

/// Credentials go only to the registry that they are set for, since a lock file may name any registry.
fn credentials(registry: &str) -> Option<RegistryAuth> {
    if std::env::var("TOOLBAY_REGISTRY").is_ok_and(|named| named == registry) {
        let user = std::env::var("TOOLBAY_REGISTRY_USER").ok()?;
        let password = std::env::var("TOOLBAY_REGISTRY_PASSWORD").ok()?;
        return Some(RegistryAuth::Basic(user, password));
    }
    docker_credentials(registry)
}

/// What `docker login` has saved in Docker's `config.json`.
fn docker_credentials(registry: &str) -> Option<RegistryAuth> {
    let folder = match std::env::var("DOCKER_CONFIG") {
        Ok(folder) => PathBuf::from(folder),
        Err(_) => dirs::home_dir()?.join(".docker"),
    };
    let json = std::fs::read(folder.join("config.json")).ok()?;
    let config: Value = serde_json::from_slice(&json).ok()?;
    let (_, login) = config["auths"].as_object()?.iter().find(|(key, _)| registry_of(key) == Some(registry))?;
    let decoded = base64::engine::general_purpose::STANDARD.decode(login["auth"].as_str()?).ok()?;
    let (user, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
    Some(RegistryAuth::Basic(user.to_owned(), password.to_owned()))
}

/// A key of `auths` may be a URL: that of `docker.io` is `https://index.docker.io/v1/`.
fn registry_of(key: &str) -> Option<&str> {
    key.trim_start_matches("https://").trim_start_matches("index.").split('/').next()
}

/// For `map_err`: adds the reference, and what to try.
fn failed(reference: &Reference) -> impl Fn(OciDistributionError) -> Error {
    move |error| {
        let registry = reference.registry();
        let fix = if needs_login(&error) {
            format!(
                "run `docker login {registry}`, or set TOOLBAY_REGISTRY={registry} with TOOLBAY_REGISTRY_USER and TOOLBAY_REGISTRY_PASSWORD"
            )
        } else {
            "check the registry, the name and the tag".to_owned()
        };
        Error::Source(format!("{reference}: {}; {fix}", with_cause(&error)))
    }
}

/// Whether the registry refused the credentials, or the lack of them.
fn needs_login(error: &OciDistributionError) -> bool {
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
