//! What every run gets, whichever provider serves it.

mod ledger;
mod policy;
mod preview;
mod supervisor;
mod task;

#[cfg(test)]
pub(crate) use ledger::Ledger;
pub(crate) use ledger::add_usage;
pub(crate) use policy::PROTECTED;
pub(crate) use supervisor::{AUTOMATIC_DENIAL, Supervisor};
pub(crate) use task::complete;
