//! A root's text files, as editors really save them.

use std::io::ErrorKind;
use std::path::Path;

use crate::Error;

/// The text with `\n` line ends; empty if there is no such file. It is UTF-8, or UTF-16 with a byte order mark.
pub fn read_text(file: &Path) -> Result<String, Error> {
    let bytes = match std::fs::read(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        read => read.map_err(Error::io("read", file))?,
    };
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(Error::Settings {
            file: file.to_owned(),
            line: text.find(char::REPLACEMENT_CHARACTER).map(|offset| line_at(&text, offset)),
            message: "the text is not UTF-8; save the file as UTF-8".to_owned(),
        });
    }
    // Some tools add a second byte order mark, and old DOS tools end a file with Ctrl-Z.
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The line of the byte at `offset`, counted from 1.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
