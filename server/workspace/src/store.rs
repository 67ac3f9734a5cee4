//! The store: one SQLite database that every process of the user shares, and the locks around it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::disk;
use crate::error::{At, Error, Result};
use crate::lock::{Lock, open_private};
use crate::scan::Scanning;

/// Covers the tables and the encoding of every type stored in them.
const FORMAT: i64 = 1;

const SCHEMA: &str = "
    CREATE TABLE objects (id BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
    CREATE TABLE roots (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, used INTEGER NOT NULL,
        tracked BLOB);
    CREATE TABLE folders (root INTEGER NOT NULL REFERENCES roots ON DELETE CASCADE,
        path BLOB NOT NULL, seen BLOB NOT NULL, stamps BLOB NOT NULL, PRIMARY KEY (root, path))
        WITHOUT ROWID;
    CREATE TABLE rounds (id TEXT PRIMARY KEY, folder BLOB NOT NULL, start BLOB NOT NULL,
        description TEXT NOT NULL);
    CREATE TABLE runs (id TEXT PRIMARY KEY, folder BLOB NOT NULL, round TEXT,
        started INTEGER NOT NULL, ended INTEGER, untold TEXT, record BLOB NOT NULL);
    CREATE INDEX runs_untold ON runs (untold) WHERE untold NOT NULL;
    CREATE INDEX runs_by_end ON runs (ended, folder, round);
    CREATE TABLE notes (run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, note BLOB NOT NULL);
    CREATE INDEX notes_by_run ON notes (run);
";

/// What a checkpoint covers, and how long the store keeps it.
#[derive(Clone, Debug)]
pub struct Limits {
    pub file_bytes: u64,
    /// Files and folders in one checkpoint.
    pub entries: u64,
    /// The content of one checkpoint.
    pub total_bytes: u64,
    pub store_bytes: u64,
    pub age: Duration,
    /// A checkpoint of this folder, or of one above it, gets a small share of the limits.
    pub home: Option<PathBuf>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 32 << 20,
            entries: 500_000,
            total_bytes: 4 << 30,
            store_bytes: 5 << 30,
            age: Duration::from_secs(30 * 24 * 60 * 60),
            home: std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok()),
        }
    }
}

/// Checkpoints, and what each run changed.
pub struct Store {
    pub(crate) folder: PathBuf,
    pub(crate) limits: Limits,
    pub(crate) database: Mutex<Connection>,
    pub(crate) scans: Mutex<HashMap<PathBuf, Weak<Scanning>>>,
}

impl Store {
    /// Opens the store in `folder`, which is created for the user's eyes only.
    pub fn open(folder: &Path, limits: Limits) -> Result<Arc<Self>> {
        disk::create_private_folder(&folder.join("leases")).at(folder)?;
        disk::set_mode(folder, 0o700).at(folder)?;
        let folder = dunce::canonicalize(folder).at(folder)?;
        let database = Mutex::new(connect(&folder)?);
        Ok(Arc::new(Self { folder, limits, database, scans: Mutex::default() }))
    }

    pub(crate) fn write<T>(&self, write: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut database = self.database.lock();
        let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = write(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    pub(crate) fn rows<T>(
        &self,
        query: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.database.lock().prepare_cached(query)?.query_and_then(params, read)?.collect()
    }

    /// Keeps pruning away, in every process.
    pub(crate) fn pin(&self) -> Result<Lock> {
        Lock::shared(&self.folder.join("prune.lock"))
    }

    /// `None` while anything is pinned.
    pub(crate) fn unpinned(&self) -> Result<Option<Lock>> {
        Lock::if_free(&self.folder.join("prune.lock"))
    }

    /// Lets one caller at a time, in any process, change finished records and the user's files.
    pub(crate) fn take_turn(&self) -> Result<[Lock; 2]> {
        Ok([self.pin()?, Lock::exclusive(&self.folder.join("edit.lock"))?])
    }
}

fn connect(folder: &Path) -> Result<Connection> {
    // SQLite does not wait for others while it switches a new database to WAL.
    let _opening = Lock::exclusive(&folder.join("open.lock"))?;
    let path = folder.join("store.sqlite");
    create_if_missing(&path)?;
    let database = Connection::open(&path)?;
    database.busy_timeout(Duration::from_secs(60))?;
    match database.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => database.execute_batch(&format!(
            "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
             BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;"
        ))?,
        FORMAT => {}
        _ => return Err(Error::NewerFormat(path)),
    }
    database.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -8000;
         PRAGMA journal_size_limit = 33554432;",
    )?;
    Ok(database)
}

/// Gives a new database private permissions. An existing one is left alone, as closing any handle
/// to it would release this process's SQLite locks.
fn create_if_missing(path: &Path) -> Result<()> {
    if !fs::exists(path).at(path)? {
        open_private(path)?;
    }
    Ok(())
}

pub(crate) fn blob<'row>(row: &'row rusqlite::Row, column: usize) -> Result<&'row [u8]> {
    row.get_ref(column)?.as_blob().map_err(|_| Error::Damaged)
}

pub(crate) fn decoded<T: serde::de::DeserializeOwned>(
    row: &rusqlite::Row,
    column: usize,
) -> Result<T> {
    Ok(postcard::from_bytes(blob(row, column)?)?)
}

/// Nanoseconds since 1970.
pub(crate) type Time = i64;

pub(crate) fn time(time: SystemTime) -> Time {
    time.duration_since(UNIX_EPOCH).map_or(0, span)
}

pub(crate) fn span(duration: Duration) -> Time {
    duration.as_nanos().try_into().unwrap_or(Time::MAX)
}

pub(crate) fn now() -> Time {
    time(SystemTime::now())
}
