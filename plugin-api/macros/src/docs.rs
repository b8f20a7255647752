//! Doc comments, as the descriptions of a tool and of its arguments.

use syn::{Attribute, Expr, ExprLit, Lit, Meta};

#[derive(Debug, Default, PartialEq)]
pub struct Docs {
    pub description: String,
    pub arguments: Vec<(String, String)>,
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
        let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
                Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
                _ => None,
            },
            _ => None,
        });
        Self::parse(&lines.collect::<Vec<_>>().join("\n"))
    }

    pub fn argument(&self, name: &str) -> Option<&str> {
        self.arguments.iter().find(|(known, _)| known == name).map(|(_, text)| text.as_str())
    }

    fn parse(text: &str) -> Self {
        let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let margin = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
        let mut docs = Self::default();
        let (mut section, mut entry_indent) = (Section::Description, None);
        let (mut in_code, mut after_blank) = (false, false);
        for line in text.lines().map(|line| line.get(margin..).unwrap_or("").trim_end()) {
            in_code ^= line.trim_start().starts_with("```");
            if let Some(next) = heading(line).filter(|_| !in_code) {
                (section, entry_indent) = (next, None);
                if next != Section::Description {
                    continue;
                }
            }
            if section == Section::Arguments && !line.is_empty() {
                let outermost = indent(line) <= *entry_indent.get_or_insert(indent(line));
                match (entry(line).filter(|_| outermost), docs.arguments.last_mut()) {
                    (Some(entry), _) => docs.arguments.push(entry),
                    (None, Some((_, text))) if !(after_blank && outermost) => {
                        *text = format!("{text} {}", line.trim()).trim_start().to_owned();
                    }
                    (None, _) => section = Section::Description,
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
}

fn heading(line: &str) -> Option<Section> {
    let markdown = line.strip_prefix('#').map(|rest| rest.trim_start_matches('#').trim());
    let title = markdown.or_else(|| line.strip_suffix(':'))?;
    match title.trim_end_matches(':').to_lowercase().as_str() {
        "args" | "arguments" | "parameters" | "params" => Some(Section::Arguments),
        "errors" | "panics" | "safety" | "example" | "examples" if markdown.is_some() => Some(Section::Hidden),
        "returns" | "raises" => Some(Section::Description),
        _ => markdown.map(|_| Section::Description),
    }
}

/// Reads `name: text`, `name (type): text` and ``* `name` - text``.
fn entry(line: &str) -> Option<(String, String)> {
    let line = line.trim().trim_start_matches(['*', '-', ' ']);
    let quoted = line.starts_with('`');
    let line = line.trim_start_matches('`');
    let (name, rest) = line.split_at(line.find(|c: char| !c.is_alphanumeric() && c != '_')?);
    let rest = rest.trim_start_matches(['`', '*']);
    let rest = match rest.trim_start().strip_prefix('(') {
        Some(typed) => typed.split_once(')')?.1,
        None => rest,
    };
    let separated = rest.strip_prefix(':').or_else(|| rest.strip_prefix(' ')?.strip_prefix([':', '-', '–', '—']));
    let text = separated.or(quoted.then_some(rest))?;
    (!name.is_empty()).then(|| (name.to_owned(), text.trim().to_owned()))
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
