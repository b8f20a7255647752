//! A response, line by line as it arrives.

use reqwest::Response;
use toolbay_system::with_causes;

use super::reply::StreamError;

const MAX_REPLY_BYTES: usize = 256 << 20;

pub(super) struct Lines {
    response: Response,
    chunk: std::vec::IntoIter<u8>,
    size: usize,
    /// The last line ended in CR, so an LF that follows belongs to it.
    is_after_cr: bool,
}

impl Lines {
    pub(super) fn new(response: Response) -> Self {
        Self { response, chunk: Vec::new().into_iter(), size: 0, is_after_cr: false }
    }

    /// The next line, without its LF, CRLF or CR. The last one needs none.
    pub(super) async fn next(&mut self) -> Result<Option<String>, StreamError> {
        let mut line = Vec::new();
        loop {
            for byte in &mut self.chunk {
                let was_after_cr = std::mem::replace(&mut self.is_after_cr, byte == b'\r');
                match byte {
                    b'\n' if was_after_cr => {}
                    b'\n' | b'\r' => return Ok(Some(String::from_utf8_lossy(&line).into_owned())),
                    _ => line.push(byte),
                }
            }
            let chunk =
                self.response.chunk().await.map_err(|error| StreamError::Read { cause: with_causes(&error) })?;
            let Some(chunk) = chunk else { break };
            self.size += chunk.len();
            if self.size > MAX_REPLY_BYTES {
                return Err(StreamError::TooLarge);
            }
            self.chunk = Vec::from(chunk).into_iter();
        }
        if line.is_empty() { Ok(None) } else { Ok(Some(String::from_utf8_lossy(&line).into_owned())) }
    }

    /// The first line that is not blank.
    pub(super) async fn first(&mut self) -> Result<String, StreamError> {
        while let Some(line) = self.next().await? {
            let line = line.trim_start_matches('\u{feff}').trim_start();
            if !line.is_empty() {
                return Ok(line.to_owned());
            }
        }
        Ok(String::new())
    }
}
