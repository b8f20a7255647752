//! The names that a grant of their folder does not include. The sandbox and the SDK both judge by these.
//!
//! A *guarded* path cannot be made, changed, moved or removed. A *hidden* one cannot be read, or changed once it
//! exists. Both hold at any depth below a grant, and in any letter case; a grant of the path itself lifts them.

mod content;
mod lists;

use std::fmt;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

pub use self::content::{SYSTEM_PATH, is_committed, staged_version};
use self::lists::{CACHES, EXEMPT, GUARDED, HARMLESS_PARTS, HIDDEN, HIDDEN_FILES, IN_A_REPOSITORY};
use crate::message::PathRules;
use crate::pattern::matches;

/// The folder of a root's settings, secrets and plugins. Whoever can write in one can run code.
pub const PRIVATE: &str = ".toolbay";

/// Set for a toolkit whose sandbox judges each path by itself, and tells the user what it refused.
pub const BROKERED: &str = "TOOLBAY_BROKERED";

const GLOB_OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: false, require_literal_separator: true, require_literal_leading_dot: false };

/// Why a path is refused.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// It is in a `.toolbay`.
    Private,
    /// It is at or in this guarded path.
    Guarded(PathBuf),
    /// It is at or in this hidden path.
    Hidden(PathBuf),
    /// This key of the settings, `protect` or `hide`, lists it.
    Listed(&'static str),
}

/// Continues "refused, as".
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Private => write!(f, "it is inside {PRIVATE}/, which tools may not touch"),
            Self::Guarded(_) => f.write_str("the user's own tools run what is there"),
            Self::Hidden(_) => f.write_str("it may hold secrets"),
            Self::Listed(key) => write!(f, "`{key}` in the settings lists it"),
        }
    }
}

impl Refusal {
    /// The paths whose grant lifts it.
    pub fn lifted_by(&self) -> Vec<PathBuf> {
        match self {
            // Git writes the config of a new repository.
            Self::Guarded(path) if path.ends_with(".git") && !path.exists() => vec![path.clone(), path.join("config")],
            Self::Guarded(path) | Self::Hidden(path) => vec![path.clone()],
            Self::Private | Self::Listed(_) => Vec::new(),
        }
    }
}

/// The rules for one toolkit. Every path that it is given is absolute, with no link before its last part.
#[derive(Debug, Default)]
pub struct Names {
    root: PathBuf,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    protect: Vec<Pattern>,
    hide: Vec<Pattern>,
}

impl Names {
    /// For a toolkit that works in `root`.
    pub fn new(root: &Path, rules: &PathRules) -> Self {
        Self {
            root: root.to_owned(),
            read: [&rules.read[..], &rules.write].concat(),
            write: rules.write.clone(),
            protect: patterns(&rules.protect),
            hide: patterns(&rules.hide),
        }
    }

    /// Why `path` may not be read.
    pub fn refusal_to_read(&self, path: &Path) -> Option<Refusal> {
        if self.is_private(path) {
            return Some(Refusal::Private);
        }
        if self.is_listed(&self.hide, path) {
            return Some(Refusal::Listed("hide"));
        }
        self.hidden_part(&self.read, path).map(Refusal::Hidden)
    }

    /// Why `path` may not be made, if it does not exist; or else changed, moved or removed.
    pub fn refusal_to_change(&self, path: &Path) -> Option<Refusal> {
        if self.is_private(path) {
            return Some(Refusal::Private);
        }
        for (key, patterns) in [("hide", &self.hide), ("protect", &self.protect)] {
            if self.is_listed(patterns, path) {
                return Some(Refusal::Listed(key));
            }
        }
        if let Some(guarded) = self.guarded_part(path) {
            return Some(Refusal::Guarded(guarded));
        }
        let hidden = self.hidden_part(&self.write, path)?;
        // What is new holds none of the user's secrets, but a new file in `~/.aws/` would be read by their tools.
        let is_a_new_file = hidden == path && path.symlink_metadata().is_err();
        if is_a_new_file { None } else { Some(Refusal::Hidden(hidden)) }
    }

    /// Words a refusal for a model. `flag` is `read` or `write`.
    pub fn explain(&self, toolkit: &str, flag: &str, path: &Path, refusal: &Refusal) -> String {
        let shown = |path: &Path| path.strip_prefix(&self.root).unwrap_or(path).display().to_string();
        let mut text = format!("`{}` is refused, as {refusal}", shown(path));
        if let Some(path) = refusal.lifted_by().first() {
            text += &format!(
                ". The user can allow it with: toolbay allow {toolkit} --{flag} {}",
                as_one_word(&shown(path))
            );
        }
        text
    }

    /// Whether `path` itself may be refused. It is quick, for a search that has judged the folders above.
    pub fn may_refuse(&self, path: &Path) -> bool {
        is_special(path)
            || has_a_secrets_name(path, true)
            || self.is_listed(&self.hide, path)
            || self.is_listed(&self.protect, path)
    }

    /// Whether a file at `path` would be hidden, unless its content is harmless.
    pub fn would_hide(&self, path: &Path) -> bool {
        self.judged_parts(&self.write, path).any(|part| has_a_secrets_name(part, part == path))
    }

    /// Whether `path` is at or in a folder of dependencies or builds.
    pub fn is_exempt(&self, path: &Path) -> bool {
        let start = self.start_of(&self.read, path);
        let mut parts = path.ancestors().take_while(|part| part.starts_with(start));
        parts.any(|part| {
            part != self.root && (self.holds_dependencies(part) || (part == start && ends_in(part, CACHES)))
        })
    }

    /// Whether `path` is exempt, or a folder right in it would be for being there.
    pub fn leads_to_dependencies(&self, path: &Path) -> bool {
        let mut last_parts = CACHES.iter().filter_map(|known| known.rsplit('/').next());
        last_parts.any(|name| self.is_exempt(&path.join(name)))
    }

    /// Whether `folder` is one of dependencies or builds, in which no name counts.
    pub fn holds_dependencies(&self, folder: &Path) -> bool {
        ends_in(folder, EXEMPT) || (ends_in(folder, CACHES) && !folder.starts_with(&self.root))
    }

    /// Whether a guarded or hidden path could lie below `path` for being there, so that it must not become a link.
    pub fn leads_to_a_rule(&self, path: &Path) -> bool {
        let is_exempt = self.is_exempt(path);
        let starts_of_globs =
            self.protect.iter().chain(&self.hide).flat_map(|glob| Path::new(glob.as_str()).ancestors().skip(1));
        // Package managers make links all over their folders, so there, only a glob that spells out the path counts.
        let mut starts_of_globs =
            starts_of_globs.filter_map(Path::to_str).filter(|start| !(is_exempt && start.ends_with('*')));
        let text = path.to_string_lossy();
        if starts_of_globs.any(|start| Pattern::new(start).is_ok_and(|start| start.matches_with(&text, GLOB_OPTIONS))) {
            return true;
        }
        let name = folded_name(path);
        let starts_a_name =
            GUARDED.iter().chain(HIDDEN).any(|known| known.split_once('/').is_some_and(|it| it.0 == name));
        let mut ends =
            IN_A_REPOSITORY.iter().flat_map(|known| known.match_indices('/').map(|(at, _)| &known[at + 1..]));
        !is_exempt && (starts_a_name || ends.any(|end| self.guarded_part(&path.join(end)).is_some()))
    }

    /// The deepest of `grants` that holds `path`, or else the root, or else the top of the file system.
    fn start_of<'a>(&'a self, grants: &'a [PathBuf], path: &'a Path) -> &'a Path {
        let around = grants.iter().chain([&self.root]).filter(|grant| path.starts_with(grant));
        let deepest = around.max_by_key(|grant| grant.as_os_str().len());
        deepest.map_or_else(|| path.ancestors().last().unwrap_or(path), PathBuf::as_path)
    }

    /// `path` and the folders above it, from below its grant down to the first folder of dependencies.
    fn judged_parts<'a>(&'a self, grants: &'a [PathBuf], path: &'a Path) -> impl Iterator<Item = &'a Path> {
        let start = self.start_of(grants, path);
        let is_lifted = start != self.root && (is_a_folder_of_dependencies(start) || ends_in(start, HIDDEN));
        let mut parts: Vec<&Path> = path.ancestors().take_while(|part| !is_lifted && *part != start).collect();
        parts.reverse();
        parts.into_iter().take_while(|part| !self.holds_dependencies(part))
    }

    fn is_private(&self, path: &Path) -> bool {
        path.ancestors().take_while(|part| !self.root.starts_with(part)).any(|part| folded_name(part) == PRIVATE)
    }

    fn is_listed(&self, patterns: &[Pattern], path: &Path) -> bool {
        patterns.iter().any(|pattern| {
            if Path::new(pattern.as_str()).has_root() {
                return path.ancestors().any(|part| pattern.matches_with(&part.to_string_lossy(), GLOB_OPTIONS));
            }
            let mut parts = path.ancestors().take_while(|part| !self.root.starts_with(part));
            parts.any(|part| pattern.matches_with(&folded_name(part), GLOB_OPTIONS))
        })
    }

    fn hidden_part(&self, grants: &[PathBuf], path: &Path) -> Option<PathBuf> {
        let part = self.judged_parts(grants, path).find(|part| has_a_secrets_name(part, *part == path))?;
        let is_just_a_folder = !ends_in(part, HIDDEN) && part.is_dir();
        if is_just_a_folder || content::is_harmless(path, &folded_name(path)) { None } else { Some(part.to_owned()) }
    }

    fn guarded_part(&self, path: &Path) -> Option<PathBuf> {
        let start = self.start_of(&self.write, path);
        let mut above = start.ancestors().take_while(|part| !self.root.starts_with(part));
        if let Some(repository) = above.find(|part| folded_name(part) == ".git" || is_a_bare_repository(part)) {
            return self.guarded_in_repository(repository, start, path);
        }
        // With `objects` and `refs` beside it, git takes the folder of a `HEAD` for a repository, and obeys its config.
        let is_guarded = |part: &&Path| ends_in(part, GUARDED) || (*part == path && part.ends_with("HEAD"));
        self.judged_parts(&self.write, path).find(is_guarded).map(Path::to_owned)
    }

    /// `grant` is at or in `repository`, and holds `path`.
    fn guarded_in_repository(&self, repository: &Path, grant: &Path, path: &Path) -> Option<PathBuf> {
        let config = repository.join("config");
        let inside = |part: &Path| part.strip_prefix(repository).map(folded).unwrap_or_default();
        let is_guarded = |part: &&Path| IN_A_REPOSITORY.iter().any(|known| matches(known, &inside(part)));
        let Some(part) = path.ancestors().take_while(|part| *part != repository).find(is_guarded) else {
            // A file or a link in the repository's place would lead git elsewhere.
            return if path == repository && !self.write.contains(&config) { Some(config) } else { None };
        };
        if grant.starts_with(part) {
            return None;
        }
        if inside(part) == "hooks" {
            let is_a_sample = path.extension().is_some_and(|end| end == "sample");
            return if is_a_sample { None } else { Some(part.to_owned()) };
        }
        // Whoever may change the config needs no way round it.
        if self.write.contains(&config) { None } else { Some(config) }
    }

    /// Whether `path` is a folder that git makes in a new repository, all of whose config may be written.
    pub fn is_for_a_new_repository(&self, path: &Path) -> bool {
        let repository = path.parent().filter(|folder| path.ends_with("hooks") && folder.ends_with(".git"));
        repository.is_some_and(|folder| self.write.contains(&folder.join("config")))
    }
}

/// A name such as `[id].js` also stands for itself.
fn patterns(globs: &[String]) -> Vec<Pattern> {
    let texts = globs.iter().flat_map(|glob| [glob.clone(), Pattern::escape(glob)]);
    texts.filter_map(|text| Pattern::new(&text).ok()).collect()
}

/// `entry` of `protect` or `hide` as [`PathRules`] has it. `base` is the folder that it starts from.
pub fn glob_from(base: &Path, entry: &str) -> String {
    let entry = entry.trim_end_matches('/');
    if !entry.contains('/') && ![".", "..", "~"].contains(&entry) {
        return entry.to_owned();
    }
    let mut glob = PathBuf::from(Pattern::escape(&base.to_string_lossy()));
    for part in Path::new(entry.strip_prefix("~/").unwrap_or(if entry == "~" { "" } else { entry })).components() {
        match part {
            std::path::Component::CurDir => {}
            std::path::Component::ParentDir => _ = glob.pop(),
            part => glob.push(part),
        }
    }
    glob.to_string_lossy().into_owned()
}

/// `text` as a shell reads it for one word. A leading `~/` stays outside the quotes.
pub fn as_one_word(text: &str) -> String {
    let (home, rest) = text.strip_prefix("~/").map_or(("", text), |rest| ("~/", rest));
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:@+,".contains(c);
    match text {
        "~" => text.to_owned(),
        _ if text.starts_with('-') => as_one_word(&format!("./{text}")),
        _ if rest.chars().all(is_plain) => text.to_owned(),
        _ => format!("{home}'{}'", rest.replace('\'', r"'\''")),
    }
}

/// Whether git, a shell, an editor or an agent looks for this path, or it is one for secrets.
pub fn is_special(path: &Path) -> bool {
    ends_in(path, GUARDED) || ends_in(path, HIDDEN) || folded_name(path) == PRIVATE
}

/// Whether the last parts of `path` name a folder of dependencies or builds.
pub fn is_a_folder_of_dependencies(path: &Path) -> bool {
    ends_in(path, EXEMPT) || ends_in(path, CACHES)
}

/// Whether git would take `folder` for a repository.
pub fn is_a_bare_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir() && folder.join("refs").is_dir()
}

fn has_a_secrets_name(path: &Path, may_be_a_file: bool) -> bool {
    if ends_in(path, HIDDEN) {
        return true;
    }
    let name = folded_name(path);
    may_be_a_file && HIDDEN_FILES.iter().any(|pattern| matches(pattern, &name)) && !is_an_example(&name)
}

/// A key such as `example.com.key` is none.
fn is_an_example(name: &str) -> bool {
    let marked = name.strip_suffix(".env").unwrap_or(name).rsplit(['.', '-', '_']).next();
    marked.is_some_and(|part| HARMLESS_PARTS.contains(&part))
}

fn ends_in(path: &Path, known: &[&str]) -> bool {
    let name = folded_name(path);
    let is_in = |folder: &str| path.parent().is_some_and(|parent| folded_name(parent) == folder);
    known
        .iter()
        .filter_map(|entry| entry.strip_suffix(&name))
        .any(|start| start.is_empty() || start.strip_suffix('/').is_some_and(is_in))
}

fn folded_name(path: &Path) -> String {
    let name = folded(path.file_name().unwrap_or_default().as_ref());
    // Windows ignores the dots and spaces that end a name.
    if name.ends_with(['.', ' ']) { name.trim_end_matches(['.', ' ']).to_owned() } else { name }
}

/// As a file system that ignores case compares it. By way of upper case, `ſ` becomes `s`.
pub fn folded(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.to_uppercase().to_lowercase() }
}

#[cfg(test)]
#[cfg(unix)]
mod tests;
