//! Word's binary format, `.doc`. The names in comments are those of its specification, MS-DOC.
//!
//! Everything in the file is found by its offset, so a character can only be replaced by one of the same size.

use std::io::{Cursor, Read, Write};
use std::ops::Range;

use cfb::CompoundFile;
use encoding_rs::WINDOWS_1252;
use toolbay_plugin::prelude::*;

use super::look;
use crate::shifted::Shift;

const PAGE: usize = 512;
/// Where the `Fib` has the place and the size of `PlcBteChpx`, `SttbfFfn` and `Clx`.
const FORMATS: usize = 0xFA;
const FONTS: usize = 0x112;
const PIECES: usize = 0x1A2;
/// `sprmCIss` and `sprmCSymbol`.
const SHIFT: usize = 0x2A48;
const SYMBOL: usize = 0x6A09;

/// Writes each raised or lowered character, and each symbol, as the one that Unicode has for it.
/// A file that cannot be made out stays as it is, for `anydoc` to explain.
pub fn rewrite(bytes: &[u8]) -> Result<Vec<u8>> {
    let Ok(mut file) = CompoundFile::open(Cursor::new(bytes.to_vec())) else { return Ok(bytes.to_vec()) };
    let mut stream = |name: &str| {
        let mut content = Vec::new();
        file.open_stream(name).ok()?.read_to_end(&mut content).ok()?;
        Some(content)
    };
    let mut document = stream("WordDocument").unwrap_or_default();
    let flags = number(&document, 0x0A, 2).unwrap_or(0);
    let table = stream(if flags & 0x200 == 0 { "0Table" } else { "1Table" }).unwrap_or_default();
    let is_encrypted = flags & 0x100 != 0;
    let changes = if is_encrypted { None } else { changes(&document, &table) };
    let Some(changes) = changes.filter(|changes| !changes.is_empty()) else { return Ok(bytes.to_vec()) };
    for (place, text) in changes {
        let encoded: Vec<u8> = match place.len() {
            2 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => WINDOWS_1252.encode(&text).0.into_owned(),
        };
        ensure!(
            encoded.len() == place.len(),
            "it has a `{text}`, which cannot be read exactly from this older format; save it as .docx, and read that"
        );
        document[place].copy_from_slice(&encoded);
    }
    file.open_stream("WordDocument")?.write_all(&document)?;
    file.flush()?;
    Ok(file.into_inner().into_inner())
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    Some(bytes.get(at..at.checked_add(size)?)?.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

/// The place of each character that is to change, and its new text.
fn changes(document: &[u8], table: &[u8]) -> Option<Vec<(Range<usize>, String)>> {
    let part = |field: usize| table.get(number(document, field, 4)?..)?.get(..number(document, field + 4, 4)?);
    let (formats, fonts, pieces) = (part(FORMATS)?, font_names(part(FONTS)?), pieces(part(PIECES)?)?);
    let pages = formats.len().checked_sub(4)? / 8;
    let mut changes = Vec::new();
    for page in 0..pages {
        let page = document.get(number(formats, 4 * (pages + 1 + page), 4)?.checked_mul(PAGE)?..)?.get(..PAGE)?;
        let runs = usize::from(page[PAGE - 1]);
        for run in 0..runs {
            let at = 2 * number(page, 4 * (runs + 1) + run, 1)?;
            let properties = if at == 0 { &[] } else { page.get(at + 1..)?.get(..page[at].into())? };
            let (shift, symbol) = (operand(properties, SHIFT), operand(properties, SYMBOL));
            let shift = match shift {
                Some([1]) => Shift::Up,
                Some([2]) => Shift::Down,
                _ if symbol.is_some() => Shift::None,
                _ => continue,
            };
            let (start, end) = (number(page, 4 * run, 4)?, number(page, 4 * run + 4, 4)?);
            let Some((piece, size)) = pieces.iter().find(|(piece, _)| piece.contains(&start)) else { continue };
            for at in (start..end.min(piece.end)).step_by(*size) {
                let plain = char::from_u32(number(document, at, *size)? as u32).unwrap_or_default();
                let text = match symbol {
                    Some(symbol) if plain == '(' => {
                        let sign = char::from_u32(number(symbol, 2, 2)? as u32)?;
                        look::spell_out(&sign.to_string(), fonts.get(number(symbol, 0, 2)?)?)
                    }
                    // A raised letter, as in 1st, reads the same without it.
                    _ if plain.is_ascii_digit() || "+-".contains(plain) => shift.character(plain)?.to_string(),
                    _ => continue,
                };
                changes.push((at..at + size, text));
            }
        }
    }
    Some(changes)
}

/// The bytes that each piece of the text has, and the size of its characters.
fn pieces(mut clx: &[u8]) -> Option<Vec<(Range<usize>, usize)>> {
    while clx.first() == Some(&1) {
        clx = clx.get(3 + number(clx, 1, 2)?..)?;
    }
    let list = clx.get(5..)?;
    let count = list.len().checked_sub(4)? / 12;
    let piece = |at: usize| {
        let length = number(list, 4 * at + 4, 4)?.checked_sub(number(list, 4 * at, 4)?)?;
        let place = number(list, 4 * (count + 1) + 8 * at + 2, 4)?;
        let (start, size) = if place & 1 << 30 == 0 { (place, 2) } else { ((place ^ 1 << 30) / 2, 1) };
        Some((start..start + length * size, size))
    };
    (0..count).map(piece).collect()
}

fn font_names(list: &[u8]) -> Vec<String> {
    let mut names = Vec::new();
    let mut rest = list.get(4..).unwrap_or_default();
    while let Some((font, after)) = rest.split_first().and_then(|(size, rest)| rest.split_at_checked((*size).into())) {
        let name = encoding_rs::UTF_16LE.decode_without_bom_handling(font.get(39..).unwrap_or_default()).0;
        names.push(name.split('\0').next().unwrap_or_default().to_owned());
        rest = after;
    }
    names
}

/// The value of the property `wanted` in a `grpprl`.
fn operand(mut properties: &[u8], wanted: usize) -> Option<&[u8]> {
    loop {
        let property = number(properties, 0, 2)?;
        let size = match property >> 13 {
            0 | 1 => 1,
            3 => 4,
            6 => 1 + number(properties, 2, 1)?,
            7 => 3,
            _ => 2,
        };
        let (value, rest) = properties[2..].split_at_checked(size)?;
        if property == wanted {
            return Some(value);
        }
        properties = rest;
    }
}
