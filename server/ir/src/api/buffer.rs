//! Open buffers follow what agents, undo and adoption write to their files.
//!
//! Where typing and the agent touch the same lines, the typing stays; the conflict is a standard
//! diagnostic, with a code action that takes the agent's version.

crate::wire! {
    /// The client edits the buffer in place, keeping cursor and undo history, and makes the editor
    /// accept the file now on disk as the buffer's base, so that a later save asks nothing.
    /// It never saves.
    pub struct SyncBufferParams {
        pub uri: String,
        /// If the buffer is no longer at this version, change nothing: the server will ask again.
        pub version: i32,
        /// From the buffer as it is to the merged text. In order, and not overlapping.
        pub edits: Vec<LineEdit>,
        /// The merged text holds typing that is not on disk. If not, the buffer ends up unmodified.
        pub modified: bool,
    }

    /// Replaces the lines from `start` up to `end`, counted from 0, in the buffer before any edit.
    /// Lines are what lies between line breaks, so text that ends in one has a last, empty line.
    pub struct LineEdit {
        pub start: u32,
        pub end: u32,
        pub lines: Vec<String>,
    }

    pub struct SyncBufferResult {
        pub applied: bool,
    }
}
