//! The SQLite store. A commit survives the server's death; only a power cut can take the last few.

mod approvals;
mod clients;
mod events;
mod history;
mod outbox;
mod queue;
mod receipts;
mod terminals;
mod words;

use std::path::Path;

use errand_api::{Context, Error, Result};
pub use history::Spent;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Params, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Migration N takes the store from version N - 1 to N. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("001-first.sql")];

const READING: &str = "cannot read errand's store";
const WRITING: &str = "cannot write to errand's store";

pub struct Store {
    db: Connection,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        Self::migrated(path, MIGRATIONS)
    }

    fn migrated(path: &Path, migrations: &[&str]) -> Result<Self> {
        let doing = || format!("cannot open {}", path.display());
        let db = Connection::open(path).with_context(doing)?;
        db.set_prepared_statement_cache_capacity(64);
        // The session's lock admits one server, so SQLite needs no shared memory and takes its own lock once.
        let settings = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                        PRAGMA foreign_keys = ON; PRAGMA cache_size = -512; PRAGMA secure_delete = ON;";
        db.execute_batch(settings).with_context(doing)?;
        let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0)).with_context(doing)?;
        let Some(pending) = migrations.get(version as usize..) else {
            let newer = format!("{}: it has format {version}, which needs a newer errand", doing());
            return Err(Error::failed(newer).hint("update errand"));
        };
        for (version, migration) in (version + 1..).zip(pending) {
            db.execute_batch(&format!("BEGIN; {migration}; PRAGMA user_version = {version}; COMMIT;"))
                .with_context(doing)?;
        }
        Ok(Self { db })
    }

    /// Makes all of `writes`, or none.
    pub fn atomically<T>(&self, writes: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.db.is_autocommit() {
            return writes();
        }
        self.write("BEGIN", [])?;
        writes()
            .and_then(|done| self.write("COMMIT", []).map(|()| done))
            .inspect_err(|_| drop(self.write("ROLLBACK", [])))
    }

    fn write(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql).and_then(|mut statement| statement.execute(params)).map(drop).context(WRITING)
    }

    /// The first column of every row.
    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let mut statement = self.db.prepare_cached(sql).context(READING)?;
        statement.query_map(params, |row| row.get(0)).and_then(Iterator::collect).context(READING)
    }

    fn documents<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        Ok(self.column(sql, params)?.into_iter().map(|Json(document)| document).collect())
    }
}

struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let text =
            serde_json::to_string(&self.0).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?;
        text.into_sql(assign)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn migrations_run_once_and_a_newer_store_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let steps = ["CREATE TABLE t (n)", "INSERT INTO t VALUES (7)", "INSERT INTO t VALUES (8); nonsense"];
        drop(Store::migrated(&path, &steps[..1]).unwrap());
        drop(Store::migrated(&path, &steps[..2]).unwrap());
        assert!(Store::migrated(&path, &steps).is_err());
        let rows: Vec<u32> = Store::migrated(&path, &steps[..2]).unwrap().column("SELECT n FROM t", []).unwrap();
        assert_eq!(rows, [7]);
        assert!(Store::migrated(&path, &steps[..1]).err().unwrap().message.ends_with("needs a newer errand"));
    }
}
