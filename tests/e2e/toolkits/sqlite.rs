//! The `sqlite` plugin.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::Host;
use toolbay_tests::{Scratch, assert_has, properties};

use crate::{err, ok};

fn database(s: &Scratch, table: &str) -> Host {
    s.write("data/.keep", "")
        .toolkit("sqlite", "write = ['{config.path:dir}']", &format!("config.path = 'data/shop.db'\n{table}"))
        .host()
}

fn rows(host: &Host, sql: &str, params: Value) -> Value {
    serde_json::from_str::<Value>(&ok(host, "query", json!({"sql": sql, "params": params}))).unwrap()["rows"].take()
}

in_each_mode!(statements_take_bound_values_and_run_whole_or_not_at_all);
fn statements_take_bound_values_and_run_whole_or_not_at_all(s: &Scratch) {
    let host = database(s, "");
    assert_has!(err(&host, "list_tables", json!({})), "no database at", "shop.db");
    ok(
        &host,
        "execute",
        json!({"sql": "CREATE TABLE \"a b\" (id INTEGER PRIMARY KEY, name TEXT NOT NULL); CREATE INDEX by_name ON \"a b\" (name); -- done"}),
    );
    let hostile = "'); DROP TABLE \"a b\"; --";
    let inserted = ok(
        &host,
        "execute",
        json!({"sql": "INSERT INTO \"a b\" VALUES (:id, :name)", "params": {"id": i64::MAX, "name": hostile}}),
    );
    assert_eq!(inserted, r#"{"changes":1,"last_insert_rowid":9223372036854775807}"#);
    assert_has!(
        err(&host, "execute", json!({"sql": "DELETE FROM \"a b\"; INSERT INTO \"a b\" VALUES (1, NULL)"})),
        "NOT NULL",
        "Nothing was changed"
    );
    assert_eq!(
        rows(&host, "WITH t AS (SELECT * FROM \"a b\") SELECT id, name, x'00ff', 1e999 FROM t;", json!([])),
        json!([[i64::MAX, hostile, {"hex": "00ff"}, {"real": "inf"}]])
    );
    assert_has!(ok(&host, "list_tables", json!({})), r#"[["a b","table"]]"#);
    assert_has!(ok(&host, "describe_table", json!({"table": "A B"})), r#""not_null":true"#, "CREATE INDEX by_name");
    assert_has!(err(&host, "describe_table", json!({"table": "a); DROP TABLE x; --"})), "there is no table");
    assert_has!(err(&host, "query", json!({"sql": "SELECT ?, ?", "params": [1]})), "2 parameters", "1 values");
    assert_has!(err(&host, "query", json!({"sql": "SELECT \"nmae\" FROM \"a b\""})), "no such column");
}

in_each_mode!(a_query_cannot_write_and_no_statement_leads_out);
fn a_query_cannot_write_and_no_statement_leads_out(s: &Scratch) {
    let host = database(s, "");
    ok(&host, "execute", json!({"sql": "CREATE TABLE t (n); INSERT INTO t VALUES (1)"}));
    for sql in [
        "DELETE FROM t",
        "WITH x AS (SELECT 1) UPDATE t SET n = 2",
        "SELECT 1; DROP TABLE t",
        "PRAGMA user_version = 3",
        "PRAGMA query_only = off",
        "CREATE TEMP TABLE u (n)",
    ] {
        err(&host, "query", json!({"sql": sql}));
    }
    assert_eq!(err(&host, "query", json!({"sql": "DELETE FROM t"})), "`query` only reads, and changes need `execute`");
    let other = s.root.join("data/other.db").display().to_string();
    for sql in [
        format!("ATTACH '{other}' AS o"),
        format!("VACUUM INTO '{other}'"),
        format!("COMMIT; VACUUM INTO '{other}'"),
        "SELECT load_extension('x')".into(),
        "PRAGMA temp_store_directory = '.'".into(),
    ] {
        err(&host, "query", json!({"sql": sql}));
        err(&host, "execute", json!({"sql": sql}));
    }
    assert_eq!(rows(&host, "SELECT n, (SELECT * FROM pragma_user_version) FROM t", json!([])), json!([[1, 0]]));
    assert!(!s.root.join("data/other.db").exists());
}

in_each_mode!(rows_are_capped_and_a_timeout_interrupts_the_statement);
fn rows_are_capped_and_a_timeout_interrupts_the_statement(s: &Scratch) {
    let host = database(s, "timeout = 2\nmax_concurrent = 1");
    ok(&host, "execute", json!({"sql": "CREATE TABLE t (n)"}));
    let endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)";
    assert_has!(
        ok(&host, "query", json!({"sql": format!("{endless} SELECT n FROM c")})),
        "only the first 1000 rows",
        "[1000]]"
    );
    assert_has!(ok(&host, "query", json!({"sql": "SELECT zeroblob(100000)"})), "too large", "substr");
    assert_has!(
        err(&host, "execute", json!({"sql": format!("INSERT INTO t VALUES (1); {endless} SELECT count(*) FROM c")})),
        "timed out"
    );
    // It needs the only slot, and the lock.
    assert_eq!(ok(&host, "execute", json!({"sql": "DELETE FROM t"})), r#"{"changes":0}"#);
}

#[test]
fn a_database_in_wal_mode_is_read_from_a_read_only_sandbox() {
    let s = &Scratch::default();
    s.sh("/usr/bin/python3 -c \"import sqlite3; c = sqlite3.connect('a.db'); c.executescript('pragma journal_mode=wal; create table t (n); insert into t values (7)'); c.close()\"");
    s.cli(&["install", "sqlite", "--yes", "--set", "path=a.db", "--set", "read_only=true"]).exits(0);
    let host = s.host();
    assert_eq!(rows(&host, "SELECT n FROM t", json!([])), json!([[7]]));
    assert!(host.catalog().tool("execute").is_none() && !s.root.join("a.db-wal").exists());
}

#[test]
fn every_value_comes_back_as_it_was_bound() {
    let s = &Scratch::default();
    let host = database(s, "");
    ok(&host, "execute", json!({"sql": "CREATE TABLE t (n)"}));
    let values = (any::<i64>(), prop::num::f64::NORMAL, any::<String>(), "([0-9a-f]{2}){0,20}");
    let run = properties(200).run(&values, |(integer, real, text, hex)| {
        let params = json!([integer, real, text, {"hex": hex}, null]);
        prop_assert_eq!(rows(&host, "SELECT ?, ?, ?, ?, ?", params.clone()), json!([params]));
        Ok(())
    });
    run.unwrap();
    assert_has!(err(&host, "query", json!({"sql": "SELECT ?", "params": [u64::MAX]})), "past 64 bits");
}

#[test]
fn rebuilding_a_table_keeps_the_rows_that_refer_to_it() {
    let s = &Scratch::default();
    let host = database(s, "");
    let execute = |sql: &str| ok(&host, "execute", json!({"sql": sql}));
    let children = || rows(&host, "SELECT count(*) FROM child", json!([]));
    execute(
        "CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (of REFERENCES parent ON DELETE CASCADE);
             INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)",
    );
    execute(
        "CREATE TABLE new (id INTEGER PRIMARY KEY, name); INSERT INTO new SELECT id, '' FROM parent;
             DROP TABLE parent; ALTER TABLE new RENAME TO parent",
    );
    assert_has!(err(&host, "execute", json!({"sql": "DROP TABLE parent"})), "in one call", "Nothing was changed");
    assert_eq!(children(), json!([[1]]));
    assert_eq!(
        execute("DELETE FROM parent RETURNING id; CREATE TABLE other (n)"),
        r#"{"columns":["id"],"rows":[[1]],"changes":1}"#
    );
    assert_eq!(children(), json!([[0]]));
    execute("DROP TABLE parent");
    assert_eq!(rows(&host, "SELECT $2, sqrt($1)", json!([4, "two"])), json!([["two", 2.0]]));
}

#[test]
fn half_a_transaction_of_a_writer_that_was_killed_is_never_shown() {
    const KILLED_WRITER: &str = "import os, sqlite3
c = sqlite3.connect('data/shop.db', isolation_level=None)
c.executescript('''create table t (paid, filler); pragma cache_size = 10;
    with recursive n(i) as (select 1 union all select i + 1 from n limit 50000) insert into t select 0, i from n;
    begin; update t set paid = 1''')
os._exit(0)";
    for is_read_only in [false, true] {
        let s = &Scratch::new(toolbay::Isolation::Sandbox);
        s.write("data/.keep", "")
            .write("writer.py", KILLED_WRITER)
            .sh("/usr/bin/python3 writer.py; test -s data/shop.db-journal");
        let host = database(s, &format!("config.read_only = {is_read_only}"));
        let sql = "SELECT count(*), sum(paid) FROM t";
        if is_read_only {
            assert_has!(err(&host, "query", json!({"sql": sql})), "stopped while it changed", "sqlite3");
        } else {
            assert_eq!(rows(&host, sql, json!([])), json!([[50_000, 0]]));
        }
    }
}

#[test]
fn no_statement_is_cut_short_miscounted_or_leaves_an_orphan() {
    let s = &Scratch::default();
    let host = database(s, "");
    let execute = |sql: &str| ok(&host, "execute", json!({"sql": sql}));
    execute(
        "CREATE TABLE parent (id INTEGER PRIMARY KEY, name); INSERT INTO parent VALUES (1, 'a'), (2, 'b');
         CREATE TABLE child (of REFERENCES parent); INSERT INTO child VALUES ('1');
         CREATE TABLE other (n); CREATE TABLE odd (of REFERENCES other (n)); CREATE TABLE tmp (n);
         CREATE VIEW v AS SELECT * FROM parent;
         CREATE TRIGGER t INSTEAD OF UPDATE ON v BEGIN UPDATE parent SET name = new.name WHERE id = old.id; END",
    );
    assert_has!(err(&host, "execute", json!({"sql": "DELETE FROM child\0 WHERE of = 9"})), "NUL");
    assert_has!(err(&host, "query", json!({"sql": "SELECT 1\0 WHERE 0"})), "NUL");
    assert_eq!(execute("UPDATE v SET name = 'c'"), r#"{"changes":2}"#);
    assert_has!(err(&host, "execute", json!({"sql": "DROP TABLE tmp; DELETE FROM parent"})), "rows that are gone");
    execute("DROP TABLE tmp; DELETE FROM parent WHERE id = 2");
    assert_eq!(rows(&host, "SELECT id FROM parent JOIN child ON id = of", json!([])), json!([[1]]));
}

#[test]
fn an_index_may_be_larger_than_the_sandboxs_temporary_folder() {
    let s = &Scratch::new(toolbay::Isolation::Sandbox);
    let host = database(s, "timeout = 300");
    let numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 16000)";
    ok(
        &host,
        "execute",
        json!({"sql": format!("CREATE TABLE t AS {numbers} SELECT printf('%10000d', -i) AS b FROM n")}),
    );
    ok(&host, "execute", json!({"sql": "CREATE INDEX by_b ON t (b)"}));
}
