//! Takes a checkpoint: walks the folders, reads the files that changed, and stores the tree.

mod walk;

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bstr::ByteSlice;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::cache::{Cache, Seen, Stamps};
use crate::content::Version;
use crate::disk::{self, Name, Stat};
use crate::error::{At, Result};
use crate::object::{Batch, Id};
use crate::store::{Store, Time, now};
use crate::tree::{Entry, Folder, Skip, State, Tree};
use walk::{Files, Found, Listed, Walk};

/// Shared by those who want a checkpoint of one root, so that each file is read once.
#[derive(Default)]
pub(crate) struct Scanning {
    turn: Mutex<()>,
    done: AtomicU64,
    total: AtomicU64,
}

pub(crate) struct Checkpoint {
    pub(crate) tree: Tree,
    /// The folders that were left out.
    pub(crate) skipped: Vec<(Name, Skip)>,
}

impl Store {
    /// Takes a checkpoint ahead of time, so that the next one has little to read.
    pub fn prepare(&self, folder: &Path) -> Result<()> {
        let _pin = self.pin()?;
        self.scan(&dunce::canonicalize(folder).at(folder)?).map(drop)
    }

    /// How many files a checkpoint of `folder` that is under way has stored, and of how many.
    pub fn progress(&self, folder: &Path) -> Option<(u64, u64)> {
        let scanning = self.scans.lock().get(&disk::resolve(folder))?.upgrade()?;
        Some((scanning.done.load(Relaxed), scanning.total.load(Relaxed)))
    }

    pub(crate) fn scan(&self, root: &Path) -> Result<Checkpoint> {
        let scanning = self.scanning(root);
        let _turn = scanning.turn.lock();
        let (started, cache) = (now(), self.cache(root)?);
        let listed = Walk::new(self, root, &cache)?.run();
        let changed = listed.iter().map(|folder| changed_files(folder).map_or(0, <[_]>::len));
        scanning.done.store(0, Relaxed);
        scanning.total.store(changed.sum::<usize>() as u64, Relaxed);

        let scan =
            Scan { store: self, root, started, batch: self.batch(), cache, scanning: &scanning };
        let store_files = |folder| {
            changed_files(folder).map(|files| scan.store_files(&folder.path, files)).transpose()
        };
        let stored = listed.par_iter().map(store_files).collect::<Result<_>>()?;
        scan.store_folders(&listed, stored)
    }

    fn scanning(&self, root: &Path) -> Arc<Scanning> {
        let mut scans = self.scans.lock();
        scans.retain(|_, scanning| scanning.strong_count() > 0);
        let known = scans.entry(root.to_owned()).or_default();
        let scanning = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&scanning);
        scanning
    }

    /// Stores one file as it is now, whatever the ignore rules say.
    pub(crate) fn probe(&self, root: &Path, name: &[u8]) -> Result<State> {
        match disk::stat(root, name) {
            Ok(Some(stat)) => {
                self.keep_file(&disk::absolute(root, name), &stat, |bytes| self.put(bytes))
            }
            Ok(None) => Ok(State::Absent),
            Err(_) => Ok(State::Skipped { why: Skip::Unreadable, stamp: 0 }),
        }
    }

    fn keep_file(
        &self,
        path: &Path,
        stat: &Stat,
        put: impl FnOnce(&[u8]) -> Result<Id>,
    ) -> Result<State> {
        let why = match disk::read(path, stat, self.limits.file_bytes) {
            Ok(content) => {
                return Ok(State::Kept(Version { id: put(&content.bytes)?, kind: content.kind }));
            }
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound => return Ok(State::Absent),
                io::ErrorKind::FileTooLarge => Skip::TooLarge,
                _ => Skip::Unreadable,
            },
        };
        Ok(State::Skipped { why, stamp: stat.stamp })
    }
}

fn changed_files(folder: &Listed) -> Option<&[Found]> {
    match &folder.outcome.as_ref().ok()?.files {
        Files::Changed(files) => Some(files),
        Files::Unchanged(_) => None,
    }
}

struct Scan<'a> {
    store: &'a Store,
    root: &'a Path,
    started: Time,
    batch: Batch<'a>,
    cache: Cache<'a>,
    scanning: &'a Scanning,
}

impl Scan<'_> {
    fn store_files(&self, folder: &Name, files: &[Found]) -> Result<(Id, Stamps)> {
        let known = self.cache.entries(folder)?;
        let absolute = disk::absolute(self.root, folder);
        let store_file = |Found { name, stat, is_ignored, skip }: &Found| {
            let known =
                known.binary_search_by(|(entry, _)| entry.name.cmp(name)).map(|at| &known[at]);
            let state = match (known, *skip) {
                (_, Some(why)) => State::Skipped { why, stamp: stat.stamp },
                (Ok((Entry { state: state @ State::Kept(_), .. }, stamp)), _)
                    if *stamp == Some(stat.stamp) =>
                {
                    *state
                }
                _ => self.store.keep_file(&disk::absolute(&absolute, name), stat, |bytes| {
                    self.batch.put(bytes)
                })?,
            };
            self.scanning.done.fetch_add(1, Relaxed);
            let was_read = skip.is_some() || matches!(state, State::Kept(_));
            let stamp = (was_read && stat.is_settled(self.started)).then_some(stat.stamp);
            Ok((Entry { name: name.clone(), state, is_ignored: *is_ignored }, stamp))
        };
        let (entries, stamps): (Vec<Entry>, Stamps) =
            files.par_iter().with_min_len(64).map(store_file).collect::<Result<_>>()?;
        let known = self.cache.folders.get(folder).map(|seen| seen.files);
        Ok((self.batch.put_value(&entries, known)?, stamps))
    }

    fn store_folders(
        self,
        listed: &[Listed],
        stored: Vec<Option<(Id, Stamps)>>,
    ) -> Result<Checkpoint> {
        let mut trees = vec![Tree::Skipped(Skip::Limit); listed.len()];
        let (mut changed, mut skipped, mut kept) = (Vec::new(), Vec::new(), HashSet::new());
        for (index, (Listed { path, outcome, children }, stored)) in
            listed.iter().zip(stored).enumerate().rev()
        {
            let listing = match outcome {
                Ok(listing) => listing,
                Err(why) => {
                    trees[index] = Tree::Skipped(*why);
                    skipped.push((path.clone(), *why));
                    continue;
                }
            };
            let (files, stamps) = match (stored, &listing.files) {
                (Some((files, stamps)), _) => (files, Some(stamps)),
                (None, Files::Unchanged(seen)) => (seen.files, None),
                (None, Files::Changed(_)) => unreachable!("changed files have been stored"),
            };
            let name =
                |child: usize| listed[child].path.rsplit_str("/").next().unwrap_or_default().into();
            let folders = children.clone().map(|child| (name(child), trees[child])).collect();
            let known = self.cache.folders.get(path);
            let folder =
                Folder { mode: listing.mode, is_ignored: listing.is_ignored, files, folders };
            let folder = self.batch.put_value(&folder, known.map(|seen| seen.folder))?;
            let digest = stamps.iter().flatten().all(Option::is_some).then_some(listing.digest);
            let seen = Seen { digest, bytes: listing.bytes, files, folder };
            if stamps.is_some() || known != Some(&seen) {
                changed.push((path.clone(), seen, stamps));
            }
            kept.insert(path);
            trees[index] = Tree::Kept(folder);
        }
        // Objects first, so that the cache never names one that a crash kept from being stored.
        self.batch.commit()?;
        self.cache
            .update(changed, self.cache.folders.keys().filter(|path| !kept.contains(path)))?;
        skipped.reverse();
        Ok(Checkpoint { tree: trees[0], skipped })
    }
}
