//! Doc comments, as the descriptions of a tool and of its arguments.

use syn::{Attribute, Expr, ExprLit, Lit, Meta};

#[derive(Debug, Default, PartialEq)]
pub struct Docs {
    pub description: String,
    pub arguments: Vec<Entry>,
}

/// One entry of the list of arguments.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Description,
    Arguments,
    /// Written for Rust programmers, not for the model.
    Hidden,
}

impl Docs {
    pub fn of(attributes: &[Attribute]) -> Self {
        let lines: Vec<_> = attributes.iter().filter_map(doc_line).collect();
        Self::parse(&lines.join("\n"))
    }

    pub fn argument(&self, name: &str) -> Option<&str> {
        self.arguments.iter().find(|entry| entry.name == name).map(|entry| entry.text.as_str())
    }

    fn parse(text: &str) -> Self {
        let margin = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
        let mut docs = Self::default();
        let mut section = Section::Description;
        // The indent of the first line in the list of arguments.
        let mut list_indent = None;
        let mut in_code = false;
        let mut after_blank = false;
        for line in text.lines() {
            let line = line.get(margin..).unwrap_or("").trim_end();
            if line.trim_start().starts_with("```") {
                in_code = !in_code;
            }
            let new_section = if in_code { None } else { heading(line) };
            if let Some(new_section) = new_section {
                section = new_section;
                list_indent = None;
                if section != Section::Description {
                    continue;
                }
            }
            if section == Section::Arguments && !line.is_empty() {
                let is_indented = indent(line) > *list_indent.get_or_insert(indent(line));
                if !docs.add_to_arguments(line, is_indented, after_blank) {
                    section = Section::Description;
                }
            }
            if section == Section::Description {
                docs.description.push_str(line);
                docs.description.push('\n');
            }
            after_blank = line.is_empty();
        }
        docs.description = docs.description.trim().to_owned();
        docs
    }

    /// Takes `line` as a new entry or as more of the last one. Returns false if it is neither, which ends the list.
    fn add_to_arguments(&mut self, line: &str, is_indented: bool, after_blank: bool) -> bool {
        if !is_indented {
            if let Some(entry) = entry(line) {
                self.arguments.push(entry);
                return true;
            }
            if after_blank {
                return false;
            }
        }
        let Some(last) = self.arguments.last_mut() else { return false };
        if !last.text.is_empty() {
            last.text.push(' ');
        }
        last.text.push_str(line.trim());
        true
    }
}

/// The text of a `#[doc = "…"]`, which is what `///` stands for.
fn doc_line(attribute: &Attribute) -> Option<String> {
    let Meta::NameValue(pair) = &attribute.meta else { return None };
    match &pair.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if pair.path.is_ident("doc") => Some(text.value()),
        _ => None,
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// The section that `line` starts, if it is a heading such as `# Arguments` or `Args:`.
fn heading(line: &str) -> Option<Section> {
    let markdown = line.strip_prefix('#').map(|rest| rest.trim_start_matches('#').trim());
    let title = markdown.or_else(|| line.strip_suffix(':'))?;
    match title.trim_end_matches(':').to_lowercase().as_str() {
        "args" | "arguments" | "parameters" | "params" => Some(Section::Arguments),
        "errors" | "panics" | "safety" | "example" | "examples" if markdown.is_some() => Some(Section::Hidden),
        "returns" | "raises" => Some(Section::Description),
        _ if markdown.is_some() => Some(Section::Description),
        _ => None,
    }
}

/// Reads `name: text`, `name (type): text` and ``* `name` - text``.
fn entry(line: &str) -> Option<Entry> {
    let line = line.trim().trim_start_matches(['*', '-', ' ']);
    let quoted = line.starts_with('`');
    let line = line.trim_start_matches('`');
    let (name, rest) = line.split_at(line.find(|c: char| !c.is_alphanumeric() && c != '_')?);
    if name.is_empty() {
        return None;
    }
    let rest = rest.trim_start_matches(['`', '*']);
    let rest = match rest.trim_start().strip_prefix('(') {
        Some(typed) => typed.split_once(')')?.1,
        None => rest,
    };
    let separated = rest.strip_prefix(':').or_else(|| rest.strip_prefix(' ')?.strip_prefix([':', '-', '–', '—']));
    let text = match separated {
        Some(text) => text,
        // A name in backticks needs no separator.
        None if quoted => rest,
        None => return None,
    };
    Some(Entry { name: name.to_owned(), text: text.trim().to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_style_of_argument_list_reads_the_same() {
        for list in [
            " Args:\n     query: What to\n         find: anything.\n     limit (int): How many.",
            " Args:\n query: What to\n   find: anything.\n limit: How many.",
            " # Arguments\n\n * `query` - What to\n   find: anything.\n * `limit` - How many.",
            " ## Parameters\n - `query`: What to find: anything.\n\n - **limit** — How many.",
        ] {
            let docs = Docs::parse(&format!(" Search.\n\n Ranked.\n\n{list}"));
            assert_eq!(docs.description, "Search.\n\nRanked.", "{list}");
            assert_eq!(docs.argument("query"), Some("What to find: anything."), "{list}");
            assert_eq!(docs.argument("limit"), Some("How many."), "{list}");
        }
    }

    #[test]
    fn text_after_the_arguments_is_kept_and_rustdoc_sections_are_not() {
        let text = "Add.\n\nArgs:\n    a: One.\n\nIt never rounds.\n\n# Examples\n```\n# hidden\n```\n# Notes\nFast.";
        assert_eq!(Docs::parse(text).description, "Add.\n\nIt never rounds.\n\n# Notes\nFast.");
    }
}
