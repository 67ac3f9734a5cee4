//! Places where the user's typing was kept over an agent's edit, until the user picks a side.

use super::{Documents, plain, positions::line_range};
use agentabi_ir::api::Range;
use agentabi_workspace::merge::{Conflict, line_changes};

type Lines = std::ops::Range<usize>;

/// Held against the merged text, so that they are found again whatever is typed afterwards.
pub(super) struct Conflicts {
    merged: String,
    places: Vec<Place>,
}

struct Place {
    lines: Lines,
    theirs: String,
}

/// The edit that takes the agent's side of one conflict.
pub struct ConflictFix {
    pub range: Range,
    pub text: String,
}

impl Conflicts {
    pub fn new(merged: String, conflicts: Vec<Conflict>) -> Option<Self> {
        let place = |conflict: Conflict| Place {
            lines: conflict.lines,
            theirs: String::from_utf8_lossy(&conflict.theirs).into_owned(),
        };
        (!conflicts.is_empty())
            .then(|| Self { merged, places: conflicts.into_iter().map(place).collect() })
    }

    /// The newer conflicts, and those of the older that they do not replace.
    pub fn joined(older: Option<Self>, newer: Option<Self>) -> Option<Self> {
        let (older, mut newer) = match (older, newer) {
            (Some(older), Some(newer)) => (older, newer),
            (older, newer) => return older.or(newer),
        };
        for (lines, place) in older.lines_in(&newer.merged).into_iter().zip(older.places) {
            if !newer.places.iter().any(|new| touch(&new.lines, &lines)) {
                newer.places.push(Place { lines, ..place });
            }
        }
        Some(newer)
    }

    /// Where each place is in `text`, grown to take in the edits that overlap it.
    fn lines_in(&self, text: &str) -> Vec<Lines> {
        let changes = line_changes(self.merged.as_bytes(), text.as_bytes());
        let moved = |lines: &Lines| {
            let (mut start, mut end) = (lines.start, lines.end);
            for (old, new) in &changes {
                if old.end <= lines.start && old != lines {
                    start = new.end + (lines.start - old.end);
                    end = start + lines.len();
                } else if old.start < lines.end || old == lines {
                    start = start.min(new.start);
                    end = new.end + lines.end.saturating_sub(old.end);
                }
            }
            start..end
        };
        self.places.iter().map(|place| moved(&place.lines)).collect()
    }
}

fn touch(a: &Lines, b: &Lines) -> bool {
    a.start < b.end.max(b.start + 1) && b.start < a.end.max(a.start + 1)
}

impl Documents {
    /// Drops the conflicts that are settled, or that `dismissed` touches, and returns the rest.
    fn unsettled(&self, uri: &str, dismissed: Option<Lines>) -> Option<Vec<(Lines, ConflictFix)>> {
        let mut open = self.open.lock();
        let document = open.get_mut(uri)?;
        let mut conflicts = document.conflicts.take()?;
        let text = plain(&document.text) + "\n";
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let (mut found, mut fixes) = (conflicts.lines_in(&text).into_iter(), Vec::new());
        conflicts.places.retain(|place| {
            let now = found.next().unwrap_or_default();
            let is_settled =
                lines.get(now.clone()).is_none_or(|lines| lines.concat() == place.theirs);
            if is_settled || dismissed.as_ref().is_some_and(|dismissed| touch(dismissed, &now)) {
                return false;
            }
            // The last line's break is only ours, for comparing.
            let theirs = place.theirs.strip_suffix('\n').filter(|_| now.end == lines.len());
            let text = theirs.unwrap_or(&place.theirs).to_owned();
            fixes.push((now.clone(), ConflictFix { range: line_range(&now), text }));
            true
        });
        document.conflicts = Some(conflicts).filter(|conflicts| !conflicts.places.is_empty());
        Some(fixes)
    }

    pub fn conflict_ranges(&self, uri: &str) -> Vec<Range> {
        let whole_lines = |(lines, _): (Lines, _)| {
            let mut range =
                line_range(&(lines.start..lines.end.saturating_sub(1).max(lines.start)));
            range.end.character = i32::MAX.unsigned_abs();
            range
        };
        self.unsettled(uri, None).into_iter().flatten().map(whole_lines).collect()
    }

    pub fn conflicts_at(&self, uri: &str, range: Range) -> Vec<ConflictFix> {
        let wanted = range.start.line as usize..range.end.line as usize + 1;
        let conflicts = self.unsettled(uri, None).into_iter().flatten();
        conflicts.filter(|(lines, _)| touch(lines, &wanted)).map(|(_, fix)| fix).collect()
    }

    /// Keeps the user's side of the conflict at `line`.
    pub fn dismiss_conflict(&self, uri: &str, line: u32) {
        self.unsettled(uri, Some(line as usize..line as usize + 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conflict_follows_later_typing_until_it_is_settled() {
        let documents = Documents::default();
        documents.open("untitled:1".into(), 0, "a\nmine\nc\n");
        let conflict = Conflict { lines: 1..2, theirs: b"theirs\n".to_vec() };
        documents.open.lock().get_mut("untitled:1").unwrap().conflicts =
            Conflicts::new("a\nmine\nc\n\n".into(), vec![conflict]);

        documents.change("untitled:1", 1, [(None, "new\na\nmine, and more\nc\n".to_owned())]);
        let fix = documents.conflicts_at("untitled:1", line_range(&(2..2))).remove(0);
        assert_eq!((fix.range, fix.text.as_str()), (line_range(&(2..3)), "theirs\n"));

        documents.change("untitled:1", 2, [(Some(fix.range), fix.text)]);
        assert_eq!(documents.conflict_ranges("untitled:1"), []);
    }
}
