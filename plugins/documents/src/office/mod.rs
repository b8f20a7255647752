//! Texts and slides. `anydoc` converts them, and drops what Markdown lacks. So each module here first rewrites its
//! format with that spelt out: raised digits, symbols, comments, headers, and where each slide starts.

mod binary_word;
mod look;
pub mod open_document;
mod rtf;
mod slides;
mod word;

use anydoc::{ConvertError, Format};
use toolbay_plugin::prelude::*;

use crate::archive::Archive;
use crate::shifted::Shift;
use crate::xml::Node;
use crate::{ENCRYPTED, broken};

/// Around the text of a mark, which `anydoc` would escape in its real form. Unicode keeps the two for such uses.
const MARK_START: char = '\u{fdd0}';
const MARK_END: char = '\u{fdd1}';

fn slide_mark(number: usize, is_hidden: bool) -> String {
    format!("{MARK_START}Slide {number}{}{MARK_END}", if is_hidden { ", hidden" } else { "" })
}

pub fn read(bytes: &[u8], format: Format) -> Result<String> {
    let mut notes = String::new();
    let rewritten = match format {
        Format::Rtf => {
            notes += rtf::left_out(bytes);
            rtf::rewrite(bytes)
        }
        Format::Doc => {
            notes += "[Of this older format, headers, footers, comments and pictures are left out. For those, save it \
                      as .docx.]\n\n";
            binary_word::rewrite(bytes)?
        }
        Format::Ppt => {
            notes += "[Of this older format, only plain text is read: a raised digit looks like any other, and slides \
                      are not marked. For those, save it as .pptx.]\n\n";
            bytes.to_vec()
        }
        // An encrypted file is no zip file.
        _ if !bytes.starts_with(b"PK") => bytes.to_vec(),
        _ => {
            let mut archive = Archive::open(bytes)?;
            match format {
                Format::Docx => word::rewrite(&mut archive, &mut notes)?,
                Format::Pptx => slides::rewrite(&mut archive)?,
                Format::Epub => rewrite_book(&mut archive),
                _ => open_document::rewrite(&mut archive, &mut notes)?,
            }
            notes += &archive.note_on_pictures();
            archive.into_bytes()?
        }
    };
    let text = anydoc::to_markdown_bytes(&rewritten, format).map_err(|error| match error {
        ConvertError::Encrypted => anyhow!(ENCRYPTED),
        ConvertError::Malformed { .. } | ConvertError::MissingPart { .. } => broken(error),
        other => other.into(),
    })?;
    let text =
        text.replace(&format!("## {MARK_START}"), "<!-- ").replace(MARK_START, "<!-- ").replace(MARK_END, " -->");
    Ok(notes + &text)
}

/// A chapter that is no well-formed XML stays as it is, for `anydoc` to mend.
fn rewrite_book(archive: &mut Archive<'_>) {
    for part in archive.names().into_iter().filter(|name| name.ends_with("html") || name.ends_with(".htm")) {
        let Ok(mut chapter) = archive.tree(&part) else { continue };
        chapter.change_each(&mut |element| {
            let shift = match element.kind() {
                "sup" => Shift::Up,
                "sub" => Shift::Down,
                _ => return,
            };
            element.change_each(&mut |inner| {
                for node in &mut inner.children {
                    if let Node::Text(text) = node {
                        *text = shift.apply(text);
                    }
                }
            });
        });
        archive.replace(&part, &chapter);
    }
}
