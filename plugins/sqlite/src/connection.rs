//! Connections on which SQLite enforces what a call may do. Nothing here reads the SQL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use toolbay_plugin::prelude::*;

use crate::orphans::Orphans;

/// How long to wait while another program writes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_VALUE: i32 = 128 << 20;
/// SQLite's steps between two looks at whether the call was cancelled.
const STEPS: i32 = 10_000;
/// Pragmas whose argument names what to report on, or is kept in the database. Others can name a folder, or set a
/// limit for the whole process.
const HARMLESS_PRAGMAS: [&str; 12] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "foreign_key_check",
    "integrity_check",
    "quick_check",
    "user_version",
    "defer_foreign_keys",
];

pub struct Database {
    path: PathBuf,
    may_write: bool,
}

impl Database {
    pub fn at(path: PathBuf, may_write: bool) -> Self {
        if may_write {
            keep_temporary_files_beside(&path);
        }
        Self { path, may_write }
    }

    pub fn read<T>(&self, ctx: &Context, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let shown = self.path.display();
        let before = self
            .path
            .metadata()
            .with_context(|| format!("there is no database at {shown}, until `execute` makes it"))?
            .modified()?;
        // SQLite keeps these beside the file itself, not beside a link to it.
        let real = self.path.canonicalize()?;
        let [log, journal] = ["wal", "journal"].map(|kind| PathBuf::from(format!("{}-{kind}", real.display())));
        let lacks_a_right = |opened: &rusqlite::Result<Connection>| {
            let code = opened.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
            matches!(code, Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly))
        };
        let mut opened = open(ctx, &self.path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        if lacks_a_right(&opened) && journal.exists() {
            // A writer was stopped half way. Opening the file to write undoes what it had done.
            ensure!(
                self.may_write && open(ctx, &self.path, OpenFlags::SQLITE_OPEN_READ_WRITE).is_ok(),
                "a program was stopped while it changed the database, and this toolkit may not undo that half change; \
                 open {shown} once with a program that may write it, such as sqlite3"
            );
            opened = open(ctx, &self.path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        }
        // In WAL mode even a reader makes files beside the database, which a read-only folder does not allow.
        // While there is no log, the database holds all, and can be read as a plain file.
        let is_unlocked = lacks_a_right(&opened) && !log.exists() && !journal.exists();
        let mut connection =
            if is_unlocked { self.open_unlocked(ctx) } else { opened }.map_err(|error| self.explain(error.into()))?;

        connection.pragma_update(None, "query_only", true)?;
        connection.authorizer(Some(authorize))?;
        let outcome = work(&connection).map_err(|error| {
            match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
                // SQLite's own words would make a host suspect its sandbox.
                Some(ErrorCode::ReadOnly) => anyhow!("`query` only reads, and changes need `execute`"),
                _ => self.explain(error),
            }
        })?;
        ensure!(
            !is_unlocked || (!log.exists() && !journal.exists() && self.path.metadata()?.modified()? == before),
            "another program changed the database meanwhile; ask again"
        );
        Ok(outcome)
    }

    fn open_unlocked(&self, ctx: &Context) -> rusqlite::Result<Connection> {
        let path = self.path.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        open(ctx, format!("file:{path}?immutable=1").as_ref(), flags)
    }

    /// Runs `work` in a transaction, which takes effect only if it succeeds.
    ///
    /// With foreign keys on, dropping a table deletes the rows that refer to it, even if a new one takes its place.
    /// So work that drops a table starts over with them off, and they are checked at its end.
    pub fn write<T>(&self, ctx: &Context, work: impl Fn(&Connection) -> Result<T>) -> Result<T> {
        let drops_a_table = Arc::new(AtomicBool::new(false));
        let noticed = Arc::clone(&drops_a_table);
        let until_a_drop = move |context: AuthContext<'_>| {
            if matches!(context.action, AuthAction::DropTable { .. }) {
                noticed.store(true, Ordering::Relaxed);
                return Authorization::Deny;
            }
            authorize(context)
        };
        let mut outcome = self.transact(ctx, "ON", |connection| {
            connection.authorizer(Some(until_a_drop))?;
            work(connection)
        });
        if outcome.is_err() && drops_a_table.load(Ordering::Relaxed) {
            outcome = self.transact(ctx, "OFF", |connection| {
                let orphans_before = Orphans::of(connection)?;
                connection.authorizer(Some(authorize))?;
                let outcome = work(connection)?;
                ensure!(
                    Orphans::of(connection)?.are_among(&orphans_before),
                    "rows would refer to rows that are gone, and beside DROP TABLE no foreign key cascades. To rebuild \
                     a table, drop it and rename the new one in one call; to be rid of it, delete its rows first"
                );
                Ok(outcome)
            });
        }
        outcome.map_err(|error| anyhow!("{:#}. Nothing was changed", self.explain(error)))
    }

    fn transact<T>(
        &self,
        ctx: &Context,
        foreign_keys: &str,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let mut connection = open(ctx, &self.path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        connection.pragma_update(None, "foreign_keys", foreign_keys)?;
        connection.execute_batch("BEGIN IMMEDIATE")?;
        let outcome = work(&mut connection)?;
        // The caller has been told that the call failed.
        ensure!(!ctx.is_cancelled(), "the call was cancelled");
        connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
        connection.execute_batch("COMMIT")?;
        Ok(outcome)
    }

    fn explain(&self, error: toolbay_plugin::Error) -> toolbay_plugin::Error {
        let (code, message) = match error.downcast_ref::<rusqlite::Error>() {
            Some(rusqlite::Error::SqlInputError { error, msg, .. }) => (Some(error.code), msg.clone()),
            Some(error) => (error.sqlite_error_code(), error.to_string()),
            None => return error,
        };
        match code {
            Some(ErrorCode::AuthorizationForStatementDenied) => anyhow!(
                "{message}: ATTACH, VACUUM, extensions and setting pragmas are not allowed, nor are BEGIN and COMMIT, \
                 as each call is one transaction"
            ),
            Some(ErrorCode::CannotOpen | ErrorCode::NotADatabase) => {
                anyhow!("{message}; the setting `path` is {}", self.path.display())
            }
            Some(ErrorCode::DiskFull) if !self.may_write => {
                anyhow!("{message}: a sandbox has 128 MiB for sorting; select fewer rows or columns")
            }
            _ => anyhow!(message),
        }
    }
}

fn open(ctx: &Context, path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LARGEST_VALUE)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    // A misspelt column in double quotes would be read as a text.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    let call = ctx.clone();
    connection.progress_handler(STEPS, Some(move || call.is_cancelled()))?;
    if flags.contains(OpenFlags::SQLITE_OPEN_READ_ONLY) {
        // All that the call reads is then of one moment, under one lock.
        connection.execute_batch("BEGIN")?;
    }
    // SQLite opens the file only now.
    connection.pragma_query_value(None, "schema_version", |_| Ok(()))?;
    Ok(connection)
}

/// A sandbox has little room for temporary files, and an index needs as much as its column. SQLite has one such folder
/// for the whole process, so the first database sets it.
fn keep_temporary_files_beside(database: &Path) {
    static SET: Once = Once::new();
    let Some(folder) = database.parent().and_then(Path::to_str) else { return };
    SET.call_once(|| {
        // If the folder cannot be written, the usual one stays.
        let _ = Connection::open_in_memory().and_then(|it| it.pragma_update(None, "temp_store_directory", folder));
    });
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    let is_denied = match context.action {
        AuthAction::Attach { .. } | AuthAction::Detach { .. } | AuthAction::Transaction { .. } => true,
        AuthAction::Function { function_name } => ["load_extension", "fts3_tokenizer"].contains(&function_name),
        AuthAction::Pragma { pragma_name, pragma_value: Some(_) } => {
            !HARMLESS_PRAGMAS.iter().any(|harmless| harmless.eq_ignore_ascii_case(pragma_name))
        }
        _ => false,
    };
    if is_denied { Authorization::Deny } else { Authorization::Allow }
}
