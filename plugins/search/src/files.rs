//! Search over the root's text files.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ignore::{DirEntry, Walk, WalkBuilder};
use toolbay_plugin::prelude::*;

use crate::passed_over::{PassedOver, Reason};
use crate::query::{Query, fold};

/// A larger file is taken for data, and is not searched.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The characters shown of a long line.
const EXCERPT_WIDTH: usize = 240;

/// A line that matches. Hits sort by their fields in this order, so the best comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hit {
    score: Reverse<usize>,
    path: PathBuf,
    line_number: usize,
    excerpt: String,
}

pub fn search(ctx: &Context, query_text: &str, limit: usize) -> Result<String> {
    let query = Query::parse(query_text)?;
    // The walk skips what it cannot read, so without this an unreadable root would look like no match.
    ctx.root().read_dir().context("cannot read the root folder")?;

    let mut best = BTreeSet::new();
    let mut total = 0;
    let mut passed_over = PassedOver::default();
    for entry in walk(ctx.root()) {
        ensure!(!ctx.is_cancelled(), "the search was cancelled");
        let file = match entry {
            Ok(file) if file.file_type().is_some_and(|kind| kind.is_file()) => file,
            Err(ignore::Error::WithPath { path, err }) if err.is_io() => {
                passed_over.add(Reason::Unreadable, ctx.root(), &path);
                continue;
            }
            _ => continue,
        };
        if ctx.is_hidden(file.path()) {
            passed_over.add(Reason::Hidden, ctx.root(), file.path());
            continue;
        }
        let (text, trouble) = read_text(&file);
        if let Some(reason) = trouble {
            passed_over.add(reason, ctx.root(), file.path());
        }
        let folded = fold(&text);
        // `ctx.path` refuses the files that tools may not touch.
        if !query.is_all_in(&folded) || ctx.path(file.path()).is_err() {
            continue;
        }
        let path = file.path().strip_prefix(ctx.root()).unwrap_or(file.path());
        for (index, (line, folded_line)) in lines_of(&text).zip(lines_of(&folded)).enumerate() {
            let Some(column) = query.first_column_in(folded_line) else { continue };
            total += 1;
            best.insert(Hit {
                score: Reverse(query.score(folded_line)),
                path: path.to_owned(),
                line_number: index + 1,
                excerpt: excerpt(line, column),
            });
            if best.len() > limit {
                best.pop_last();
            }
        }
    }

    let mut lines = Vec::new();
    for hit in best {
        lines.push(format!("{}:{}: {}", hit.path.display(), hit.line_number, hit.excerpt));
    }
    if total == 0 {
        lines.push(format!("No file holds all the words of \"{query_text}\"."));
    } else if total > limit {
        lines.push(format!("[{} more lines match; add words, or raise `limit`]", total - limit));
    }
    lines.extend(passed_over.notes());
    Ok(lines.join("\n"))
}

/// What is under `root`, and neither hidden nor ignored. Links are not followed.
fn walk(root: &Path) -> Walk {
    WalkBuilder::new(root)
        .require_git(false)
        .parents(false)
        .git_global(false)
        // It is hidden, but `!.toolbay` in an ignore file would bring it back.
        .filter_entry(|entry| entry.file_name() != ".toolbay")
        .build()
}

/// As much of a file's text as can be searched, and why that is not all of it. A binary file has none.
fn read_text(file: &DirEntry) -> (String, Option<Reason>) {
    if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
        return (String::new(), Some(Reason::TooLarge));
    }
    let Ok(bytes) = std::fs::read(file.path()) else { return (String::new(), Some(Reason::Unreadable)) };
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return (String::new(), None);
    }
    (text.into_owned(), if is_malformed { Some(Reason::NotUtf8) } else { None })
}

/// Lines end in LF, CRLF or CR.
fn lines_of(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// The part of `line` around the character at `column`, with `…` where it is cut.
fn excerpt(line: &str, column: usize) -> String {
    let length = line.chars().count();
    let last_start = length.saturating_sub(EXCERPT_WIDTH);
    let start = column.saturating_sub(EXCERPT_WIDTH / 3).min(last_start);
    let shown: String = line.chars().skip(start).take(EXCERPT_WIDTH).collect();
    let before = if start > 0 { "…" } else { "" };
    let after = if start < last_start { "…" } else { "" };
    format!("{before}{}{after}", shown.trim())
}
