//! Rich Text Format.

use crate::shifted::Shift;

/// The note on what `anydoc` leaves out of this file.
pub fn left_out(rtf: &[u8]) -> &'static str {
    let words: [&[u8]; 5] = [b"{\\header", b"{\\footer", b"\\annotation", b"\\pict", b"\\deleted"];
    if words.iter().any(|word| rtf.windows(word.len()).any(|part| part == *word)) {
        return "[Its headers, footers, comments, pictures and deleted text are left out. For those, save it as .docx.]\n\n";
    }
    ""
}

/// Writes raised text as `^(text)`, and lowered text as `_(text)`.
pub fn rewrite(rtf: &[u8]) -> Vec<u8> {
    let mut written = Vec::with_capacity(rtf.len());
    let mut outer_groups = Vec::new();
    let mut shift = Shift::None;
    let mut is_in_brackets = false;
    let mut rest = rtf;
    while !rest.is_empty() {
        let (token, word, number) = next_token(rest);
        rest = &rest[token.len()..];
        let before = shift;
        match (token, word) {
            (b"{", _) => outer_groups.push(shift),
            (b"}", _) => shift = outer_groups.pop().unwrap_or_default(),
            (_, b"super") => shift = Shift::Up,
            (_, b"sub") => shift = Shift::Down,
            (_, b"nosupersub" | b"plain") => shift = Shift::None,
            // In half points. A smaller shift only aligns the text.
            (_, b"up") => shift = Shift::of((number.unwrap_or(6) / 4) as f64),
            (_, b"dn") => shift = Shift::of(-(number.unwrap_or(6) / 4) as f64),
            _ => {}
        }
        if is_in_brackets && (shift != before || matches!(word, b"par" | b"cell" | b"line")) {
            written.extend(b"{)}");
            is_in_brackets = false;
        }
        let is_text = word == b"u" || token.starts_with(b"\\'") || !b"{}\\ \r\n".contains(&token[0]);
        if is_text && shift != Shift::None && !is_in_brackets {
            written.extend(if shift == Shift::Up { b"{^(}" } else { b"{_(}" });
            is_in_brackets = true;
        }
        written.extend(token);
    }
    written
}

/// One byte of text, or a control with its word and its number.
fn next_token(rtf: &[u8]) -> (&[u8], &[u8], Option<i64>) {
    let up_to = |length: usize| &rtf[..length.min(rtf.len())];
    match rtf {
        [b'\\', b'\'', ..] => return (up_to(4), b"", None),
        [b'\\', letter, ..] if letter.is_ascii_alphabetic() => {}
        [b'\\', ..] => return (up_to(2), b"", None),
        _ => return (up_to(1), b"", None),
    }
    let letters = rtf[1..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let (word, after) = rtf[1..].split_at(letters);
    let sign = usize::from(after.first() == Some(&b'-') && after.get(1).is_some_and(u8::is_ascii_digit));
    let digits = sign + after[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let number: Option<i64> = str::from_utf8(&after[..digits]).ok().and_then(|digits| digits.parse().ok());
    let mut length = 1 + letters + digits + usize::from(after.get(digits) == Some(&b' '));
    if word == b"bin" {
        length = length.saturating_add(number.and_then(|bytes| usize::try_from(bytes).ok()).unwrap_or(0));
    }
    (up_to(length), word, number)
}
