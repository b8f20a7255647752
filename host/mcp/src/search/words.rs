//! Turns text into the words that a search compares. What it knows of language is English.

use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &str = "a about an and any anything are as at be been by can could d did do does don down \
                          everything few for from had has have how i if in into is it its just let like ll m many me \
                          most much my now of off on or our out over please re s so some someone something still sure \
                          t that the their them there these they this those to up us ve was we were what when where \
                          whole why will with would you your";

/// A query that starts with one of these wants a tool that reads.
const QUESTION_WORDS: &str = "what which who how when where why is are does did do has have";

const ABBREVIATIONS: [(&str, &str); 5] = [
    ("pr", "pull request"),
    ("prs", "pull request"),
    ("mr", "merge request"),
    ("mrs", "merge request"),
    ("ci", "pipeline"),
];

/// Each line of the file has words that people use for one action or thing.
static SYNONYMS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| include_str!("synonyms.txt").lines().map(of).collect());

/// The stems of the words of a tool's `text`. A word in camel case counts whole, and in its parts.
pub(crate) fn of(text: &str) -> Vec<String> {
    let mut stems = Vec::new();
    for word in split(text) {
        stems.extend(stem(&word));
        if let parts @ [_, _, ..] = &camel_case_parts(&word)[..] {
            stems.extend(parts.iter().filter_map(|part| stem(part)));
        }
    }
    stems
}

/// The stems of the words of a query. A word in camel case that no tool has, as `is_known` says, counts in its parts.
pub(crate) fn of_query(query: &str, is_known: impl Fn(&str) -> bool) -> Vec<String> {
    let mut stems = Vec::new();
    let words = split(&query.split_whitespace().map(with_kind).collect::<Vec<_>>().join(" "));
    if words.first().is_some_and(|first| QUESTION_WORDS.split(' ').any(|word| first.eq_ignore_ascii_case(word))) {
        stems.extend(of("get list"));
    }
    for word in words {
        match stem(&word) {
            Some(whole) if is_known(&whole) => stems.push(whole),
            _ => stems.extend(camel_case_parts(&word).into_iter().filter_map(stem)),
        }
        if let Some((_, meaning)) = ABBREVIATIONS.iter().find(|(short, _)| word.eq_ignore_ascii_case(short)) {
            stems.extend(of(meaning));
        }
    }
    stems.sort();
    stems.dedup();
    stems
}

/// A value such as a URL says what kind of thing the tool takes, and its own words would mislead.
fn with_kind(written: &str) -> String {
    let value = written.trim_start_matches(['"', '\'', '(']).trim_end_matches(|c: char| c.is_ascii_punctuation());
    let ending = value.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_file = (2..=4).contains(&ending.len()) && ending.chars().all(|c| c.is_ascii_lowercase());
    let is_issue_key = value.split_once('-').is_some_and(|(project, number)| {
        project.len() > 1 && project.chars().all(|c| c.is_ascii_uppercase()) && number.parse::<u64>().is_ok()
    });
    if value.contains('@') {
        "email".to_owned()
    } else if value.contains("://") || ["com", "org", "net", "io", "dev"].contains(&ending) {
        "url".to_owned()
    } else if ["/", "~/", "./"].iter().any(|start| value.starts_with(start)) {
        if is_file { "file" } else { "directory" }.to_owned()
    } else if is_issue_key {
        "issue".to_owned()
    } else if value.strip_prefix('#').is_some_and(|name| name.starts_with(char::is_alphabetic)) {
        "channel".to_owned()
    } else if is_file {
        // It may as well be the name of a product, such as Node.js.
        format!("file {value}")
    } else {
        written.to_owned()
    }
}

/// The stems that may stand for `stem`.
pub(crate) fn synonyms(stem: &str) -> impl Iterator<Item = &'static str> {
    SYNONYMS.iter().filter(move |group| group.iter().any(|word| word == stem)).flatten().map(String::as_str)
}

fn split(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.chars() {
        // Chinese and Japanese have no spaces, so each character counts as a word.
        if ('\u{3040}'..='\u{9fff}').contains(&c) {
            spaced.extend([' ', c, ' ']);
        } else {
            spaced.push(c);
        }
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn camel_case_parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut follows_lowercase = false;
    for (at, c) in word.char_indices() {
        if c.is_uppercase() && follows_lowercase {
            parts.push(&word[start..at]);
            start = at;
        }
        follows_lowercase = c.is_lowercase();
    }
    parts.push(&word[start..]);
    parts
}

/// `None` for a word that says nothing of a tool.
fn stem(word: &str) -> Option<String> {
    static IGNORED: LazyLock<Vec<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    let word = word.to_lowercase();
    if IGNORED.contains(&word.as_str()) {
        return None;
    }
    Some(Stemmer::create(Algorithm::English).stem(&word).into_owned())
}
