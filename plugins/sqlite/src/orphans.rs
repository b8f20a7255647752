//! Rows that refer to a row which is not there. SQLite's own check gives up at the first foreign key that has no
//! unique index to go by, and so would pass all the others.

use std::collections::HashMap;

use rusqlite::Connection;
use toolbay_plugin::prelude::*;

/// How many rows refer to each missing row: by the parent's table, and its key.
pub struct Orphans(HashMap<(String, String), i64>);

struct Column {
    table: String,
    /// Tells a table's foreign keys apart.
    key: i64,
    parent: String,
    from: String,
    /// `None` if the parent lacks it.
    to: Option<String>,
}

const COLUMNS: &str = r#"
    SELECT t.name, k.id, k."table", k."from",
           (SELECT name FROM pragma_table_xinfo(k."table") AS p
            WHERE iif(k."to" IS NULL, p.pk = k.seq + 1, p.name = k."to" COLLATE NOCASE))
    FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS k
    WHERE t.type = 'table' ORDER BY t.name, k.id, k.seq"#;

impl Orphans {
    pub fn of(connection: &Connection) -> Result<Self> {
        let mut statement = connection.prepare(COLUMNS)?;
        let columns = statement.query_map([], |row| {
            Ok(Column { table: row.get(0)?, key: row.get(1)?, parent: row.get(2)?, from: row.get(3)?, to: row.get(4)? })
        })?;
        let columns = columns.collect::<rusqlite::Result<Vec<_>>>()?;
        let mut counts = HashMap::new();
        for key in columns.chunk_by(|one, other| (&one.table, one.key) == (&other.table, other.key)) {
            let mut statement = connection.prepare(&query_for(key))?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                *counts.entry((key[0].parent.to_lowercase(), row.get(0)?)).or_default() += 1;
            }
        }
        Ok(Self(counts))
    }

    pub fn are_among(&self, earlier: &Self) -> bool {
        self.0.iter().all(|(missing, count)| earlier.0.get(missing).is_some_and(|before| count <= before))
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Gives the key that each orphan has, as one text.
fn query_for(key: &[Column]) -> String {
    let each = |write: fn(String) -> String, between: &str| {
        key.iter().map(|column| write(format!("c.{}", quoted(&column.from)))).collect::<Vec<_>>().join(between)
    };
    let values = each(|column| format!("quote({column})"), " || ',' || ");
    let refers = each(|column| format!("{column} NOT NULL"), " AND ");
    let rows = format!("SELECT {values} FROM {} AS c", quoted(&key[0].table));
    let Some(to) = key.iter().map(|column| column.to.as_deref().map(quoted)).collect::<Option<Vec<_>>>() else {
        return format!("{rows} WHERE {refers}");
    };
    // With the +, values are compared as the parent's column has it, as they are for a foreign key.
    let pairs = key.iter().zip(&to).map(|(column, to)| format!("p.{to} = +c.{}", quoted(&column.from)));
    let matches = pairs.collect::<Vec<_>>().join(" AND ");
    format!("{rows} LEFT JOIN {} AS p ON {matches} WHERE {refers} AND p.{} IS NULL", quoted(&key[0].parent), to[0])
}
