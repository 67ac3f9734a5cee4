//! Drives every coding-agent CLI through one interface.
//!
//! Start with [`Session`]. It takes a chain of [`Provider`]s from the [`Registry`], and `run` gives
//! whichever it uses the same guarantees and the same permission policy.
//!
//! Invariant: each module in `agents` is a state machine, and only `driver` touches a pipe, so a
//! recorded transcript always replays to the same events. Vendor types never leave this crate.

mod agents;
pub mod attachments;
pub mod config;
mod diff;
mod driver;
mod json;
mod provider;
mod registry;
mod run;
mod session;
mod support;
pub mod tools;
#[cfg(test)]
mod transcripts;
pub mod trust;

pub use agentabi_ir as ir;
pub use provider::{Control, Events, Inbox, Provider};
pub use registry::{AgentName, Registry};
pub use session::{Controls, Run, Session};
pub use support::{Feature, Support};
