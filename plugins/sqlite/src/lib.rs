//! Queries and changes one SQLite database.
//!
//! Each call has a `connection` of its own, on which SQLite itself refuses what the call may not do. `rows` runs a
//! statement, and `values` carries its parameters and results exactly. `orphans` checks foreign keys.
//!
//! Foreign keys are enforced. In an `execute` that drops a table they are checked at the end and do not cascade, so
//! rebuilding a table loses no rows of another. Double quotes never make a text, even in a stored view or trigger.

mod connection;
mod orphans;
mod rows;
mod values;

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, OptionalExtension};
use toolbay_plugin::JsonText;
use toolbay_plugin::prelude::*;

use crate::connection::Database;
use crate::rows::Caps;
use crate::values::Params;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The database file, from the root. The first change creates it.
    path: PathBuf,
    /// Offer only the tools that read.
    #[serde(default)]
    read_only: bool,
    #[serde(flatten)]
    caps: Caps,
}

struct Sqlite {
    database: Database,
    read_only: bool,
    caps: Caps,
}

/// Queries and changes one SQLite database.
#[toolkit(name = "sqlite", permissions(write = ["{config.path:dir}"]))]
impl Sqlite {
    fn new(root: &Path, config: Config) -> Self {
        Self {
            database: Database::at(root.join(config.path), !config.read_only),
            read_only: config.read_only,
            caps: config.caps,
        }
    }

    /// List the tables and views of the SQLite database.
    #[tool(read_only)]
    fn list_tables(&self, ctx: &Context) -> Result<JsonText> {
        let sql = "SELECT name, type FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
                   ORDER BY name";
        self.query(ctx, sql, None)
    }

    /// Show a table's columns, and the statements that made it, its indexes and its triggers.
    ///
    /// Args:
    ///     table: Its name, without quotes.
    #[tool(read_only)]
    fn describe_table(&self, ctx: &Context, table: &str) -> Result<ToolResult> {
        self.database.read(ctx, |connection| describe(connection, table)).map(ToolResult::json)
    }

    /// Run one SQL statement that only reads, and get its rows.
    ///
    /// Args:
    ///     sql: In SQLite's dialect, with ? or :name for each value.
    ///     params: A list for ?, or an object for :name. A blob is {"hex": "00ff"}.
    #[tool(read_only)]
    fn query(&self, ctx: &Context, sql: &str, params: Option<Params>) -> Result<JsonText> {
        self.database.read(ctx, |connection| {
            let mut statements = statements_in(connection, sql)?;
            let mut statement = statements.next()?.context("`sql` holds no statement")?;
            ensure!(matches!(statements.next(), Ok(None)), "`sql` holds several statements; send one at a time");
            values::bind(&mut statement, params.as_ref())?;
            rows::read(&mut statement, self.caps)
        })
    }

    /// Run SQL that changes the database. Several statements take effect together or not at all.
    ///
    /// Args:
    ///     sql: In SQLite's dialect, with ? or :name for each value. RETURNING gives rows.
    ///     params: For a single statement: a list for ?, or an object for :name. A blob is {"hex": "00ff"}.
    #[tool(destructive, when = |sqlite| !sqlite.read_only)]
    fn execute(&self, ctx: &Context, sql: &str, params: Option<Params>) -> Result<ToolResult> {
        let params = params.filter(|params| !params.is_empty());
        let outcome = self.database.write(ctx, |connection| {
            let mut statements = statements_in(connection, sql)?;
            let mut outcome = json!({});
            let mut count = 0;
            let mut changes = 0;
            while let Some(mut statement) = statements.next()? {
                count += 1;
                ensure!(count == 1 || params.is_none(), "with `params`, `sql` must be a single statement");
                values::bind(&mut statement, params.as_ref())?;
                let total_before = connection.total_changes();
                let rows: Value = serde_json::from_str(&rows::read(&mut statement, self.caps)?.0)?;
                if rows["columns"] != json!([]) {
                    ensure!(outcome.get("columns").is_none(), "only one statement in `sql` may give rows");
                    outcome = rows;
                }
                // The total has those of triggers and of full-text indexes too.
                // A view has only those.
                let total = connection.total_changes() - total_before;
                changes += if connection.changes() == 0 { total } else { connection.changes().min(total) };
            }
            ensure!(count > 0, "`sql` holds no statement");
            outcome["changes"] = changes.into();
            if connection.last_insert_rowid() != 0 {
                outcome["last_insert_rowid"] = connection.last_insert_rowid().into();
            }
            Ok(outcome)
        })?;
        Ok(ToolResult::json(outcome))
    }
}

fn statements_in<'a>(connection: &'a Connection, sql: &'a str) -> Result<Batch<'a, 'a>> {
    // SQLite would stop reading there, and run a DELETE without its WHERE.
    ensure!(!sql.contains('\0'), "`sql` holds a NUL character; leave it out, or pass that text in `params`");
    Ok(Batch::new(connection, sql))
}

fn describe(connection: &Connection, table: &str) -> Result<Value> {
    let find = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE";
    let Some(name) = connection.query_row(find, [table], |row| row.get::<_, String>(0)).optional()? else {
        bail!("there is no table `{table}`; list_tables lists them");
    };
    let mut columns =
        connection.prepare(r#"SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_xinfo(?)"#)?;
    let columns = columns.query_map([&name], |row| {
        Ok(json!({
            "name": row.get::<_, String>(0)?,
            "type": row.get::<_, String>(1)?,
            "not_null": row.get::<_, bool>(2)?,
            "default": row.get::<_, Option<String>>(3)?,
            "primary_key": row.get::<_, bool>(4)?,
        }))
    })?;
    let mut sql =
        connection.prepare("SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql NOT NULL")?;
    let sql = sql.query_map([&name], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>()?;
    Ok(json!({"name": name, "columns": columns.collect::<rusqlite::Result<Vec<_>>>()?, "sql": sql}))
}

export!(Sqlite);
