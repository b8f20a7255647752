//! PDF, which has only letters and lines at positions. `hayro` interprets a page, and each step here builds on the last.
//!
//! | Module | Makes |
//! |---|---|
//! | `drawing` | the glyphs, rules and pictures of a page |
//! | `line`, `wording` | glyphs that stand side by side; their text |
//! | `table` | tables whose cells are ruled |
//! | `block` | lines that were drawn one under the other |
//! | `order` | blocks in reading order: columns one after the other, and rows as they are laid out |
//! | `annotations` | comments and form values that are not drawn |

mod annotations;
mod block;
mod drawing;
mod line;
mod order;
mod table;
mod wording;

use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use toolbay_plugin::prelude::*;

use self::drawing::Drawing;
use crate::{ENCRYPTED, broken, check_length};

pub fn read(ctx: &Context, bytes: Vec<u8>) -> Result<String> {
    // The parser mends what it can, and would give the pages that are left without a word.
    let is_whole = bytes.windows(5).rev().take(1 << 20).any(|end| end == b"%%EOF");
    ensure!(is_whole, broken("it is cut off"));
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => anyhow!(ENCRYPTED),
        other => broken(other),
    })?;
    let cache = InterpreterCache::new();
    let mut text = String::new();
    let mut without_text = Vec::new();
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        ensure!(!ctx.is_cancelled(), "the call was cancelled");
        let drawing = Drawing::of(page, &cache).with_context(|| format!("page {number}"))?;
        let on_page = text_of(page, &drawing);
        if on_page.is_empty() {
            without_text.push(format!("{number}"));
            continue;
        }
        text += &format!("<!-- Page {number} -->\n\n{on_page}\n\n");
        if drawing.has_pictures {
            text += "[This page has pictures, which are not read.]\n\n";
        }
        check_length(text.len())?;
    }
    ensure!(
        !text.is_empty(),
        "it has no text: its pages are blank, or scans that need OCR, which this tool does not do"
    );
    if !without_text.is_empty() {
        let pages = without_text.join(", ");
        text.insert_str(0, &format!("[These pages have no text, and may be scans that need OCR: {pages}.]\n\n"));
    }
    if text.contains(char::REPLACEMENT_CHARACTER) {
        text.insert_str(0, "[Each \u{fffd} stands for a sign whose font does not say which it is.]\n\n");
    }
    Ok(text)
}

fn text_of(page: &Page<'_>, drawing: &Drawing) -> String {
    let mut lines = line::all(drawing);
    let is_right_to_left = wording::is_right_to_left(lines.iter().flat_map(|line| line.text.chars()));
    let tables = table::take_all(&mut lines, &drawing.rules, is_right_to_left);
    let (upright, turned): (Vec<_>, Vec<_>) = lines.into_iter().partition(|line| line.is_upright);
    let mut blocks = block::all(upright);
    blocks.extend(tables);
    if is_right_to_left {
        blocks.iter_mut().for_each(block::Block::mirror);
    }
    let mut parts = vec![order::write(blocks)];
    parts.push(turned.into_iter().map(|line| line.text).collect::<Vec<_>>().join("\n"));
    parts.extend(annotations::not_drawn(page, &drawing.text_of_annotations));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
