//! A server's package, as a user or a client's command names it.

use std::fmt;
use std::path::Path;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Registry {
    Npm,
    Pypi,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Package {
    pub(crate) registry: Registry,
    pub(crate) name: String,
    /// What follows the name, such as `@1.2` or `[extra]==1.2`; empty for the newest version.
    pub(crate) versions: String,
    /// Which of its programs to run, if not the usual one.
    pub(crate) program: Option<String>,
}

impl Package {
    /// Whether `source` is meant for one.
    pub(crate) fn is_named_by(source: &str) -> bool {
        source.starts_with("npm:") || source.starts_with("pypi:")
    }

    /// From `npm:NAME[@VERSION]` or `pypi:NAME[==VERSION]`.
    pub(crate) fn parse(source: &str) -> Result<Self> {
        let parsed = match source.split_once(':') {
            Some(("npm", rest)) => Self::of_npm(rest),
            Some(("pypi", rest)) => Self::of_pypi(rest),
            _ => None,
        };
        parsed.ok_or_else(|| {
            Error::Source(format!("{source:?} names no package of a registry; write npm:NAME, npm:NAME@1.2.3, pypi:NAME or pypi:NAME==1.2.3"))
        })
    }

    fn of_npm(text: &str) -> Option<Self> {
        let end = text.char_indices().skip(1).find(|(_, c)| *c == '@').map_or(text.len(), |(at, _)| at);
        let (name, versions) = text.split_at(end);
        let parts: Vec<&str> = name.strip_prefix('@').unwrap_or(name).split('/').collect();
        let is_a_name =
            parts.len() == 1 + usize::from(name.starts_with('@')) && parts.iter().all(|part| is_a_word(part));
        // Anything else is a folder, an archive or a repository.
        let is_a_range = versions.len() != 1 && !versions.contains(['/', ':', '\\']) && !versions.starts_with("@.");
        let is_an_archive = [".tgz", ".tar.gz", ".tar"].iter().any(|end| text.ends_with(end));
        (is_a_name && is_a_range && !is_an_archive).then(|| Self::new(Registry::Npm, name, versions))
    }

    fn of_pypi(text: &str) -> Option<Self> {
        let (name, versions) = text.split_at(text.find(['[', '=', '<', '>', '~', '!', '@']).unwrap_or(text.len()));
        let versions = versions.strip_suffix("@latest").unwrap_or(versions).replace('@', "==");
        let is_a_range = versions.chars().all(|c| c.is_ascii_alphanumeric() || "[]=<>~!.,*+-_".contains(c));
        let is_an_archive = [".whl", ".tar.gz", ".zip"].iter().any(|end| text.ends_with(end));
        (is_a_word(name) && is_a_range && !is_an_archive).then(|| Self::new(Registry::Pypi, name, &versions))
    }

    fn new(registry: Registry, name: &str, versions: &str) -> Self {
        let versions = if versions == "@latest" { "" } else { versions };
        Self { registry, name: name.to_owned(), versions: versions.to_owned(), program: None }
    }

    /// The package that an `npx` or `uvx` command runs, and how many of its words say that. `None` if it has an option
    /// that an install could not follow.
    pub(crate) fn run_by(words: &[String]) -> Option<(Self, usize)> {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let program = Path::new(words.first()?.rsplit('\\').next()?).file_stem()?.to_str()?;
        let (of_text, mut at): (fn(&str) -> Option<Self>, usize) = match (program, &words[1..]) {
            ("npx" | "bunx" | "pnpx", _) => (Self::of_npm, 1),
            ("pnpm" | "yarn", ["dlx", ..]) => (Self::of_npm, 2),
            ("uvx", _) => (Self::of_pypi, 1),
            ("uv", ["tool", "run", ..]) => (Self::of_pypi, 3),
            _ => return None,
        };
        let mut from = None;
        loop {
            let word = *words.get(at)?;
            at += 1;
            let with_value = if word.starts_with('-') { word.split_once('=') } else { None };
            match with_value.unwrap_or((word, "")) {
                ("-y" | "--yes" | "-q" | "--quiet" | "--silent" | "--refresh" | "--", "") => {}
                ("--from" | "--package", "") | ("-p", "") if from.is_none() && (word != "-p" || program == "npx") => {
                    from = Some(*words.get(at)?);
                    at += 1;
                }
                ("--from" | "--package", named) if from.is_none() => from = Some(named),
                _ => {
                    let Some(from) = from else { return Some((of_text(word)?, at)) };
                    return is_a_word(word).then_some((Self { program: Some(word.to_owned()), ..of_text(from)? }, at));
                }
            }
        }
    }

    /// Without its scope.
    pub(crate) fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or(&self.name)
    }

    /// A toolkit's name for it, without the words that every server has.
    pub(crate) fn toolkit_name(&self) -> String {
        let telling = |name: &str| {
            let words = name.trim_start_matches('@').split(['-', '_']).filter(|word| !["mcp", "server"].contains(word));
            Some(words.collect::<Vec<_>>().join("-")).filter(|name| !name.is_empty())
        };
        self.name.rsplit('/').find_map(telling).unwrap_or_else(|| self.name.clone())
    }
}

fn is_a_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let registry = if self.registry == Registry::Npm { "npm" } else { "pypi" };
        write!(f, "{registry}:{}{}", self.name, self.versions)
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::TestRunner;

    use super::*;

    fn run_by(command: &str) -> Option<String> {
        let words: Vec<String> = command.split(' ').map(str::to_owned).collect();
        let (package, count) = Package::run_by(&words)?;
        Some(format!("{package} {} {}", package.program.as_deref().unwrap_or("-"), words[count..].join(" ")))
    }

    #[test]
    fn a_launchers_command_gives_its_package_its_program_and_the_servers_own_arguments() {
        for (command, expected) in [
            ("npx -y @a/server-b@latest -y x", "npm:@a/server-b - -y x"),
            ("C:\\node\\npx.cmd --yes b@^1.2 x", "npm:b@^1.2 - x"),
            ("/opt/bin/npx -y --package=a b --package c", "npm:a b --package c"),
            ("uvx a@1.2 --from x", "pypi:a==1.2 - --from x"),
            ("uv tool run --from a[b]>=1 c d", "pypi:a[b]>=1 c d"),
        ] {
            assert_eq!(run_by(command).as_deref(), Some(expected));
        }
        let others = "npx;npx ./a;npx a/b;npx a.tgz;npx a@file:b;npx --registry=x a;npx -p a -p b c;uvx --with a b;uvx -p 3.12 a;\
                      uvx --from git+https://a.invalid/b c;uv run a;node a";
        assert_eq!(others.split(';').find(|command| run_by(command).is_some()), None);
    }

    #[test]
    fn a_source_reads_back_the_same_and_is_never_an_option_or_a_path() {
        let checked = TestRunner::deterministic().run(&"(npm|pypi):[@/a.=1 :-]{0,6}", |source| {
            if let Ok(package) = Package::parse(&source) {
                assert_eq!(Package::parse(&package.to_string()).ok().as_ref(), Some(&package));
                assert!(!package.name.starts_with(['-', '.', '/']) && !package.name.contains("/."));
            }
            Ok(())
        });
        checked.unwrap();
    }
}
