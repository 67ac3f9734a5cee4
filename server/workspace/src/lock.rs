//! File locks, which hold across processes and which the system releases however a process ends.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::disk;
use crate::error::{At, Result};
use crate::store::{Store, Time, time};

pub(crate) struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    fn open(path: &Path) -> Result<Self> {
        Ok(Self { file: open_private(path)?, path: path.to_owned() })
    }

    pub(crate) fn shared(path: &Path) -> Result<Self> {
        loop {
            let lock = Self::open(path)?;
            lock.file.lock_shared().at(path)?;
            // Whoever we waited for may have removed the file.
            if path.exists() {
                return Ok(lock);
            }
        }
    }

    pub(crate) fn exclusive(path: &Path) -> Result<Self> {
        let lock = Self::open(path)?;
        lock.file.lock().at(path)?;
        Ok(lock)
    }

    pub(crate) fn if_free(path: &Path) -> Result<Option<Self>> {
        Ok(Some(Self::open(path)?).filter(|lock| lock.file.try_lock().is_ok()))
    }

    pub(crate) fn renew(&self) {
        // A missed renewal only makes recovery credit less to the run.
        _ = self.file.set_modified(SystemTime::now());
    }

    pub(crate) fn last_renewed(&self) -> Result<Time> {
        Ok(time(self.file.metadata().and_then(|metadata| metadata.modified()).at(&self.path)?))
    }

    pub(crate) fn remove(&self) {
        _ = fs::remove_file(&self.path);
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that has forked, but not yet started, shares it.
        _ = self.file.unlock();
    }
}

impl Store {
    /// Shows, for as long as it is held, that the owner of a run or a round is alive.
    pub(crate) fn lease(&self, id: &str) -> Result<Lock> {
        Lock::shared(&self.lease_path(id))
    }

    /// The lease on `id` if nobody holds it. Nobody can take it while this lives.
    pub(crate) fn lapsed(&self, id: &str) -> Result<Option<Lock>> {
        Lock::if_free(&self.lease_path(id))
    }

    fn lease_path(&self, id: &str) -> PathBuf {
        self.folder.join("leases").join(&blake3::hash(id.as_bytes()).to_hex()[..32])
    }
}

pub(crate) fn open_private(path: &Path) -> Result<File> {
    disk::options_with_mode(0o600).read(true).write(true).create(true).open(path).at(path)
}
