//! A text file, as editors really save it.

use std::io::ErrorKind;
use std::path::Path;

use crate::Error;

/// The text with `\n` line ends; empty if there is no such file.
pub fn read(file: &Path) -> Result<String, Error> {
    let bytes = match std::fs::read(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        read => read.map_err(Error::io("read", file))?,
    };
    let text = decode(&bytes).map_err(|line| Error::Settings {
        file: file.to_owned(),
        line,
        message: "the text is not UTF-8; save the file as UTF-8".to_owned(),
    })?;
    // Old DOS tools end a file with Ctrl-Z.
    Ok(text.trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The error is the line at fault.
fn decode(bytes: &[u8]) -> Result<String, Option<usize>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
        (pairs, []) => String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).map_err(|_| None),
        _ => Err(None),
    };
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes).map_err(|error| Some(line_at(bytes, error.valid_up_to())))?.to_owned(),
    };
    if text.contains('\0') { Err(None) } else { Ok(text.trim_start_matches('\u{feff}').to_owned()) }
}

pub(crate) fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|byte| **byte == b'\n').count()
}
