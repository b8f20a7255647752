//! Checks JSON text against a plain schema where it lies, with no tree and no copy.
//!
//! A tool must get the bytes that the long way would write. So this accepts only text that differs from
//! those by white space: a repeated key, `1.50` or `"\u0061"` goes the long way.

use serde_json::Value;

use super::Plain;

impl Plain {
    /// Takes `text` as compact JSON, if it is right as it is. Otherwise it stays untouched.
    pub(crate) fn take_text(&self, text: &mut String) -> Option<Vec<u8>> {
        let mut scan = Scan { text, at: 0, has_space: false };
        scan.value(self)?;
        let (is_whole, has_space) = (scan.peek().is_none(), scan.has_space);
        let mut json = is_whole.then(|| std::mem::take(text).into_bytes())?;
        if has_space {
            remove_space(&mut json);
        }
        Some(json)
    }
}

/// Each step is `None` for what it does not accept. The schema bounds the depth.
struct Scan<'a> {
    text: &'a str,
    at: usize,
    has_space: bool,
}

impl<'a> Scan<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte after any white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\t' | b'\r' => (self.at, self.has_space) = (self.at + 1, true),
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn skip(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    #[inline(always)]
    fn value(&mut self, plain: &Plain) -> Option<()> {
        match self.peek()? {
            b'{' => self.object(plain),
            b'[' => self.list(plain),
            b'"' => self.string(plain),
            _ => match self.integer() {
                Some(integer) => (plain.integer && plain.is_within_bounds(integer as f64)).then_some(()),
                None => self.word(plain),
            },
        }
    }

    /// From an opening bracket to after `close`.
    fn entries(&mut self, close: u8, mut entry: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.at += 1;
        let mut has_more = self.peek()? != close;
        while has_more {
            entry(self)?;
            has_more = self.skip(b',').is_some();
        }
        self.skip(close)
    }

    fn list(&mut self, plain: &Plain) -> Option<()> {
        let ((length, item), mut count) = (plain.list.as_ref()?, 0);
        self.entries(b']', |scan| scan.value(item).map(|()| count += 1))?;
        length.contains(&count).then_some(())
    }

    fn object(&mut self, plain: &Plain) -> Option<()> {
        let ((fields, required), mut seen) = (plain.fields.as_ref()?, 0);
        self.entries(b'}', |scan| {
            scan.peek()?;
            let is_next =
                |index: &usize| seen & 1 << index == 0 && scan.rest().starts_with(fields[*index].quoted.as_bytes());
            let index = (0..fields.len()).find(is_next)?;
            seen |= 1 << index;
            scan.at += fields[index].quoted.len();
            scan.skip(b':')?;
            scan.value(&fields[index].plain)
        })?;
        (seen & required == *required).then_some(())
    }

    fn string(&mut self, plain: &Plain) -> Option<()> {
        let (rest, mut end, mut has_escape) = (self.rest(), 1, false);
        loop {
            end += rest.get(end..)?.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))?;
            match rest[end] {
                b'"' => break,
                b'\\' => (end, has_escape) = (end + 2, true),
                _ => return None,
            }
        }
        let token = self.take(end + 1)?;
        (if has_escape { is_written_so(token, plain) } else { plain.accepts_string(&token[1..end]) }).then_some(())
    }

    /// A number, `true`, `false` or `null`.
    fn word(&mut self, plain: &Plain) -> Option<()> {
        let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'a'..=b'z');
        let is_accepted = match self.take(self.rest().iter().take_while(is_part).count())? {
            "true" | "false" => plain.boolean,
            "null" => plain.null,
            token => is_written_so(token, plain),
        };
        is_accepted.then_some(())
    }

    /// An integer of up to 15 digits, as most numbers are. Any other is left where it is.
    #[inline]
    fn integer(&mut self) -> Option<i64> {
        let rest = self.rest();
        let (sign, digits) = rest.strip_prefix(b"-").map_or((1, rest), |digits| (-1, digits));
        let (mut value, mut count) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = digits.get(count).filter(|_| count < 15) {
            (value, count) = (value * 10 + i64::from(digit - b'0'), count + 1);
        }
        let is_whole = count > 0 && !matches!(digits.get(count), Some(b'0'..=b'9' | b'.' | b'e'));
        let has_needless_zero = digits.first() == Some(&b'0') && (count > 1 || sign < 0);
        (is_whole && !has_needless_zero).then(|| {
            self.at += rest.len() - digits.len() + count;
            sign * value
        })
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        self.text.get(self.at..self.at + length).inspect(|_| self.at += length)
    }
}

/// Leaves floats and escapes to serde: whether it reads `token` as an accepted value, and writes that the same.
#[cold]
fn is_written_so(token: &str, plain: &Plain) -> bool {
    let is_the_same = |value: &Value| serde_json::to_vec(value).is_ok_and(|written| written == token.as_bytes());
    serde_json::from_str(token).is_ok_and(|value| plain.accepts(&value) && is_the_same(&value))
}

/// For valid JSON.
fn remove_space(json: &mut Vec<u8>) {
    let (bytes, mut from, mut to) = (&mut json[..], 0, 0);
    while let Some(&byte) = bytes.get(from) {
        bytes[to] = byte;
        (from, to) = (from + 1, to + usize::from(byte > b' '));
        let (mut is_in_string, mut is_escaped) = (byte == b'"', false);
        while is_in_string {
            let byte = bytes[from];
            bytes[to] = byte;
            (from, to) = (from + 1, to + 1);
            (is_in_string, is_escaped) = (is_escaped || byte != b'"', !is_escaped && byte == b'\\');
        }
    }
    json.truncate(to);
}
