//! Ranks tools by BM25 over their names, descriptions and arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toolbay::{Catalog, Tool};

/// BM25's `k1`: how soon more occurrences of a word stop counting.
const SATURATION: f64 = 1.2;
/// BM25's `b`: how much a long text is marked down.
const LENGTH_WEIGHT: f64 = 0.5;

/// What a word counts in a tool's name or title.
const NAME_WEIGHT: f64 = 3.0;
/// What a word counts in a tool's description or its toolkit's name.
const DESCRIPTION_WEIGHT: f64 = 1.0;
/// What a word counts in an argument's name or description.
const ARGUMENT_WEIGHT: f64 = 0.5;
/// What a word counts if the query has only its beginning: "remind" finds "reminder".
const PREFIX_WEIGHT: f64 = 0.5;

/// A shorter word is neither matched as a prefix, nor left over from removing a suffix.
const MIN_STEM_BYTES: usize = 3;
const MAX_QUERY_BYTES: usize = 1000;
const STOP_WORDS: [&str; 14] = ["a", "an", "and", "for", "from", "i", "in", "is", "it", "my", "of", "or", "the", "to"];
const SUFFIXES: [&str; 7] = ["ing", "ies", "ed", "es", "s", "e", "y"];

pub(crate) struct Index {
    pub(crate) catalog: Arc<Catalog>,
    /// For each word, the tools that have it, by their position in the catalog, and its weight in each.
    postings: BTreeMap<String, BTreeMap<usize, f64>>,
    /// For each tool, the total weight of its words.
    lengths: Vec<f64>,
}

impl Index {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        let mut index = Self {
            catalog: Arc::clone(&catalog),
            postings: BTreeMap::new(),
            lengths: vec![0.0; catalog.tools().len()],
        };
        for (position, tool) in catalog.tools().iter().enumerate() {
            let definition = tool.definition();
            index.add(position, tool.name(), NAME_WEIGHT);
            index.add(position, definition.title.as_deref().unwrap_or_default(), NAME_WEIGHT);
            index.add(position, tool.toolkit(), DESCRIPTION_WEIGHT);
            index.add(position, &definition.description, DESCRIPTION_WEIGHT);
            let Some(arguments) = definition.input_schema["properties"].as_object() else { continue };
            for (name, schema) in arguments {
                index.add(position, name, ARGUMENT_WEIGHT);
                index.add(position, schema["description"].as_str().unwrap_or_default(), ARGUMENT_WEIGHT);
            }
        }
        index
    }

    fn add(&mut self, position: usize, text: &str, weight: f64) {
        for word in words(text) {
            let tools = self.postings.entry(word).or_default();
            *tools.entry(position).or_default() += weight;
            self.lengths[position] += weight;
        }
    }

    /// Every tool that matches, best first. An exact name wins, and an empty query matches all.
    pub(crate) fn search(&self, query: &str) -> Vec<&Tool> {
        let query = query[..query.floor_char_boundary(MAX_QUERY_BYTES)].trim();
        let mut found: Vec<(&Tool, f64)> = Vec::new();
        for (tool, score) in self.catalog.tools().iter().zip(self.scores(query)) {
            if tool.name() == query {
                found.push((tool, f64::INFINITY));
            } else if score > 0.0 || query.is_empty() {
                found.push((tool, score));
            }
        }
        found.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        found.into_iter().map(|(tool, _)| tool).collect()
    }

    /// The score of each tool, in the catalog's order.
    fn scores(&self, query: &str) -> Vec<f64> {
        let tool_count = self.lengths.len() as f64;
        let average_length = self.lengths.iter().sum::<f64>() / tool_count;
        let mut scores = vec![0.0; self.lengths.len()];
        for word in BTreeSet::from_iter(words(query)) {
            // The words that begin with this one come right after it in the map.
            for (indexed, tools) in self.postings.range(word.clone()..) {
                let match_weight = if *indexed == word {
                    1.0
                } else if word.len() >= MIN_STEM_BYTES && indexed.starts_with(&word) {
                    PREFIX_WEIGHT
                } else {
                    break;
                };
                let rarity = ((tool_count + 1.0) / (tools.len() as f64 + 0.5)).ln();
                for (&position, weight) in tools {
                    let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.lengths[position] / average_length;
                    scores[position] += rarity * match_weight * weight / (weight + SATURATION * length);
                }
            }
        }
        scores
    }
}

/// The stems of the words in `text`, in lower case. It splits at punctuation and in camelCase.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for c in text.chars() {
        // Chinese and Japanese have no spaces, so each character counts as a word.
        let is_chinese_or_japanese = ('\u{3040}'..='\u{9fff}').contains(&c);
        if is_chinese_or_japanese || (c.is_uppercase() && follows_lowercase) {
            spaced.push(' ');
        }
        follows_lowercase = c.is_lowercase();
        spaced.extend(c.to_lowercase());
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && !STOP_WORDS.contains(word))
        .map(|word| stem(word).to_owned())
        .collect()
}

/// `word` without a common English ending.
fn stem(word: &str) -> &str {
    for suffix in SUFFIXES {
        if let Some(stem) = word.strip_suffix(suffix)
            && stem.len() >= MIN_STEM_BYTES
        {
            return stem;
        }
    }
    word
}
