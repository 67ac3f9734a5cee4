//! Makes open buffers follow their files, keeping what the user has typed.

use super::{Documents, as_shown, conflicts::Conflicts, plain};
use crate::Editor;
use agentabi_ir::api::{LineEdit, SyncBufferParams};
use agentabi_workspace::merge::{line_changes, merge};
use std::{sync::Arc, time::Duration};

/// A file must rest this long, so that one caught half written is not merged.
const REST: Duration = Duration::from_millis(15);
/// The user may type faster than the editor answers.
const ATTEMPTS: usize = 8;

struct Sync {
    params: SyncBufferParams,
    taken_in: Arc<[u8]>,
    conflicts: Option<Conflicts>,
}

impl Documents {
    pub(crate) async fn follow_files(&self, editor: &dyn Editor) {
        let _one_at_a_time = self.following.lock().await;
        for _ in 0..ATTEMPTS {
            if self.behind().is_empty() {
                return;
            }
            tokio::time::sleep(REST).await;
            for (uri, _) in self.behind().into_iter().filter(|(_, is_at_rest)| *is_at_rest) {
                self.follow_file(uri, editor).await;
            }
        }
    }

    /// Each buffer whose file is ahead of it, and whether that was so at the last look too.
    fn behind(&self) -> Vec<(String, bool)> {
        let mut open = self.open.lock();
        let behind = open.iter_mut().filter_map(|(uri, document)| {
            let disk = document.disk.as_mut()?;
            let has_changed = disk.refresh();
            disk.is_ahead().then(|| (uri.clone(), !has_changed))
        });
        behind.collect()
    }

    async fn follow_file(&self, uri: String, editor: &dyn Editor) -> Option<()> {
        let (version, text, base, latest) = {
            let open = self.open.lock();
            let document = open.get(&uri)?;
            let disk = document.disk.as_ref()?;
            (
                document.version,
                document.text.clone(),
                Arc::clone(&disk.base),
                Arc::clone(&disk.latest),
            )
        };
        let line_count = text.len_lines() as u32;
        let (target, merged_base, unmergeable) =
            (uri.clone(), Arc::clone(&base), Arc::clone(&latest));
        let sync =
            crate::blocking(move || plan(target, version, &plain(&text), &merged_base, latest))
                .await;
        let (taken_in, conflicts) = match sync {
            Some(sync) if editor.sync_buffer(sync.params.clone(), line_count).await => {
                (sync.taken_in, sync.conflicts)
            }
            Some(_) => return None,
            // Only the editor knows how it decodes this file, so it is left to reload it.
            None => (unmergeable, None),
        };
        let has_conflicts = {
            let mut open = self.open.lock();
            let document = open.get_mut(&uri)?;
            document.disk.as_mut()?.taken_in(&base, taken_in);
            document.conflicts = Conflicts::joined(document.conflicts.take(), conflicts);
            document.conflicts.is_some()
        };
        if has_conflicts {
            editor.show_conflicts(uri.clone(), self.conflict_ranges(&uri)).await;
        }
        Some(())
    }
}

fn plan(uri: String, version: i32, buffer: &str, base: &[u8], latest: Arc<[u8]>) -> Option<Sync> {
    // With one more break, the last line is a line like any other, even when it is empty.
    let [base, ours, theirs] =
        [as_shown(base)?, buffer.to_owned(), as_shown(&latest)?].map(|text| text + "\n");
    let is_blank = base == "\n" && ours == "\n\n";
    let merged =
        merge(base.as_bytes(), if is_blank { &base } else { &ours }.as_bytes(), theirs.as_bytes());
    let text = String::from_utf8(merged.text).ok()?;
    let lines: Vec<_> = text.split('\n').collect();
    let edits =
        line_changes(ours.as_bytes(), text.as_bytes()).into_iter().map(|(old, new)| LineEdit {
            start: old.start as u32,
            end: old.end as u32,
            lines: lines[new].iter().map(|&line| line.to_owned()).collect(),
        });
    let params =
        SyncBufferParams { uri, version, edits: edits.collect(), modified: text != theirs };
    Some(Sync { params, taken_in: latest, conflicts: Conflicts::new(text, merged.conflicts) })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The buffer after following, whether it is modified, and whether there is a conflict.
    fn follow(base: &[u8], buffer: &str, disk: &[u8]) -> (String, bool, bool) {
        let sync = plan(String::new(), 0, buffer, base, disk.into()).unwrap();
        let mut lines: Vec<_> = buffer.split('\n').map(str::to_owned).collect();
        for edit in sync.params.edits.into_iter().rev() {
            lines.splice(edit.start as usize..edit.end as usize, edit.lines);
        }
        (lines.join("\n"), sync.params.modified, sync.conflicts.is_some())
    }

    #[test]
    fn typing_and_the_agents_edit_are_both_kept() {
        assert_eq!(
            follow(b"a\nb\nc\n", "A\nb\nc\n", b"a\nb\nC\nd"),
            ("A\nb\nC\nd".into(), true, false)
        );
    }

    #[test]
    fn typing_wins_a_conflict() {
        assert_eq!(follow(b"a\nb\n", "mine\nb\n", b"theirs\nB\n").0.lines().next(), Some("mine"));
        assert_eq!(follow(b"a\n", "mine\n", b"theirs\n"), ("mine\n".into(), true, true));
    }

    #[test]
    fn a_byte_order_mark_and_crlf_are_no_change() {
        let (base, disk) = ("\u{feff}é\r\nb", "\u{feff}é\r\nB");
        assert_eq!(follow(base.as_bytes(), "é\nb", disk.as_bytes()), ("é\nB".into(), false, false));
    }

    #[test]
    fn an_empty_buffer_takes_a_new_file_whole() {
        assert_eq!(follow(b"", "\n", b"new\n"), ("new\n".into(), false, false));
    }
}
