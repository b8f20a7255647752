//! Finds which modules of a crate use which others.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::shell::Result;

/// A path from the crate's root, such as `["call", "path"]`.
pub type ModulePath = Vec<String>;

/// A path that a module names, made absolute.
struct Mention {
    path: Vec<String>,
    /// The name under which the module offers it to others, if this is a `pub use`.
    exported_as: Option<String>,
}

pub struct Imports {
    mentions: BTreeMap<ModulePath, Vec<Mention>>,
}

impl Imports {
    /// `sources` has the text of each file, by its module.
    pub fn read(sources: &BTreeMap<ModulePath, String>) -> Result<Self> {
        let mut mentions = BTreeMap::new();
        for (module, text) in sources {
            let children = sources.keys().filter_map(|other| match other.strip_prefix(module.as_slice())? {
                [child] => Some(child.as_str()),
                _ => None,
            });
            let mut scanner = Scanner { module, children: children.collect(), found: Vec::new() };
            scanner.scan(text.parse().map_err(|error| format!("cannot read `{}`: {error}", module.join("::")))?);
            mentions.insert(module.clone(), scanner.found);
        }
        Ok(Self { mentions })
    }

    pub fn modules(&self) -> impl Iterator<Item = &ModulePath> {
        self.mentions.keys()
    }

    /// The other modules that define what `module` uses or re-exports.
    pub fn used_by(&self, module: &ModulePath) -> BTreeSet<ModulePath> {
        let homes = self.mentions[module].iter().map(|mention| self.home_of(&mention.path));
        homes.filter(|home| home != module).collect()
    }

    /// The module that defines the item at `path`, through any re-exports.
    fn home_of(&self, path: &[String]) -> ModulePath {
        let mut depth = 0;
        while depth < path.len() && self.mentions.contains_key(&path[..=depth]) {
            depth += 1;
        }
        let (module, rest) = path.split_at(depth);
        if let Some((name, inside)) = rest.split_first()
            && let Some(export) = self.mentions[module].iter().find(|one| one.exported_as.as_ref() == Some(name))
            // A macro is offered under its own path.
            && !path.starts_with(&export.path)
        {
            return self.home_of(&[&export.path, inside].concat());
        }
        module.to_vec()
    }
}

/// Reads tokens rather than syntax, so that it sees paths inside macros too.
struct Scanner<'a> {
    module: &'a ModulePath,
    children: BTreeSet<&'a str>,
    found: Vec<Mention>,
}

impl Scanner<'_> {
    fn scan(&mut self, stream: TokenStream) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let mut is_export = false;
        let mut rest = tokens.as_slice();
        while let [token, after @ ..] = rest {
            rest = match (token, after) {
                // A visibility such as `pub(in crate::call)` imports nothing, and unit tests may use anything.
                (_, [TokenTree::Group(_), after @ ..]) if is_word(token, "pub") => {
                    is_export = after.first().is_some_and(|next| is_word(next, "use"));
                    after
                }
                (_, [name, TokenTree::Group(_), after @ ..]) if is_word(token, "mod") && is_word(name, "tests") => {
                    after
                }
                (_, [next, ..]) if is_word(token, "pub") => {
                    is_export = is_word(next, "use");
                    after
                }
                (TokenTree::Ident(word), _) if after_colons(after).is_some() => {
                    let word = word.to_string();
                    let is_own =
                        ["crate", "super", "self"].contains(&word.as_str()) || self.children.contains(word.as_str());
                    let count_before = self.found.len();
                    let after = self.read_tree(rest, self.module.clone(), is_export);
                    if !is_own {
                        self.found.truncate(count_before);
                    }
                    is_export = false;
                    after
                }
                (TokenTree::Group(group), _) => {
                    self.scan(group.stream());
                    after
                }
                _ => after,
            };
        }
    }

    /// Reads one path, which may end in `{…}`, that continues `path`. Returns the tokens after it.
    fn read_tree<'t>(
        &mut self,
        mut tokens: &'t [TokenTree],
        mut path: Vec<String>,
        is_export: bool,
    ) -> &'t [TokenTree] {
        while let [TokenTree::Ident(word), after @ ..] = tokens {
            match word.to_string().as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
            tokens = after;
            let Some(after) = after_colons(tokens) else { break };
            tokens = after;
            if let [TokenTree::Group(group), after @ ..] = tokens
                && group.delimiter() == Delimiter::Brace
            {
                let inside: Vec<TokenTree> = group.stream().into_iter().collect();
                for branch in inside.split(|token| is_sign(token, ',')).filter(|branch| !branch.is_empty()) {
                    self.read_tree(branch, path.clone(), is_export);
                }
                return after;
            }
        }
        let name = match tokens {
            [word, alias, ..] if is_word(word, "as") => Some(alias.to_string()),
            _ => path.last().cloned(),
        };
        self.found.push(Mention { path, exported_as: if is_export { name } else { None } });
        tokens
    }
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [first, second, after @ ..] if is_sign(first, ':') && is_sign(second, ':') => Some(after),
        _ => None,
    }
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}
