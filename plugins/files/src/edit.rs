//! `edit_file`. Every byte outside the passage stays as it is, whatever the file's charset and line ends.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr_iter, memmem, memrchr_iter};
use similar::TextDiff;
use toolbay_plugin::prelude::*;

use crate::folder::Folder;
use crate::write::{begin, with_line_ends};

const LARGEST_FILE: u64 = 64 << 20;
const CONTEXT_LINES: usize = 3;
/// The most bytes that a diff shows on each side of the passage, and of the passage itself.
const CONTEXT_BYTES: usize = 1000;
const SHOWN_BYTES: usize = 20_000;
/// Lines are compared by this many bytes at their start.
const COMPARED: usize = 300;

pub fn edit(ctx: &Context, folder: &Folder, given: &str, old: &str, new: &str) -> Result<String> {
    ensure!(!old.is_empty(), "`old` is empty; to create a file, use write_file");
    ensure!(old != new, "`old` and `new` are the same, so nothing would change");
    let path = folder.resolve(given)?;
    ctx.check_write(&folder.real(&path))?;
    let size = folder.open_file(&path, given)?.metadata()?.len();
    ensure!(size <= LARGEST_FILE, "`{given}` is too large to edit: the limit is 64 MiB");
    let replacement = begin(folder, &path, given)?;
    let text = replacement.read()?;
    ensure!(
        memchr::memchr(0, &text).is_none(),
        "`{given}` is binary, or UTF-16, and cannot be edited; write_file can replace it with UTF-8"
    );

    ensure!(
        (old.is_ascii() && new.is_ascii()) || str::from_utf8(&text).is_ok(),
        "`{given}` is not UTF-8, so `old` and `new` can only be ASCII; write_file can replace it with UTF-8"
    );

    let Range { start, end } = find(&text, &old.replace("\r\n", "\n"), given)?;
    let line_end = memchr::memchr(b'\n', &text[start..]).map(|at| start + at).or(memchr::memrchr(b'\n', &text));
    let new = with_line_ends(new, line_end.is_some_and(|at| text[..at].ends_with(b"\r")));
    let parts = [&text[..start], new.as_bytes(), &text[end..]];
    replacement.commit(&parts).with_context(|| format!("cannot write `{given}`"))?;
    Ok(diff(given, &text, start..end, &new))
}

/// The one place where `old` is. Its `\n` stands for a `\r\n` too.
fn find(text: &[u8], old: &str, given: &str) -> Result<Range<usize>> {
    let mut plain = Cow::Borrowed(text);
    // Where each `\r` was dropped from `plain`.
    let mut dropped = Vec::new();
    if memchr::memchr(b'\r', text).is_some() {
        let mut kept = Vec::with_capacity(text.len());
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            match line.strip_suffix(b"\r\n") {
                Some(words) => {
                    kept.extend_from_slice(words);
                    dropped.push(kept.len());
                    kept.push(b'\n');
                }
                None => kept.extend_from_slice(line),
            }
        }
        plain = Cow::Owned(kept);
    }

    let finder = memmem::Finder::new(old);
    // Matches may overlap, as `aa` does in `aaa`.
    let next = |last: &usize| Some(last + 1 + finder.find(&plain[last + 1..])?);
    let found: Vec<usize> = std::iter::successors(finder.find(&plain), next).take(11).collect();
    let in_text = |at: usize| at + dropped.partition_point(|dropped| *dropped < at);
    match found[..] {
        [only] => Ok(in_text(only)..in_text(only + old.len())),
        [] => bail!("`old` is not in `{given}`, so nothing was changed.{}", nearest(&plain, old)),
        _ => {
            let lines: Vec<_> = found.iter().take(10).map(|at| line_at(&plain, *at).to_string()).collect();
            let more = if found.len() > 10 { " and more" } else { "" };
            bail!(
                "`old` is in `{given}` more than once, at lines {}{more}, so nothing was changed; add some of the \
                 text around it",
                lines.join(", ")
            )
        }
    }
}

fn line_at(text: &[u8], at: usize) -> usize {
    memchr_iter(b'\n', &text[..at]).count() + 1
}

/// The passage that is most like `old`, to follow the error.
fn nearest(text: &[u8], old: &str) -> String {
    let text = String::from_utf8_lossy(text);
    let lines: Vec<&str> = text.lines().collect();
    let wanted: Vec<&str> = old.lines().collect();
    let likeness = |one: &str, other: &str| {
        strsim::sorensen_dice(&one[..one.floor_char_boundary(COMPARED)], &other[..other.floor_char_boundary(COMPARED)])
    };
    // The longest line says most of where it is. The others then decide among the best places.
    let Some((anchor, longest)) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len()) else {
        return String::new();
    };
    let mut starts: Vec<_> =
        lines.iter().enumerate().map(|(at, line)| (likeness(line, longest), at.saturating_sub(anchor))).collect();
    starts.sort_by(|one, other| other.0.total_cmp(&one.0));
    let whole = |start: usize| lines[start..].iter().zip(&wanted).map(|(one, other)| likeness(one, other)).sum::<f64>();
    let best = starts.iter().take(20).filter(|(score, _)| *score > 0.0).map(|(_, start)| (whole(*start), *start));
    let Some((_, start)) = best.rev().max_by(|one, other| one.0.total_cmp(&other.0)) else {
        return " Nothing in it is near; read it again.".to_owned();
    };
    let passage = lines[start..].iter().take(wanted.len()).copied().collect::<Vec<_>>().join("\n");
    let is_only_spacing = passage.split_whitespace().eq(old.split_whitespace());
    let how = if is_only_spacing { ", and differs only in its spaces or tabs" } else { "" };
    let shown = &passage[..passage.floor_char_boundary(4000)];
    let cut = if shown.len() < passage.len() { "…" } else { "" };
    format!(" The nearest text starts at line {}{how}:\n{shown}{cut}", start + 1)
}

/// One hunk of a unified diff.
fn diff(given: &str, text: &[u8], replaced: Range<usize>, new: &str) -> String {
    let start = memrchr_iter(b'\n', &text[..replaced.start]).nth(CONTEXT_LINES).map_or(0, |at| at + 1);
    let last = replaced.end - 1;
    let end = memchr_iter(b'\n', &text[last..]).nth(CONTEXT_LINES).map_or(text.len(), |at| last + at + 1);
    let (near_start, near_end) = (replaced.start.saturating_sub(CONTEXT_BYTES), replaced.end + CONTEXT_BYTES);
    let (opening, closing) = (if start < near_start { "…" } else { "" }, if end > near_end { "…\n" } else { "" });
    let (start, end) = (start.max(near_start), end.min(near_end));
    if replaced.len() + new.len() > SHOWN_BYTES {
        let line = line_at(text, replaced.start);
        return format!(
            "Replaced {} bytes from line {line} of {given} with {}. The diff is too long to show.",
            replaced.len(),
            new.len()
        );
    }
    let around = |passage: &[u8]| {
        let bytes = [&text[start..replaced.start], passage, &text[replaced.end..end]].concat();
        let shown = String::from_utf8_lossy(&bytes);
        // A cut may fall within a character.
        let shown = if opening.is_empty() { &shown } else { shown.trim_start_matches('\u{fffd}') };
        let shown = if closing.is_empty() { shown } else { shown.trim_end_matches('\u{fffd}') };
        format!("{opening}{shown}{closing}")
    };
    let (before, after) = (around(&text[replaced.clone()]), around(new.as_bytes()));

    let line = line_at(text, start);
    let counts = format!("-{line},{} +{line},{}", before.lines().count(), after.lines().count());
    let mut diff = format!("--- a/{given}\n+++ b/{given}\n@@ {counts} @@\n");
    for change in TextDiff::from_lines(&before, &after).iter_all_changes() {
        diff += &format!("{}{}", change.tag(), change.value());
        if change.missing_newline() {
            diff += "\n\\ No newline at end of file\n";
        }
    }
    diff
}
