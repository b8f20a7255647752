//! CSV, whose file does not say what parts its fields.

use csv::{Reader, ReaderBuilder, StringRecord};
use encoding_rs::{UTF_8, WINDOWS_1252};
use toolbay_plugin::prelude::*;

use super::Sheet;
use crate::broken;

/// A comma is last: it is common within values, where the others are rare.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const SAMPLED_ROWS: usize = 1000;

pub fn read(bytes: &[u8]) -> Result<String> {
    let mut text = String::new();
    let (mut decoded, _, is_malformed) = UTF_8.decode(bytes);
    if is_malformed {
        text += "[The file is not UTF-8, and is read as Windows-1252. If letters are wrong, save it as UTF-8.]\n\n";
        decoded = WINDOWS_1252.decode_without_bom_handling(bytes).0;
    }
    let (first_line, rest) = decoded.split_once('\n').unwrap_or((&decoded, ""));
    let (delimiter, rows) = match first_line.trim_end_matches('\r').trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', named] => (*named, rest),
        _ => (choose_delimiter(&decoded, &mut text), &*decoded),
    };
    if rows.bytes().filter(|byte| *byte == b'"').count() % 2 == 1 {
        text += "[The file has a quote that is not closed. From there on, several rows may be read as one cell.]\n\n";
    }

    let mut sheet = Sheet::default();
    let (mut reader, mut record) = (reader(rows, delimiter), StringRecord::new());
    let mut row = 0;
    while reader.read_record(&mut record).map_err(broken)? {
        record.iter().enumerate().try_for_each(|(column, field)| sheet.add(row, column, field))?;
        row += 1;
    }
    sheet.write_table(&mut text)?;
    Ok(text)
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// The one that gives the most rows the same number of fields. If another does as well, `notes` says so.
fn choose_delimiter(text: &str, notes: &mut String) -> u8 {
    let agreeing_rows = DELIMITERS.map(|delimiter| {
        let records = reader(text, delimiter).into_records().take(SAMPLED_ROWS).flatten();
        // A quote within a field is one that another delimiter would have put at its start.
        let has_no_stray_quote = |record: &StringRecord| {
            !record
                .iter()
                .any(|field| DELIMITERS.iter().any(|other| field.contains(&format!("{}\"", char::from(*other)))))
        };
        let widths = records.filter(has_no_stray_quote).map(|record| record.len());
        let mut widths: Vec<usize> = widths.filter(|width| *width > 1).collect();
        widths.sort_unstable();
        widths.chunk_by(|one, other| one == other).map(<[usize]>::len).max().unwrap_or(0)
    });
    let most = agreeing_rows.into_iter().max().unwrap_or(0);
    let mut best = DELIMITERS.into_iter().zip(agreeing_rows).filter(|(_, rows)| *rows == most).map(|(best, _)| best);
    let (1.., Some(chosen)) = (most, best.next()) else { return b',' };
    if let Some(other) = best.next() {
        let [chosen, other] = [chosen, other].map(char::from);
        *notes += &format!(
            "[The file is split at {chosen:?}, though {other:?} would do too. If that is wrong, put sep={other} on a \
             first line.]\n\n"
        );
    }
    chosen
}
