//! A run, from its request to its result.
//!
//! [`plan`] settles what is to be run, [`table`] when, and [`execute`] drives it. Everything that
//! happens passes through [`LiveRun::emit`], so the editor, the result and the history agree.

mod consent;
mod execute;
mod live;
mod plan;
mod relay;
mod requests;
mod table;

pub(crate) use consent::Consents;
pub(crate) use live::LiveRun;
pub use live::RunHandle;
pub(crate) use table::Runs;
