//! Search over the root's text files.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ignore::WalkBuilder;
use toolbay_plugin::prelude::*;

/// Larger files are data, not notes.
const LARGEST_FILE: u64 = 16 << 20;
/// The characters shown of a long line.
const WIDTH: usize = 240;

pub fn search(ctx: &Context, query: &str, limit: usize) -> Result<String> {
    let lowered = query.to_lowercase();
    let words: Vec<&str> = lowered.split_whitespace().collect();
    ensure!(!words.is_empty(), "`query` is empty; give the words to look for");
    let phrase = words.join(" ");

    // The walk passes over what it cannot read, and would answer that nothing matches.
    ctx.root().read_dir().context("cannot read the root folder")?;
    // Links are not followed and hidden folders are passed over, so the walk stays in the root and out of `.toolbay/`.
    let mut walk = WalkBuilder::new(ctx.root());
    walk.require_git(false).parents(false).git_global(false).filter_entry(|entry| entry.file_name() != ".toolbay");
    let (mut best, mut total, mut too_large) = (BTreeSet::new(), 0, 0);
    for entry in walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
        ensure!(!ctx.is_cancelled(), "the search was cancelled");
        if entry.metadata().is_ok_and(|metadata| metadata.len() > LARGEST_FILE) {
            too_large += 1;
            continue;
        }
        let Some(text) = std::fs::read(entry.path()).ok().and_then(|bytes| decode(&bytes)) else {
            continue;
        };
        let folded = text.to_lowercase();
        if !words.iter().all(|word| folded.contains(word)) || ctx.path(entry.path()).is_err() {
            continue;
        }
        let path = entry.path().strip_prefix(ctx.root()).unwrap_or(entry.path());
        for (index, (line, folded)) in text.lines().zip(folded.lines()).enumerate() {
            let Some(first) = words.iter().filter_map(|word| folded.find(word)).min() else {
                continue;
            };
            let score =
                words.iter().filter(|word| folded.contains(**word)).count() + usize::from(folded.contains(&phrase));
            total += 1;
            best.insert((Reverse(score), path.to_owned(), index + 1, excerpt(line, folded[..first].chars().count())));
            if best.len() > limit {
                best.pop_last();
            }
        }
    }

    let mut lines: Vec<_> =
        best.iter().map(|(_, path, line, text)| format!("{}:{line}: {text}", path.display())).collect();
    if total == 0 {
        lines.push(format!("No file holds all the words of \"{query}\"."));
    } else if total > limit {
        lines.push(format!("[{} more lines match; add words, or raise `limit`]", total - limit));
    }
    if too_large > 0 {
        lines.push(format!("[files over 16 MiB were not searched: {too_large}]"));
    }
    Ok(lines.join("\n"))
}

/// The text of a file in UTF-8, or in UTF-16 with its mark; `None` for a binary file.
fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => Some(utf16(rest, u16::from_le_bytes)),
        [0xFE, 0xFF, rest @ ..] => Some(utf16(rest, u16::from_be_bytes)),
        _ if bytes.contains(&0) => None,
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => Some(String::from_utf8_lossy(rest).into_owned()),
    }
}

/// The part of `line` around its character number `at`.
fn excerpt(line: &str, at: usize) -> String {
    let length = line.chars().count();
    let start = at.saturating_sub(WIDTH / 3).min(length.saturating_sub(WIDTH));
    let shown: String = line.chars().skip(start).take(WIDTH).collect();
    let dots = |cut: bool| if cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), shown.trim(), dots(start + WIDTH < length))
}
