//! A package as an artifact in an OCI registry.

use std::path::{Path, PathBuf};

use base64::Engine;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::Value;

use super::download::{SILENCE, gather};
use super::{Progress, block_on, is_loopback, read_file};
use crate::error::{Error, Result, io, with_cause};

const PACKAGE: &str = "application/vnd.toolbay.package.v1.tar+gzip";
const CONFIG: &str = "application/vnd.toolbay.manifest.v1+json";

/// Publishes a package at `oci://REGISTRY/NAME[:TAG]`, and returns a reference that is pinned to its
/// digest. Without a tag, it gets both its version and `latest`.
pub fn push(package: &Path, target: &str) -> Result<String> {
    let (bytes, scratch) =
        (read_file(package)?, tempfile::tempdir().map_err(io("make a folder in", &std::env::temp_dir()))?);
    let manifest = crate::unpack::unpack(&bytes, scratch.path())?.manifest;
    let has_tag = target.rsplit('/').next().is_some_and(|last| last.contains(':'));
    let targets = if has_tag {
        vec![target.to_owned()]
    } else {
        vec![format!("{target}:{}", manifest.version.replace('+', "_")), target.to_owned()]
    };
    let layer = [ImageLayer::new(bytes, PACKAGE.to_owned(), None)];
    block_on(async {
        let mut pinned = String::new();
        for target in targets {
            let (client, reference, auth) = connect(&target)?;
            let config = Config::new(serde_json::json!(manifest).to_string(), CONFIG.to_owned(), None);
            client.push(&reference, &layer, config, &auth, None).await.map_err(failed(&reference))?;
            pinned =
                pin(&reference, &client.fetch_manifest_digest(&reference, &auth).await.map_err(failed(&reference))?);
        }
        Ok(pinned)
    })
}

/// The package, and its pinned reference.
pub(super) async fn pull(source: &str, progress: Progress<'_>) -> Result<(Vec<u8>, String)> {
    let (client, reference, auth) = connect(source)?;
    let (manifest, digest) = client.pull_image_manifest(&reference, &auth).await.map_err(failed(&reference))?;
    let layer = manifest.layers.iter().find(|layer| layer.media_type == PACKAGE);
    let layer = layer
        .ok_or_else(|| Error::Invalid(format!("{source} holds no Toolbay package; publish one with `toolbay push`")))?;
    // The stream checks the layer's digest at its end.
    let blob = client.pull_blob_stream(&reference, layer).await.map_err(failed(&reference))?;
    Ok((gather(layer.size.try_into().ok(), blob.stream, progress).await?, pin(&reference, &digest)))
}

fn pin(reference: &Reference, digest: &str) -> String {
    format!("oci://{}/{}@{digest}", reference.registry(), reference.repository())
}

fn connect(text: &str) -> Result<(Client, Reference, RegistryAuth)> {
    let reference = text
        .strip_prefix("oci://")
        .and_then(|rest| rest.parse::<Reference>().ok().filter(|parsed| rest.starts_with(parsed.registry())));
    let reference =
        reference.ok_or_else(|| Error::Source(format!("{text} is not oci://REGISTRY/NAME[:TAG], in lower case")))?;
    let registry = reference.registry().to_owned();
    let is_local = format!("http://{registry}").parse().is_ok_and(|url| is_loopback(&url));
    let protocol = if is_local { ClientProtocol::HttpsExcept(vec![registry.clone()]) } else { ClientProtocol::Https };
    let client = Client::try_from(ClientConfig {
        protocol,
        read_timeout: Some(SILENCE),
        connect_timeout: Some(SILENCE),
        ..ClientConfig::default()
    });
    Ok((client.map_err(failed(&reference))?, reference, credentials(&registry).unwrap_or(RegistryAuth::Anonymous)))
}

/// Always for one named registry: a lock file may point anywhere.
fn credentials(registry: &str) -> Option<RegistryAuth> {
    let variable = |name| std::env::var(name).ok();
    if variable("TOOLBAY_REGISTRY").as_deref() == Some(registry) {
        return Some(RegistryAuth::Basic(variable("TOOLBAY_REGISTRY_USER")?, variable("TOOLBAY_REGISTRY_PASSWORD")?));
    }
    let folder = variable("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".docker")))?;
    let config: Value = serde_json::from_slice(&std::fs::read(folder.join("config.json")).ok()?).ok()?;
    let is_it =
        |key: &str| key.trim_start_matches("https://").trim_start_matches("index.").split('/').next() == Some(registry);
    let encoded = config["auths"].as_object()?.iter().find(|(key, _)| is_it(key))?.1["auth"].as_str()?;
    let pair = String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| RegistryAuth::Basic(user.to_owned(), password.to_owned()))
}

fn failed(reference: &Reference) -> impl Fn(OciDistributionError) -> Error {
    move |error| {
        let (cause, registry) = (with_cause(&error), reference.registry());
        let fix = match ["401", "403", "authoriz", "authentic"]
            .iter()
            .any(|sign| cause.to_lowercase().replace(registry, "").contains(sign))
        {
            true => format!(
                "run `docker login {registry}`, or set TOOLBAY_REGISTRY={registry} with TOOLBAY_REGISTRY_USER and TOOLBAY_REGISTRY_PASSWORD"
            ),
            false => "check the registry, the name and the tag".to_owned(),
        };
        Error::Source(format!("{reference}: {cause}; {fix}"))
    }
}
