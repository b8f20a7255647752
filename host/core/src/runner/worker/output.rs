//! What a worker prints.

use std::io::{BufRead, BufReader, PipeReader, Read};

use toolbay_root::Secrets;
use toolbay_root::log::{LogKind, ToolkitLog};
use toolbay_schema::suggest::shorten;

use crate::os;

const LONGEST_LINE: u64 = 1 << 20;

/// What becomes of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    /// It goes to standard error and to the log, without secrets or control characters.
    Shown,
    Dropped,
}

/// Reads to the end. Returns the last line, which may say why the worker ended.
pub(super) fn pass_on(pipe: PipeReader, output: Output, secrets: &Secrets, log: &ToolkitLog) -> String {
    let mut pipe = BufReader::new(pipe);
    let mut last_line = String::new();
    loop {
        let mut bytes = Vec::new();
        if !matches!((&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut bytes), Ok(1..)) {
            return shorten(&last_line, 200);
        }
        let line = secrets.hidden(String::from_utf8_lossy(&bytes).into_owned());
        let line = line.trim_end().replace(|c: char| c.is_control() && c != '\t', " ");
        if output == Output::Shown {
            os::log_line(format!("{line}\n").as_bytes());
            log.add(LogKind::Printed, &line);
        }
        // Rust follows a panic's message with its backtrace, or a note on how to get one.
        if !line.is_empty() && !["note: ", "stack backtrace:", "  "].iter().any(|start| line.starts_with(start)) {
            last_line = line;
        }
    }
}
