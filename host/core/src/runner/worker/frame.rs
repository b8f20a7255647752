//! What crosses between a host and its worker. The host believes nothing of a worker's frames.

use std::io::{self, Read};

use crate::limits::RESULT_BYTES;

/// The id of each step of loading. No call or message has it.
pub(super) const LOADING: u64 = 0;
/// The id of a message that wants no answer.
pub(super) const NO_ANSWER: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Confine yourself by this config, and answer with the sandbox's error, or `null`. No plugin code has
    /// run by then, so this is the one answer that the host can trust.
    Start,
    /// Load the plugin, and answer with its settings schema.
    Open,
    /// Make the toolkit with this set-up.
    Create,
    /// Answer with its definitions.
    Definitions,
    /// A call. Its parts are the tool's name, its arguments and its context.
    CallInline,
    CallSync,
    CallAsync,
    Cancel,
    /// Destroy the toolkit, and exit.
    Stop,
    /// A named message, in either direction. Neither side looks at its name.
    Message,
    /// Answers the other side's frame of the same id.
    Answer,
}

/// In the order of their numbers.
const KINDS: [Kind; 11] = [
    Kind::Start,
    Kind::Open,
    Kind::Create,
    Kind::Definitions,
    Kind::CallInline,
    Kind::CallSync,
    Kind::CallAsync,
    Kind::Cancel,
    Kind::Stop,
    Kind::Message,
    Kind::Answer,
];

/// On the wire: these fields in order, the length of each part, and the parts. Numbers are little-endian.
#[derive(Debug, PartialEq)]
pub(super) struct Frame {
    pub(super) kind: Kind,
    pub(super) status: u32,
    pub(super) id: u64,
    /// A name, JSON and bytes.
    pub(super) parts: [Vec<u8>; 3],
}

impl Frame {
    pub(super) fn json(&self) -> &[u8] {
        &self.parts[1]
    }

    pub(super) fn answer(&self) -> toolbay_abi::Answer<'_> {
        let [_, json, bytes] = &self.parts;
        toolbay_abi::Answer::new(self.status, json, bytes)
    }

    pub(super) fn message(&self) -> toolbay_abi::host::Message<'_> {
        let [name, json, bytes] = &self.parts;
        toolbay_abi::host::Message { name, json, bytes }
    }
}

pub(super) fn fits(parts: [&[u8]; 3]) -> bool {
    parts.iter().map(|part| part.len()).sum::<usize>() <= RESULT_BYTES
}

/// The parts must [`fit`](fits).
pub(super) fn encode(kind: Kind, status: u32, id: u64, parts: [&[u8]; 3]) -> Vec<u8> {
    let [a, b, c] = parts.map(|part| (part.len() as u32).to_le_bytes());
    [&[kind as u8][..], &status.to_le_bytes(), &id.to_le_bytes(), &a, &b, &c, parts[0], parts[1], parts[2]].concat()
}

/// An answer that does not fit becomes an error.
pub(super) fn encode_answer(id: u64, answer: toolbay_abi::Answer<'_>) -> Vec<u8> {
    let parts = [&[], answer.json, answer.bytes];
    if !fits(parts) {
        let text = format!("The answer is larger than the limit of {} MiB; ask for less.", RESULT_BYTES >> 20);
        return encode_answer(id, toolbay_abi::Answer::error(&text));
    }
    encode(Kind::Answer, answer.status, id, parts)
}

pub(super) fn read(input: &mut impl Read) -> io::Result<Frame> {
    let [kind] = read_array(input)?;
    let status = u32::from_le_bytes(read_array(input)?);
    let id = u64::from_le_bytes(read_array(input)?);
    let mut lengths = [0; 3];
    for length in &mut lengths {
        *length = u64::from(u32::from_le_bytes(read_array(input)?));
    }
    let kind = *KINDS.get(usize::from(kind)).ok_or(io::ErrorKind::InvalidData)?;
    if lengths.iter().sum::<u64>() > RESULT_BYTES as u64 {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut parts = lengths.map(|length| vec![0; length as usize]);
    for part in &mut parts {
        input.read_exact(part)?;
    }
    Ok(Frame { kind, status, id, parts })
}

fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn a_frame_survives_the_trip_and_damage_is_an_error_or_another_whole_frame() {
        let parts = prop::array::uniform3(prop::collection::vec(any::<u8>(), 0..20));
        let frames = (
            prop::sample::select(&KINDS[..]),
            any::<u32>(),
            any::<u64>(),
            parts,
            any::<prop::sample::Index>(),
            any::<u8>(),
        );
        let checked = TestRunner::deterministic().run(&frames, |(kind, status, id, parts, at, noise)| {
            let write =
                |frame: &Frame| encode(frame.kind, frame.status, frame.id, frame.parts.each_ref().map(Vec::as_slice));
            let frame = Frame { kind, status, id, parts };
            let mut bytes = write(&frame);
            prop_assert_eq!(read(&mut &bytes[..])?, frame);
            let at = at.index(bytes.len());
            prop_assert!(read(&mut &bytes[..at]).is_err());
            bytes[at] = noise;
            prop_assert!(read(&mut &bytes[..]).ok().is_none_or(|damaged| bytes.starts_with(&write(&damaged))));
            Ok(())
        });
        checked.unwrap();
    }
}
