//! OpenDocument spreadsheets.

use toolbay_plugin::prelude::*;

use super::number::with_shown;
use super::{MOST_COLUMNS, Sheet, column_name};
use crate::archive::Archive;
use crate::office::open_document::{Styles, paragraphs_of};
use crate::xml::{self, Element};

/// No spreadsheet program has more.
const MOST_ROWS: usize = 1 << 24;

#[derive(Default)]
struct Reader {
    styles: Styles,
    /// The names of the styles that hide a sheet.
    hiding: Vec<String>,
    /// The sheet that is being read, with its start tag.
    current: Option<(Element, Sheet)>,
    rows: usize,
    columns: usize,
    text: String,
}

pub fn read(archive: &mut Archive<'_>) -> Result<String> {
    let mut reader = Reader { styles: Styles::shared_in(archive)?, ..Reader::default() };
    let is_whole = |kind: &str| ["automatic-styles", "table-row", "shapes"].contains(&kind);
    xml::read_each(archive.stream("content.xml")?, is_whole, |element| reader.take(element))?;
    reader.end_sheet()?;
    Ok(reader.text)
}

fn count_in(element: &Element, attribute: &str) -> usize {
    element.get(attribute).and_then(|count| count.parse().ok()).unwrap_or(1).min(MOST_ROWS)
}

fn is_hidden(row_or_column: &Element) -> bool {
    row_or_column.get("visibility").is_some_and(|visibility| visibility != "visible")
}

impl Reader {
    fn take(&mut self, element: Element) -> Result<()> {
        match (element.kind(), &mut self.current) {
            ("automatic-styles", _) => {
                self.styles.add(&element);
                let hides = |style: &&Element| style.elements().any(|rules| rules.get("display") == Some("false"));
                self.hiding
                    .extend(element.elements().filter(hides).filter_map(|style| style.get("name").map(str::to_owned)));
            }
            ("table", _) => {
                self.end_sheet()?;
                self.current = Some((element, Sheet::default()));
            }
            ("table-column", Some((_, sheet))) => {
                let end = (self.columns + count_in(&element, "number-columns-repeated")).min(MOST_COLUMNS);
                if is_hidden(&element) {
                    sheet.hidden_columns.extend(self.columns..end);
                }
                self.columns = end;
            }
            ("shapes", Some((_, sheet))) => add_drawn(&element, &self.styles, sheet),
            ("table-row", _) => self.add_row(&element)?,
            _ => {}
        }
        Ok(())
    }

    fn end_sheet(&mut self) -> Result<()> {
        (self.rows, self.columns) = (0, 0);
        let Some((table, sheet)) = self.current.take() else { return Ok(()) };
        let is_hidden = self.hiding.iter().any(|style| table.get("style-name") == Some(style));
        sheet.write(table.get("name").unwrap_or_default(), is_hidden, &mut self.text)
    }

    fn add_row(&mut self, row: &Element) -> Result<()> {
        let Some((_, sheet)) = &mut self.current else { return Ok(()) };
        let rows = self.rows..self.rows + count_in(row, "number-rows-repeated");
        self.rows = rows.end;
        let mut columns = 0..0;
        let mut has_values = false;
        for cell in row.elements() {
            columns = columns.end..columns.end + count_in(cell, "number-columns-repeated");
            if let Some(comment) = cell.child("annotation") {
                let name = format!("{}{}", column_name(columns.start), rows.start + 1);
                sheet.add_comment(&name, &paragraphs_of(comment, &self.styles));
            }
            add_drawn(cell, &self.styles, sheet);
            let text = text_of(cell, &self.styles, sheet);
            if text.trim().is_empty() {
                continue;
            }
            has_values = true;
            for row in rows.clone() {
                columns.clone().try_for_each(|column| sheet.add(row, column, &text))?;
            }
        }
        if has_values && is_hidden(row) {
            sheet.hidden_rows.extend(rows);
        }
        Ok(())
    }
}

fn add_drawn(anchor: &Element, styles: &Styles, sheet: &mut Sheet) {
    for shape in anchor.elements().filter(|shape| shape.name.starts_with("draw:")) {
        let text = paragraphs_of(shape.child("text-box").unwrap_or(shape), styles);
        if !text.trim().is_empty() {
            sheet.notes.push(format!("[Text box: {text}]"));
        } else if shape.child("object").is_some() {
            sheet.notes.push("[The sheet has a chart, which is not read.]".to_owned());
        }
    }
}

fn text_of(cell: &Element, styles: &Styles, sheet: &mut Sheet) -> String {
    let shown = paragraphs_of(cell, styles);
    if let Some(number) = cell.get("value").and_then(|value| value.parse().ok()) {
        return with_shown(number, &shown);
    }
    if let Some(date) = cell.get("date-value") {
        return date.trim_end_matches("T00:00:00").replace('T', " ");
    }
    if let Some(time) = cell.get("time-value").filter(|time| time.contains("PT") && time.contains('H')) {
        return time.replace("PT", "").replace(['H', 'M'], ":").replace('S', "");
    }
    if let Some(flag) = cell.get("boolean-value") {
        return flag.to_uppercase();
    }
    match (cell.get("string-value"), cell.get("formula")) {
        (Some(text), _) if shown.is_empty() => text.to_owned(),
        (None, Some(formula)) if cell.child("p").is_none() => {
            sheet.has_uncomputed_formula = true;
            formula.trim_start_matches("of:").to_owned()
        }
        _ => shown,
    }
}
