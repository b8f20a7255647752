//! Keeps the values of `${NAME}` out of logs, errors and `status`.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::runtime::lock;

/// A shorter value is no secret, and hiding each `1` or `on` would garble every message.
const SHORTEST: usize = 4;

/// Every value that the settings have used, each with what to show in its place. An old toolkit
/// may still hold an old value, so none is forgotten.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<Mutex<Vec<(String, String)>>>);

impl Secrets {
    pub(crate) fn add(&self, name: &str, value: &str) {
        let quoted = Value::from(value).to_string();
        let in_query: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        // A URL is shown again without its path, or with its host in lower case.
        let url = url::Url::parse(value).ok().filter(url::Url::has_host);
        let origin =
            url.map(|url| url.origin().ascii_serialization()).filter(|origin| origin != "null").unwrap_or_default();
        let forms = [
            value,
            value.trim().trim_end_matches('/'),
            &quoted[1..quoted.len() - 1],
            &in_query,
            &in_query.replace('+', "%20"),
            &origin,
        ];
        let mut known = lock(&self.0);
        // Output is also read line by line.
        for form in forms.into_iter().chain(value.lines().map(str::trim)).filter(|form| form.len() >= SHORTEST) {
            if !known.iter().any(|(value, _)| value == form) {
                known.push((form.to_owned(), format!("${{{name}}}")));
            }
        }
        // The longest first, as one may hold another.
        known.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    }

    pub(crate) fn hide(&self, text: &mut String) {
        for (value, name) in lock(&self.0).iter() {
            if text.contains(value) {
                *text = text.replace(value, name);
            }
        }
    }

    pub(crate) fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(object) => object.values_mut().for_each(|item| self.hide_in(item)),
            _ => {}
        }
    }

    pub(crate) fn hidden(&self, mut text: String) -> String {
        self.hide(&mut text);
        text
    }
}

/// Whether a key's name says that its value is a secret.
pub fn looks_secret(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["password", "passwd", "passphrase", "secret", "token", "key", "authorization", "cookie", "credentials"];
    let plain = name.to_lowercase();
    plain != "key" && ENDINGS.iter().any(|ending| plain.ends_with(ending))
}
