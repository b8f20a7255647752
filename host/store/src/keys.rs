//! Signing keys and signatures, in minisign's formats.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minisign::{KeyPair, PublicKey, SecretKey, SecretKeyBox, SignatureBox};

use crate::error::{Error, Result, io};
use crate::transaction::write_new;

/// An author's secret key.
pub struct SigningKey {
    secret: SecretKey,
    public: PublicKey,
}

impl SigningKey {
    /// Where a key is kept unless another file is named. No sandbox can be granted that folder.
    pub fn default_file() -> Result<PathBuf> {
        Ok(dirs::data_local_dir().ok_or(toolbay::Error::NoDataFolder)?.join("toolbay/keys/toolbay.key"))
    }

    /// Writes a new key to `file`, for this user alone, and its public key beside it as `.pub`. It replaces neither.
    pub fn generate(file: &Path, password: Option<String>) -> Result<Self> {
        let public_file = file.with_extension("pub");
        if let Some(taken) = [file, &public_file].into_iter().find(|path| path.exists() || file == public_file) {
            return Err(Error::Unfit(format!(
                "{} is taken, and a key is never replaced; name another file, such as new.key",
                taken.display()
            )));
        }
        let pair = password.clone().map_or_else(KeyPair::generate_unencrypted_keypair, |password| {
            KeyPair::generate_encrypted_keypair(Some(password))
        });
        let KeyPair { pk, sk } = pair.map_err(invalid)?;
        write_new(file, &sk.to_box(None).map_err(invalid)?.to_bytes())?;
        fs::write(&public_file, pk.to_box().map_err(invalid)?.to_bytes()).map_err(io("write", &public_file))?;
        Self::open(file, || password)
    }

    /// Reads a key of Toolbay's or of minisign's. `password` is asked for only if it has one.
    pub fn open(file: &Path, password: impl FnOnce() -> Option<String>) -> Result<Self> {
        let text = key_text(file)?;
        // minisign leaves the checksum of a key without a password blank, which the crate's own reader refuses.
        let bytes = text.lines().nth(1).and_then(|line| STANDARD.decode(line.trim()).ok());
        let plain = bytes.and_then(|bytes| SecretKey::from_bytes(&bytes).ok()).filter(|key| !key.is_encrypted());
        let secret = plain.ok_or(()).or_else(|()| {
            let password = password().ok_or_else(|| {
                Error::Invalid(format!(
                    "{} needs a password, or is no secret key; set TOOLBAY_KEY_PASSWORD",
                    file.display()
                ))
            })?;
            SecretKeyBox::from(text)
                .into_secret_key(Some(password))
                .map_err(|error| Error::Invalid(format!("cannot open the key {}: {error}", file.display())))
        })?;
        Ok(Self { public: PublicKey::from_secret_key(&secret).map_err(invalid)?, secret })
    }

    /// What users pass as `--signer`.
    pub fn public(&self) -> String {
        self.public.to_base64()
    }

    pub(crate) fn sign(&self, bytes: &[u8], comment: &str) -> Result<String> {
        Ok(minisign::sign(Some(&self.public), &self.secret, bytes, Some(comment), None).map_err(invalid)?.into_string())
    }
}

impl std::fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("SigningKey").field(&self.public()).finish()
    }
}

fn invalid(error: minisign::PError) -> Error {
    Error::Invalid(format!("the key cannot be used: {error}"))
}

fn key_text(file: &Path) -> Result<String> {
    file.metadata().map_err(io("read the key", file))?;
    Ok(toolbay::internal::read_text(file)?)
}

/// A public key, given as itself or as its file.
pub(crate) fn public_key(given: &str) -> Result<String> {
    let text = if Path::new(given).is_file() { key_text(given.as_ref())? } else { given.to_owned() };
    let key = text
        .lines()
        .map(str::trim)
        .rfind(|line| !line.is_empty())
        .filter(|line| line.len() == 56)
        .and_then(|line| PublicKey::from_base64(line).ok());
    key.map(|key| key.to_base64()).ok_or_else(|| {
        Error::Invalid("--signer takes a minisign public key, which starts with RW, or its .pub file".to_owned())
    })
}

pub(crate) fn verify(signer: &str, signature: &str, bytes: &[u8]) -> bool {
    let parts = PublicKey::from_base64(signer)
        .ok()
        .filter(|key| key.to_base64() == signer)
        .zip(SignatureBox::from_string(signature).ok());
    parts.is_some_and(|(key, signature)| {
        minisign::verify(&key, &signature, Cursor::new(bytes), true, false, false).is_ok()
    })
}
