//! The life of a run's record: begun with a checkpoint, told what happens, and ended by its owner
//! or, after a crash, by whoever comes next.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;

use crate::content::{Content, Version};
use crate::disk::{self, Name};
use crate::error::{At, Error, Result};
use crate::lock::Lock;
use crate::outcome::left_out;
use crate::record::{CopyOf, Note, Record};
use crate::store::{Store, Time, now, span};
use crate::tree::{Skip, State, Tree};

/// How often to call [`Recording::heartbeat`].
pub const HEARTBEAT: Duration = Duration::from_millis(250);

/// Whose changes are being recorded.
pub struct Author {
    pub run: String,
    pub conversation: String,
    /// As in "Codex".
    pub name: String,
}

/// A run that is going. If it is dropped unfinished, it is treated as crashed.
pub struct Recording {
    store: Arc<Store>,
    run: String,
    root: PathBuf,
    started: Time,
    checkpoint: Tree,
    lease: Lock,
    /// Says so if the folder is too large to be covered whole.
    pub warning: Option<String>,
}

impl Store {
    /// Checkpoints `folder` for a run that is about to start.
    pub fn begin(self: &Arc<Self>, author: Author, folder: &Path) -> Result<Recording> {
        self.recover()?;
        self.begin_in(author, &dunce::canonicalize(folder).at(folder)?, None)
    }

    pub(crate) fn begin_in(
        self: &Arc<Self>,
        Author { run, conversation, name }: Author,
        root: &Path,
        copy: Option<CopyOf>,
    ) -> Result<Recording> {
        let _pin = self.pin()?;
        let previous = copy.as_ref().and_then(|copy| copy.previous.as_deref());
        let previous = previous.map(|run| self.recovered(run)).transpose()?;
        let (started, present) = (now(), self.scan(root)?);
        let checkpoint =
            previous.as_ref().and_then(|record| record.checkpoint).unwrap_or(present.tree);
        let lease = self.lease(&run)?;
        let (record, conversation) = (Record::new(run.clone(), name, root), Some(conversation));
        let git_stamp = self.git_stamp(root);
        self.save(&Record {
            conversation,
            copy,
            started,
            checkpoint: Some(checkpoint),
            git_stamp,
            ..record
        })?;
        if let Some(previous) = previous {
            self.continue_from(previous, &run, present.tree)?;
        }
        let warning =
            left_out(present.skipped.into_iter().filter(|(_, why)| *why == Skip::Limit)).pop();
        Ok(Recording {
            store: Arc::clone(self),
            run,
            root: root.to_owned(),
            started,
            checkpoint,
            lease,
            warning,
        })
    }

    /// A follow-up in a copy answers for the `previous` run's changes, but not for what a check or
    /// a set-up command has written since.
    fn continue_from(&self, previous: Record, run: &str, present: Tree) -> Result<()> {
        self.notes(&previous.id)?.iter().try_for_each(|note| self.note(run, note))?;
        let end = previous.copy.and_then(|copy| copy.end).ok_or(Error::StillRunning)?;
        for (path, file) in self.compare(end, Some(present))?.files {
            if let (Ok(before), Ok(after)) = (file.before.version(), file.after.version()) {
                self.note(run, &Note::Foreign { path, before, after })?;
            }
        }
        Ok(())
    }

    /// Credits a save to the user, in every run that is going where the file is, in any process.
    /// `base` is what the saved buffer last took from the file, or `None` if there was no file.
    pub fn user_saved(&self, path: &Path, base: Option<&[u8]>, saved: &[u8]) -> Result<()> {
        let path = disk::resolve(path);
        let runs = self.runs_going_at(&path)?;
        let stat = disk::metadata(&path).at(&path)?.as_ref().and_then(disk::Stat::new);
        let Some(stat) = stat.filter(|_| !runs.is_empty() && base != Some(saved)) else {
            return Ok(());
        };
        let _pin = self.pin()?;
        let content = |bytes: &[u8]| Content { bytes: bytes.to_vec(), kind: stat.kind };
        let before = self.put_content(base.map(content).as_ref())?;
        self.note_foreign(runs, before, self.put_content(Some(&content(saved)))?)
    }

    /// The runs that are going in a folder that holds `path`, each with its name for that path.
    pub(crate) fn runs_going_at(&self, path: &Path) -> Result<Vec<(String, Name)>> {
        let going = self.runs_going_after(Time::MAX)?.into_iter();
        Ok(going.filter_map(|run| Some((run.id, disk::relative(&run.folder, path)?))).collect())
    }

    pub(crate) fn note_foreign(
        &self,
        runs: Vec<(String, Name)>,
        before: Option<Version>,
        after: Option<Version>,
    ) -> Result<()> {
        runs.into_iter()
            .try_for_each(|(run, path)| self.note(&run, &Note::Foreign { path, before, after }))
    }

    /// Ends the records of runs whose process died.
    pub fn recover(&self) -> Result<()> {
        for run in self.runs_going_after(Time::MAX)? {
            if self.lapsed(&run.id)?.is_none() {
                continue;
            }
            let _turn = self.take_turn()?;
            let Some(lapsed) = self.lapsed(&run.id)? else { continue };
            let record = self.load(&run.id)?;
            if record.ended.is_none() {
                let died =
                    lapsed.last_renewed()?.max(record.started) + span(HEARTBEAT + disk::TICK);
                self.end(record, Some(died))?;
            }
            lapsed.remove();
        }
        Ok(())
    }

    fn end(&self, record: Record, died: Option<Time>) -> Result<()> {
        let (mut record, overwritten) = self.outcome(record, died)?;
        record.ended = Some(died.unwrap_or_else(now));
        record.checkpoint = record.checkpoint.filter(|_| record.copy.is_some());
        for file in overwritten {
            let path = file.path.clone();
            let save = Record::instant("your save".to_owned(), &record.root(), vec![file]);
            self.save(&save)?;
            record.uncovered.insert(0, format!(
                "Saving `{path}` overwrote {}'s change to it. `agentabi undo {}` brings that back.",
                record.author, save.id
            ));
        }
        self.save(&record)
    }

    /// A run's record, ended if its process has died.
    pub(crate) fn recovered(&self, run: &str) -> Result<Record> {
        if self.load(run)?.ended.is_none() {
            self.recover()?;
        }
        self.load(run)
    }

    pub(crate) fn ended(&self, run: &str) -> Result<Record> {
        Some(self.load(run)?).filter(|record| record.ended.is_some()).ok_or(Error::StillRunning)
    }
}

impl Recording {
    /// After a crash, what changed later than the last heartbeat is not credited to the run.
    pub fn heartbeat(&self) {
        self.lease.renew();
    }

    /// An edit tool has named `path`: covers it even if it is ignored.
    pub fn protect(&self, path: &Path) -> Result<()> {
        let (store, path) = (&self.store, disk::resolve(&self.root.join(path)));
        let Some(name) = self.name(&path) else {
            return store.note(&self.run, &Note::Outside { path: disk::name_of(&path) });
        };
        let _pin = store.pin()?;
        let mut before = store.look_up(self.checkpoint, &name)?;
        if let State::Skipped { why: Skip::Ignored | Skip::Limit, .. } = before {
            before = store.probe(&self.root, &name)?;
            let stat = disk::stat(&self.root, &name).ok().flatten();
            if stat.is_some_and(|stat| stat.changed >= self.started) {
                before = State::Skipped { why: Skip::NamedLate, stamp: 0 };
            }
        }
        store.note(&self.run, &Note::Named { path: name, before })
    }

    /// An edit tool has written `path`: that change is this run's, whatever else is going on.
    pub fn wrote(&self, path: &Path, is_new: bool) -> Result<()> {
        self.protect(path)?;
        let Some(path) = self.name(&disk::resolve(&self.root.join(path))) else { return Ok(()) };
        let _pin = self.store.pin()?;
        let after = self.store.probe(&self.root, &path)?;
        self.store.note(&self.run, &Note::Wrote { path, after, is_new })
    }

    fn name(&self, path: &Path) -> Option<Name> {
        let is_plain =
            |name: &Name| name.split_str("/").all(|part| !matches!(part, b"" | b".." | b".git"));
        disk::relative(&self.root, path).filter(is_plain)
    }

    /// Compares the folder with the checkpoint, and stores what the run changed.
    pub fn finish(&self) -> Result<()> {
        let _pin = self.store.pin()?;
        self.store.end(self.store.load(&self.run)?, None)?;
        self.lease.remove();
        Ok(())
    }

    /// Forgets a run whose agent never started.
    pub fn abandon(self) -> Result<()> {
        self.store.database.lock().execute("DELETE FROM runs WHERE id = ?1", [&self.run])?;
        self.lease.remove();
        Ok(())
    }
}
