//! Checkpoints, diffs, merges, undo and private copies of a folder. Start with [`Store`].
//!
//! Invariants: the user's files are written only by [`Store::undo`] and [`Store::adopt`], which
//! store what they replace first; the user's repository is only read. Every call blocks. Nothing
//! here knows an agent.

mod apply;
mod cache;
mod content;
mod copy;
mod credit;
mod disk;
mod error;
mod git;
mod hunk;
mod lock;
pub mod merge;
mod object;
mod outcome;
mod prune;
mod record;
mod recording;
mod review;
mod rules;
mod scan;
mod sides;
mod store;
mod tree;
mod undone;

pub use apply::Unsaved;
pub use copy::{PrivateCopy, StoredRound};
pub use disk::resolve;
pub use error::{Error, Result};
pub use merge::{Conflict, Merged, line_changes, merge};
pub use recording::{Author, HEARTBEAT, Recording};
pub use review::Tally;
pub use store::{Limits, Store};
pub use undone::Undone;
