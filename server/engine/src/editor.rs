//! What the engine needs of whoever is in front of it.

use agentabi_ir::api::{ClientFeatures, Range, SyncBufferParams};
use futures::future::BoxFuture;

pub trait Editor: Send + Sync {
    /// Present for a client of ours, which can be asked one-time questions.
    fn features(&self) -> Option<ClientFeatures>;

    /// The index of the choice that the user picks, if any.
    fn choose(&self, question: String, choices: Vec<String>) -> BoxFuture<'_, Option<usize>>;

    fn can_sync_buffers(&self) -> bool;

    /// Whether the buffer, which has `line_count` lines, was still at that version and took the edits.
    fn sync_buffer(&self, params: SyncBufferParams, line_count: u32) -> BoxFuture<'_, bool>;

    /// Replaces the places in a buffer that are flagged as conflicts.
    fn show_conflicts(&self, uri: String, ranges: Vec<Range>) -> BoxFuture<'_, ()>;
}
