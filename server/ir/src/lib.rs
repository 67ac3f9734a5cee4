//! The public contract: the events, tasks and results that every agent is translated to, the
//! settings, and in [`api`] the requests that editors send.
//!
//! Invariant: no I/O. Absent values are omitted on the wire, never null.

pub mod api;
mod capabilities;
mod event;
mod failure;
mod fold;
mod result;
mod settings;
mod task;
pub mod text;

pub use capabilities::*;
pub use event::*;
pub use failure::*;
pub use fold::Fold;
pub use result::*;
pub use settings::*;
pub use task::*;

/// Limits that are part of the contract.
pub mod limits {
    /// One line of an agent's output. A longer one is dropped with a notice.
    pub const LINE_BYTES: usize = 64 << 20;
    /// A prompt with its context.
    pub const PROMPT_BYTES: usize = 32 << 20;
    /// One tool result as sent to the editor.
    pub const TOOL_RESULT_BYTES: usize = 256 << 10;
    /// Runs at once.
    pub const RUNS: usize = 64;
}

/// Declares types that cross the wire: serializable, described by the schema, and never null.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[serde_with::skip_serializing_none]
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $item
    )*};
}
pub(crate) use wire;

pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}
