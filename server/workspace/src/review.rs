//! Shows a run's changes by file and hunk.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::path::{Component, Path};

use agentabi_ir::FileAction;
use agentabi_ir::api::{ChangeSelection, ChangedFile, ChangesResult, DiffResult, HunkState};
use agentabi_ir::text::count;
use bstr::ByteSlice;

use crate::disk::{self, Name};
use crate::error::{Error, Result};
use crate::hunk::Hunk;
use crate::merge::line_changes;
use crate::record::{Credit, FileChange, Record};
use crate::sides::{Sides, side};
use crate::store::{Store, blob};

/// A run's changes in numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// In hunks.
    pub adopted: usize,
    pub unadopted: usize,
    /// It also wrote files that are too large to store, or unreadable.
    pub has_unstored_work: bool,
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.files {
            0 => write!(formatter, "no files changed"),
            files => write!(
                formatter,
                "{} changed (+{} −{})",
                count(files, "file"),
                self.added,
                self.removed
            ),
        }
    }
}

impl Record {
    fn tally(&self) -> Tally {
        let hunks = || self.listed_files().flat_map(|file| &file.hunks);
        Tally {
            files: self.listed_files().count(),
            added: hunks().map(|hunk| hunk.new.len()).sum(),
            removed: hunks().map(|hunk| hunk.old.len()).sum(),
            adopted: hunks().filter(|hunk| hunk.state == HunkState::Adopted).count(),
            unadopted: hunks().filter(|hunk| hunk.state != HunkState::Adopted).count(),
            has_unstored_work: self.has_unstored_work,
        }
    }

    fn find(&self, given: &str) -> Result<usize> {
        let (folder, path) = (self.users_folder(), Path::new(given));
        let path = path.strip_prefix(&folder).unwrap_or(path);
        let parts = path.components().filter(|part| *part != Component::CurDir);
        let name =
            parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/");
        // A name that is not UTF-8 is known to callers only in its lossy form.
        let lossy = || self.files.iter().position(|file| file.path.to_str_lossy() == name);
        self.position(&name.as_str().into())
            .or_else(lossy)
            .ok_or_else(|| Error::UnknownPath(given.to_owned()))
    }

    /// The positions of the files that `selection` names.
    pub(crate) fn select(&self, selection: &ChangeSelection) -> Result<Vec<usize>> {
        let mut files = match &selection.path {
            Some(path) => vec![self.find(path)?],
            None => (0..self.files.len())
                .filter(|&at| self.files[at].credit != Credit::Ignored)
                .collect(),
        };
        if let Some(id) = &selection.hunk {
            files.retain(|&at| self.files[at].hunks.iter().any(|hunk| hunk.id == *id));
            if files.is_empty() {
                return Err(Error::UnknownHunk(id.clone()));
            }
        }
        Ok(files)
    }
}

impl Hunk {
    pub(crate) fn is_in(&self, selection: &ChangeSelection) -> bool {
        selection.hunk.as_ref().is_none_or(|id| *id == self.id)
    }
}

impl Store {
    pub fn tally(&self, run: &str) -> Result<Tally> {
        Ok(self.recovered(run)?.tally())
    }

    /// The newest run or adoption in `folder`, or in a folder above it, that has something left to
    /// undo. Undos are passed over.
    pub fn last_undoable(&self, folder: &Path) -> Result<Option<String>> {
        self.recover()?;
        let folder = disk::resolve(folder);
        let query = "SELECT id, folder FROM runs WHERE ended NOT NULL AND round IS NULL ORDER BY ended DESC";
        let runs = self
            .rows(query, [], |row| Ok((row.get::<_, String>(0)?, disk::path_of(blob(row, 1)?))))?;
        for (run, _) in runs.into_iter().filter(|(_, root)| folder.starts_with(root)) {
            let record = self.load(&run)?;
            let is_due = |file: &FileChange| {
                let is_adopted =
                    file.origin.as_ref().is_some_and(|origin| origin.state == HunkState::Adopted);
                (is_adopted || record.conversation.is_some())
                    && file.hunks.iter().any(|hunk| hunk.state != HunkState::Undone)
            };
            if record.listed_files().any(is_due) {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// What `run` changed, or has changed so far. With `against`, another result of its round, how
    /// the two differ.
    pub fn changes(&self, run: &str, against: Option<&str>) -> Result<ChangesResult> {
        let _pin = self.pin()?;
        let (record, _) = self.viewed(run, against)?;
        Ok(ChangesResult {
            files: record
                .listed_files()
                .map(|file| self.describe(&record, file))
                .collect::<Result<_>>()?,
            working_dir: record.users_folder().display().to_string(),
            summary: record.tally().to_string(),
            in_copy: record.copy.is_some(),
            uncovered: record.uncovered,
        })
    }

    pub fn diff(&self, run: &str, path: &str, against: Option<&str>) -> Result<DiffResult> {
        let _pin = self.pin()?;
        let (record, [before, after]) = self.viewed(run, against)?;
        let file = &record.files[record.find(path)?];
        Ok(DiffResult {
            before: side(&file.path, &before, self.content(file.before)?.as_ref()),
            after: side(&file.path, &after, self.content(file.after)?.as_ref()),
        })
    }

    /// The changes to show, and what to call their two sides.
    fn viewed(&self, run: &str, against: Option<&str>) -> Result<(Record, [String; 2])> {
        let so_far = |run| match self.recovered(run)? {
            record if record.ended.is_some() => Ok(record),
            record => self.outcome(record, None).map(|(record, _)| record),
        };
        let mut record = so_far(run)?;
        let Some(other) = against.map(so_far).transpose()? else {
            let labels = match record.copy {
                Some(_) => ["at the start".to_owned(), format!("{}'s copy", record.author)],
                None => ["before", "after"].map(|when| format!("{when} {}", record.author)),
            };
            return Ok((record, labels));
        };
        if record.copy.is_none() || other.copy.is_none() {
            return Err(Error::NotInCopy);
        }
        let paths: BTreeSet<&Name> =
            record.listed_files().chain(other.listed_files()).map(|file| &file.path).collect();
        let mut files = Vec::new();
        for path in paths {
            let [theirs, ours] =
                [&other, &record].map(|record| record.position(path).map(|at| &record.files[at]));
            let start = theirs.or(ours).and_then(|file| file.before);
            let [before, after] = [theirs, ours].map(|file| file.map_or(start, |file| file.after));
            if before != after {
                files.push(FileChange::new(
                    path.clone(),
                    self.content(before)?.as_ref(),
                    self.content(after)?.as_ref(),
                ));
            }
        }
        record.files = files;
        let labels = [&other, &record].map(|record| format!("{}'s copy", record.author));
        Ok((record, labels))
    }

    fn describe(&self, record: &Record, file: &FileChange) -> Result<ChangedFile> {
        let (before, after) = (self.content(file.before)?, self.content(file.after)?);
        let (before, after) = (before.as_ref(), after.as_ref());
        let now = self.read(&record.users_folder(), &file.path).map(|(_, content)| content);
        let expected = file.compose(before, after, |hunk| record.is_in_place(hunk));
        // A copy started from unsaved typing too, so the saved file may always have differed.
        let changed_since =
            record.copy.is_none() && !now.as_ref().is_ok_and(|now| *now == expected);
        let moves = match (after, now.ok().flatten()) {
            (Some(after), Some(now)) if after.bytes != now.bytes => {
                line_changes(&after.bytes, &now.bytes)
            }
            _ => Vec::new(),
        };

        let sides = Sides::new(before, after);
        let hunks: Vec<_> = file.hunks.iter().map(|hunk| sides.describe(hunk, &moves)).collect();
        let added = hunks.iter().map(|hunk| hunk.new_lines).sum();
        let removed = hunks.iter().map(|hunk| hunk.old_lines).sum();
        let mut description = match (added, removed) {
            (0, 0) => hunks[0].label.clone(),
            _ => format!("+{added} −{removed}"),
        };
        if let Some(doubt) = file.credit.doubt() {
            _ = write!(description, " · author unknown: {doubt}");
        }
        if changed_since {
            description.push_str(" · changed since");
        }
        let action = match (before, after) {
            (None, _) => FileAction::Create,
            (_, None) => FileAction::Delete,
            _ => FileAction::Modify,
        };
        let (path, author_unknown) = (file.path.to_string(), file.credit.doubt().is_some());
        Ok(ChangedFile {
            path,
            action,
            hunks,
            added,
            removed,
            description,
            changed_since,
            author_unknown,
        })
    }

    /// Marks hunks as reviewed.
    pub fn keep(&self, selection: &ChangeSelection) -> Result<()> {
        self.recovered(&selection.run)?;
        let _turn = self.take_turn()?;
        let mut record = self.ended(&selection.run)?;
        for at in record.select(selection)? {
            let unreviewed = record.files[at]
                .hunks
                .iter_mut()
                .filter(|hunk| hunk.state == HunkState::Unreviewed);
            unreviewed
                .filter(|hunk| hunk.is_in(selection))
                .for_each(|hunk| hunk.state = HunkState::Kept);
        }
        self.save(&record)
    }

    /// `run`, and if it is an undo or an adoption, the runs whose hunks follow its own.
    pub fn lineage(&self, run: &str) -> Vec<String> {
        let origin = |run: &String| {
            Some(self.load(run).ok()?.files.into_iter().find_map(|file| file.origin)?.run)
        };
        std::iter::successors(Some(run.to_owned()), origin).collect()
    }
}
