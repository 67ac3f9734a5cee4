//! Reviewing and undoing what a run changed. Paths are relative to the working directory.

use crate::{FileAction, is_false};

crate::wire! {
    #[derive(Default)]
    pub struct ChangesParams {
        pub run: String,
        /// Another result of the same round, to compare with in place of the start.
        pub against: Option<String>,
    }

    #[derive(Default)]
    pub struct ChangesResult {
        pub files: Vec<ChangedFile>,
        /// The user's own folder, which the paths are relative to.
        pub working_dir: String,
        /// As in "2 files changed (+10 −3)".
        pub summary: String,
        /// What could not be tracked, and why.
        pub uncovered: Vec<String>,
        /// The changes are in a round's private copy: offer `agentabi/adopt`, not `agentabi/undo`.
        #[serde(default, skip_serializing_if = "is_false")]
        pub in_copy: bool,
    }

    pub struct ChangedFile {
        pub path: String,
        pub action: FileAction,
        /// A change that is not text, such as a binary file or a mode, is one hunk with no lines.
        pub hunks: Vec<Hunk>,
        pub added: u32,
        pub removed: u32,
        /// As in "+3 −1 · changed since", or that the author is unknown.
        pub description: String,
        /// The file has been changed again since the run.
        #[serde(default, skip_serializing_if = "is_false")]
        pub changed_since: bool,
        /// Another run was going in the same folder, and either may have made this change.
        #[serde(default, skip_serializing_if = "is_false")]
        pub author_unknown: bool,
    }

    pub struct Hunk {
        /// Never changes, and is unique in its run.
        pub id: String,
        /// From 1, in the `before` side of `agentabi/diff`.
        pub old_start: u32,
        pub old_lines: u32,
        /// From 1, in the `after` side.
        pub new_start: u32,
        pub new_lines: u32,
        /// From 1: where the hunk is in the file now.
        pub line: u32,
        /// One line.
        pub label: String,
        /// The removed and added lines, each after its `-` or `+`.
        pub diff: String,
        pub state: HunkState,
    }

    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum HunkState {
        #[default]
        Unreviewed,
        Kept,
        Undone,
        Adopted,
    }

    pub struct DiffParams {
        pub run: String,
        pub path: String,
        pub against: Option<String>,
    }

    pub struct DiffResult {
        pub before: Side,
        pub after: Side,
    }

    /// One side of a diff view. It is not the real file, so it is shown read-only.
    pub struct Side {
        /// As in "a.rs (before Codex)".
        pub label: String,
        pub text: String,
    }

    /// A whole run, one of its files, or one hunk.
    #[derive(Default)]
    pub struct ChangeSelection {
        pub run: String,
        pub path: Option<String>,
        pub hunk: Option<String>,
    }

    pub struct UndoResult {
        pub reverted: Vec<String>,
        #[serde(flatten)]
        pub merge: MergeReport,
    }

    /// What an undo or an adoption could not do, and how to reverse what it did.
    #[derive(Default)]
    pub struct MergeReport {
        /// A new run: undoing it reverses this.
        pub run: String,
        /// Files that were left unchanged, as they have been edited on the same lines.
        pub conflicts: Vec<String>,
        /// Both sides of each conflict: `before` is the file now, `after` what it would have become.
        pub conflict_sides: Vec<DiffResult>,
        /// Files that could not be written, each with the reason.
        pub failed: Vec<String>,
        /// One message for the user.
        pub summary: String,
    }
}
