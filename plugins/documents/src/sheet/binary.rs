//! Excel's binary formats, `.xls` and `.xlsb`.

use std::io::Cursor;

use calamine::{Data, Reader, SheetVisible};
use toolbay_plugin::prelude::*;

use super::Sheet;
use super::number::{exact, moment};
use crate::broken;

const LEFT_OUT: &str = "[Of this older format only the values are read, hidden rows too: no comments, charts, or \
                        formats such as % and raised digits. For those, save it as .xlsx.]\n\n";

pub fn read(bytes: &[u8]) -> Result<String> {
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(broken)?;
    let mut text = LEFT_OUT.to_owned();
    for listed in workbook.sheets_metadata().to_vec() {
        let mut sheet = Sheet::default();
        if listed.typ == calamine::SheetType::WorkSheet {
            for (row, column, value) in workbook.worksheet_range(&listed.name).map_err(broken)?.used_cells() {
                sheet.add(row, column, &text_of(value))?;
            }
        }
        sheet.write(&listed.name, listed.visible != SheetVisible::Visible, &mut text)?;
    }
    Ok(text)
}

fn text_of(value: &Data) -> String {
    match value {
        Data::Float(number) => exact(*number),
        Data::Bool(flag) => flag.to_string().to_uppercase(),
        Data::DateTime(days) => {
            let in_1904 = calamine::ExcelDateTime::new(days.as_f64(), calamine::ExcelDateTimeType::DateTime, true);
            moment(days.as_f64(), days.is_duration(), *days == in_1904)
        }
        other => other.to_string(),
    }
}
