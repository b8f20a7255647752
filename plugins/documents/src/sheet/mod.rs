//! Spreadsheets, as one table for each sheet. A number is given as it is stored, and never as it is rounded.
//!
//! `xlsx` and `ods` read row by row, as a sheet's XML can be hundreds of megabytes. `binary` reads the older formats.

mod binary;
mod delimited;
mod number;
mod ods;
mod xlsx;

use anydoc::{ConvertError, Format};
use toolbay_plugin::prelude::*;

pub use self::delimited::read as read_csv;
use crate::archive::Archive;
use crate::{ENCRYPTED, check_length};

/// No spreadsheet program has more.
const MOST_COLUMNS: usize = 16_384;

pub fn read_workbook(bytes: &[u8]) -> Result<String> {
    if !bytes.starts_with(b"PK") {
        return binary::read(bytes).map_err(|error| match anydoc::to_document(bytes, Format::Excel) {
            Err(ConvertError::Encrypted) => anyhow!(ENCRYPTED),
            _ => error,
        });
    }
    let mut archive = Archive::open(bytes)?;
    let text = if archive.has("content.xml") {
        ods::read(&mut archive)?
    } else if archive.has("xl/workbook.bin") {
        binary::read(bytes)?
    } else {
        xlsx::read(&mut archive)?
    };
    Ok(archive.note_on_pictures() + &text)
}

/// Adds one row of a table, and the line that follows its first.
pub fn markdown_row(cells: impl Iterator<Item = impl AsRef<str>>, is_first: bool, text: &mut String) {
    let mut count = 0;
    for cell in cells {
        let cell = cell.as_ref().trim();
        text.push_str("| ");
        if cell.contains(['|', '\n', '\r']) {
            text.push_str(&cell.replace('|', "\\|").replace("\r\n", "\n").replace(['\n', '\r'], "<br>"));
        } else {
            text.push_str(cell);
        }
        text.push(' ');
        count += 1;
    }
    text.push_str("|\n");
    if is_first {
        text.push_str(&"| --- ".repeat(count));
        text.push_str("|\n");
    }
}

/// One sheet, as its cells come.
#[derive(Default)]
struct Sheet {
    /// The texts of all cells, one after the other.
    texts: String,
    cells: Vec<Cell>,
    /// Lines to follow the table.
    notes: Vec<String>,
    hidden_rows: Vec<usize>,
    hidden_columns: Vec<usize>,
    has_uncomputed_formula: bool,
}

/// Rows and columns count from 0.
struct Cell {
    row: usize,
    column: usize,
    text: std::ops::Range<usize>,
}

impl Sheet {
    fn add(&mut self, row: usize, column: usize, text: &str) -> Result<()> {
        ensure!(column < MOST_COLUMNS, "it has more than the limit of {MOST_COLUMNS} columns");
        if !text.trim().is_empty() {
            let start = self.texts.len();
            self.texts.push_str(text);
            self.cells.push(Cell { row, column, text: start..self.texts.len() });
        }
        // Each cell is written with three characters around it.
        check_length(self.texts.len() + 3 * self.cells.len())
    }

    fn add_comment(&mut self, cell: &str, text: &str) {
        self.notes.push(format!("[Comment on {cell}: {}]", text.trim()));
    }

    /// Hidden sheets, rows and columns are left out, and named.
    fn write(mut self, name: &str, is_hidden: bool, text: &mut String) -> Result<()> {
        if is_hidden {
            *text += &format!("[The sheet {name} is hidden, and left out.]\n\n");
            return Ok(());
        }
        *text += &format!("## {name}\n\n");
        self.leave_out_hidden();
        if self.has_uncomputed_formula {
            self.notes.push("[A cell that starts with = has a formula that was never computed.]".to_owned());
        }
        self.write_table(text)?;
        for note in &self.notes {
            *text += &format!("\n{note}\n");
        }
        text.push('\n');
        Ok(())
    }

    fn leave_out_hidden(&mut self) {
        self.hidden_rows.sort_unstable();
        self.hidden_columns.sort_unstable();
        let (mut rows, mut columns) = (Vec::new(), Vec::new());
        self.cells.retain(|cell| {
            if self.hidden_rows.binary_search(&cell.row).is_ok() {
                rows.push(cell.row);
            } else if self.hidden_columns.binary_search(&cell.column).is_ok() {
                columns.push(cell.column);
            } else {
                return true;
            }
            false
        });
        let row_name: fn(usize) -> String = |row| (row + 1).to_string();
        for (what, mut left_out, name_of) in [("rows", rows, row_name), ("columns", columns, column_name)] {
            left_out.sort_unstable();
            left_out.dedup();
            let stretches = left_out.chunk_by(|one, next| one + 1 == *next).map(|stretch| match stretch {
                [first, .., last] => format!("{} to {}", name_of(*first), name_of(*last)),
                _ => name_of(stretch[0]),
            });
            let names = stretches.collect::<Vec<_>>().join(", ");
            if !names.is_empty() {
                self.notes.push(format!("[These {what} are hidden, and left out: {names}.]"));
            }
        }
    }

    /// The table starts at the first row and column with a value. A long gap is one empty row or column.
    fn write_table(&mut self, text: &mut String) -> Result<()> {
        const LONGEST_GAP: usize = 20;
        self.cells.sort_by_key(|cell| cell.row);
        let mut places = vec![None; self.cells.iter().map(|cell| cell.column + 1).max().unwrap_or(0)];
        for cell in &self.cells {
            places[cell.column] = Some(0);
        }
        let mut width = 0;
        let mut last_column = None;
        for (column, place) in places.iter_mut().enumerate().filter(|(_, place)| place.is_some()) {
            let gap = last_column.map_or(0, |last| column - last - 1);
            width += if gap > LONGEST_GAP { 1 } else { gap };
            *place = Some(width);
            width += 1;
            last_column = Some(column);
        }

        let mut last_row = None;
        for cells in self.cells.chunk_by(|one, other| one.row == other.row) {
            let mut row = vec![""; width];
            let gap = last_row.map_or(0, |last| cells[0].row - last - 1);
            for _ in 0..if gap > LONGEST_GAP { 1 } else { gap } {
                markdown_row(row.iter(), false, text);
            }
            for cell in cells {
                row[places[cell.column].unwrap_or(0)] = &self.texts[cell.text.clone()];
            }
            markdown_row(row.iter(), last_row.is_none(), text);
            check_length(text.len())?;
            last_row = Some(cells[0].row);
        }
        Ok(())
    }
}

/// Such as `AB`.
fn column_name(column: usize) -> String {
    let letter = char::from(b'A' + (column % 26) as u8);
    if column < 26 { letter.to_string() } else { format!("{}{letter}", column_name(column / 26 - 1)) }
}
