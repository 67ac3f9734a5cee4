//! Private copies of the user's present files, in which the tasks of a round work.
//!
//! A task's result is in the store, not only in its copy. So a copy can be removed once its process
//! is gone, and made again for a follow-up; only discarding the round loses work.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::apply::Unsaved;
use crate::cache::{Seen, Stamps};
use crate::content::{Content, Kind, Version};
use crate::disk::{self, Name, Stat};
use crate::error::{At, Error, Result};
use crate::git::{self, Repository};
use crate::lock::Lock;
use crate::object::Id;
use crate::outcome::some_of;
use crate::record::CopyOf;
use crate::recording::{Author, Recording};
use crate::rules::Rules;
use crate::store::{Store, blob, decoded, now};
use crate::tree::{Entry, Folder, Skip, State, Tree};

/// What every copy of a round begins as.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    /// The folder that is copied: the whole repository, if the working directory is in one.
    top: Name,
    /// The working directory, below `top`.
    prefix: Name,
    pub(crate) tree: Id,
    pub(crate) unsaved: Vec<(Name, Version)>,
}

/// One folder of the start.
struct Laid {
    path: Name,
    id: Id,
    folder: Folder,
    entries: Vec<Entry>,
}

/// A round as its owner last described it.
pub struct StoredRound {
    pub id: String,
    pub folder: PathBuf,
    pub description: String,
}

pub struct PrivateCopy {
    store: Arc<Store>,
    round: String,
    original: PathBuf,
    /// Its counterpart of the user's working directory.
    pub working_dir: PathBuf,
    /// It was made by this call. Until it is marked ready, the next call makes it again.
    pub is_new: bool,
    ready: PathBuf,
    _lease: Lock,
}

impl Store {
    /// Checkpoints the starting point of `round`, and says what it is and what it leaves out.
    pub fn start_round(&self, round: &str, folder: &Path, unsaved: &Unsaved) -> Result<String> {
        let _pin = self.pin()?;
        let folder = dunce::canonicalize(folder).at(folder)?;
        let (repository, _) = Rules::above(&folder, self.limits.home.as_deref());
        let top = repository.map_or(folder.clone(), |repository| repository.top);
        let checkpoint = self.scan(&top)?;
        let is_whole = checkpoint.skipped.iter().all(|(_, why)| *why != Skip::Limit);
        let (Tree::Kept(tree), true) = (checkpoint.tree, is_whole) else {
            return Err(Error::TooLargeToCopy(top));
        };

        let mut typed = Vec::new();
        for (name, bytes) in
            unsaved.iter().filter_map(|(path, bytes)| Some((disk::relative(&top, path)?, bytes)))
        {
            let kind = disk::stat(&top, &name)
                .ok()
                .flatten()
                .map_or(Kind::File { mode: 0o644 }, |stat| stat.kind);
            typed.push((name, Version { id: self.put(bytes)?, kind }));
        }
        let prefix = disk::relative(&top, &folder).unwrap_or_default();
        let start = Start { top: disk::name_of(&top), prefix, tree, unsaved: typed };
        let params = (round, disk::name_of(&folder).to_vec(), postcard::to_stdvec(&start)?);
        self.database.lock().execute("INSERT INTO rounds VALUES (?1, ?2, ?3, '')", params)?;
        self.describe_start(&start)
    }

    fn describe_start(&self, start: &Start) -> Result<String> {
        let mut omitted = Vec::new();
        for Laid { path, folder, entries, .. } in self.layout(start.tree, &mut omitted)? {
            let files = entries.iter().filter(|entry| !folder.is_ignored && !is_copied(entry));
            omitted.extend(files.map(|entry| disk::join(&path, &entry.name)));
        }
        omitted.sort();
        let mut text = "Each copy starts from your files as they were when the round began, with uncommitted work".to_owned();
        if !start.unsaved.is_empty() {
            let names: Vec<_> = start.unsaved.iter().map(|(name, _)| name).collect();
            text += &format!(" and unsaved typing ({})", some_of(&names));
        }
        if !omitted.is_empty() {
            text += &format!(". Left out, as ignored or too large: {}", some_of(&omitted));
        }
        Ok(text + ".")
    }

    /// Every folder of a tree, parents first. Those that copies lack are added to `omitted`.
    fn layout(&self, tree: Id, omitted: &mut Vec<Name>) -> Result<Vec<Laid>> {
        let (mut layout, mut pending) = (Vec::new(), vec![(Name::default(), tree, false)]);
        while let Some((path, id, is_within_ignored)) = pending.pop() {
            let folder: Folder = self.get_value(id)?;
            if folder.is_ignored && !is_within_ignored {
                omitted.push(disk::join(&path, b""));
            }
            for (name, tree) in &folder.folders {
                let child = disk::join(&path, name);
                match tree {
                    Tree::Kept(id) => pending.push((child, *id, folder.is_ignored)),
                    Tree::Skipped(_) if folder.is_ignored => {}
                    Tree::Skipped(_) => omitted.push(disk::join(&child, b"")),
                }
            }
            let entries = self.entries(Some(&folder))?;
            layout.push(Laid { path, id, folder, entries });
        }
        Ok(layout)
    }

    fn start_of(&self, round: &str) -> Result<Start> {
        let mut found =
            self.rows("SELECT start FROM rounds WHERE id = ?1", [round], |row| decoded(row, 0))?;
        found.pop().ok_or_else(|| Error::UnknownRound(round.to_owned()))
    }

    /// It has the name of the original, which some tools take for the project's.
    fn top_of_copy(&self, start: &Start, round: &str, task: usize) -> PathBuf {
        let holder = self.copies_of(round).join((task + 1).to_string());
        holder.join(disk::path_of(&start.top).file_name().unwrap_or("root".as_ref()))
    }

    /// Where one `task` of a round works, once its copy has been made.
    pub fn working_dir_of(&self, round: &str, task: usize) -> Result<PathBuf> {
        let start = self.start_of(round)?;
        Ok(disk::absolute(&self.top_of_copy(&start, round, task), &start.prefix))
    }

    /// The copy for one `task` of a round, made now if there is none. `latest` is the task's last
    /// run, whose changes a copy that is made again gets back.
    pub fn private_copy(
        self: &Arc<Self>,
        round: &str,
        task: usize,
        latest: Option<&str>,
    ) -> Result<PrivateCopy> {
        let _pin = self.pin()?;
        let (start, lease) = (self.start_of(round)?, self.lease(round)?);
        let (top, copy) = (disk::path_of(&start.top), self.top_of_copy(&start, round, task));
        let holder = copy.parent().unwrap_or(&copy);
        let (working_dir, ready) =
            (disk::absolute(&copy, &start.prefix), holder.with_extension("ready"));
        let is_new = !ready.exists();
        if is_new {
            remove_tree(holder);
            disk::create_private_folder(&copy).at(&copy)?;
            if let Some(repository) = Repository::at(&top).filter(|_| git::is_installed()) {
                repository.clone_into(&copy)?;
            }
            self.restore(&start, &copy)?;
            let changes = latest
                .map(|run| self.recovered(run))
                .transpose()?
                .map_or(Vec::new(), |record| record.files);
            let changes =
                changes.into_iter().map(|file| (disk::join(&start.prefix, &file.path), file.after));
            let typed = start.unsaved.iter().map(|(path, version)| (path.clone(), Some(*version)));
            self.overwrite(&copy, typed)?;
            self.overwrite(&copy, changes)?;
        }
        let original = disk::absolute(&top, &start.prefix);
        Ok(PrivateCopy {
            store: Arc::clone(self),
            round: round.to_owned(),
            original,
            working_dir,
            is_new,
            ready,
            _lease: lease,
        })
    }

    fn restore(&self, start: &Start, copy: &Path) -> Result<()> {
        let (layout, top) = (self.layout(start.tree, &mut Vec::new())?, disk::path_of(&start.top));
        let restore_folder = |Laid { path, id, folder, entries }: &Laid| {
            let absolute = disk::absolute(copy, path);
            if !folder.is_ignored || entries.iter().any(is_copied) {
                fs::create_dir_all(&absolute).at(&absolute)?;
            }
            let restore_file = |entry: &Entry| self.restore_file(entry, &absolute, [&top, copy]);
            let stats = entries.iter().map(restore_file).collect::<Result<Vec<_>>>()?;
            Ok((
                path.clone(),
                Seen { digest: None, bytes: 0, files: folder.files, folder: *id },
                stats,
            ))
        };
        let restored = layout.par_iter().map(restore_folder).collect::<Result<Vec<_>>>()?;

        // Nothing else writes here yet, so after one tick the stamps vouch for what was written,
        // and the copy's checkpoints need not read it back.
        std::thread::sleep(disk::TICK);
        let (settled, prefix) = (now(), disk::path_of(&start.prefix));
        let rows = restored.into_iter().filter_map(|(path, seen, stats)| {
            let stamp =
                |stat: Option<Stat>| Some(stat.filter(|stat| stat.is_settled(settled))?.stamp);
            let stamps: Stamps = stats.into_iter().map(stamp).collect();
            Some((disk::relative(&prefix, &disk::path_of(&path))?, seen, Some(stamps)))
        });
        self.cache(&disk::absolute(copy, &start.prefix))?.update(rows.collect(), [].into_iter())
    }

    fn restore_file(
        &self,
        entry: &Entry,
        folder: &Path,
        [top, copy]: [&Path; 2],
    ) -> Result<Option<Stat>> {
        let (State::Kept(Version { id, kind }), true) = (entry.state, is_copied(entry)) else {
            return Ok(None);
        };
        let (mut content, path) =
            (Content { bytes: self.get(id)?, kind }, disk::absolute(folder, &entry.name));
        // An absolute link into the project would lead the agent back to the user's own files.
        if kind == Kind::Link
            && let target = disk::path_of(&content.bytes)
            && target.is_absolute()
            && let Ok(inside) = disk::resolve(&target).strip_prefix(top)
        {
            content.bytes = disk::name_of(&copy.join(inside)).into();
        }
        let file = disk::create(&path, &content).at(&path)?;
        Ok(file.and_then(|file| Stat::new(&file.metadata().ok()?)))
    }

    fn overwrite(
        &self,
        copy: &Path,
        files: impl Iterator<Item = (Name, Option<Version>)>,
    ) -> Result<()> {
        let mut files: Vec<_> = files.collect();
        files.sort_by_key(|(_, version)| version.is_some());
        for (name, version) in files {
            let path = disk::absolute(copy, &name);
            if disk::is_real_folder(copy, &name) {
                remove_tree(&path);
            }
            let (found, content) = (disk::stat(copy, &name).at(&path)?, self.content(version)?);
            if found.is_some() || content.is_some() {
                let is_untouched = || Ok(disk::stat(copy, &name)? == found);
                disk::replace(copy, &name, is_untouched, content.as_ref()).at(&path)?;
            }
        }
        Ok(())
    }

    /// Replaces the description of `round`, which the store keeps for its owner and never reads.
    pub fn describe_round(&self, round: &str, change: impl FnOnce(&str) -> String) -> Result<()> {
        let _turn = self.take_turn()?;
        let params = (round, change(&self.round(round)?.description));
        self.database.lock().execute("UPDATE rounds SET description = ?2 WHERE id = ?1", params)?;
        Ok(())
    }

    pub fn round(&self, round: &str) -> Result<StoredRound> {
        self.rounds_where("id = ?1", [round])?
            .pop()
            .ok_or_else(|| Error::UnknownRound(round.to_owned()))
    }

    /// Every round that has not been discarded, newest first.
    pub fn rounds(&self) -> Result<Vec<StoredRound>> {
        self.rounds_where("true", [])
    }

    fn rounds_where(
        &self,
        condition: &str,
        params: impl rusqlite::Params,
    ) -> Result<Vec<StoredRound>> {
        let query = format!(
            "SELECT id, folder, description FROM rounds WHERE {condition} ORDER BY rowid DESC"
        );
        self.rows(&query, params, |row| {
            Ok(StoredRound {
                id: row.get(0)?,
                folder: disk::path_of(blob(row, 1)?),
                description: row.get(2)?,
            })
        })
    }

    /// Removes a round's copies, and lets its results be pruned like any run's.
    pub fn discard_round(&self, round: &str) -> Result<()> {
        self.recover()?;
        if !self
            .rows("SELECT 1 FROM runs WHERE ended IS NULL AND round = ?1", [round], |_| Ok(()))?
            .is_empty()
        {
            return Err(Error::StillRunning);
        }
        if self.database.lock().execute("DELETE FROM rounds WHERE id = ?1", [round])? == 0 {
            return Err(Error::UnknownRound(round.to_owned()));
        }
        remove_tree(&self.copies_of(round));
        self.sweep_copies()
    }

    /// Removes the copies that no living process uses, once their results are in the store.
    pub fn sweep_copies(&self) -> Result<()> {
        for entry in fs::read_dir(self.folder.join("copies")).into_iter().flatten().flatten() {
            let round = entry.file_name().to_string_lossy().into_owned();
            let Some(lapsed) = self.lapsed(&round)? else { continue };
            self.recover()?;
            let query =
                "SELECT record FROM runs WHERE round = ?1 AND round IN (SELECT id FROM rounds)";
            let records =
                self.rows(query, [&round], |row| decoded::<crate::record::Record>(row, 0))?;
            let holds_more =
                records.iter().any(|record| record.ended.is_none() || record.has_unstored_work);
            if !holds_more {
                // The markers go first, so that a copy that is half removed is never taken for whole.
                let inside = fs::read_dir(entry.path()).into_iter().flatten().flatten();
                inside.for_each(|marker| _ = fs::remove_file(marker.path()));
                remove_tree(&entry.path());
                lapsed.remove();
            }
        }
        Ok(())
    }

    fn copies_of(&self, round: &str) -> PathBuf {
        self.folder.join("copies").join(round)
    }
}

impl PrivateCopy {
    /// Call this once any set-up command has succeeded in it.
    pub fn mark_ready(&self) -> Result<()> {
        fs::write(&self.ready, "").at(&self.ready)
    }

    /// Begins a run in the copy. The changes of a follow-up include those of the `previous` run.
    pub fn begin(&self, author: Author, previous: Option<&str>) -> Result<Recording> {
        let copy = CopyOf {
            round: self.round.clone(),
            folder: disk::name_of(&self.original),
            previous: previous.map(str::to_owned),
            end: None,
        };
        self.store.begin_in(author, &self.working_dir, Some(copy))
    }
}

fn is_copied(entry: &Entry) -> bool {
    !entry.is_ignored && matches!(entry.state, State::Kept(_))
}

fn remove_tree(path: &Path) {
    if fs::remove_dir_all(path).is_ok() || !path.exists() {
        return;
    }
    // Some tools, such as Go's, leave folders that even their owner may not write to.
    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.pop() {
        _ = disk::set_mode(&folder, 0o700);
        let inside = fs::read_dir(folder).into_iter().flatten().flatten();
        pending.extend(
            inside
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
    if let Err(error) = fs::remove_dir_all(path) {
        tracing::warn!(%error, path = %path.display(), "cannot remove a private copy");
    }
}
