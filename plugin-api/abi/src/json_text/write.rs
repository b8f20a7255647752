//! Writes a text as a JSON string. `serde_json` looks at one byte at a time, which took a seventh of a call that
//! reads a file.

/// The compiler tests this many bytes in one step.
const STEP: usize = 16;

/// Adds `text` to `json`, in the very bytes that `serde_json` would write.
#[inline]
pub fn write_string(text: &str, json: &mut Vec<u8>) {
    json.reserve(text.len() + 2);
    json.push(b'"');
    let mut rest = text.as_bytes();
    while let Some(at) = first_to_escape(rest) {
        json.extend_from_slice(&rest[..at]);
        write_escaped(rest[at], json);
        rest = &rest[at + 1..];
    }
    json.extend_from_slice(rest);
    json.push(b'"');
}

/// Where the first byte is that cannot stand in a JSON string as it is.
#[inline]
pub(crate) fn first_to_escape(bytes: &[u8]) -> Option<usize> {
    let needs_escape = |byte: &u8| (*byte < 0x20) | (*byte == b'"') | (*byte == b'\\');
    // `any` would stop at the first such byte, and so could not test them all at once.
    let is_plain = |step: &&[u8]| !step.iter().fold(false, |found, byte| found | needs_escape(byte));
    let passed = bytes.chunks_exact(STEP).take_while(is_plain).count() * STEP;
    Some(passed + bytes[passed..].iter().position(needs_escape)?)
}

fn write_escaped(byte: u8, json: &mut Vec<u8>) {
    let letter = match byte {
        b'"' | b'\\' => byte,
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        0x08 => b'b',
        0x0c => b'f',
        _ => return json.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
    };
    json.extend_from_slice(&[b'\\', letter]);
}
