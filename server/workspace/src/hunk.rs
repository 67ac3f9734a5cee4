//! Splits a file's change into hunks, and builds the file that has only some of them.

use std::ops::Range;

use agentabi_ir::api::HunkState;
use serde::{Deserialize, Serialize};

use crate::content::{Content, Kind};
use crate::disk::Name;
use crate::merge::{line_changes, lines};
use crate::record::{Credit, FileChange};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hunk {
    /// From its path, place and content, so that it holds across follow-ups in a copy.
    pub(crate) id: String,
    pub(crate) part: Part,
    pub(crate) old: Range<usize>,
    pub(crate) new: Range<usize>,
    pub(crate) state: HunkState,
    /// The agent has been told that it was undone.
    pub(crate) is_told: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Part {
    Lines,
    Mode,
    /// A creation, a deletion, or a change to a link or a binary file. It is the only hunk.
    Whole,
}

pub(crate) fn text_lines(content: Option<&Content>) -> Vec<&[u8]> {
    content.filter(|content| content.is_text()).map_or(Vec::new(), |content| lines(&content.bytes))
}

impl FileChange {
    pub(crate) fn new(path: Name, before: Option<&Content>, after: Option<&Content>) -> Self {
        let hunk = |part: Part, old: Range<usize>, new, content: &[&[u8]]| {
            let mut hasher = blake3::Hasher::new();
            hasher.update(&path).update(format!("\0{}:{old:?}\0", part as u8).as_bytes());
            content.iter().for_each(|bytes| _ = hasher.update(bytes));
            let id = hasher.finalize().to_hex()[..12].to_owned();
            Hunk { id, part, old, new, state: HunkState::Unreviewed, is_told: false }
        };
        let (old_lines, new_lines) = (text_lines(before), text_lines(after));
        let mut hunks = Vec::new();
        match (before, after) {
            (Some(before), Some(after)) if is_divisible(before, after) => {
                if before.kind != after.kind {
                    hunks.push(hunk(Part::Mode, 0..0, 0..0, &[]));
                }
                if before.bytes != after.bytes {
                    let changes = line_changes(&before.bytes, &after.bytes).into_iter();
                    hunks
                        .extend(changes.map(|(old, new)| {
                            hunk(Part::Lines, old, new.clone(), &new_lines[new])
                        }));
                }
            }
            _ => {
                let bytes = after.map_or(&[][..], |after| &after.bytes);
                hunks.push(hunk(Part::Whole, 0..old_lines.len(), 0..new_lines.len(), &[bytes]));
            }
        }
        let [before, after] = [before, after].map(|content| content.map(Content::version));
        Self { path, before, after, hunks, credit: Credit::Run, origin: None }
    }

    /// The file with only the hunks that are `included`.
    pub(crate) fn compose(
        &self,
        before: Option<&Content>,
        after: Option<&Content>,
        included: impl Fn(&Hunk) -> bool,
    ) -> Option<Content> {
        let hunks: Vec<&Hunk> = self.hunks.iter().filter(|hunk| included(hunk)).collect();
        if hunks.is_empty() {
            return before.cloned();
        }
        if hunks.len() == self.hunks.len() {
            return after.cloned();
        }
        let (before, after) = before.zip(after)?;
        let (old_lines, new_lines) = (lines(&before.bytes), lines(&after.bytes));
        let (mut composed, mut copied, mut kind) = (Vec::new(), 0, before.kind);
        for hunk in hunks {
            if hunk.part == Part::Mode {
                kind = after.kind;
                continue;
            }
            composed.extend_from_slice(&old_lines[copied..hunk.old.start]);
            composed.extend_from_slice(&new_lines[hunk.new.clone()]);
            copied = hunk.old.end;
        }
        composed.extend_from_slice(&old_lines[copied..]);
        Some(Content { bytes: composed.concat(), kind })
    }
}

fn is_divisible(before: &Content, after: &Content) -> bool {
    let are_files = before.kind != Kind::Link && after.kind != Kind::Link;
    are_files && (before.bytes == after.bytes || before.is_text() && after.is_text())
}
