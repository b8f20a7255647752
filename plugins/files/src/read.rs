//! `read_file`. It holds no more of a file than it shows.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use toolbay_plugin::prelude::*;

use crate::folder::{Folder, PRIVATE};

/// It leaves room for a note within a host's default `max_output`.
const MOST_BYTES: usize = 60_000;
const LARGEST_IMAGE: u64 = 10 << 20;
/// Those that models can look at.
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const BUFFER: usize = 64 * 1024;

#[derive(Clone, Copy)]
pub struct Part {
    /// From 1.
    pub first_line: u64,
    pub lines: u64,
    /// How many bytes of the first line to leave out.
    pub column: u64,
}

pub fn read(ctx: &Context, folder: &Folder, given: &str, part: Part) -> Result<ToolResult> {
    let path = folder.resolve(given)?;
    ctx.check_read(&folder.real(&path))?;
    let file = match folder.open_file(&path, given) {
        Err(_) if folder.dir.is_dir(&path) => {
            return Ok(ToolResult::text(lines(ctx, list(folder, &path)?.as_bytes(), part)?));
        }
        opened => opened?,
    };
    // Without a byte order mark, the bytes pass as they are.
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&file);
    let mut start = Vec::new();
    let mut rest = BufReader::with_capacity(BUFFER, decoded);
    rest.by_ref().take(8192).read_to_end(&mut start)?;

    let is_pdf = start.starts_with(b"%PDF-");
    if !start.contains(&0) && !is_pdf && !start.starts_with(b"\xFF\xD8\xFF") {
        return Ok(ToolResult::text(lines(ctx, start.chain(rest), part)?));
    }
    let size = file.metadata()?.len();
    let kind = infer::get(&start).map_or("unknown type", |kind| kind.mime_type());
    if IMAGES.contains(&kind) {
        ensure!(size <= LARGEST_IMAGE, "`{given}` is an image of {size} bytes, and the limit is 10 MiB");
        rest.take(LARGEST_IMAGE).read_to_end(&mut start)?;
        return Ok(Content::image(&start, kind).into());
    }
    Ok(ToolResult::text(format!("[`{given}` is a binary file ({kind}, {size} bytes), which cannot be shown as text.]")))
}

/// Whether the `start` of a file is not UTF-8. It may end inside a character.
pub fn has_invalid_bytes(start: &[u8]) -> bool {
    str::from_utf8(start).is_err_and(|error| error.error_len().is_some())
}

fn list(folder: &Folder, path: &Path) -> Result<String> {
    let mut names = Vec::new();
    for entry in folder.dir.read_dir(path)? {
        let entry = entry?;
        if entry.file_name() != PRIVATE {
            names.push(format!(
                "{}{}\n",
                entry.file_name().display(),
                if entry.file_type()?.is_dir() { "/" } else { "" }
            ));
        }
    }
    names.sort();
    Ok(names.concat())
}

fn lines(ctx: &Context, mut text: impl BufRead, part: Part) -> Result<String> {
    let Part { first_line, column, .. } = part;
    for passed in 0..first_line {
        if text.fill_buf()?.is_empty() {
            ensure!(first_line == 1, "`offset` is {first_line}, and there are only {passed} lines");
            return Ok("[It is empty.]".to_owned());
        }
        if passed + 1 < first_line {
            text.skip_until(b'\n')?;
        }
        ensure!(passed % 65_536 != 0 || !ctx.is_cancelled(), "the call was cancelled");
    }
    let mut before_column = text.by_ref().take(column);
    before_column.skip_until(b'\n')?;
    ensure!(before_column.limit() == 0, "line {first_line} has fewer than {column} bytes");

    // A byte that is not UTF-8 is shown as three.
    let most_bytes = if has_invalid_bytes(text.fill_buf()?) { MOST_BYTES / 3 } else { MOST_BYTES };
    let mut shown = Vec::new();
    let mut count = 0;
    let mut note = None;
    while !text.fill_buf()?.is_empty() && note.is_none() {
        let length = shown.len();
        if count < part.lines {
            text.by_ref().take(most_bytes.saturating_sub(length) as u64).read_until(b'\n', &mut shown)?;
        }
        let next = first_line + count;
        if shown.len() > length && (shown.ends_with(b"\n") || text.fill_buf()?.is_empty()) {
            count += 1;
        } else if count > 0 {
            shown.truncate(length);
            note = Some(format!("[Lines {first_line} to {}. To go on, pass offset={next}.]", next - 1));
        } else {
            // The next part starts with a whole character.
            if let Some(start) = shown.iter().rposition(|byte| byte & 0xC0 != 0x80).filter(|start| *start > 0) {
                shown.truncate(start);
            }
            let column = column + shown.len() as u64;
            note = Some(format!("\n[Line {next} goes on. For the rest, pass offset={next} and column={column}.]"));
        }
    }
    let mut shown = String::from_utf8(shown).unwrap_or_else(|invalid| {
        let text = String::from_utf8_lossy(invalid.as_bytes());
        format!("[The file is not UTF-8. Each \u{fffd} stands for other bytes, which edit_file keeps.]\n{text}")
    });
    shown.extend(note);
    Ok(shown)
}
