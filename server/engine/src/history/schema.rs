//! The database file and its format.

use rusqlite::{Connection, TransactionBehavior};
use std::{fs::OpenOptions, path::Path, time::Duration};

/// Step `n` takes a database from version `n` to `n + 1`. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];
const LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it has format {0}, from a newer agentabi")]
    Newer(usize),
}

pub(super) fn open(path: &Path) -> Result<Connection, StoreError> {
    // Held while the format is set: SQLite does not wait for a rival's switch to WAL.
    let setup_lock = create_private(&path.with_extension("lock"))?;
    setup_lock.lock()?;
    if !path.exists() {
        // SQLite gives its side files the mode of this one.
        create_private(path)?;
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_WAIT)?;
    migrate(&mut connection, MIGRATIONS)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
         PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;",
    )?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

fn create_private(path: &Path) -> std::io::Result<std::fs::File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path)
}

fn migrate(connection: &mut Connection, migrations: &[&str]) -> Result<(), StoreError> {
    let version =
        connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    let steps = migrations.get(version..).ok_or(StoreError::Newer(version))?;
    if steps.is_empty() {
        return Ok(());
    }
    let transaction = connection.transaction()?;
    for step in steps {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_one_choice() -> Connection {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, MIGRATIONS).unwrap();
        connection.execute("INSERT INTO choices VALUES ('a', 'b')", []).unwrap();
        connection
    }

    #[test]
    fn a_later_step_runs_once_and_keeps_the_rows() {
        let mut connection = with_one_choice();
        let later = [MIGRATIONS, &["ALTER TABLE choices ADD COLUMN extra DEFAULT 7"]].concat();
        migrate(&mut connection, &later).unwrap();
        migrate(&mut connection, &later).unwrap();
        let extra: u32 =
            connection.query_row("SELECT extra FROM choices", [], |row| row.get(0)).unwrap();
        assert_eq!(extra, 7);
    }

    #[test]
    fn a_failed_step_changes_nothing() {
        let mut connection = with_one_choice();
        assert!(
            migrate(&mut connection, &[MIGRATIONS, &["DELETE FROM choices; nonsense"]].concat())
                .is_err()
        );
        let rows: u32 =
            connection.query_row("SELECT count(*) FROM choices", [], |row| row.get(0)).unwrap();
        assert_eq!(rows, 1);
    }

    #[test]
    fn a_newer_format_is_refused() {
        assert!(matches!(migrate(&mut with_one_choice(), &[]), Err(StoreError::Newer(1))));
    }
}
