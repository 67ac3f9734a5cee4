//! The one driver that owns the pipes, the processes and the clock for every protocol.

mod agent;
mod claim;
mod cli;
mod connection;
mod crash;
mod exchange;
pub(crate) mod failure;
mod installed;
mod pool;
mod protocol;
mod turn;
mod version;

pub(crate) use agent::{Agent, Launch, Mode};
pub(crate) use cli::Cli;
#[cfg(test)]
pub(crate) use exchange::Exchange;
pub(crate) use installed::Installed;
pub(crate) use pool::Pool;
pub(crate) use protocol::{Output, Protocol};
