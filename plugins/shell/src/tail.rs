//! The end of a stream, in bounded memory.

/// At least this much of the end is kept, and never more than twice as much.
const KEPT: usize = 1 << 20;

#[derive(Default)]
pub struct Tail {
    bytes: Vec<u8>,
    dropped: usize,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 2 * KEPT {
            let excess = self.bytes.len() - KEPT;
            self.bytes.drain(..excess);
            self.dropped += excess;
        }
    }

    pub fn last_lines(&self, count: usize) -> String {
        if count == 0 {
            return String::new();
        }
        let text = String::from_utf8_lossy(&self.bytes);
        let text = text.strip_suffix('\n').unwrap_or(&text);
        match text.rmatch_indices('\n').nth(count - 1) {
            Some((line_end, _)) => text[line_end + 1..].to_owned(),
            None if self.dropped > 0 => format!("[the first {} bytes were cut]\n{text}", self.dropped),
            None => text.to_owned(),
        }
    }
}
