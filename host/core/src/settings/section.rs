//! A table that only a front end understands. Its faults wait until that front end asks, so that a
//! token which only the server needs does not stop `list`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::entry::{Entry, Read};
use super::line_of;
use toolbay_schema::{Checker, Repair};

pub(crate) struct Section {
    value: Read<Value>,
    lines: BTreeMap<String, usize>,
}

impl Section {
    pub(super) fn read(table: &Entry<'_>) -> Self {
        let mut lines = BTreeMap::new();
        table.note_lines("", &mut lines);
        Self { value: table.table().and_then(|_| table.json()), lines }
    }

    /// The error is a line and what is wrong there.
    pub(crate) fn check(&self, schema: Value) -> Result<Value, (Option<usize>, String)> {
        let value = self.value.as_ref().map_err(|mistake| (Some(mistake.line), mistake.message.clone()))?;
        let checker = Checker::new(schema).map_err(|cause| (None, format!("the schema of this table {cause}")))?;
        checker.check(value.clone(), Repair::All).map_err(|faults| {
            let first =
                faults.into_iter().next().map(|fault| (line_of(&self.lines, &fault.path.join(".")), fault.text));
            first.unwrap_or_default()
        })
    }
}
