//! Signing keys and signatures, in minisign's formats.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minisign::{KeyPair, PublicKey, SecretKey, SecretKeyBox, SignatureBox};

use crate::error::{Error, Result, io};
use crate::files;

/// The length of a public key in base64.
const PUBLIC_KEY_LENGTH: usize = 56;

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
        if file == public_file || file.exists() {
            return Err(taken(file));
        }
        if public_file.exists() {
            return Err(taken(&public_file));
        }
        let pair = match &password {
            Some(password) => KeyPair::generate_encrypted_keypair(Some(password.clone())),
            None => KeyPair::generate_unencrypted_keypair(),
        };
        let KeyPair { pk, sk } = pair.map_err(invalid)?;
        files::create_private(file, &sk.to_box(None).map_err(invalid)?.to_bytes())?;
        fs::write(&public_file, pk.to_box().map_err(invalid)?.to_bytes()).map_err(io("write", &public_file))?;
        Self::open(file, || password)
    }

    /// Reads a key of Toolbay's or of minisign's. `password` is asked for only if it has one.
    pub fn open(file: &Path, password: impl FnOnce() -> Option<String>) -> Result<Self> {
        let text = read_key_file(file)?;
        let secret = match parse_unencrypted(&text) {
            Some(secret) => secret,
            None => decrypt(file, text, password())?,
        };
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

/// minisign leaves the checksum of a key without a password blank, which `SecretKeyBox` refuses.
fn parse_unencrypted(text: &str) -> Option<SecretKey> {
    let encoded = text.lines().nth(1)?;
    let bytes = STANDARD.decode(encoded.trim()).ok()?;
    let key = SecretKey::from_bytes(&bytes).ok()?;
    if key.is_encrypted() { None } else { Some(key) }
}

fn decrypt(file: &Path, text: String, password: Option<String>) -> Result<SecretKey> {
    let file = file.display();
    if password.is_none() {
        return Err(Error::Invalid(format!("{file} needs a password, or is no secret key; set TOOLBAY_KEY_PASSWORD")));
    }
    SecretKeyBox::from(text)
        .into_secret_key(password)
        .map_err(|error| Error::Invalid(format!("cannot open the key {file}: {error}")))
}

fn taken(file: &Path) -> Error {
    Error::Unfit(format!(
        "{} is taken, and a key is never replaced; name another file, such as new.key",
        file.display()
    ))
}

fn invalid(error: minisign::PError) -> Error {
    Error::Invalid(format!("the key cannot be used: {error}"))
}

fn read_key_file(file: &Path) -> Result<String> {
    // `read_text` gives an empty text for a missing file.
    file.metadata().map_err(io("read the key", file))?;
    Ok(toolbay_root::read_text(file)?)
}

/// A public key, given as itself or as its file.
pub(crate) fn public_key(given: &str) -> Result<String> {
    let text = if Path::new(given).is_file() { read_key_file(given.as_ref())? } else { given.to_owned() };
    let last_line = text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    if last_line.len() == PUBLIC_KEY_LENGTH
        && let Ok(key) = PublicKey::from_base64(last_line)
    {
        return Ok(key.to_base64());
    }
    Err(Error::Invalid("--signer takes a minisign public key, which starts with RW, or its .pub file".to_owned()))
}

/// Whether `signature` is that of the public key `signer` over `bytes`.
pub(crate) fn verify(signer: &str, signature: &str, bytes: &[u8]) -> bool {
    let Ok(key) = PublicKey::from_base64(signer) else { return false };
    // Signers are compared as text, so a key may have only one spelling.
    if key.to_base64() != signer {
        return false;
    }
    let Ok(signature) = SignatureBox::from_string(signature) else { return false };
    let quiet = true;
    let print_content = false;
    let allow_legacy = false;
    minisign::verify(&key, &signature, Cursor::new(bytes), quiet, print_content, allow_legacy).is_ok()
}
