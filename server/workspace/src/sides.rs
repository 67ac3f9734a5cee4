//! Turns the two sides of a change into text for people and agents.

use std::fmt::Write;
use std::ops::Range;

use agentabi_ir::api::{self, Side};
use agentabi_ir::text::{count, one_line};
use bstr::ByteSlice;

use crate::content::{Content, Kind};
use crate::disk::Name;
use crate::hunk::{Hunk, Part, text_lines};

/// The most of one hunk that is listed. The diff of its file has all of it.
const HUNK_BYTES: usize = 64 << 10;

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
pub(crate) struct Sides<'a> {
    contents: [Option<&'a Content>; 2],
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
}

impl<'a> Sides<'a> {
    pub(crate) fn new(before: Option<&'a Content>, after: Option<&'a Content>) -> Self {
        Self { contents: [before, after], old: text_lines(before), new: text_lines(after) }
    }

    /// `moves` are the changes to the file since.
    pub(crate) fn describe(
        &self,
        hunk: &Hunk,
        moves: &[(Range<usize>, Range<usize>)],
    ) -> api::Hunk {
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

    pub(crate) fn unified(&self, hunk: &Hunk) -> String {
        match self.diff(hunk) {
            diff if diff.is_empty() => format!("{}\n", self.label(hunk)),
            diff => format!("@@ line {} @@\n{diff}", hunk.new.start + 1),
        }
    }
}
