//! `${NAME}`: from the environment, or else from `.toolbay/.env`.

use std::collections::HashMap;
use std::path::Path;

use super::Secrets;
use crate::Error;

pub(super) struct Variables<'a> {
    from_file: HashMap<String, String>,
    secrets: &'a Secrets,
}

impl<'a> Variables<'a> {
    /// The crates for this format expand `$` inside values and quote a bad line in their errors;
    /// both are wrong for a file of secrets.
    pub(super) fn load(file: &Path, text: &str, secrets: &'a Secrets) -> Result<Self, Error> {
        let mut from_file = HashMap::new();
        for (index, line) in text.lines().map(str::trim).enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (name, value) = assignment(line).ok_or_else(|| Error::Settings {
                file: file.to_owned(),
                line: Some(index + 1),
                message: "write NAME=value or NAME=\"value\", on one line".to_owned(),
            })?;
            from_file.insert(name.to_owned(), value);
        }
        Ok(Self { from_file, secrets })
    }

    pub(super) fn expand(&self, text: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                rest = after;
                continue;
            }
            let closed = after.split_once('}').filter(|(name, _)| is_name(name));
            let (name, after) = closed.ok_or("has a `${` that starts no `${NAME}`; write `$${` for a literal `${`")?;
            let value = std::env::var(name).ok().or_else(|| self.from_file.get(name).cloned());
            let value = value.ok_or_else(|| {
                format!("needs ${{{name}}}, which is not set; set it in the environment or in .toolbay/.env")
            })?;
            self.secrets.add(name, &value);
            expanded.push_str(&value);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn assignment(line: &str) -> Option<(&str, String)> {
    let (name, raw) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let (name, mut chars) = (name.trim(), raw.trim().chars());
    let Some(quote) = chars.next().filter(|c| matches!(c, '"' | '\'')) else {
        let end = raw.find(" #").into_iter().chain(raw.find("\t#")).min().unwrap_or(raw.len());
        return (is_name(name) && !raw.trim().starts_with(['“', '‘'])).then(|| (name, raw[..end].trim().to_owned()));
    };
    let mut value = String::new();
    loop {
        match chars.next()? {
            c if c == quote => break,
            '\\' if quote == '"' => match chars.next()? {
                'n' => value.push('\n'),
                c @ ('"' | '\\') => value.push(c),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
    let rest = chars.as_str().trim();
    (is_name(name) && (rest.is_empty() || rest.starts_with('#'))).then_some((name, value))
}
