//! Search over the root's text files.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ignore::{DirEntry, WalkBuilder};
use toolbay_plugin::prelude::*;

use crate::query::Query;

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
    let mut too_large = 0;
    for file in files_in(ctx.root()) {
        ensure!(!ctx.is_cancelled(), "the search was cancelled");
        if file.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
            too_large += 1;
            continue;
        }
        let Some(text) = read_text(file.path()) else { continue };
        let lowercase = text.to_lowercase();
        // `ctx.path` refuses the files that tools may not touch.
        if !query.is_all_in(&lowercase) || ctx.path(file.path()).is_err() {
            continue;
        }
        let path = file.path().strip_prefix(ctx.root()).unwrap_or(file.path());
        for (index, (line, lowercase_line)) in text.lines().zip(lowercase.lines()).enumerate() {
            let Some(column) = query.first_column_in(lowercase_line) else { continue };
            total += 1;
            best.insert(Hit {
                score: Reverse(query.score(lowercase_line)),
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
    if too_large > 0 {
        lines.push(format!("[files over 16 MiB were not searched: {too_large}]"));
    }
    Ok(lines.join("\n"))
}

/// The files under `root` that are neither hidden nor ignored. Links are not followed.
fn files_in(root: &Path) -> impl Iterator<Item = DirEntry> {
    let walk = WalkBuilder::new(root)
        .require_git(false)
        .parents(false)
        .git_global(false)
        // It is hidden, but `!.toolbay` in an ignore file would bring it back.
        .filter_entry(|entry| entry.file_name() != ".toolbay")
        .build();
    walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
}

/// `None` for a file that is binary or cannot be read.
fn read_text(path: &Path) -> Option<String> {
    let bytes = std::fs::read(path).ok()?;
    let (text, _encoding, _is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') { None } else { Some(text.into_owned()) }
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
