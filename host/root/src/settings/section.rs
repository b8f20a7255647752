//! A table that only a front end understands. Its faults wait until that front end asks, so that a
//! token which only the server needs does not stop `list`.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use toolbay_schema::{Checker, Repair};

use super::entry::{Entry, Read, line_of};
use crate::{Error, Root};

/// The table as it was read, or its first mistake.
pub struct Section {
    value: Read<Value>,
    lines: BTreeMap<String, usize>,
}

impl Section {
    pub(super) fn read(table: &Entry<'_>) -> Self {
        let mut lines = BTreeMap::new();
        table.note_lines("", &mut lines);
        Self { value: value_of(table), lines }
    }

    /// Its keys, once `schema` accepts them. `root` names the file in an error.
    pub fn check(&self, schema: Value, root: &Root) -> Result<Value, Error> {
        let error = |line, message| Error::Settings { file: root.settings(), line, message };
        let value = self.value.as_ref().map_err(|mistake| error(Some(mistake.line), mistake.message.clone()))?;
        let checker = Checker::new(schema).map_err(|cause| error(None, format!("the schema of this table {cause}")))?;
        checker.check(value.clone(), Repair::All).map_err(|faults| match faults.into_iter().next() {
            Some(first) => error(line_of(&self.lines, &first.path.join(".")), first.text),
            None => error(None, "the table is not valid".to_owned()),
        })
    }
}

/// A client of `[serve]` whose variable is not set is left out, which denies that client alone.
fn value_of(table: &Entry<'_>) -> Read<Value> {
    let mut keys = Map::new();
    for entry in table.table()? {
        if (table.key, entry.key) != ("serve", "clients") {
            keys.insert(entry.key.to_owned(), entry.json()?);
            continue;
        }
        let mut clients = Map::new();
        for client in entry.table()? {
            match client.json() {
                Err(mistake) if mistake.unset_variable.is_some() => {}
                read => _ = clients.insert(client.key.to_owned(), read?),
            }
        }
        keys.insert(entry.key.to_owned(), clients.into());
    }
    Ok(keys.into())
}
