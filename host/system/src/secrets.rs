//! Which names stand for secrets.

/// Whether a key's name says that its value is a secret.
pub fn looks_secret(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["password", "passwd", "passphrase", "secret", "token", "key", "authorization", "cookie", "credentials"];
    let plain = name.to_lowercase();
    plain != "key" && ENDINGS.iter().any(|ending| plain.ends_with(ending))
}

/// Whether a field that a person fills in is a secret, by its name or by a mark in its `schema`.
pub fn is_secret_field(name: &str, schema: &serde_json::Value) -> bool {
    let mut parts = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    let is_marked = schema["format"] == "password" || schema["writeOnly"] == true;
    is_marked || looks_secret(name) || parts.any(|part| is_secret_field(name, part))
}
