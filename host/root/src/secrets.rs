//! Keeps the values of `${NAME}` out of logs, errors and `status`.

use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use serde_json::Value;
use toolbay_system::locks::RwLock;
use toolbay_system::{has_a_secret_word, is_secret_field, looks_random};

/// A shorter value is no secret, and hiding each `1` or `on` would garble every message.
const SHORTEST: usize = 4;

/// Every value that the settings have used. An old toolkit may still hold an old value, so none is forgotten.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    values: Vec<String>,
    /// What to show in place of each of the values.
    placeholders: Vec<String>,
    /// Each value, or part of one, that lets its holder in somewhere, with its variable.
    credentials: Vec<(String, String)>,
    /// Finds the values. Made when it is first needed.
    finder: std::sync::OnceLock<AhoCorasick>,
}

impl Secrets {
    /// `value` is then shown as `${name}`.
    pub fn add(&self, name: &str, value: &str) {
        let mut known = self.0.write();
        for credential in credentials_of(name, value) {
            let credential = (name.to_owned(), credential);
            if !known.credentials.contains(&credential) {
                known.credentials.push(credential);
            }
        }
        for form in forms_of(value) {
            if form.len() >= SHORTEST && !known.values.contains(&form) {
                known.values.push(form);
                known.placeholders.push(format!("${{{name}}}"));
                known.finder.take();
            }
        }
    }

    /// Adds the secrets in a toolkit's setting that no `${NAME}` has brought, such as those that the app gives it.
    pub fn add_setting(&self, key: &str, value: &Value, schema: &Value) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, field)| self.add_setting(key, field, &schema["properties"][key]));
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_setting(key, item, schema)),
            // The host converts such a text for the plugin.
            Value::String(text) if let Ok(object @ Value::Object(_)) = serde_json::from_str(text) => {
                self.add_setting(key, &object, schema);
            }
            Value::String(text) => {
                let password = url::Url::parse(text).ok().and_then(|url| url.password().map(str::to_owned));
                // Such as `primary_key = "customer_id"`, which a result must be able to say.
                let name = key.to_lowercase();
                let is_a_plain_key = name.ends_with("key")
                    && !["api", "secret", "private", "access"].iter().any(|word| name.contains(word))
                    && !looks_random(text);
                let is_secret = is_secret_field(if is_a_plain_key { "" } else { key }, schema);
                let secret = password.or_else(|| is_secret.then(|| text.clone()));
                if let Some(secret) = secret.filter(|secret| self.0.read().find_in(secret).is_empty()) {
                    self.add(key, &secret);
                }
            }
            _ => {}
        }
    }

    /// The credentials that a toolkit gets in `config`, if any. Its successes keep all other values as they are.
    pub fn credentials_in(&self, config: &serde_json::Map<String, Value>) -> Option<Self> {
        let text = Value::Object(config.clone()).to_string();
        let mut given = self.0.read().credentials.clone();
        given.retain(|(_, value)| forms_of(value).iter().any(|form| text.contains(form)));
        let own = Self::default();
        given.iter().for_each(|(name, value)| own.add(name, value));
        if given.is_empty() { None } else { Some(own) }
    }

    /// Puts its placeholder in the place of each value.
    pub fn hide(&self, text: &mut String) {
        let known = self.0.read();
        let found = known.find_in(text);
        if found.is_empty() {
            return;
        }
        let mut hidden = String::new();
        let mut copied_to = 0;
        for (place, index) in found {
            if copied_to < place.start {
                hidden.push_str(&text[copied_to..place.start]);
            }
            hidden.push_str(&known.placeholders[index]);
            copied_to = place.end;
        }
        hidden.push_str(&text[copied_to..]);
        *text = hidden;
    }

    /// The same for each text in `value`.
    pub fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.hide(text),
            Value::Array(items) => {
                for item in items {
                    self.hide_in(item);
                }
            }
            Value::Object(object) => {
                for item in object.values_mut() {
                    self.hide_in(item);
                }
            }
            _ => {}
        }
    }

    /// The same for a text that is passed on.
    pub fn hidden(&self, mut text: String) -> String {
        self.hide(&mut text);
        text
    }
}

impl Known {
    /// Each place that holds a value, in order, with that value's index. Two places may overlap, so that
    /// nothing of either value shows, but none is inside another.
    fn find_in(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        let mut found: Vec<(Range<usize>, usize)> = Vec::new();
        if self.values.is_empty() {
            return found;
        }
        let finder = self.finder.get_or_init(|| AhoCorasick::new(&self.values).expect("they are far below 2 GiB"));
        // These come in the order of their ends.
        for next in finder.find_overlapping_iter(text) {
            let index = next.pattern().as_usize();
            while found.last().is_some_and(|(last, _)| last.start >= next.start()) {
                found.pop();
            }
            match found.last_mut() {
                Some((last, _)) if last.end == next.end() => {}
                Some((last, last_index)) if *last_index == index && last.end > next.start() => last.end = next.end(),
                _ => found.push((next.range(), index)),
            }
        }
        found
    }
}

/// The parts of the variable `name` that let their holder in somewhere.
fn credentials_of(name: &str, value: &str) -> Vec<String> {
    // A shorter one could well be a word of an ordinary result.
    const SHORTEST_CREDENTIAL: usize = 8;
    let mut found: Vec<&str> = Vec::new();
    let url = url::Url::parse(value).ok().filter(url::Url::has_host);
    if let Some(url) = &url {
        match url.password() {
            // Such as `postgres:postgres`, which everybody knows.
            Some(password) if password == url.username() => {}
            Some(password) => found.push(password),
            None if looks_random(url.username()) => found.push(url.username()),
            None => {}
        }
        if url.path().split(['/', ':']).any(|part| part.len() >= 16 && looks_random(part)) {
            found.push(url.path());
        }
    } else if is_a_credential(name, value) {
        found.extend([value.trim(), without_scheme(value)]);
    }
    // A query, a connection string, a cookie and JSON all have a name before each value.
    let fields = url.as_ref().map_or(value, |url| url.query().unwrap_or_default());
    for (key, field) in fields.split([';', '&', ',']).filter_map(|field| field.split_once(['=', ':'])) {
        let [key, field] = [key, field].map(|text| text.trim_matches([' ', '"', '{', '}']));
        let may_be_random = url.is_some() || has_a_secret_word(name);
        if is_a_credential(key, field) && (has_a_secret_word(key) || may_be_random) {
            found.push(without_scheme(field));
        }
    }
    found.into_iter().filter(|part| part.len() >= SHORTEST_CREDENTIAL).map(str::to_owned).collect()
}

/// Many names speak of a key or of a way to log in, and hold no secret: `SORT_KEY`, `AUTH_TYPE`, `TOKEN_FILE`.
fn is_a_credential(name: &str, value: &str) -> bool {
    const ABOUT_ONE: [&str; 8] = ["type", "mode", "method", "user", "username", "file", "path", "dir"];
    const SURE_WORDS: [&str; 6] = ["api", "secret", "private", "access", "token", "pass"];
    let name = name.to_lowercase();
    let words: Vec<&str> = name.split(['_', '-']).collect();
    let is_unsure = words.iter().any(|word| word.ends_with("key") || *word == "auth")
        && !SURE_WORDS.iter().any(|word| name.contains(word));
    let is_a_name = value.chars().all(|c| c.is_alphabetic() || c == '_');
    let is_about_one = words.last().is_some_and(|word| ABOUT_ONE.contains(word));
    looks_random(value) || (has_a_secret_word(&name) && !is_about_one && !(is_unsure && is_a_name))
}

/// The second word of `Bearer TOKEN` and its like.
fn without_scheme(value: &str) -> &str {
    match value.split_whitespace().collect::<Vec<_>>()[..] {
        [scheme, token] if scheme.chars().all(char::is_alphabetic) => token,
        _ => value.trim(),
    }
}

/// The ways in which a program may show `value`.
fn forms_of(value: &str) -> Vec<String> {
    let quoted = Value::from(value).to_string();
    let in_query: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let mut forms = vec![
        value.to_owned(),
        value.trim().trim_end_matches('/').to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        in_query.replace('+', "%20"),
        in_query,
    ];
    // A URL is shown again without its path, or with its host in lower case.
    if let Ok(url) = url::Url::parse(value)
        && url.origin().is_tuple()
    {
        forms.push(url.origin().ascii_serialization());
    }
    // Output is also read line by line.
    forms.extend(value.lines().map(|line| line.trim().to_owned()));
    forms
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn a_value_inside_another_shows_as_the_longer_one() {
        let secrets = Secrets::default();
        secrets.add("PART", "word");
        assert_eq!(secrets.hidden("a password".into()), "a pass${PART}");
        secrets.add("WHOLE", "passwords");
        assert_eq!(secrets.hidden("passwords, wordword".into()), "${WHOLE}, ${PART}${PART}");
    }

    #[test]
    fn a_setting_that_only_names_a_key_is_no_secret() {
        let secrets = Secrets::default();
        let settings =
            serde_json::json!({"primary_key": "customer_id", "apiKey": "letmein", "key_of": {"token": "abcd"}});
        secrets.add_setting("database", &settings, &Value::Null);
        assert_eq!(secrets.hidden("customer_id letmein abcd".into()), "customer_id ${apiKey} ${token}");
    }

    #[test]
    fn a_success_hides_each_credential_in_a_value_and_keeps_the_rest() {
        let cases = [
            ("SSH_KEY", "-----BEGIN PRIVATE KEY-----\nMIIhunterhunter\n-----END PRIVATE KEY-----", ""),
            ("CONNECTION", "Server=database;User Id=sa;Password=hunter!hunter;", "database"),
            ("SERVICE", "https://tools.example/mcp?api_key=hunterhunter&region=eu-north", "eu-north"),
            ("REPOSITORY", "https://hunter0123456789@tools.example/a.git", "tools.example"),
            ("HOOK", "https://tools.example/hooks/hunter0123456789", "tools.example"),
            ("MAIL_PASSWORD", "my own hunter text", ""),
            ("COOKIE", "session=hunter0123456789; theme=dark", "theme=dark"),
            ("HEADERS", r#"{"Authorization": "Bearer hunterhunter", "Version": "2022-06-28"}"#, "2022-06-28"),
        ];
        for (name, value, harmless) in cases {
            let secrets = Secrets::default();
            secrets.add(name, value);
            let config = serde_json::Map::from_iter([("setting".to_owned(), value.into())]);
            let own = secrets.credentials_in(&config).unwrap();
            assert!(!own.hidden(value.into()).contains("hunter"), "{name}");
            assert_eq!(own.hidden(harmless.into()), harmless);
        }
    }

    #[test]
    fn a_value_that_lets_nobody_in_is_no_credential() {
        let cases = [
            ("JIRA_PROJECT_KEY", "PLATFORM"),
            ("SORT_KEY", "created_at"),
            ("AUTH", "interactive"),
            ("AUTH_TYPE", "service-account"),
            ("SSH_KEY_PATH", "~/.ssh/id_ed25519"),
            ("PROMPT", "List the key findings first"),
            ("OPTIONS", "sort_key=priority,primary_key=customer_id"),
            ("BASE_URL", "https://jonathan@wiki.example/spaces/engineering2024/pages"),
            ("DATABASE_URL", "postgresql://postgres:postgres@localhost/shop"),
        ];
        assert_eq!(cases.iter().find(|(name, value)| !credentials_of(name, value).is_empty()), None);
    }

    #[test]
    fn exactly_the_characters_outside_every_value_are_kept() {
        let cases = (prop::collection::vec("[aé]{4,6}", 1..4), "[aé ]{0,40}");
        let checked = TestRunner::deterministic().run(&cases, |(values, text)| {
            let secrets = Secrets::default();
            for value in &values {
                secrets.add("X", value);
            }
            let is_secret = |at: usize| {
                let mut starts = text.char_indices().map(|(start, _)| start).take_while(|start| *start <= at);
                starts.any(|start| {
                    values.iter().any(|value| text[start..].starts_with(value) && at < start + value.len())
                })
            };
            let kept: String = text.char_indices().filter(|(at, _)| !is_secret(*at)).map(|(_, c)| c).collect();
            prop_assert_eq!(secrets.hidden(text.clone()).replace("${X}", ""), kept);
            Ok(())
        });
        checked.unwrap();
    }
}
