//! What a person sees and types.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;

use serde_json::{Map, Value};
use toolbay::{Answer, CancellationToken, Question};

use crate::os;

/// Text from a tool or a model, with each character that could command a terminal, or reorder a
/// line, written as an escape.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let is_command = c.is_control() && !matches!(c, '\n' | '\t');
        let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if is_command || changes_direction {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// As [`printable`], with a space for each control character, so that it cannot start a line of its own.
pub fn one_line(text: &str) -> String {
    printable(&text.replace(char::is_control, " "))
}

/// Writes `text` as a whole line: as it is to a pipe, and safely to a terminal.
pub fn print(mut output: &File, text: &str) -> io::Result<()> {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let text = if output.is_terminal() { printable(text) } else { text.to_owned() };
    output.write_all((text + end).as_bytes())
}

/// The header and each row as one line, in aligned columns. On a terminal, a line is cut to fit.
pub fn table<const N: usize>(output: &File, header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let mut all = vec![header.map(String::from)];
    all.extend(rows);
    let widths: [usize; N] = std::array::from_fn(|column| {
        all.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let screen_width = match console::Term::stderr().size_checked() {
        Some((_, columns)) if output.is_terminal() => columns.into(),
        _ => usize::MAX,
    };
    all.iter().map(|row| console::truncate_str(&align(row, &widths), screen_width, "…").into_owned()).collect()
}

/// One row of a table, with each cell padded to the width of its column.
pub fn align(cells: &[String], widths: &[usize]) -> String {
    let padded: Vec<_> = std::iter::zip(cells, widths)
        .map(|(cell, width)| console::pad_str(cell, *width, console::Alignment::Left, None))
        .collect();
    padded.join("  ").trim_end().to_owned()
}

/// A person's answer about a call that a model wants to make.
pub enum Consent {
    No,
    Once,
    /// To every call of that tool in this conversation.
    Always,
}

/// The person at the terminal.
#[derive(Clone)]
pub struct Person {
    input: Arc<File>,
}

impl Person {
    /// `None` if nobody can both see a question and answer it.
    pub fn at(input: &File) -> Option<Self> {
        if !input.is_terminal() || !io::stderr().is_terminal() {
            return None;
        }
        Some(Self { input: Arc::new(input.try_clone().ok()?) })
    }

    /// For a command whose standard input is taken by a pipe.
    pub fn behind_a_pipe() -> Option<Self> {
        Self::at(&File::options().read(true).write(true).open(os::TERMINAL).ok()?)
    }

    /// Like [`confirms`](Self::confirms), with the choice not to be asked about this tool again.
    pub fn decides(&self, tool: &str, arguments: &Value, stop: &CancellationToken) -> Consent {
        let answer = self.ask(&format!("Run {tool} with {arguments}? [y/N] (a: always, in this chat) "), stop);
        match answer.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Consent::Once,
            "a" | "always" => Consent::Always,
            _ => Consent::No,
        }
    }

    /// Asks whether to run a call, and shows its exact arguments.
    pub fn confirms(&self, tool: &str, arguments: &Value, stop: &CancellationToken) -> bool {
        self.agrees(&format!("Run {tool} with {arguments}?"), stop)
    }

    /// Anything but a yes is a no.
    pub fn agrees(&self, question: &str, stop: &CancellationToken) -> bool {
        let answer = self.ask(&format!("{question} [y/N] "), stop);
        answer.is_some_and(|answer| is_yes(&answer))
    }

    /// Puts a running tool's question, and again until the answer fits. Leaving out a required field declines.
    pub fn answer(&self, question: &Question, stop: &CancellationToken) -> Answer {
        eprintln!("{}", printable(&format!("{} asks: {}", question.tool.name(), question.message)));
        let no_fields = Map::new();
        let fields = question.schema["properties"].as_object().unwrap_or(&no_fields);
        if fields.is_empty() {
            return if self.agrees("Go on?", stop) { Answer::Accept(no_fields.into()) } else { Answer::Decline };
        }
        let required = question.schema["required"].as_array().cloned().unwrap_or_default();
        loop {
            let mut content = Map::new();
            for (name, field) in fields {
                let Some(typed) = self.ask_for_field(name, field, stop) else { return Answer::Cancel };
                if !typed.is_null() {
                    content.insert(name.clone(), typed);
                } else if required.contains(&name.as_str().into()) {
                    return Answer::Decline;
                }
            }
            match question.check(content.into()) {
                Ok(content) => return Answer::Accept(content),
                Err(fault) => eprintln!("{}", printable(&format!("{fault}. Try again."))),
            }
        }
    }

    /// Null for a field that is left empty and has no default; `None` at the end of the input.
    fn ask_for_field(&self, name: &str, field: &Value, stop: &CancellationToken) -> Option<Value> {
        let mut label = field["title"].as_str().unwrap_or(name).to_owned();
        if let Some(about) = field["description"].as_str() {
            label += &format!(" ({})", about.trim_end_matches('.'));
        }
        // Only a yes is one, whatever the default: this is also how a nested call is confirmed.
        if field["type"] == "boolean" {
            return Some(is_yes(&self.ask(&format!("{label}? [y/N] "), stop)?).into());
        }
        let listed = field["enum"].as_array().into_iter().flatten();
        let named = field["oneOf"].as_array().into_iter().flatten().map(|branch| &branch["const"]);
        let choices: Vec<&str> = listed.chain(named).filter_map(Value::as_str).collect();
        if !choices.is_empty() {
            label += &format!(" [{}]", choices.join("/"));
        }
        if !field["default"].is_null() {
            label += &format!(" [default: {}]", field["default"]);
        }
        let ask = || self.ask(&format!("{label}: "), stop);
        let is_secret = toolbay_system::is_secret_field(name, field);
        let typed = if is_secret { os::without_echo(&self.input, ask)?? } else { ask()? };
        Some(if typed.is_empty() { field["default"].clone() } else { typed.into() })
    }

    /// Asks for each field of `form` that `fields` lacks.
    pub fn fill_in(&self, form: &Value, fields: &mut Map<String, Value>, stop: &CancellationToken) {
        for (name, field) in form["properties"].as_object().into_iter().flatten() {
            let is_secret = toolbay_system::is_secret_field(name, field);
            if !fields.contains_key(name)
                && let Some(answer) = self.ask_for(name, field["description"].as_str(), is_secret, stop)
            {
                fields.insert(name.clone(), answer.into());
            }
        }
    }

    /// `None` for an empty answer. A secret is not shown as it is typed.
    pub fn ask_for(
        &self,
        name: &str,
        about: Option<&str>,
        is_secret: bool,
        stop: &CancellationToken,
    ) -> Option<String> {
        let about = about.map(|text| format!(" ({})", text.trim_end_matches('.'))).unwrap_or_default();
        let ask = || self.ask(&format!("{name}{about}: "), stop);
        let answer = if is_secret { os::without_echo(&self.input, ask)? } else { ask() };
        answer.filter(|answer| !answer.is_empty())
    }

    /// `None` at the end of the input, or once `stop` is cancelled.
    fn ask(&self, question: &str, stop: &CancellationToken) -> Option<String> {
        if stop.is_cancelled() {
            return None;
        }
        // What was typed before the question showed is no answer to it.
        os::discard_typed(&self.input);
        eprint!("{}", printable(question));
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            let mut chunk = [0; 1024];
            let count = if self.wait_for_input(stop) { (&*self.input).read(&mut chunk).unwrap_or(0) } else { 0 };
            if count == 0 {
                eprintln!();
                return None;
            }
            line.extend_from_slice(&chunk[..count]);
        }
        Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned())
    }

    /// False if `stop` is cancelled first.
    fn wait_for_input(&self, stop: &CancellationToken) -> bool {
        while !stop.is_cancelled() && !os::poll_input(&self.input) {}
        !stop.is_cancelled()
    }
}

fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
