//! A client's texts as Toolbay's settings have them: with its variables rewritten, and without secrets.

use std::ops::Range;
use std::path::{MAIN_SEPARATOR_STR, Path};

use serde_json::Value;
use toolbay_root::settings::{expand, variables_in_file};
use toolbay_system::{has_a_secret_word, looks_random, looks_secret};
use url::Url;

use crate::Setting;
pub(super) use crate::configure::literal;
use crate::configure::{store_secret, url_may_hold_a_secret, variable_name};

/// What comes before a secret, as in `Authorization: Bearer …`, `Password=…;` and JSON with a key in it.
const MARKS: [&str; 11] = [
    "bearer ",
    "authorization",
    "password=",
    "pwd=",
    "key=",
    "token=",
    "secret=",
    "key\":",
    "token\":",
    "secret\":",
    "key: ",
];

/// Rewrites the texts of one server.
pub(super) struct Values<'a> {
    toolkit: &'a str,
    workspace: &'a Path,
    inputs: &'a [Value],
    /// The variables that the server is given. It fills those in by itself, as `mcp-remote` does.
    own: Vec<String>,
    /// The text of `.env`.
    variables: &'a mut String,
    ask: &'a dyn Fn(&Setting) -> Option<String>,
    pub(super) notes: Vec<String>,
}

impl<'a> Values<'a> {
    pub(super) fn new(
        toolkit: &'a str,
        workspace: &'a Path,
        inputs: &'a [Value],
        own: Vec<String>,
        variables: &'a mut String,
        ask: &'a dyn Fn(&Setting) -> Option<String>,
    ) -> Self {
        Self { toolkit, workspace, inputs, own, variables, ask, notes: Vec::new() }
    }

    /// The value of the variable, the header or the key `name`.
    pub(super) fn rewrite(&mut self, name: &str, text: &str) -> Result<String, String> {
        if !text.contains("${") && is_secret(name, text) {
            return Ok(self.secret(name, text));
        }
        self.fill_in(text, &[])
    }

    /// One word of a command, which comes after the word `before`.
    pub(super) fn rewrite_argument(&mut self, before: &str, word: &str) -> Result<String, String> {
        if word.contains("${") {
            return self.fill_in(word, &self.own.clone());
        }
        // As in `--token=…`, and in the `-e NAME=…` of a container.
        if let Some((name, value)) = word.split_once('=').filter(|(name, _)| !name.contains(['/', ' ', '{'])) {
            return Ok(format!("{name}={}", self.rewrite(name.trim_start_matches('-'), value)?));
        }
        let is_its_value = before.starts_with('-') && !before.contains('=') && !is_an_option(word);
        self.rewrite(if is_its_value { before.trim_start_matches('-') } else { "argument" }, word)
    }

    /// Moves `value` to `.env`, and returns what stands for it.
    pub(super) fn secret(&mut self, name: &str, value: &str) -> String {
        format!("${{{}}}", store_secret(self.variables, &format!("{}_{name}", self.toolkit), value))
    }

    fn fill_in(&mut self, text: &str, left_to_the_server: &[String]) -> Result<String, String> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, (inside, after))) =
            rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
        {
            filled += &self.without_secrets(before);
            if left_to_the_server.iter().any(|own| own == inside) {
                filled += &format!("$${{{inside}}}");
            } else {
                filled += &self.variable(inside)?;
            }
            rest = after;
        }
        Ok(filled + &self.without_secrets(rest))
    }

    /// For the plain text beside a variable, which may be the start of a URL.
    fn without_secrets(&mut self, text: &str) -> String {
        if has_a_secret_inside(text) {
            return self.secret("part", text);
        }
        match password_in(text) {
            Some(Range { start, end }) => {
                literal(&text[..start]) + &self.secret("password", &text[start..end]) + &literal(&text[end..])
            }
            None => literal(text),
        }
    }

    /// What stands for the client's `${inside}`.
    fn variable(&mut self, inside: &str) -> Result<String, String> {
        let path = |path: &Path| Ok(literal(&path.to_string_lossy()));
        match inside {
            "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" => return path(self.workspace),
            "workspaceFolderBasename" => return path(self.workspace.file_name().unwrap_or_default().as_ref()),
            "userHome" | "HOME" | "env:HOME" => return path(&dirs::home_dir().unwrap_or_default()),
            "pathSeparator" | "/" => return Ok(MAIN_SEPARATOR_STR.to_owned()),
            _ => {}
        }
        if let Some(id) = inside.strip_prefix("input:") {
            return Ok(self.input(id));
        }
        let name = inside.strip_prefix("env:").unwrap_or(inside);
        let (name, default) = name.split_once(":-").map_or((name, None), |(name, default)| (name, Some(default)));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(format!(
                "it has ${{{inside}}}, which only its client can fill in; write the value in its place"
            ));
        }
        let reference = format!("${{{name}}}");
        match default {
            Some(default) if expand(self.variables, &reference).is_none() => {
                self.notes.push(format!("{name} is not set, so its default is written in"));
                // Whoever shares the file has it already.
                if has_a_secret_word(name) { self.rewrite(name, default) } else { self.rewrite("argument", default) }
            }
            _ => Ok(reference),
        }
    }

    /// VS Code keeps the answers to its questions to itself, so they are asked again.
    fn input(&mut self, id: &str) -> String {
        // Another file may use the same id for another service.
        let label = format!("{}_{id}", self.toolkit);
        let name = variable_name(&label);
        let reference = format!("${{{name}}}");
        if variables_in_file(self.variables).contains_key(&name) {
            self.notes.push(format!("its input `{id}` gets the value of {name}, which is set already"));
            return reference;
        }
        let question = self.inputs.iter().find(|input| input["id"] == id).unwrap_or(&Value::Null);
        let setting = Setting {
            name: id.to_owned(),
            description: question["description"].as_str().map(str::to_owned),
            is_secret: question["password"] == true || looks_secret(id),
        };
        match (self.ask)(&setting).or_else(|| question["default"].as_str().map(str::to_owned)) {
            Some(answer) => format!("${{{}}}", store_secret(self.variables, &label, &answer)),
            None => reference,
        }
    }
}

/// A secret may start with a dash too.
fn is_an_option(word: &str) -> bool {
    word.starts_with("--") || (word.starts_with('-') && word.len() <= 3)
}

/// Where the password is in `scheme://user:password@…`. Many such texts are no valid URL.
fn password_in(text: &str) -> Option<Range<usize>> {
    let user = text.find("://")? + "://".len();
    let start = user + text[user..].find(':')? + 1;
    let end = text.rfind('@').filter(|end| *end > start)?;
    let is_a_port_and_a_path = text[user..end].contains('/') && Url::parse(text).is_ok();
    if is_a_port_and_a_path { None } else { Some(start..end) }
}

/// For a part of a value. One that ends in `Bearer ` has none, as the variable after it is the secret.
fn has_a_secret_inside(text: &str) -> bool {
    let has_a_value = |field: &str| {
        let end_of_mark = MARKS.iter().filter_map(|mark| Some(field.rfind(mark)? + mark.len())).max();
        let mut words = field[end_of_mark.unwrap_or(field.len())..].split(|c: char| !c.is_alphanumeric());
        words.any(|word| !["", "basic", "token"].contains(&word))
    };
    text.to_lowercase().split([';', '&', ',']).any(has_a_value)
        || text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).any(looks_random)
}

/// Whatever is not known to be harmless, by its form or by the `name` of its variable or option.
fn is_secret(name: &str, value: &str) -> bool {
    const HARMLESS_NAMES: [&str; 38] = [
        "argument",
        "path",
        "dir",
        "directory",
        "folder",
        "file",
        "root",
        "home",
        "cwd",
        "repository",
        "host",
        "port",
        "url",
        "level",
        "env",
        "mode",
        "region",
        "tz",
        "timezone",
        "lang",
        "locale",
        "encoding",
        "format",
        "model",
        "version",
        "transport",
        "toolsets",
        "timeout",
        "y",
        "yes",
        "m",
        "c",
        "from",
        "with",
        "package",
        "python",
        "accept",
        "type",
    ];
    let lower = value.to_lowercase();
    if value.is_empty() || ["true", "false", "0", "1"].contains(&lower.as_str()) || Path::new(value).exists() {
        return false;
    }
    if has_a_secret_word(name) || password_in(value).is_some() || MARKS.iter().any(|mark| lower.contains(mark)) {
        return true;
    }
    if Url::parse(value).is_ok_and(|url| url.has_host()) {
        return url_may_hold_a_secret(value);
    }
    let name = name.to_lowercase();
    let is_named_harmless = name.rsplit(['_', '-']).next().is_some_and(|word| HARMLESS_NAMES.contains(&word));
    let is_a_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || Path::new(value).extension().is_some_and(|_| value.contains('/'));
    let is_a_package = value.starts_with('@') || lower.contains("mcp");
    looks_random(value) || !(is_named_harmless || is_a_path || is_a_package || value.parse::<u16>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_beside_a_variable_is_found_and_the_words_that_lead_to_a_variable_are_none() {
        let secrets =
            [";Password=hunter2;", "/mcp?api_key=a&b=", r#"{"Authorization":"Bearer a","V":""#, "/s/Zm9vYmFyMTIzNDU2/"];
        let others = [
            "Bearer ",
            "Authorization: Basic ",
            r#"{"Authorization":"Bearer "#,
            "Server=db;Password=",
            "/mcp?team=",
            "",
        ];
        assert_eq!(secrets.iter().find(|text| !has_a_secret_inside(text)), None);
        assert_eq!(others.iter().find(|text| has_a_secret_inside(text)), None);
    }

    #[test]
    fn secrets_are_told_from_other_values() {
        let secrets = [
            ("GITHUB_PAT", "abc"),
            ("X-Api-Key", "abc"),
            ("API_KEY_PROD", "abc"),
            ("STRIPE_SK", "abc"),
            ("DB_PW", "1234"),
            ("p", "hunter"),
            ("ANYTHING", "hunter"),
            ("argument", "postgresql://app:hunter2@localhost/shop"),
            ("url", "https://tools.example/mcp?api_key=abc"),
            ("url", "https://tools.example/s/Zm9vYmFyMTIzNDU2Nzg5/mcp"),
            ("header", "Authorization: Bearer abc"),
            ("DATABASE", "Server=db;Password=abc;"),
            ("argument", "mongodb://u:abc@h1:27017,h2:27017/db"),
            ("URI", "mysql://root:1#abc@localhost/db"),
            ("CONN", "AccountName=a;AccountKey=abc/def==;EndpointSuffix=example"),
            ("SLACK", "xoxb-1234-a1b2c3d4e5f6g7h8"),
        ];
        let others = [
            ("PATH", "/nowhere/bin"),
            ("USE_AUTH", "true"),
            ("argument", "@modelcontextprotocol/server-memory@2025.11.25"),
            ("argument", "mcp-server-time==2025.9.25"),
            ("url", "https://tools.example/mcp?region=eu"),
            ("url", "http://localhost:3000/@team/mcp"),
            ("local-timezone", "Europe/Oslo"),
        ];
        assert_eq!(secrets.iter().find(|(name, value)| !is_secret(name, value)), None);
        assert_eq!(others.iter().find(|(name, value)| is_secret(name, value)), None);
    }
}
