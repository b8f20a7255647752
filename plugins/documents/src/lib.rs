//! Reads PDF and office documents as Markdown. Where a text's structure is unsure, it stays as it is laid out.
//!
//! | Module | Reads |
//! |---|---|
//! | `pdf` | PDF, from where each letter and line is drawn |
//! | `sheet` | spreadsheets and CSV, row by row |
//! | `office` | texts and slides, with `anydoc` |
//! | `archive`, `xml` | the zip file and the XML that most of these are made of |
//! | `shifted` | raised and lowered text, such as the 3 of 10³ |

mod archive;
mod office;
mod pdf;
mod sheet;
mod shifted;
mod xml;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use anydoc::Format;
use parking_lot::Mutex;
use toolbay_plugin::files::as_stored;
use toolbay_plugin::prelude::*;
use toolbay_plugin::{page, tracing};

const LARGEST_FILE: u64 = 128 << 20;
const LONGEST_TEXT: usize = 128 << 20;
/// The texts that are kept have this many bytes in all.
const KEPT_BYTES: usize = LONGEST_TEXT;
const KEPT_TEXTS: usize = 32;
const ENCRYPTED: &str = "it is encrypted; save a copy without its password, and read that";

#[derive(Default)]
struct Documents {
    /// The newest is first. A later call is likely for the next part of one.
    recent: Mutex<VecDeque<(Version, Arc<str>)>>,
}

#[derive(PartialEq)]
struct Version {
    path: PathBuf,
    size: u64,
    modified: SystemTime,
}

/// Reads PDF and office documents as Markdown.
#[toolkit(name = "documents", worker, permissions(read = ["."]))]
impl Documents {
    /// Read a PDF, Word, PowerPoint, Excel, OpenDocument, RTF, EPUB or CSV file as Markdown. A long one comes in parts.
    ///
    /// Args:
    ///     path: From the root folder, such as "reports/2026.pdf".
    ///     offset: The character to start at, for the next part.
    #[tool(read_only)]
    fn read_document(&self, ctx: &Context, path: &str, #[arg(default)] offset: usize) -> Result<String> {
        let file = ctx.path(as_stored(ctx.root(), path))?;
        let text = self.text_of(ctx, file, offset > 0).with_context(|| format!("cannot read `{path}`"))?;
        page(&text, offset)
    }

    fn text_of(&self, ctx: &Context, path: PathBuf, goes_on: bool) -> Result<Arc<str>> {
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(metadata.len() <= LARGEST_FILE, "it has {} bytes, and the limit is 128 MiB", metadata.len());
        let version = Version { size: metadata.len(), modified: metadata.modified()?, path };
        let mut known = None;
        if goes_on {
            known = self.recent.lock().iter().find(|(kept, _)| *kept == version).map(|(_, text)| Arc::clone(text));
        }
        let text = match known {
            Some(text) => text,
            None => convert(ctx, &version.path)?.into(),
        };
        self.keep(version, Arc::clone(&text));
        Ok(text)
    }

    fn keep(&self, version: Version, text: Arc<str>) {
        let mut recent = self.recent.lock();
        recent.retain(|(kept, _)| kept.path != version.path);
        recent.push_front((version, text));
        recent.truncate(KEPT_TEXTS);
        while recent.iter().map(|(_, text)| text.len()).sum::<usize>() > KEPT_BYTES {
            recent.pop_back();
        }
    }
}

fn convert(ctx: &Context, path: &Path) -> Result<String> {
    let bytes = std::fs::read(path)?;
    ensure!(!bytes.is_empty(), "the file is empty");
    tracing::debug!("converting {}", path.display());
    let text = match Format::from_bytes(&bytes).or_else(|| Format::from_path(path)) {
        Some(Format::Pdf) => pdf::read(ctx, bytes)?,
        Some(Format::Excel | Format::Ods) => sheet::read_workbook(&bytes)?,
        Some(Format::Csv) => sheet::read_csv(&bytes)?,
        Some(format) => office::read(&bytes, format)?,
        None => bail!("it is no PDF, Word, PowerPoint, Excel, OpenDocument, RTF, EPUB or CSV file"),
    };
    Ok(if text.trim().is_empty() { "[The document has no text.]".to_owned() } else { text })
}

/// A small file can stand for a vast text.
fn check_length(bytes: usize) -> Result<()> {
    ensure!(bytes <= LONGEST_TEXT, "its text is longer than the limit of 128 MiB; split it into several files");
    Ok(())
}

fn broken(cause: impl std::fmt::Display) -> toolbay_plugin::Error {
    anyhow!("it is broken, or not what its name says ({cause}); save or download it again")
}

export!(Documents);
