//! Line diffs and three-way merges of byte strings. A line includes the `\n` that ends it.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Merged {
    /// Both sides' changes, with ours kept where they conflict.
    pub text: Vec<u8>,
    pub conflicts: Vec<Conflict>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// Our lines in the merged text, from 0. Empty where we deleted them.
    pub lines: Range<usize>,
    /// What they have in place of those lines.
    pub theirs: Vec<u8>,
}

/// The lines of `old` that were replaced, each with the lines of `new` that replace them, in order.
pub fn line_changes(old: &[u8], new: &[u8]) -> Vec<(Range<usize>, Range<usize>)> {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);
    let widen = |lines: Range<u32>| lines.start as usize..lines.end as usize;
    diff.hunks().map(|hunk| (widen(hunk.before), widen(hunk.after))).collect()
}

/// Applies the changes from `base` to `theirs` onto `ours`. Changes conflict when they differ and
/// replace the same line or insert at the same place; changes on adjacent lines do not.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Merged {
    if base == theirs || ours == theirs {
        return Merged { text: ours.to_vec(), conflicts: Vec::new() };
    }
    if base == ours {
        return Merged { text: theirs.to_vec(), conflicts: Vec::new() };
    }
    let merged = merge_lines(base, ours, theirs);
    if merged.conflicts.is_empty() || ![base, ours, theirs].into_iter().any(is_unterminated) {
        return merged;
    }
    merge_terminated(base, ours, theirs).unwrap_or(merged)
}

pub(crate) fn lines(text: &[u8]) -> Vec<&[u8]> {
    imara_diff::sources::byte_lines(text).collect()
}

fn is_unterminated(text: &[u8]) -> bool {
    text.last().is_some_and(|&byte| byte != b'\n')
}

/// Appending to a text with no final newline also changes its last line, by ending it. With a line
/// ending lent to all three texts, that no longer conflicts with an edit of that line.
fn merge_terminated(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Merged> {
    let texts = [base, ours, theirs];
    let is_crlf = texts.iter().any(|text| text.windows(2).any(|pair| pair == b"\r\n"));
    let ending: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };
    let [base, ours, theirs] = texts.map(|text| [text, ending].concat());
    let Merged { text, conflicts } = merge_lines(&base, &ours, &theirs);
    let text = text.strip_suffix(ending)?.to_vec();
    conflicts.is_empty().then_some(Merged { text, conflicts })
}

struct Change<'a> {
    is_ours: bool,
    /// The lines of the base that it replaces.
    replaced: Range<usize>,
    lines: &'a [&'a [u8]],
}

impl Change<'_> {
    /// The places that it claims, where `2n` is the gap before line `n` and `2n + 1` is the line.
    fn claim(&self) -> Range<usize> {
        let Range { start, end } = self.replaced;
        // Nothing can be inserted after a line that has no ending.
        let closes_text = self.lines.last().is_some_and(|line| is_unterminated(line));
        let is_insertion = start == end;
        2 * start + usize::from(!is_insertion)..2 * end + usize::from(is_insertion || closes_text)
    }
}

fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Merged {
    let [base_lines, our_lines, their_lines] = [base, ours, theirs].map(lines);
    let mut changes = Vec::new();
    for (is_ours, text, lines) in [(true, ours, &our_lines), (false, theirs, &their_lines)] {
        let side = line_changes(base, text).into_iter();
        changes.extend(side.map(|(replaced, new)| Change {
            is_ours,
            replaced,
            lines: &lines[new],
        }));
    }
    changes.sort_by_key(|change| change.claim().start);

    let (mut text, mut conflicts) = (Vec::new(), Vec::new());
    let (mut rest, mut copied) = (changes.as_slice(), 0);
    while !rest.is_empty() {
        let group;
        (group, rest) = rest.split_at(overlapping(rest));
        let start = group[0].replaced.start;
        let end = group.iter().map(|change| change.replaced.end).fold(start, usize::max);
        text.extend(&base_lines[copied..start]);
        copied = end;

        let [ours, theirs] = [true, false].map(|is_ours| {
            let side = group.iter().filter(|change| change.is_ours == is_ours);
            apply(&base_lines, start..end, side)
        });
        if group.len() > 1 && ours != theirs {
            let lines = text.len()..text.len() + ours.len();
            conflicts.push(Conflict { lines, theirs: theirs.concat() });
        }
        text.extend(if group.iter().any(|change| change.is_ours) { ours } else { theirs });
    }
    text.extend(&base_lines[copied..]);
    Merged { text: text.concat(), conflicts }
}

/// How many of the leading `changes` are joined by their claims.
fn overlapping(changes: &[Change]) -> usize {
    let mut end = changes[0].claim().end;
    let joined = changes.iter().map(Change::claim).take_while(|claim| {
        let overlaps = claim.start < end;
        end = end.max(claim.end);
        overlaps
    });
    joined.count()
}

fn apply<'a>(
    base: &[&'a [u8]],
    span: Range<usize>,
    changes: impl Iterator<Item = &'a Change<'a>>,
) -> Vec<&'a [u8]> {
    let (mut lines, mut copied) = (Vec::new(), span.start);
    for change in changes {
        lines.extend(&base[copied..change.replaced.start]);
        lines.extend(change.lines);
        copied = change.replaced.end;
    }
    lines.extend(&base[copied..span.end]);
    lines
}
