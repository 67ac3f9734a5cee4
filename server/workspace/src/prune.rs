//! Keeps the store within its age and size. Runs that are going, and the results of rounds that
//! have not been discarded, are never pruned.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use crate::cache::Seen;
use crate::copy::Start;
use crate::disk;
use crate::error::{At, Result};
use crate::object::Id;
use crate::record::{Note, Record};
use crate::store::{Store, Time, blob, decoded, now, span};
use crate::tree::{Folder, State, Tree};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const HOUR: Duration = Duration::from_secs(60 * 60);

const PRUNABLE_RUNS: &str =
    "ended NOT NULL AND (round IS NULL OR round NOT IN (SELECT id FROM rounds))";

impl Store {
    /// Prunes once a day, or once an hour while the store is too large.
    pub fn prune_if_due(&self) -> Result<()> {
        let marker = self.folder.join("pruned");
        let Ok(last) = fs::metadata(&marker).and_then(|metadata| metadata.modified()) else {
            return fs::write(&marker, "").at(&marker);
        };
        let interval = if self.size()? > self.limits.store_bytes { HOUR } else { DAY };
        if last.elapsed().is_ok_and(|elapsed| elapsed >= interval) && self.prune()? {
            fs::write(&marker, "\n").at(&marker)?;
        }
        Ok(())
    }

    /// Drops what is too old, then the oldest of the rest until the store fits. The newest run
    /// stays, whatever its size. Returns `false`, having done nothing, if the store is in use.
    pub fn prune(&self) -> Result<bool> {
        let Some(_alone) = self.unpinned()? else { return Ok(false) };
        for (id, path) in self.rows("SELECT id, path FROM roots", [], |row| {
            Ok((row.get::<_, i64>(0)?, disk::path_of(blob(row, 1)?)))
        })? {
            if !path.exists() {
                self.database.lock().execute("DELETE FROM roots WHERE id = ?1", [id])?;
            }
        }
        self.drop_older_than(now() - span(self.limits.age))?;
        while self.size()? > self.limits.store_bytes {
            let query = format!(
                "SELECT time FROM (SELECT ended AS time FROM runs WHERE {PRUNABLE_RUNS} UNION SELECT used FROM roots)
                 WHERE time < coalesce((SELECT max(started) FROM runs), (SELECT max(used) FROM roots)) ORDER BY time"
            );
            let times = self.rows(&query, [], |row| Ok(row.get::<_, Time>(0)?))?;
            let Some(oldest_quarter) = times.get(times.len() / 4) else { break };
            self.drop_older_than(oldest_quarter + 1)?;
        }
        let database = self.database.lock();
        // This pragma frees one page for each step of its statement.
        database
            .prepare("PRAGMA incremental_vacuum")?
            .query_map([], |_| Ok(()))?
            .try_for_each(|step| step)?;
        database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(true)
    }

    fn size(&self) -> Result<u64> {
        let query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.database.lock().query_row(query, [], |row| row.get::<_, i64>(0))?.unsigned_abs())
    }

    fn drop_older_than(&self, time: Time) -> Result<()> {
        self.write(|database| {
            database.execute(
                &format!("DELETE FROM runs WHERE ended < ?1 AND {PRUNABLE_RUNS}"),
                [time],
            )?;
            Ok(database.execute("DELETE FROM roots WHERE used < ?1", [time])?)
        })?;
        let live = self.live_objects()?;
        let stored = self.rows("SELECT id FROM objects", [], |row| Ok(Id(row.get(0)?)))?;
        self.write(|database| {
            let mut delete = database.prepare("DELETE FROM objects WHERE id = ?1")?;
            for id in stored.iter().filter(|id| !live.contains(id)) {
                delete.execute([id.0])?;
            }
            Ok(())
        })
    }

    fn live_objects(&self) -> Result<HashSet<Id>> {
        let mut live = HashSet::new();
        let mut trees = self.rows("SELECT seen FROM folders", [], |row| {
            Ok(Tree::Kept(decoded::<Seen>(row, 0)?.folder))
        })?;
        self.rows("SELECT start FROM rounds", [], |row| {
            let start: Start = decoded(row, 0)?;
            trees.push(Tree::Kept(start.tree));
            live.extend(start.unsaved.iter().map(|(_, version)| version.id));
            Ok(())
        })?;
        self.rows("SELECT record FROM runs", [], |row| {
            let record: Record = decoded(row, 0)?;
            trees.extend(record.checkpoint);
            trees.extend(record.copy.and_then(|copy| copy.end));
            live.extend(
                record
                    .files
                    .iter()
                    .flat_map(|file| [file.before, file.after])
                    .flatten()
                    .map(|version| version.id),
            );
            Ok(())
        })?;
        self.rows("SELECT note FROM notes", [], |row| {
            let versions = match decoded(row, 0)? {
                Note::Named { before: State::Kept(version), .. }
                | Note::Wrote { after: State::Kept(version), .. } => [Some(version), None],
                Note::Foreign { before, after, .. } => [before, after],
                _ => [None; 2],
            };
            live.extend(versions.into_iter().flatten().map(|version| version.id));
            Ok(())
        })?;

        // Apart from `live`, as a file can have the very bytes of a listing.
        let (mut folders, mut listings) = (HashSet::new(), HashSet::new());
        while let Some(tree) = trees.pop() {
            let Tree::Kept(id) = tree else { continue };
            if !folders.insert(id) {
                continue;
            }
            let folder: Folder = self.get_value(id)?;
            if listings.insert(folder.files) {
                let entries = self.entries(Some(&folder))?.into_iter();
                live.extend(entries.filter_map(|entry| Some(entry.state.version().ok()??.id)));
            }
            trees.extend(folder.folders.into_iter().map(|(_, tree)| tree));
        }
        live.extend(folders.into_iter().chain(listings));
        Ok(live)
    }
}
