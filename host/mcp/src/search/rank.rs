//! Ranks tools by BM25F: BM25 over several fields, each with a weight and a usual length of its own.
//!
//! `cargo xtask interop finding` measures a change of the numbers here.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use toolbay::{Catalog, Tool};

use crate::search::words;

struct Field {
    weight: f64,
    /// BM25's `b`: how much a text that is longer than usual is marked down.
    length_weight: f64,
}

/// In the order of [`texts`].
const FIELDS: [Field; 6] = [
    Field { weight: 3.0, length_weight: 0.5 }, // the name
    Field { weight: 3.0, length_weight: 0.0 }, // the toolkit's name
    Field { weight: 2.0, length_weight: 0.5 }, // the title, and the description's first sentence
    Field { weight: 1.0, length_weight: 0.7 }, // the rest of the description
    Field { weight: 1.0, length_weight: 0.6 }, // the arguments' names and enum values
    Field { weight: 1.0, length_weight: 0.7 }, // the arguments' descriptions
];

/// BM25's `k1`: how soon more occurrences of a word stop counting.
const SATURATION: f64 = 1.0;
const SYNONYM_WEIGHT: f64 = 0.7;
/// What a word counts if the query has only its beginning or its end: "log" finds "worklog".
const PART_WEIGHT: f64 = 0.5;
const MIN_PART_BYTES: usize = 3;
/// What a tool gains if the query has its whole name. It puts `create_issue` before `create_issue_link`.
const WHOLE_NAME_GAIN: f64 = 0.75;
/// What a tool gains if the query names its toolkit, however many tools that has.
const NAMED_TOOLKIT_GAIN: f64 = 0.5;

const MAX_ARGUMENT_DEPTH: usize = 4;
const MAX_QUERY_BYTES: usize = 1000;

pub(crate) struct Index {
    pub(crate) catalog: Arc<Catalog>,
    /// For each word, the tools that have it, by their position in the catalog, and its weight in each.
    postings: HashMap<String, HashMap<usize, f64>>,
    /// For each tool, the words of its name and those of its toolkit's.
    names: Vec<[Vec<String>; 2]>,
}

impl Index {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        let tools: Vec<_> = catalog.tools().iter().map(|tool| texts(tool).map(|text| words::of(&text))).collect();
        let mut postings: HashMap<String, HashMap<usize, f64>> = HashMap::new();
        for (at, field) in FIELDS.iter().enumerate() {
            let usual_length = tools.iter().map(|fields| fields[at].len()).sum::<usize>() as f64 / tools.len() as f64;
            for (position, fields) in tools.iter().enumerate() {
                let length = 1.0 - field.length_weight + field.length_weight * fields[at].len() as f64 / usual_length;
                for word in &fields[at] {
                    *postings.entry(word.clone()).or_default().entry(position).or_default() += field.weight / length;
                }
            }
        }
        let names = tools.into_iter().map(|[name, toolkit, ..]| [name, toolkit]).collect();
        Self { catalog, postings, names }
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
        let mut scores = vec![0.0; self.names.len()];
        let mut matched: HashMap<&str, f64> = HashMap::new();
        for word in words::of_query(query, |word| self.postings.contains_key(word)) {
            let most_rarity = self.rarity(&word);
            // A tool scores once for each word of the query, by its best match.
            let mut best = vec![0.0_f64; scores.len()];
            for (indexed, closeness) in self.matches(&word) {
                let closest = matched.entry(indexed).or_default();
                *closest = closest.max(closeness);
                let rarity = self.rarity(indexed).min(most_rarity);
                for (&position, weight) in &self.postings[indexed] {
                    best[position] = best[position].max(rarity * closeness * weight / (weight + SATURATION));
                }
            }
            for (score, best) in scores.iter_mut().zip(best) {
                *score += best;
            }
        }
        for (score, [name, toolkit]) in scores.iter_mut().zip(&self.names) {
            let covered: f64 = name.iter().filter_map(|word| matched.get(word.as_str())).sum();
            *score *= 1.0 + WHOLE_NAME_GAIN * covered / name.len().max(1) as f64;
            if toolkit.iter().any(|word| matched.get(word.as_str()) == Some(&1.0)) {
                *score *= 1.0 + NAMED_TOOLKIT_GAIN;
            }
        }
        scores
    }

    /// The words of the index that `word` finds, and how close each is, up to 1.
    fn matches(&self, word: &str) -> Vec<(&str, f64)> {
        let synonyms: Vec<&str> = words::synonyms(word).collect();
        let mut matches = Vec::new();
        for indexed in self.postings.keys().map(String::as_str) {
            let could_hold_it = word.len() >= MIN_PART_BYTES && indexed.len() > word.len() + 1;
            if indexed == word {
                matches.push((indexed, 1.0));
            } else if synonyms.contains(&indexed) {
                matches.push((indexed, SYNONYM_WEIGHT));
            } else if could_hold_it && (indexed.starts_with(word) || indexed.ends_with(word)) {
                matches.push((indexed, PART_WEIGHT));
            }
        }
        matches
    }

    /// BM25's inverse document frequency. A tool that barely mentions the word counts as part of one.
    fn rarity(&self, word: &str) -> f64 {
        let weights = self.postings.get(word).into_iter().flat_map(HashMap::values);
        // A sum of whole numbers is the same in any order, so tools that tie stay in the catalog's order.
        let hundredths: u64 = weights.map(|weight| (weight.min(1.0) * 100.0) as u64).sum();
        ((self.names.len() as f64 + 1.0) / (hundredths as f64 / 100.0 + 0.5)).ln()
    }
}

/// The text of each of [`FIELDS`].
fn texts(tool: &Tool) -> [String; 6] {
    let definition = tool.definition();
    let description = definition.description.trim();
    let sentence_end = [". ", "\n"].iter().filter_map(|end| description.find(end)).min();
    let (first, rest) = description.split_at(sentence_end.unwrap_or(description.len()));
    let summary = format!("{} {first}", definition.title.as_deref().unwrap_or_default());
    let mut arguments = Arguments::default();
    arguments.add(&definition.input_schema, 0);
    let Arguments { names, descriptions } = arguments;
    [tool.name().into(), tool.toolkit().into(), summary, rest.into(), names.join(" "), descriptions.join(" ")]
}

#[derive(Default)]
struct Arguments<'a> {
    /// With the values of enums.
    names: Vec<&'a str>,
    descriptions: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    fn add(&mut self, schema: &'a Value, depth: usize) {
        if depth > MAX_ARGUMENT_DEPTH || !schema.is_object() {
            return;
        }
        let listed = |key: &str| schema[key].as_array().into_iter().flatten();
        self.names.extend(listed("enum").chain([&schema["const"]]).filter_map(Value::as_str));
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.names.push(name);
            self.descriptions.extend(property["description"].as_str());
            self.add(property, depth + 1);
        }
        for inner in ["anyOf", "oneOf", "allOf"].into_iter().flat_map(listed).chain([&schema["items"]]) {
            self.add(inner, depth + 1);
        }
    }
}
