//! Excel's XML format.

use toolbay_plugin::prelude::*;

use super::number::Format;
use super::{MOST_COLUMNS, Sheet};
use crate::archive::{Archive, part_named_by};
use crate::shifted::Shift;
use crate::xml::{self, Element};
use crate::{broken, check_length};

struct Workbook {
    /// The texts that cells name by their number.
    texts: Vec<String>,
    /// The same for their formats.
    formats: Vec<Format>,
    starts_in_1904: bool,
}

pub fn read(archive: &mut Archive<'_>) -> Result<String> {
    let main = archive.main_part("xl/workbook.xml")?;
    let (root, relations) = (archive.tree(&main)?, archive.relations(&main)?);
    let starts_in_1904 = root.child("workbookPr").is_some_and(|properties| is_set(properties, "date1904"));
    let mut workbook = Workbook { texts: Vec::new(), formats: Vec::new(), starts_in_1904 };
    for relation in &relations {
        match relation.kind.as_str() {
            "sharedStrings" => workbook.texts = read_texts(archive, &relation.part)?,
            "styles" => workbook.formats = formats_in(&archive.tree(&relation.part)?),
            _ => {}
        }
    }
    let mut text = String::new();
    for listed in root.find("sheet") {
        let name = listed.get("name").unwrap_or_default();
        let relation = part_named_by(listed, &relations).ok_or_else(|| broken(format!("it lacks the sheet {name}")))?;
        let is_hidden = listed.get("state").is_some_and(|state| state != "visible");
        let mut sheet = Sheet::default();
        if !is_hidden {
            workbook.read_cells(archive, &relation.part, &mut sheet)?;
            add_notes(archive, &relation.part, &mut sheet)?;
        }
        sheet.write(name, is_hidden, &mut text)?;
    }
    Ok(text)
}

fn is_set(element: &Element, attribute: &str) -> bool {
    matches!(element.get(attribute), Some("1" | "true"))
}

fn number_in(element: &Element, attribute: &str) -> Option<usize> {
    element.get(attribute)?.parse().ok()
}

fn read_texts(archive: &mut Archive<'_>, part: &str) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    let mut length = 0;
    xml::read_each(
        archive.stream(part)?,
        |kind| kind == "si",
        |item| {
            if item.kind() == "si" {
                let text = rich_text(&item);
                length += text.len() + size_of::<String>();
                texts.push(text);
            }
            check_length(length)
        },
    )?;
    Ok(texts)
}

fn rich_text(item: &Element) -> String {
    let mut text = String::new();
    for part in item.elements() {
        match part.kind() {
            "t" => text += &part.text(),
            "r" => {
                let shift = match part.find("vertAlign").first().and_then(|align| align.get("val")) {
                    Some("superscript") => Shift::Up,
                    Some("subscript") => Shift::Down,
                    _ => Shift::None,
                };
                text += &shift.apply(&part.child("t").map(Element::text).unwrap_or_default());
            }
            _ => {}
        }
    }
    unescape(text)
}

/// Excel writes a character that XML cannot hold as `_x000D_`.
fn unescape(text: String) -> String {
    if !text.contains("_x") {
        return text;
    }
    let mut plain = String::new();
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once("_x") {
        plain += before;
        let digits = after.get(..5).and_then(|code| code.strip_suffix('_'));
        match digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?)) {
            Some(character) => {
                plain.push(character);
                rest = &after[5..];
            }
            None => {
                plain += "_x";
                rest = after;
            }
        }
    }
    plain + rest
}

fn formats_in(styles: &Element) -> Vec<Format> {
    let own = styles.child("numFmts").map(|all| all.find("numFmt")).unwrap_or_default();
    let format_of = |style: &Element| {
        let id = style.get("numFmtId");
        match own.iter().find(|format| format.get("numFmtId") == id).and_then(|format| format.get("formatCode")) {
            Some(code) => Format::parse(code),
            None => Format::built_in(id.and_then(|id| id.parse().ok()).unwrap_or(0)),
        }
    };
    styles.child("cellXfs").into_iter().flat_map(Element::elements).map(format_of).collect()
}

impl Workbook {
    fn read_cells(&self, archive: &mut Archive<'_>, part: &str, sheet: &mut Sheet) -> Result<()> {
        // Both count from 1, and a file may leave either out.
        let (mut row, mut column) = (0, 0);
        let mut merged = Vec::new();
        xml::read_each(
            archive.stream(part)?,
            |kind| kind == "c",
            |element| {
                match element.kind() {
                    "col" if is_set(&element, "hidden") => {
                        let [first, last] = ["min", "max"].map(|end| number_in(&element, end).unwrap_or(1).max(1));
                        sheet.hidden_columns.extend(first - 1..last.min(MOST_COLUMNS));
                        sheet.hidden_columns.truncate(MOST_COLUMNS);
                    }
                    "row" => {
                        (row, column) = (number_in(&element, "r").unwrap_or(row + 1).max(1), 0);
                        if is_set(&element, "hidden") {
                            sheet.hidden_rows.push(row - 1);
                        }
                    }
                    "c" => {
                        column = element.get("r").and_then(column_in).unwrap_or(column + 1);
                        let text = self.text_of(&element, sheet)?;
                        sheet.add(row.saturating_sub(1), column - 1, &text)?;
                    }
                    "mergeCell" => merged.extend(element.get("ref").map(str::to_owned)),
                    _ => {}
                }
                Ok(())
            },
        )?;
        if !merged.is_empty() {
            sheet.notes.push(format!("[These cells are merged, with the value in the first: {}.]", merged.join(", ")));
        }
        Ok(())
    }

    fn text_of(&self, cell: &Element, sheet: &mut Sheet) -> Result<String> {
        if let Some(inline) = cell.child("is") {
            return Ok(rich_text(inline));
        }
        let value = cell.child("v").map(Element::text).unwrap_or_default();
        Ok(match (cell.get("t"), cell.child("f")) {
            (Some("str"), _) => unescape(value),
            (_, Some(formula)) if value.is_empty() => {
                sheet.has_uncomputed_formula = true;
                format!("={}", formula.text())
            }
            _ if value.is_empty() => value,
            (Some("s"), _) => {
                let text = value.trim().parse().ok().and_then(|number: usize| self.texts.get(number));
                text.ok_or_else(|| broken("a cell names a text that is not there"))?.clone()
            }
            (Some("b"), _) => if matches!(value.trim(), "1" | "true") { "TRUE" } else { "FALSE" }.to_owned(),
            (Some("e" | "d"), _) => value,
            // An integer may have more digits than a float keeps.
            _ if value.len() > 15 && value.parse::<i128>().is_ok() => value,
            _ => {
                let format = self.formats.get(number_in(cell, "s").unwrap_or(0)).unwrap_or(&Format::Plain);
                value.trim().parse().map_or(value, |number| format.write(number, self.starts_in_1904))
            }
        })
    }
}

/// From 1, of a cell such as `AB12`.
fn column_in(cell: &str) -> Option<usize> {
    let letters = cell.bytes().take_while(u8::is_ascii_alphabetic).take(4);
    let column = letters.fold(0, |column, letter| column * 26 + usize::from(letter.to_ascii_uppercase() - b'A') + 1);
    (column > 0).then_some(column)
}

/// Its comments, and what is drawn on it.
fn add_notes(archive: &mut Archive<'_>, part: &str, sheet: &mut Sheet) -> Result<()> {
    for relation in archive.relations(part)? {
        match relation.kind.as_str() {
            "comments" => {
                for comment in archive.tree(&relation.part)?.find("comment") {
                    let text = comment.child("text").map(rich_text).unwrap_or_default();
                    sheet.add_comment(comment.get("ref").unwrap_or_default(), &text);
                }
            }
            "drawing" => {
                let drawing = archive.tree(&relation.part)?;
                for body in drawing.find("txBody").into_iter().filter(|body| !body.text().trim().is_empty()) {
                    let paragraphs: Vec<String> = body.find("p").into_iter().map(Element::text).collect();
                    sheet.notes.push(format!("[Text box: {}]", paragraphs.join("\n")));
                }
                if !drawing.find("graphicFrame").is_empty() {
                    sheet.notes.push("[The sheet has charts, which are not read.]".to_owned());
                }
            }
            _ => {}
        }
    }
    Ok(())
}
