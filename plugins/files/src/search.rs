//! `find_files` and `grep`. They follow no link, and leave out what git does.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::sync::atomic::{AtomicUsize, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use globset::{GlobBuilder, GlobMatcher};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;
use toolbay_plugin::files::as_stored;
use toolbay_plugin::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::folder::{Folder, PRIVATE};
use crate::read::has_invalid_bytes;

const MOST_FILES: usize = 1000;
const MOST_LINES: usize = 200;
const MOST_NAMED: usize = 10;
const SHOWN_OF_A_LINE: usize = 250;
const LONGEST_LINE: usize = 64 << 20;

pub struct Search<'a> {
    ctx: &'a Context,
    folder: &'a Folder,
    glob: GlobMatcher,
    has_folders: bool,
    with_ignored: bool,
    unreadable: AtomicUsize,
    /// The files in which the pattern may have missed a letter, as they are not UTF-8.
    not_utf8: Mutex<First<PathBuf>>,
    hidden: Mutex<First<PathBuf>>,
}

/// The first results in the order of their keys, which is the same whichever thread finds what.
struct First<K> {
    kept: BTreeMap<K, String>,
    most: usize,
    total: usize,
}

impl<K: Ord> First<K> {
    fn new(most: usize) -> Mutex<Self> {
        Mutex::new(Self { kept: BTreeMap::new(), most, total: 0 })
    }

    fn add(&mut self, key: K, line: String) {
        self.total += 1;
        self.kept.insert(key, line);
        if self.kept.len() > self.most {
            self.kept.pop_last();
        }
    }
}

impl<'a> Search<'a> {
    pub fn new(ctx: &'a Context, folder: &'a Folder, glob: &str, with_ignored: bool) -> Result<Self> {
        let inside = Path::new(glob).strip_prefix(&folder.path).ok().and_then(Path::to_str).unwrap_or(glob);
        ensure!(
            !Path::new(inside).has_root() && !inside.split('/').any(|part| part == ".."),
            "`{glob}` is outside the working folder; give a pattern inside it, such as \"src/**/*.py\""
        );
        let stored = as_stored(&folder.path, inside);
        let inside = if inside.is_ascii() { inside } else { &shown(&stored) };
        let mut pattern = inside.trim_start_matches("./").to_owned();
        // A name such as `app/[id]` is no pattern.
        let names: Vec<&str> = pattern.split('/').collect();
        let existing = (1..=names.len()).take_while(|count| folder.dir.exists(names[..*count].join("/"))).count();
        let escaped = names[..existing].iter().map(|name| globset::escape(name));
        pattern = escaped.chain(names[existing..].iter().map(|name| (*name).to_owned())).collect::<Vec<_>>().join("/");
        let is_a_folder = folder.dir.is_dir(inside);
        if is_a_folder {
            pattern = Path::new(if pattern == "." { "" } else { &pattern }).join("**").to_string_lossy().into_owned();
        }
        let pattern: String = pattern.nfc().collect();
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build().context("`glob` is not valid")?;
        let has_folders = is_a_folder || inside.contains('/');
        let (glob, not_utf8) = (glob.compile_matcher(), First::new(MOST_NAMED));
        Ok(Self {
            ctx,
            folder,
            glob,
            has_folders,
            with_ignored,
            unreadable: 0.into(),
            not_utf8,
            hidden: First::new(MOST_NAMED),
        })
    }

    pub fn find(self) -> Result<String> {
        let found = First::new(MOST_FILES);
        self.walk(|| |path: &Path, _| found.lock().add(path.to_owned(), shown(path)));
        let mut found = found.into_inner();
        // The walk goes by names, so a folder that became a link meanwhile could have led it outside.
        let before = found.kept.len();
        found.kept.retain(|path, _| self.folder.dir.symlink_metadata(path).is_ok());
        found.total -= before - found.kept.len();
        self.report(found, "files")
    }

    pub fn grep(self, pattern: &str) -> Result<String> {
        let matcher = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(pattern).context(
            "`pattern` is no regular expression that can be matched line by line; put \\ before a literal ( [ { or *",
        )?;
        let may_match_other_letters = !pattern.is_ascii()
            || [".", "[^", r"\w", r"\W", r"\S", r"\D", r"\p", r"\P", r"\x", r"\u"]
                .iter()
                .any(|part| pattern.replace(r"\.", "").contains(part));
        let found = First::new(MOST_LINES);
        let mut settings = SearcherBuilder::new();
        settings.binary_detection(BinaryDetection::convert(0)).heap_limit(Some(LONGEST_LINE));
        settings.line_terminator(grep_matcher::LineTerminator::crlf());
        self.walk(|| {
            let (search, found, matcher) = (&self, &found, matcher.clone());
            let mut searcher = settings.build();
            move |path: &Path, is_file| {
                if !is_file {
                    return;
                }
                if search.ctx.is_hidden(&search.folder.real(path)) {
                    search.hidden.lock().add(path.to_owned(), shown(path));
                    return;
                }
                let sink = Matches { search, found, matcher: &matcher, path, is_binary: false };
                if search.folder.dir.open(path).and_then(|file| searcher.search_reader(&matcher, file, sink)).is_err() {
                    search.unreadable.fetch_add(1, Ordering::Relaxed);
                } else if may_match_other_letters && search.folder.dir.open(path).is_ok_and(is_in_another_charset) {
                    search.not_utf8.lock().add(path.to_owned(), shown(path));
                }
            }
        });
        self.report(found.into_inner(), "lines")
    }

    /// Each thread makes a visitor, which gets every matching path, and whether that is a regular file.
    fn walk<V: FnMut(&Path, bool) + Send>(&self, mut make_visitor: impl FnMut() -> V) {
        let mut walk = WalkBuilder::new(&self.folder.path);
        walk.standard_filters(false).git_ignore(!self.with_ignored).require_git(false);
        walk.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != PRIVATE);
        walk.build_parallel().run(|| {
            let mut visit = make_visitor();
            Box::new(move |entry| {
                let Some((entry, kind)) = entry.ok().and_then(|entry| entry.file_type().map(|kind| (entry, kind)))
                else {
                    self.unreadable.fetch_add(1, Ordering::Relaxed);
                    return WalkState::Continue;
                };
                if kind.is_dir() {
                    return if self.ctx.is_cancelled() { WalkState::Quit } else { WalkState::Continue };
                }
                let inside = || entry.path().strip_prefix(&self.folder.path).unwrap_or(entry.path());
                if self.matches(if self.has_folders { inside() } else { entry.file_name().as_ref() }) {
                    visit(inside(), kind.is_file());
                }
                WalkState::Continue
            })
        });
    }

    /// An accent may be stored apart from its letter.
    fn matches(&self, path: &Path) -> bool {
        match path.to_str() {
            Some(text) if !text.is_ascii() => self.glob.is_match(text.nfc().collect::<String>()),
            _ => self.glob.is_match(path),
        }
    }

    fn report<K>(&self, found: First<K>, what: &str) -> Result<String> {
        ensure!(!self.ctx.is_cancelled(), "the call was cancelled");
        let First { kept, total, .. } = found;
        let mut lines: Vec<String> = kept.into_values().collect();
        if total == 0 {
            let ignored = if self.with_ignored { "" } else { " What .gitignore leaves out was not searched." };
            lines.push(format!("No {what} match.{ignored}"));
        } else if total > lines.len() {
            lines.push(format!(
                "[These are the first {} of {total} {what}; narrow the search for the rest.]",
                lines.len()
            ));
        }
        let unreadable = self.unreadable.load(Ordering::Relaxed);
        if unreadable > 0 {
            lines.push(format!("[{unreadable} files or folders could not be read.]"));
        }
        for (files, what) in [
            (&self.not_utf8, "are not UTF-8, so only their ASCII was searched"),
            (&self.hidden, "may hold secrets, and were not searched"),
        ] {
            let files = files.lock();
            if files.total > 0 {
                let names: Vec<&str> = files.kept.values().map(String::as_str).collect();
                let more = if files.total > names.len() { ", …" } else { "" };
                lines.push(format!("[{} files {what}: {}{more}]", files.total, names.join(", ")));
            }
        }
        Ok(lines.join("\n"))
    }
}

/// Whether it is text, but neither UTF-8 nor marked as UTF-16.
fn is_in_another_charset(file: impl Read) -> bool {
    let mut reader = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(file));
    let mut line = Vec::new();
    let mut has_invalid_line = false;
    while reader.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        if line.contains(&0) {
            return false;
        }
        has_invalid_line |= has_invalid_bytes(&line);
        line.clear();
    }
    has_invalid_line
}

/// Takes the matching lines of one file.
struct Matches<'a> {
    search: &'a Search<'a>,
    found: &'a Mutex<First<(PathBuf, u64)>>,
    matcher: &'a RegexMatcher,
    path: &'a Path,
    is_binary: bool,
}

impl Sink for Matches<'_> {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> std::io::Result<bool> {
        let number = line.line_number().unwrap_or_default();
        let file = shown(self.path);
        let text = if self.is_binary {
            format!("{file}: [it matches, and is not shown, as it has binary data]")
        } else {
            format!("{file}:{number}:{}", self.excerpt(&String::from_utf8_lossy(line.bytes())))
        };
        self.found.lock().add((self.path.to_owned(), number), text);
        Ok(!self.is_binary && !self.search.ctx.is_cancelled())
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> std::io::Result<bool> {
        self.is_binary = true;
        Ok(true)
    }
}

impl Matches<'_> {
    /// Of a long line, the part with its first match.
    fn excerpt(&self, line: &str) -> String {
        let line = line.trim_end_matches(['\r', '\n']);
        let first = self.matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
        let start = if line.len() > SHOWN_OF_A_LINE { first.saturating_sub(SHOWN_OF_A_LINE / 2) } else { 0 };
        let start = line.floor_char_boundary(start);
        let end = line.floor_char_boundary(start + SHOWN_OF_A_LINE);
        let before = if start > 0 { format!("[from column {start}] ") } else { String::new() };
        let after = if end < line.len() { " [the line goes on]" } else { "" };
        format!("{before}{}{after}", &line[start..end])
    }
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
