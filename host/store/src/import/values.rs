//! A client's texts as Toolbay's settings have them: with its variables rewritten, and without secrets.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{MAIN_SEPARATOR_STR, Path};

use serde_json::Value;
use toolbay_root::settings::expand;
use toolbay_system::{has_a_secret_word, looks_secret};

use crate::Setting;
pub(super) use crate::configure::literal;
use crate::env_file::{store_secret, unused_name};
use crate::guess::{ARGUMENT, has_a_secret_inside, is_secret, name_and_value, password_in};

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
    /// The variable for each input that has been asked for.
    asked: HashMap<String, String>,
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
        Self { toolkit, workspace, inputs, own, variables, ask, asked: HashMap::new(), notes: Vec::new() }
    }

    /// The value of the variable, the header or the key `name`.
    pub(super) fn rewrite(&mut self, name: &str, text: &str) -> Result<String, String> {
        if !text.contains("${") && self.workspace.join(text).exists() {
            return Ok(text.to_owned());
        }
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
        let (name, value) = name_and_value(before, word);
        Ok(word[..word.len() - value.len()].to_owned() + &self.rewrite(name, value)?)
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
                if has_a_secret_word(name) { self.rewrite(name, default) } else { self.rewrite(ARGUMENT, default) }
            }
            _ => Ok(reference),
        }
    }

    /// VS Code keeps the answers to its questions to itself, so they are asked again.
    fn input(&mut self, id: &str) -> String {
        if let Some(name) = self.asked.get(id) {
            return format!("${{{name}}}");
        }
        let question = self.inputs.iter().find(|input| input["id"] == id).unwrap_or(&Value::Null);
        let setting = Setting {
            name: id.to_owned(),
            description: question["description"].as_str().map(str::to_owned),
            is_secret: question["password"] == true || looks_secret(id),
        };
        // A value that is there already may be one for another service, which had the same name.
        let label = format!("{}_{id}", self.toolkit);
        let name = match (self.ask)(&setting).or_else(|| question["default"].as_str().map(str::to_owned)) {
            Some(answer) => store_secret(self.variables, &label, &answer),
            None => unused_name(self.variables, &label),
        };
        self.asked.insert(id.to_owned(), name.clone());
        format!("${{{name}}}")
    }
}
