//! Publishes a package to an OCI registry.
//!
//! It uploads in one piece, as some registries refuse chunks.

use std::path::Path;

use oci_client::client::{Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use serde_json::Value;

use super::login::Purpose;
use super::oci::{Connection, PACKAGE_MEDIA_TYPE, failed, needs_login, pin};
use super::{block_on, read_file};
use crate::error::{Error, Result};
use crate::unpack::unpack;
use crate::{files, version};

const CONFIG_MEDIA_TYPE: &str = "application/vnd.toolbay.manifest.v1+json";

/// What a tag holds.
struct Published {
    version: String,
    package_digest: String,
}

/// Publishes a package at `oci://REGISTRY/NAME[:TAG]`, and returns a reference that is pinned to its
/// digest. Without a tag, it gets both its version and `latest`, which never moves to an older version.
/// A version that is published with other bytes is not replaced.
pub fn push(package: &Path, target: &str) -> Result<String> {
    push_with_caution(package, target, |_| false)
}

/// The same. `go_on` decides whether to replace a version that is published with other bytes.
pub fn push_with_caution(package: &Path, target: &str, go_on: impl Fn(&str) -> bool) -> Result<String> {
    let bytes = read_file(package)?;
    let scratch = files::temp_folder()?;
    let manifest = unpack(&bytes, scratch.path())?.manifest;
    let ours = &manifest.version;
    let layers = [ImageLayer::new(bytes, PACKAGE_MEDIA_TYPE.to_owned(), None)];

    let has_tag = target.rsplit('/').next().is_some_and(|last| last.contains(':'));
    // A tag cannot hold a `+`.
    let by_default = [format!("{target}:{}", ours.replace('+', "_")), format!("{target}:latest")];
    let mut targets = Vec::new();
    let mut replaced = None;
    for target in if has_tag { vec![target.to_owned()] } else { by_default.to_vec() } {
        let there = block_on(published(&target))?;
        if let Some(Published { version: newer, .. }) = &there
            && target.ends_with(":latest")
            && version::is_older(ours, newer)
        {
            if has_tag {
                let fix = "push it without a tag, or under another";
                return Err(Error::Unfit(format!("`latest` is {newer}, and never moves back to {ours}; {fix}")));
            }
            tracing::warn!("`latest` stays at {newer}, which is newer than {ours}");
            continue;
        }
        // A tag such as `1` or `latest` is meant to move. One that names its version is not.
        if let Some(there) = there.filter(|there| there.package_digest != layers[0].sha256_digest())
            && (there.version == *ours || target.ends_with(&format!(":{}", there.version.replace('+', "_"))))
        {
            replaced.get_or_insert((target.clone(), there.version));
        }
        targets.push(target);
    }
    if let Some((target, version)) = replaced
        && !go_on(&format!("{target} holds version {version} already, with other bytes, which this replaces."))
    {
        return Err(Error::Declined("give the package a new version, or pass --replace".to_owned()));
    }

    block_on(async {
        let mut pinned = String::new();
        for target in targets {
            let Connection { client, reference, auth } = Connection::new(&target, Purpose::Push).await?;
            let config = Config::new(serde_json::json!(manifest).to_string(), CONFIG_MEDIA_TYPE.to_owned(), None);
            client.push(&reference, &layers, config, &auth, None).await.map_err(failed(&reference))?;
            let digest = client.fetch_manifest_digest(&reference, &auth).await.map_err(failed(&reference))?;
            pinned = pin(&reference, &digest);
        }
        Ok(pinned)
    })
}

/// `None` if the tag is free, or holds no package.
async fn published(target: &str) -> Result<Option<Published>> {
    let Connection { client, reference, auth } = Connection::new(target, Purpose::Pull).await?;
    let (manifest, _, config) = match client.pull_manifest_and_config(&reference, &auth).await {
        Ok(found) => found,
        // Some registries say of a repository that does not exist yet that it is forbidden.
        Err(error) if is_not_found(&error) || needs_login(&error) => return Ok(None),
        Err(error) => return Err(failed(&reference)(error)),
    };
    let config: Value = serde_json::from_str(&config).unwrap_or_default();
    let package = manifest.layers.into_iter().find(|layer| layer.media_type == PACKAGE_MEDIA_TYPE);
    let version = config["version"].as_str().unwrap_or_default().to_owned();
    Ok(package.map(|package| Published { version, package_digest: package.digest }))
}

fn is_not_found(error: &OciDistributionError) -> bool {
    match error {
        OciDistributionError::ImageManifestNotFoundError(_) | OciDistributionError::ServerError { code: 404, .. } => {
            true
        }
        OciDistributionError::RegistryError { envelope, .. } => envelope.errors.iter().any(|error| {
            matches!(error.code, OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound)
        }),
        _ => false,
    }
}
