//! What a run changed, as far as its tree and the history list show it.

use super::rows::Rows;
use agentabi_ir::{
    FileAction,
    api::{ChangesResult, HunkState, Location, Node, NodeKind},
    text::{count, one_line},
};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The review has every file; the tree lists this many.
const FILES_SHOWN: usize = 200;

/// Stored with the run, so that opening a conversation compares no files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ChangeDigest {
    pub summary: String,
    pub files: Vec<FileDigest>,
    pub files_left_out: usize,
    pub uncovered: Vec<String>,
    pub unreviewed_hunks: usize,
    pub undone_hunks: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileDigest {
    pub path: String,
    pub action: FileAction,
    pub description: String,
    pub line: Option<u32>,
}

impl From<&ChangesResult> for ChangeDigest {
    fn from(changes: &ChangesResult) -> Self {
        let hunks = |state| {
            changes
                .files
                .iter()
                .flat_map(|file| &file.hunks)
                .filter(|hunk| hunk.state == state)
                .count()
        };
        let files = changes.files.iter().take(FILES_SHOWN).map(|file| FileDigest {
            path: file.path.clone(),
            action: file.action,
            description: file.description.clone(),
            line: file.hunks.first().map(|hunk| hunk.line.max(1)),
        });
        Self {
            summary: changes.summary.clone(),
            files: files.collect(),
            files_left_out: changes.files.len().saturating_sub(FILES_SHOWN),
            uncovered: changes.uncovered.clone(),
            unreviewed_hunks: hunks(HunkState::Unreviewed),
            undone_hunks: hunks(HunkState::Undone),
        }
    }
}

impl ChangeDigest {
    pub(super) fn add_rows(&self, rows: &mut Rows, folder: &Path) {
        if self.files.is_empty() && self.uncovered.is_empty() {
            return;
        }
        let parent = Some("changes".to_owned());
        let (id, label) = ("changes".to_owned(), self.summary.clone());
        rows.put(Node { id, label, kind: NodeKind::Changes, expanded: true, ..Node::default() });
        for file in &self.files {
            let path = folder.join(&file.path).display().to_string();
            let exists = file.action != FileAction::Delete;
            rows.put(Node {
                id: format!("file:{}", file.path),
                parent: parent.clone(),
                kind: NodeKind::File,
                label: one_line(&file.path, 200),
                description: Some(file.description.clone()),
                location: exists.then_some(Location { path, line: file.line, column: None }),
                path: Some(file.path.clone()),
                ..Node::default()
            });
        }
        let more = (self.files_left_out > 0)
            .then(|| format!("The review lists {}.", count(self.files_left_out, "more file")));
        for (index, text) in more.iter().chain(&self.uncovered).enumerate() {
            let (id, label) = (format!("uncovered:{index}"), one_line(text, 200));
            let notice = Node { id, label, kind: NodeKind::Notice, ..Node::default() };
            rows.put(Node { parent: parent.clone(), ..notice })
                .text("Notice", "markdown")
                .clone_from(text);
        }
    }
}
