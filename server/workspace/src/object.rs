//! File contents and folder listings, each stored once under the hash of its bytes.

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::store::{Store, blob};

/// Large enough to be written efficiently, small enough that other writers hardly wait.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Id(pub(crate) [u8; 20]);

impl Id {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let hash = blake3::hash(bytes);
        Self(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }
}

/// Objects on their way into the store, from any number of threads.
pub(crate) struct Batch<'a> {
    store: &'a Store,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    objects: Vec<(Id, Vec<u8>)>,
    bytes: usize,
}

impl Batch<'_> {
    pub(crate) fn put(&self, bytes: &[u8]) -> Result<Id> {
        let id = Id::of(bytes);
        self.put_as(id, bytes)?;
        Ok(id)
    }

    /// As [`Self::put`], for an object that may be the one stored as `known`.
    pub(crate) fn put_value(&self, value: &impl Serialize, known: Option<Id>) -> Result<Id> {
        let bytes = postcard::to_stdvec(value)?;
        let id = Id::of(&bytes);
        if known != Some(id) {
            self.put_as(id, &bytes)?;
        }
        Ok(id)
    }

    fn put_as(&self, id: Id, bytes: &[u8]) -> Result<()> {
        let data = lz4_flex::block::compress_prepend_size(bytes);
        let mut pending = self.pending.lock();
        pending.bytes += data.capacity() + size_of::<(Id, Vec<u8>)>();
        pending.objects.push((id, data));
        if pending.bytes < BATCH_BYTES {
            return Ok(());
        }
        let full = std::mem::take(&mut *pending);
        drop(pending);
        self.store.insert(full.objects)
    }

    pub(crate) fn commit(self) -> Result<()> {
        self.store.insert(self.pending.into_inner().objects)
    }
}

impl Store {
    pub(crate) fn batch(&self) -> Batch<'_> {
        Batch { store: self, pending: Mutex::default() }
    }

    pub(crate) fn put(&self, bytes: &[u8]) -> Result<Id> {
        let batch = self.batch();
        let id = batch.put(bytes)?;
        batch.commit()?;
        Ok(id)
    }

    fn insert(&self, mut objects: Vec<(Id, Vec<u8>)>) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        objects.sort_unstable_by_key(|(id, _)| *id);
        self.write(|database| {
            let mut insert =
                database.prepare_cached("INSERT OR IGNORE INTO objects VALUES (?1, ?2)")?;
            for (id, data) in objects {
                insert.execute((id.0, data))?;
            }
            Ok(())
        })
    }

    pub(crate) fn get(&self, id: Id) -> Result<Vec<u8>> {
        let query = "SELECT data FROM objects WHERE id = ?1";
        let data = self.rows(query, [id.0], |row| Ok(blob(row, 0)?.to_vec()))?.pop();
        let bytes = data.and_then(|data| lz4_flex::block::decompress_size_prepended(&data).ok());
        bytes.filter(|bytes| Id::of(bytes) == id).ok_or(Error::Damaged)
    }

    pub(crate) fn get_value<T: DeserializeOwned>(&self, id: Id) -> Result<T> {
        Ok(postcard::from_bytes(&self.get(id)?)?)
    }
}
