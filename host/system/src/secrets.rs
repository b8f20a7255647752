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

/// Whether any word of a name speaks of a secret, as in `API_KEY_PROD` or `DB_PW`.
pub fn has_a_secret_word(name: &str) -> bool {
    const WORDS: [&str; 10] = ["key", "auth", "credential", "pat", "pass", "pin", "pw", "pwd", "sk", "dsn"];
    name.to_lowercase().split(['_', '-']).any(|word| WORDS.contains(&word) || looks_secret(word))
}

/// Whether a text has the form of a token.
pub fn looks_random(text: &str) -> bool {
    let is_of_a_token = |c: char| c.is_ascii_alphanumeric() || "-_.=+".contains(c);
    let is_mixed = |part: &str| part.contains(|c: char| c.is_ascii_digit()) && part.contains(char::is_alphabetic);
    text.chars().all(is_of_a_token) && text.split(['-', '_', '.']).any(|part| part.len() >= 12 && is_mixed(part))
}

/// Whether one `name=value` of a URL's query is known to hold no secret.
pub fn is_harmless_in_a_query(pair: &str) -> bool {
    const NAMES: [&str; 14] = [
        "v",
        "version",
        "ref",
        "rev",
        "tag",
        "branch",
        "raw",
        "download",
        "format",
        "platform",
        "channel",
        "region",
        "sslmode",
        "transport",
    ];
    !pair.contains(';') && NAMES.contains(&pair.split('=').next().unwrap_or_default().to_lowercase().as_str())
}
