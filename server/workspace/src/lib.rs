//! Checkpoints, diffs, merges, undo and private copies of a folder.

pub mod merge;

pub use merge::{Conflict, Merged, line_changes, merge};
