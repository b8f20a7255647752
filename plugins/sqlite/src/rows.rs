//! Runs a statement, and keeps as many of its rows as a model can read.

use rusqlite::Statement;
use toolbay_plugin::JsonText;
use toolbay_plugin::prelude::*;

use crate::values;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Caps {
    /// The most rows in one result.
    #[schemars(range(min = 1))]
    max_rows: usize,
    /// The most bytes of rows in one result. Raise the toolkit's `max_output` with it.
    #[schemars(range(min = 1))]
    max_bytes: usize,
}

impl Default for Caps {
    fn default() -> Self {
        Self { max_rows: 1000, max_bytes: 62_000 }
    }
}

/// Rows are lists, as two columns may have one name. A statement has made all its changes by its first row.
pub fn read(statement: &mut Statement<'_>, caps: Caps) -> Result<JsonText> {
    let width = statement.column_count();
    let columns: Value = statement.column_names().collect();
    let mut found = statement.raw_query();
    let mut rows = Vec::with_capacity(32 << 10);
    let mut count = 0;
    let mut notice = String::new();
    while let Some(row) = found.next()? {
        let length_before = rows.len();
        if count > 0 {
            rows.push(b',');
        }
        rows.push(b'[');
        for column in 0..width {
            if column > 0 {
                rows.push(b',');
            }
            values::write(row.get_ref(column)?, &mut rows)?;
        }
        rows.push(b']');
        if count == caps.max_rows || rows.len() > caps.max_bytes {
            rows.truncate(length_before);
            notice = format!(r#""notice":{},"#, json!(why_no_more(count)));
            break;
        }
        count += 1;
    }
    Ok(JsonText(format!(r#"{{{notice}"columns":{columns},"rows":[{}]}}"#, str::from_utf8(&rows)?)))
}

fn why_no_more(count: usize) -> String {
    match count {
        0 => "The first row is too large to show. Select fewer columns, or a part with substr().".to_owned(),
        _ => format!("These are only the first {count} rows. For more, use ORDER BY, LIMIT and OFFSET."),
    }
}
