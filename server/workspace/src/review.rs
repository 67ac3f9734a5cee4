//! Shows a run's changes: to the user by file and hunk, and to the agent once they are undone.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::Range;
use std::path::{Component, Path};

use agentabi_ir::FileAction;
use agentabi_ir::api::{
    self, ChangeSelection, ChangedFile, ChangesResult, DiffResult, HunkState, Side,
};
use agentabi_ir::text::{count, fence, one_line};
use bstr::ByteSlice;

use crate::content::{Content, Kind};
use crate::disk::{self, Name};
use crate::error::{Error, Result};
use crate::hunk::{Hunk, Part, text_lines};
use crate::merge::line_changes;
use crate::record::{Credit, FileChange, Record};
use crate::store::Store;

/// The most of one hunk that is listed. The diff of its file has all of it.
const HUNK_BYTES: usize = 64 << 10;
/// The most that the note to an agent quotes.
const NOTE_BYTES: usize = 16 << 10;

/// A run's changes in numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub paths: Vec<String>,
    pub added: usize,
    pub removed: usize,
    /// Hunks that have not been kept, undone or adopted.
    pub unreviewed: usize,
    pub unadopted: usize,
    /// What could not be tracked.
    pub uncovered: Vec<String>,
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.paths.len() {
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
            paths: self.listed_files().map(|file| file.path.to_string()).collect(),
            added: hunks().map(|hunk| hunk.new.len()).sum(),
            removed: hunks().map(|hunk| hunk.old.len()).sum(),
            unreviewed: hunks().filter(|hunk| hunk.state == HunkState::Unreviewed).count(),
            unadopted: hunks().filter(|hunk| hunk.state != HunkState::Adopted).count(),
            uncovered: self.uncovered.clone(),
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

    /// The runs that changed files in `folder` or in a folder above it, newest first.
    pub fn runs_in(&self, folder: &Path) -> Result<Vec<String>> {
        self.recover()?;
        let folder = disk::resolve(folder);
        let query = "SELECT id, folder FROM runs WHERE ended NOT NULL AND round IS NULL ORDER BY ended DESC";
        let runs = self.rows(query, [], |row| {
            let holds = folder.starts_with(disk::path_of(crate::store::blob(row, 1)?));
            Ok(holds.then(|| row.get(0)).transpose()?)
        })?;
        Ok(runs.into_iter().flatten().collect())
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
        let changed_since = !now.as_ref().is_ok_and(|now| *now == expected);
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

    /// Tells an agent which changes of its `runs` have been undone, or redone, since it was last
    /// told. [`Self::mark_told`] records that the note reached it.
    pub fn undone_note(&self, runs: &[String]) -> Result<Option<String>> {
        let _pin = self.pin()?;
        let mut note = String::new();
        for record in self.with_news(runs)? {
            for file in record.files.iter().filter(|file| file.hunks.iter().any(Hunk::is_news)) {
                let (before, after) = (self.content(file.before)?, self.content(file.after)?);
                let sides = Sides::new(before.as_ref(), after.as_ref());
                for (verb, is_told) in [("Reverted", false), ("Restored after all", true)] {
                    let hunks: Vec<_> = file
                        .hunks
                        .iter()
                        .filter(|hunk| hunk.is_news() && hunk.is_told == is_told)
                        .collect();
                    let extent = match hunks.len() {
                        0 => continue,
                        all if all == file.hunks.len() => "your whole change to",
                        _ => "part of your change to",
                    };
                    _ = writeln!(note, "{verb}: {extent} {:?}", file.path);
                    let diff: String = hunks.iter().map(|hunk| sides.unified(hunk)).collect();
                    if note.len() + diff.len() <= NOTE_BYTES {
                        _ = writeln!(note, "{}", fence("diff", &diff));
                    }
                }
            }
        }
        let preface = "The user has undone or redone some of your earlier changes. Read these files again \
                       before you edit them, and do not redo a reverted change unless you are asked to.";
        Ok((!note.is_empty()).then(|| format!("{preface}\n{note}")))
    }

    pub fn mark_told(&self, runs: &[String]) -> Result<()> {
        let _turn = self.take_turn()?;
        for mut record in self.with_news(runs)? {
            for hunk in record.files.iter_mut().flat_map(|file| &mut file.hunks) {
                hunk.is_told = hunk.state == HunkState::Undone;
            }
            self.save(&record)?;
        }
        Ok(())
    }

    fn with_news(&self, runs: &[String]) -> Result<Vec<Record>> {
        let has_news =
            |record: &Record| record.files.iter().flat_map(|file| &file.hunks).any(Hunk::is_news);
        let records = runs.iter().map(|run| self.load(run));
        records
            .filter(|found| {
                found.as_ref().map_or_else(|error| !matches!(error, Error::UnknownRun(_)), has_news)
            })
            .collect()
    }
}

impl Hunk {
    fn is_news(&self) -> bool {
        self.is_told != (self.state == HunkState::Undone)
    }
}

pub(crate) fn side(path: &Name, label: &str, content: Option<&Content>) -> Side {
    let text = match content {
        None => String::new(),
        Some(content) if content.is_text() => shown(&content.bytes),
        Some(content) => format!("{}\n", summarise(content)),
    };
    Side { label: one_line(&format!("{path} ({label})"), usize::MAX), text }
}

fn shown(text: &[u8]) -> String {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).to_str_lossy().into_owned()
}

fn summarise(content: &Content) -> String {
    match content.kind {
        Kind::Link => format!("link to {}", content.bytes.as_bstr()),
        Kind::File { .. } if content.is_text() => "text file".to_owned(),
        Kind::File { .. } => format!("binary file of {}", count(content.bytes.len(), "byte")),
    }
}

/// A file before and after its change.
struct Sides<'a> {
    contents: [Option<&'a Content>; 2],
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
}

impl<'a> Sides<'a> {
    fn new(before: Option<&'a Content>, after: Option<&'a Content>) -> Self {
        Self { contents: [before, after], old: text_lines(before), new: text_lines(after) }
    }

    /// `moves` are the changes to the file since.
    fn describe(&self, hunk: &Hunk, moves: &[(Range<usize>, Range<usize>)]) -> api::Hunk {
        let Hunk { old, new, .. } = hunk;
        let above = moves.partition_point(|(from, _)| from.start <= new.start);
        let line = match above.checked_sub(1).map(|last| &moves[last]) {
            None => new.start,
            Some((from, to)) if new.start < from.end || from == new => to.start,
            Some((from, to)) => to.end + (new.start - from.end),
        };
        api::Hunk {
            id: hunk.id.clone(),
            old_start: old.start as u32 + 1,
            old_lines: old.len() as u32,
            new_start: new.start as u32 + 1,
            new_lines: new.len() as u32,
            line: line as u32 + 1,
            label: one_line(&self.label(hunk), 80),
            diff: self.diff(hunk),
            state: hunk.state,
        }
    }

    fn label(&self, hunk: &Hunk) -> String {
        let Hunk { old, new, .. } = hunk;
        match (hunk.part, self.contents) {
            (
                Part::Mode,
                [
                    Some(Content { kind: Kind::File { mode: old }, .. }),
                    Some(Content { kind: Kind::File { mode: new }, .. }),
                ],
            ) => {
                format!("mode {old:o} → {new:o}")
            }
            (Part::Whole, [None, Some(after)]) => format!("new {}", summarise(after)),
            (Part::Whole, [Some(before), None]) => format!("deleted {}", summarise(before)),
            (Part::Whole, [Some(before), Some(after)]) => {
                format!("{} → {}", summarise(before), summarise(after))
            }
            _ => {
                let mut lines = self.new[new.clone()].iter().chain(&self.old[old.clone()]);
                let first =
                    lines.find(|line| !line.trim_ascii().is_empty()).copied().unwrap_or_default();
                format!(
                    "+{} −{} {}",
                    new.len(),
                    old.len(),
                    shown(&first[..first.len().min(400)]).trim()
                )
            }
        }
    }

    fn diff(&self, hunk: &Hunk) -> String {
        let removed = self.old[hunk.old.clone()].iter().map(|line| ('-', line));
        let added = self.new[hunk.new.clone()].iter().map(|line| ('+', line));
        let mut diff = String::new();
        for (sign, line) in removed.chain(added) {
            if diff.len() + line.len() > HUNK_BYTES {
                diff.push_str("… (cut; the file's diff has the rest)\n");
                break;
            }
            _ = writeln!(diff, "{sign}{}", shown(line).trim_end_matches(['\r', '\n']));
        }
        diff
    }

    fn unified(&self, hunk: &Hunk) -> String {
        match self.diff(hunk) {
            diff if diff.is_empty() => format!("{}\n", self.label(hunk)),
            diff => format!("@@ line {} @@\n{diff}", hunk.new.start + 1),
        }
    }
}
