//! Undo and adoption: both merge some of a run's hunks, backwards or forwards, into the user's files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use agentabi_ir::api::{
    AdoptResult, ChangeSelection, DiffResult, HunkState, MergeReport, UndoResult,
};
use agentabi_ir::text::{count, one_line};
use bstr::ByteSlice;
use rayon::prelude::*;

use crate::content::{Content, combine};
use crate::disk::{self, Name, Stat};
use crate::error::{Error, Result};
use crate::hunk::Hunk;
use crate::merge::merge;
use crate::outcome::{LEFT_ALONE, UNSTORED, some_of};
use crate::record::{FileChange, Origin, Record};
use crate::sides::side;
use crate::store::Store;
use crate::tree::FolderChange;

/// What saving each modified buffer would write, by the real path of its file.
pub type Unsaved = HashMap<PathBuf, Vec<u8>>;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Undo,
    Adopt,
}

impl Action {
    fn state(self) -> HunkState {
        match self {
            Self::Undo => HunkState::Undone,
            Self::Adopt => HunkState::Adopted,
        }
    }
}

impl Record {
    /// Whether `hunk` should be in the user's files.
    pub(crate) fn is_in_place(&self, hunk: &Hunk) -> bool {
        match self.copy {
            Some(_) => hunk.state == HunkState::Adopted,
            None => hunk.state != HunkState::Undone,
        }
    }
}

enum Plan {
    Write { change: FileChange, found: Option<Stat> },
    AlreadyDone,
    Conflict(DiffResult),
    Failed(String),
}

struct Merging<'a> {
    store: &'a Store,
    action: Action,
    source: &'a Record,
    selection: &'a ChangeSelection,
    unsaved: &'a Unsaved,
    root: PathBuf,
}

impl Store {
    /// Reverts a run, a file or a hunk, and keeps later edits.
    pub fn undo(&self, selection: &ChangeSelection, unsaved: &Unsaved) -> Result<UndoResult> {
        let (reverted, merge) = self.apply(Action::Undo, selection, unsaved)?;
        Ok(UndoResult { reverted, merge })
    }

    /// Merges the changes in a private copy, or some of them, into the user's files.
    pub fn adopt(&self, selection: &ChangeSelection, unsaved: &Unsaved) -> Result<AdoptResult> {
        let (applied, merge) = self.apply(Action::Adopt, selection, unsaved)?;
        Ok(AdoptResult { applied, merge })
    }

    fn apply(
        &self,
        action: Action,
        selection: &ChangeSelection,
        unsaved: &Unsaved,
    ) -> Result<(Vec<String>, MergeReport)> {
        self.recover()?;
        let _turn = self.take_turn()?;
        let source = self.ended(&selection.run)?;
        match (action, &source.copy) {
            (Action::Undo, Some(_)) => return Err(Error::InCopy),
            (Action::Adopt, None) => return Err(Error::NotInCopy),
            _ => {}
        }
        let root = source.users_folder();
        Merging { store: self, action, source: &source, selection, unsaved, root }.run()
    }

    pub(crate) fn read(
        &self,
        root: &Path,
        path: &[u8],
    ) -> io::Result<(Option<Stat>, Option<Content>)> {
        let stat = disk::stat(root, path)?;
        let read = |stat| disk::read(&disk::absolute(root, path), &stat, self.limits.file_bytes);
        Ok((stat, stat.map(read).transpose()?))
    }

    /// Sets the states of a run's hunks. If that run is itself an undo or an adoption, the hunks
    /// that it moved follow.
    fn set_states(&self, mut run: String, mut states: HashMap<String, HunkState>) -> Result<()> {
        while !states.is_empty() {
            let mut record = match self.load(&run) {
                Err(Error::UnknownRun(_)) => break,
                other => other?,
            };
            let mut next = HashMap::new();
            for file in &mut record.files {
                let mut is_affected = false;
                for hunk in &mut file.hunks {
                    is_affected |=
                        states.get(&hunk.id).inspect(|state| hunk.state = **state).is_some();
                }
                if let Some(origin) = file.origin.as_ref().filter(|_| is_affected) {
                    let is_reversed = file.hunks.iter().all(|hunk| hunk.state == HunkState::Undone);
                    let state = |old: &HunkState| if is_reversed { *old } else { origin.state };
                    next.extend(origin.hunks.iter().map(|(id, old)| (id.clone(), state(old))));
                    run.clone_from(&origin.run);
                }
            }
            self.save(&record)?;
            states = next;
        }
        Ok(())
    }
}

impl Merging<'_> {
    fn run(self) -> Result<(Vec<String>, MergeReport)> {
        let mut report = MergeReport::default();
        let (mut changes, mut found, mut done) = (Vec::new(), Vec::new(), BTreeSet::new());
        for file in self.source.select(self.selection)?.into_iter().map(|at| &self.source.files[at])
        {
            match self.plan(file)? {
                Plan::Write { change, found: stat } => {
                    changes.push(change);
                    found.push(stat);
                }
                Plan::AlreadyDone => _ = done.insert(file.path.clone()),
                Plan::Conflict(sides) => {
                    report.conflicts.push(file.path.to_string());
                    report.conflict_sides.push(sides);
                }
                Plan::Failed(reason) => report.failed.push(failure(&file.path, reason)),
            }
        }

        // What is about to be replaced reaches the disk first, in a run that can be undone.
        let mut record = Record::instant(self.author(), &self.root, changes);
        self.store.save(&record)?;
        self.store.database.lock().execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        self.write(&mut record, &found, &mut done, &mut report.failed)?;
        self.store.save(&record)?;

        let files = done
            .iter()
            .filter_map(|path| self.source.position(path))
            .map(|at| &self.source.files[at]);
        let hunks = files.flat_map(|file| &file.hunks).filter(|hunk| self.moves(hunk));
        let states = hunks.map(|hunk| (hunk.id.clone(), self.action.state())).collect();
        self.store.set_states(self.source.id.clone(), states)?;

        let written: Vec<String> = record.files.iter().map(|file| file.path.to_string()).collect();
        report.summary = self.summary(&written, &record.folders, &report);
        report.run = record.id;
        Ok((written, report))
    }

    fn author(&self) -> String {
        match (self.action, self.source.author.as_str()) {
            (Action::Adopt, author) => format!("adopting {author}'s work"),
            (Action::Undo, "the undo") => "the redo".to_owned(),
            (Action::Undo, _) => "the undo".to_owned(),
        }
    }

    fn is_whole_run(&self) -> bool {
        self.selection.path.is_none() && self.selection.hunk.is_none()
    }

    fn moves(&self, hunk: &Hunk) -> bool {
        hunk.is_in(self.selection) && hunk.state != self.action.state()
    }

    fn plan(&self, file: &FileChange) -> Result<Plan> {
        if !file.hunks.iter().any(|hunk| self.moves(hunk)) {
            return Ok(Plan::AlreadyDone);
        }
        let (before, after) = (self.store.content(file.before)?, self.store.content(file.after)?);
        let compose = |included: &dyn Fn(&Hunk) -> bool| {
            file.compose(before.as_ref(), after.as_ref(), included)
        };
        let from = compose(&|hunk| self.source.is_in_place(hunk));
        let to = compose(&|hunk| self.source.is_in_place(hunk) != self.moves(hunk));
        let (found, now) = match self.store.read(&self.root, &file.path) {
            Ok(read) => read,
            Err(error) => return Ok(Plan::Failed(error.to_string())),
        };
        let conflict = |label, ours: Option<&Content>| {
            let verb = if self.action == Action::Undo { "undone" } else { "adopted" };
            let theirs = side(
                &file.path,
                &format!("if {verb}"),
                their_side(from.as_ref(), ours, to.as_ref()).as_ref(),
            );
            Plan::Conflict(DiffResult { before: side(&file.path, label, ours), after: theirs })
        };
        let Ok(merged) = combine(from.as_ref(), now.as_ref(), to.as_ref()) else {
            return Ok(conflict("as saved now", now.as_ref()));
        };
        if merged == now {
            return Ok(Plan::AlreadyDone);
        }
        if let Some(doubt) =
            file.credit.doubt().filter(|_| self.action == Action::Undo && self.is_whole_run())
        {
            return Ok(Plan::Failed(format!(
                "its author is unknown, as {doubt}; review it and undo that file by itself"
            )));
        }
        if let (Some(now), Some(typed)) =
            (&now, self.unsaved.get(&disk::absolute(&self.root, &file.path)))
        {
            let typed = Content { bytes: typed.clone(), kind: now.kind };
            if combine(Some(now), Some(&typed), merged.as_ref()).is_err() {
                return Ok(conflict("with your unsaved typing", Some(&typed)));
            }
        }
        self.store.put_content(now.as_ref())?;
        self.store.put_content(merged.as_ref())?;
        let hunks = file
            .hunks
            .iter()
            .filter(|hunk| self.moves(hunk))
            .map(|hunk| (hunk.id.clone(), hunk.state));
        let origin = Some(Origin {
            run: self.source.id.clone(),
            hunks: hunks.collect(),
            state: self.action.state(),
        });
        Ok(Plan::Write {
            change: FileChange {
                origin,
                ..FileChange::new(file.path.clone(), now.as_ref(), merged.as_ref())
            },
            found,
        })
    }

    /// Makes the changes in `record`, and leaves in it those that were made. The `done` paths need
    /// no change.
    fn write(
        &self,
        record: &mut Record,
        found: &[Option<Stat>],
        done: &mut BTreeSet<Name>,
        failed: &mut Vec<String>,
    ) -> Result<()> {
        let (folders, files) =
            (self.folder_changes(&record.files), std::mem::take(&mut record.files));
        let renames = self.renames();
        let mut steps: Vec<_> = files.into_iter().zip(found).collect();
        // Removals go first, as a file may be taking the place of a folder or a folder that of a
        // file. But a renamed file keeps its one name until it has the other.
        let phase = |file: &FileChange| match file.after {
            None if renames.contains_key(&file.path) => 2,
            None => 0,
            Some(_) => 1,
        };
        for current in 0..3 {
            let due: Vec<_> = steps.extract_if(.., |(file, _)| phase(file) == current).collect();
            // In parallel, as each waits for the disk.
            let replace = |(file, found): &(FileChange, &Option<Stat>)| {
                if let Some(other) = renames.get(&file.path).filter(|other| !done.contains(**other))
                {
                    return Err(format!("kept until `{other}` can take its place"));
                }
                let content = self.store.content(file.after).map_err(|error| error.to_string())?;
                let is_untouched = || self.is_as_planned(file, **found);
                let replaced =
                    disk::replace(&self.root, &file.path, is_untouched, content.as_ref());
                replaced.map_err(|error| error.to_string())
            };
            let outcomes: Vec<_> = due.par_iter().map(replace).collect();
            for ((file, _), outcome) in due.into_iter().zip(outcomes) {
                if let Err(reason) = outcome {
                    failed.push(failure(&file.path, reason));
                    continue;
                }
                let runs = self.store.runs_going_at(&disk::absolute(&self.root, &file.path))?;
                self.store.note_foreign(runs, file.before, file.after)?;
                done.insert(file.path.clone());
                record.files.push(file);
            }
            record
                .folders
                .extend(folders.iter().rev().filter_map(|folder| self.remove_folder(folder)));
            record.folders.extend(folders.iter().filter_map(|folder| self.restore_folder(folder)));
        }
        record.files.sort_by(|a, b| a.path.cmp(&b.path));
        record.folders.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }

    /// Replacing another hard link to a file changes its stamp too, so its content has the last word.
    fn is_as_planned(&self, file: &FileChange, found: Option<Stat>) -> io::Result<bool> {
        if disk::stat(&self.root, &file.path)? == found {
            return Ok(true);
        }
        let (_, now) = self.store.read(&self.root, &file.path)?;
        Ok(self.store.content(file.before).is_ok_and(|planned| planned == now))
    }

    /// For each file that is to be removed, another that is to be made with the same content.
    fn renames(&self) -> HashMap<&Name, &Name> {
        let directed = self.source.listed_files().filter(|_| self.is_whole_run()).map(|file| {
            match self.action {
                Action::Undo => (&file.path, file.after, file.before),
                Action::Adopt => (&file.path, file.before, file.after),
            }
        });
        let made = directed
            .clone()
            .filter_map(|(path, from, to)| Some((to.filter(|_| from.is_none())?.id, path)));
        let made: HashMap<_, _> = made.collect();
        let folders: HashSet<&[u8]> =
            self.source.folders.iter().map(|folder| folder.path.as_slice()).collect();
        let files: HashSet<&[u8]> =
            self.source.files.iter().map(|file| file.path.as_slice()).collect();
        // One that is, or lies in, something that changes between file and folder is in the way.
        let is_in_the_way = |path: &Name| {
            let mut ends = path.find_iter("/").chain([path.len()]);
            ends.any(|end| folders.contains(&path[..end]) && files.contains(&path[..end]))
        };
        let removed = directed.filter(|(path, _, to)| to.is_none() && !is_in_the_way(path));
        removed.filter_map(|(path, from, _)| Some((path, *made.get(&from?.id)?))).collect()
    }

    /// The changes to folders that go with the changes to `files`, in the direction of the action.
    fn folder_changes(&self, files: &[FileChange]) -> Vec<FolderChange> {
        let holds = |folder: &Name| {
            files
                .iter()
                .any(|file| file.path == *folder || file.path.starts_with(&disk::join(folder, b"")))
        };
        let chosen = self.source.folders.iter().filter(|folder| {
            self.is_whole_run()
                || (folder.before.is_some() != folder.after.is_some() && holds(&folder.path))
        });
        let directed =
            chosen.cloned().map(|FolderChange { path, before, after }| match self.action {
                Action::Undo => FolderChange { path, before: after, after: before },
                Action::Adopt => FolderChange { path, before, after },
            });
        directed.collect()
    }

    /// A folder that holds anything stays.
    fn remove_folder(&self, folder: &FolderChange) -> Option<FolderChange> {
        let is_due = folder.after.is_none() && disk::is_real_folder(&self.root, &folder.path);
        (is_due && fs::remove_dir(disk::absolute(&self.root, &folder.path)).is_ok())
            .then(|| folder.clone())
    }

    fn restore_folder(&self, folder: &FolderChange) -> Option<FolderChange> {
        let (mode, path) = (folder.after?, disk::absolute(&self.root, &folder.path));
        if disk::metadata(&path).ok()?.as_ref().map(disk::mode) != folder.before {
            return None;
        }
        disk::create_folders(&self.root, &folder.path)
            .and_then(|()| disk::set_mode(&path, mode))
            .ok()?;
        Some(folder.clone())
    }

    fn summary(
        &self,
        written: &[String],
        folders: &[FolderChange],
        report: &MergeReport,
    ) -> String {
        let (did, verb, undone) = match self.action {
            Action::Undo => ("Reverted", "undo", "restored"),
            Action::Adopt => ("Applied", "adopt", "applied"),
        };
        let is_clean = report.conflicts.is_empty() && report.failed.is_empty();
        let mut sentences = Vec::new();
        if !written.is_empty() {
            sentences.push(format!(
                "{did} changes to {}: {}.",
                count(written.len(), "file"),
                some_of(written)
            ));
        } else if !folders.is_empty() {
            sentences.push(format!("{did} changes to {}.", count(folders.len(), "folder")));
        } else if is_clean {
            sentences.push(format!("Nothing to {verb}."));
        }
        if !report.conflicts.is_empty() {
            sentences.push(format!(
                "Left unchanged, as edited in the same place since: {}.",
                some_of(&report.conflicts)
            ));
        }
        if !report.failed.is_empty() {
            sentences.push(format!("Not {undone}: {}.", some_of(&report.failed)));
        }
        let unstored = self.source.uncovered.iter().filter(|line| {
            self.is_whole_run() && (line.starts_with(UNSTORED) || line.starts_with(LEFT_ALONE))
        });
        sentences.extend(unstored.map(|line| format!("{line}.")));
        sentences.join(" ")
    }
}

/// What a file in conflict would become if the run's side won.
fn their_side(
    from: Option<&Content>,
    ours: Option<&Content>,
    to: Option<&Content>,
) -> Option<Content> {
    match (from, ours, to) {
        (Some(from), Some(ours), Some(to))
            if [from, ours, to].iter().all(|side| side.is_text()) =>
        {
            Some(Content { bytes: merge(&from.bytes, &to.bytes, &ours.bytes).text, kind: to.kind })
        }
        _ => to.cloned(),
    }
}

fn failure(path: &Name, reason: impl std::fmt::Display) -> String {
    one_line(&format!("{}: {reason}", path.to_str_lossy()), usize::MAX)
}
