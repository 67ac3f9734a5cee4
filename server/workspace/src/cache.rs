//! What the last checkpoint of a root saw in each folder, so that the next reads only what changed.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::disk::{self, Name};
use crate::error::Result;
use crate::git;
use crate::object::Id;
use crate::store::{Store, blob, decoded, now};
use crate::tree::Entry;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seen {
    /// Of the ignore rules and of every file's name and stamp. `None` if a stamp was too fresh.
    pub(crate) digest: Option<u64>,
    /// The size of the files that were kept.
    pub(crate) bytes: u64,
    pub(crate) files: Id,
    pub(crate) folder: Id,
}

/// One for each entry of [`Seen::files`]. `None` where the file has to be read again.
pub(crate) type Stamps = Vec<Option<u64>>;

pub(crate) struct Cache<'a> {
    store: &'a Store,
    root: i64,
    pub(crate) folders: HashMap<Name, Seen>,
}

impl Store {
    pub(crate) fn cache(&self, root: &Path) -> Result<Cache<'_>> {
        let touch = "INSERT INTO roots (path, used) VALUES (?1, ?2)
                     ON CONFLICT (path) DO UPDATE SET used = ?2 RETURNING id";
        let path = disk::name_of(root);
        let root = self.write(|database| {
            Ok(database.query_row(touch, (path.as_slice(), now()), |row| row.get(0))?)
        })?;
        let folders =
            self.rows("SELECT path, seen FROM folders WHERE root = ?1", [root], |row| {
                Ok((Name::from(blob(row, 0)?), decoded(row, 1)?))
            })?;
        Ok(Cache { store: self, root, folders: folders.into_iter().collect() })
    }
}

impl Cache<'_> {
    /// The entries of a folder, by name, that are still right if their stamps are.
    pub(crate) fn entries(&self, path: &Name) -> Result<Vec<(Entry, Option<u64>)>> {
        if !self.folders.contains_key(path) {
            return Ok(Vec::new());
        }
        // Read together, as another process may have replaced the row since it was loaded.
        let query = "SELECT seen, stamps FROM folders WHERE root = ?1 AND path = ?2";
        let mut rows = self.store.rows(query, (self.root, path.as_slice()), |row| {
            Ok((decoded::<Seen>(row, 0)?, decoded::<Stamps>(row, 1)?))
        })?;
        let Some((seen, stamps)) = rows.pop() else { return Ok(Vec::new()) };
        Ok(self.store.get_value::<Vec<Entry>>(seen.files)?.into_iter().zip(stamps).collect())
    }

    /// Stores what was seen in folders that changed. No stamps means that their files did not.
    pub(crate) fn update<'n>(
        &self,
        changed: Vec<(Name, Seen, Option<Stamps>)>,
        gone: impl Iterator<Item = &'n Name>,
    ) -> Result<()> {
        self.store.write(|database| {
            let mut replace =
                database.prepare_cached("REPLACE INTO folders VALUES (?1, ?2, ?3, ?4)")?;
            let mut amend = database.prepare_cached(
                "UPDATE folders SET seen = ?3 WHERE root = ?1 AND path = ?2 AND seen = ?4",
            )?;
            for (path, seen, stamps) in changed {
                let (statement, last) = match stamps {
                    Some(stamps) => (&mut replace, postcard::to_stdvec(&stamps)?),
                    None => (&mut amend, postcard::to_stdvec(&self.folders[&path])?),
                };
                statement.execute((
                    self.root,
                    path.as_slice(),
                    postcard::to_stdvec(&seen)?,
                    last,
                ))?;
            }
            let mut delete =
                database.prepare_cached("DELETE FROM folders WHERE root = ?1 AND path = ?2")?;
            for path in gone {
                delete.execute((self.root, path.as_slice()))?;
            }
            Ok(())
        })
    }

    /// The ignored files that git tracks all the same. Git is asked again when `key` changes.
    pub(crate) fn tracked(&self, root: &Path, key: u64) -> Result<BTreeSet<Name>> {
        let query = "SELECT tracked FROM roots WHERE id = ?1 AND tracked NOT NULL";
        let mut known = self.store.rows(query, [self.root], |row| decoded::<(u64, _)>(row, 0))?;
        if let Some((_, names)) = known.pop().filter(|(known, _)| *known == key) {
            return Ok(names);
        }
        let names: BTreeSet<Name> = git::tracked_despite_rules(root).into_iter().collect();
        let params = (self.root, postcard::to_stdvec(&(key, &names))?);
        self.store
            .database
            .lock()
            .execute("UPDATE roots SET tracked = ?2 WHERE id = ?1", params)?;
        Ok(names)
    }
}
