//! What crosses between a host and its worker. The host believes nothing of a worker's frames.

use std::io::{self, Read};

use crate::limits::RESULT_BYTES;

const HEAD: usize = 1 + 4 + 8 + 3 * 4;
/// The id of `Open` and `Create`. No call has it.
pub(super) const LOADING: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Load the plugin by this plan, and answer with its settings schema.
    Open,
    /// Make the toolkit with this set-up, and answer with its definitions.
    Create,
    /// A call: the tool's name, its arguments and its context.
    CallInline,
    CallSync,
    CallAsync,
    Cancel,
    /// Destroy the toolkit, and exit.
    Stop,
    /// The toolkit's named message. The id 0 wants no answer.
    Request,
    /// Answers the frame of the same id.
    Answer,
}

const KINDS: [Kind; 9] = [
    Kind::Open,
    Kind::Create,
    Kind::CallInline,
    Kind::CallSync,
    Kind::CallAsync,
    Kind::Cancel,
    Kind::Stop,
    Kind::Request,
    Kind::Answer,
];

#[derive(Debug, PartialEq)]
pub(super) struct Frame {
    pub(super) kind: Kind,
    pub(super) status: u32,
    pub(super) id: u64,
    /// A name, JSON and bytes.
    pub(super) parts: [Vec<u8>; 3],
}

impl Frame {
    pub(super) fn answer(&self) -> toolbay_abi::Answer<'_> {
        toolbay_abi::Answer::new(self.status, &self.parts[1], &self.parts[2])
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

pub(super) fn read(input: &mut impl Read) -> io::Result<Frame> {
    let mut head = [0; HEAD];
    input.read_exact(&mut head)?;
    let number = |at: usize, size: usize| {
        head[at..at + size].iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
    };
    let lengths = [13, 17, 21].map(|at| number(at, 4));
    let kind = KINDS.get(usize::from(head[0])).filter(|_| lengths.iter().sum::<u64>() <= RESULT_BYTES as u64);
    let mut frame = Frame {
        kind: *kind.ok_or(io::ErrorKind::InvalidData)?,
        status: number(1, 4) as u32,
        id: number(5, 8),
        parts: Default::default(),
    };
    for (part, length) in frame.parts.iter_mut().zip(lengths) {
        *part = vec![0; length as usize];
        input.read_exact(part)?;
    }
    Ok(frame)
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
