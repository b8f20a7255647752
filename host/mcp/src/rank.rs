//! Ranks tools by BM25 over their names, descriptions and arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toolbay::{Catalog, Tool};

const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.5;
/// How much more a word counts in a name than in a description.
const NAME_WEIGHT: f64 = 3.0;
const FILLER: [&str; 14] = ["a", "an", "and", "for", "from", "i", "in", "is", "it", "my", "of", "or", "the", "to"];

pub(crate) struct Index {
    pub(crate) catalog: Arc<Catalog>,
    /// For each word, the tools that have it and its weight there.
    postings: BTreeMap<String, BTreeMap<usize, f64>>,
    lengths: Vec<f64>,
}

impl Index {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        let (mut postings, mut lengths) = (BTreeMap::<_, BTreeMap<_, _>>::new(), vec![0.0; catalog.tools().len()]);
        for (index, tool) in catalog.tools().iter().enumerate() {
            let definition = tool.definition();
            let arguments = definition.input_schema["properties"].as_object().into_iter().flatten();
            let arguments =
                arguments.flat_map(|(name, schema)| [name, schema["description"].as_str().unwrap_or_default()]);
            let title = definition.title.as_deref().unwrap_or_default();
            let fields = [
                (tool.name(), NAME_WEIGHT),
                (title, NAME_WEIGHT),
                (tool.toolkit(), 1.0),
                (&definition.description, 1.0),
            ];
            for (text, weight) in fields.into_iter().chain(arguments.map(|text| (text, 0.5))) {
                for word in words(text) {
                    *postings.entry(word).or_default().entry(index).or_default() += weight;
                    lengths[index] += weight;
                }
            }
        }
        Self { catalog, postings, lengths }
    }

    /// Every tool that matches, best first. An exact name wins.
    pub(crate) fn search(&self, query: &str) -> Vec<&Tool> {
        let (tools, query) = (self.catalog.tools(), query[..query.floor_char_boundary(1000)].trim());
        let (count, mut scores) = (tools.len() as f64, vec![0.0; tools.len()]);
        let average = self.lengths.iter().sum::<f64>() / count;
        for word in words(query).collect::<BTreeSet<_>>() {
            // A word also finds longer ones that it begins, for less: "remind" finds "reminder".
            let related = self
                .postings
                .range(word.clone()..)
                .take_while(|(known, _)| **known == word || (word.len() >= 3 && known.starts_with(&word)));
            for (known, holders) in related {
                let rarity =
                    ((count + 1.0) / (holders.len() as f64 + 0.5)).ln() * if *known == word { 1.0 } else { 0.5 };
                for (&index, weight) in holders {
                    let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.lengths[index] / average;
                    scores[index] += rarity * weight / (weight + SATURATION * length);
                }
            }
        }
        let scored = tools
            .iter()
            .zip(scores)
            .map(|(tool, score)| (&**tool, if tool.name() == query { f64::INFINITY } else { score }));
        let mut found: Vec<_> = scored.filter(|(_, score)| *score > 0.0 || query.is_empty()).collect();
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        found.into_iter().map(|(tool, _)| tool).collect()
    }
}

/// Splits at punctuation and in camelCase, and drops common English endings.
fn words(text: &str) -> impl Iterator<Item = String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for c in text.chars() {
        // Chinese and Japanese have no spaces, so each character counts as a word.
        if (c.is_uppercase() && after_lower) || ('\u{3040}'..='\u{9fff}').contains(&c) {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.extend(c.to_lowercase());
    }
    let stem = |word: &str| {
        let stem = ["ing", "ies", "ed", "es", "s", "e", "y"]
            .into_iter()
            .find_map(|end| word.strip_suffix(end).filter(|stem| stem.len() >= 3));
        stem.unwrap_or(word).to_owned()
    };
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && !FILLER.contains(word));
    words.map(stem).collect::<Vec<_>>().into_iter()
}
