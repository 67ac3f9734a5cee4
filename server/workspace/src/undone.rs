//! Tells an agent which of its changes have been undone, or redone, since it was last told.

use std::fmt::Write;

use agentabi_ir::api::HunkState;
use agentabi_ir::text::fence;

use crate::error::Result;
use crate::hunk::Hunk;
use crate::record::{FileChange, Record};
use crate::sides::Sides;
use crate::store::{Store, decoded};

/// Past this, the note names files without quoting their hunks.
const QUOTED_BYTES: usize = 16 << 10;
/// Past this, it names no more files.
const NOTE_BYTES: usize = 32 << 10;

const PREFACE: &str = "The user has undone or redone some of your earlier changes. Read these files \
                       again before you edit them, and do not repeat a reverted change unasked.\n";

pub struct Undone {
    /// For the agent.
    pub note: String,
    records: Vec<Record>,
}

impl Hunk {
    pub(crate) fn is_news(&self) -> bool {
        self.is_told != (self.state == HunkState::Undone)
    }
}

impl Store {
    /// The same news is returned until [`Self::mark_told`] is called with it.
    pub fn undone_in(&self, conversation: &str) -> Result<Option<Undone>> {
        let query = "SELECT record FROM runs WHERE untold = ?1 ORDER BY started";
        let records: Vec<Record> = self.rows(query, [conversation], |row| decoded(row, 0))?;
        if records.is_empty() {
            return Ok(None);
        }
        let _pin = self.pin()?;
        let mut note = PREFACE.to_owned();
        let files = records.iter().flat_map(|record| &record.files);
        let mut files = files.filter(|file| file.hunks.iter().any(Hunk::is_news));
        while note.len() < NOTE_BYTES
            && let Some(file) = files.next()
        {
            self.add_news(file, &mut note)?;
        }
        if let left @ 1.. = files.count() {
            _ = writeln!(note, "More files that are not listed here: {left}");
        }
        Ok(Some(Undone { note, records }))
    }

    fn add_news(&self, file: &FileChange, note: &mut String) -> Result<()> {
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
            if note.len() + diff.len() <= QUOTED_BYTES {
                _ = writeln!(note, "{}", fence("diff", &diff));
            }
        }
        Ok(())
    }

    /// The note has reached the agent. What was undone after it was written is still news.
    pub fn mark_told(&self, undone: &Undone) -> Result<()> {
        let _turn = self.take_turn()?;
        for told in &undone.records {
            let mut record = self.load(&told.id)?;
            let hunks = record.files.iter_mut().flat_map(|file| &mut file.hunks);
            for (hunk, told) in hunks.zip(told.files.iter().flat_map(|file| &file.hunks)) {
                hunk.is_told = told.state == HunkState::Undone;
            }
            self.save(&record)?;
        }
        Ok(())
    }
}
