use agentabi_workspace::{Conflict, line_changes, merge};
use proptest::collection::vec;
use proptest::prelude::*;

#[track_caller]
fn merges(base: &str, ours: &str, theirs: &str, expected: &str) {
    for (ours, theirs) in [(ours, theirs), (theirs, ours)] {
        let merged = merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes());
        assert_eq!(merged.conflicts, []);
        assert_eq!(String::from_utf8(merged.text).unwrap(), expected);
    }
}

#[test]
fn adjacent_changes_do_not_conflict() {
    merges("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n");
    merges("a\nb\n", "a\nx\nb\n", "a\nB\n", "a\nx\nB\n");
    merges("a\nb\n", "a\nx\nb\n", "b\n", "x\nb\n");
}

#[test]
fn the_same_change_is_made_once() {
    merges("a\nb\nc\n", "a\nx\nb\nC\n", "a\nx\nb\nc\n", "a\nx\nb\nC\n");
}

#[test]
fn a_missing_final_newline_is_kept_and_joins_no_lines() {
    merges("a", "A", "a\nb", "A\nb");
    merges("a\r\nb", "A\r\nb", "a", "A");
    merges("a\r\nb", "a\r\nB", "a\r\nb\r\nc", "a\r\nB\r\nc");
    merges("a\n", "a", "a\nb\n", "a\nb");
}

#[test]
fn a_conflict_keeps_ours_and_carries_theirs() {
    let merged = merge(b"a\nb\nc\n", b"a\nours\nc\n", b"top\na\ntheirs\nc\n");
    assert_eq!(merged.text, b"top\na\nours\nc\n");
    assert_eq!(merged.conflicts, [Conflict { lines: 2..3, theirs: b"theirs\n".to_vec() }]);
}

#[test]
fn insertions_conflict_at_one_place_or_inside_a_deletion() {
    assert_eq!(merge(b"a\n", b"a\nx\n", b"a\ny\n").conflicts.len(), 1);
    assert_eq!(merge(b"a\nb\n", b"a\nx\nb\n", b"").text, b"a\nx\nb\n");
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// Few distinct lines, so that diffs are ambiguous.
fn text() -> impl Strategy<Value = Vec<u8>> {
    vec(proptest::sample::select(&b"ab\n\n\r\xff"[..]), 0..40)
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn changes_rebuild_the_new_text(old in text(), new in text()) {
        let mut rebuilt = lines(&old);
        for (replaced, with) in line_changes(&old, &new).into_iter().rev() {
            rebuilt.splice(replaced, lines(&new)[with].iter().copied());
        }
        prop_assert_eq!(rebuilt.concat(), new);
    }

    #[test]
    fn taking_their_side_of_each_conflict_is_the_merge_seen_from_their_side(
        base in text(), ours in text(), theirs in text(),
    ) {
        let merged = merge(&base, &ours, &theirs);
        let mut taken = lines(&merged.text);
        for conflict in merged.conflicts.iter().rev() {
            taken.splice(conflict.lines.clone(), [conflict.theirs.as_slice()]);
        }
        prop_assert_eq!(taken.concat(), merge(&base, &theirs, &ours).text);
    }

    #[test]
    fn edits_of_different_lines_all_arrive(edits in vec((any::<bool>(), 0..4), 0..30)) {
        let [mut base, mut ours, mut theirs, mut both] = [const { String::new() }; 4];
        for (number, (is_ours, edit)) in edits.into_iter().enumerate() {
            let line = format!("line {number}\n");
            let edited = match edit {
                0 => String::new(),
                1 => format!("edited {number}\n"),
                2 => format!("edited {number}\nadded {number}\n"),
                _ => line.clone(),
            };
            base += &line;
            both += &edited;
            ours += if is_ours { &edited } else { &line };
            theirs += if is_ours { &line } else { &edited };
        }
        merges(&base, &ours, &theirs, &both);
    }
}
