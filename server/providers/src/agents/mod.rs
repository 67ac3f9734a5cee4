//! An agent is a row, and a protocol is a module.

mod acp;
mod claude;
mod codex;
mod common;
mod droid;
mod gemini;
mod ir;
mod opencode;
mod pi;

use agentabi_ir::AgentProtocol;

use crate::driver::Agent;

/// In the order in which one is chosen as the default.
pub(crate) static BUILT_IN: &[&Agent] =
    &[&claude::AGENT, &codex::AGENT, &gemini::AGENT, &opencode::AGENT, &droid::AGENT, &pi::AGENT];

/// The row for an agent of the user's own.
pub(crate) fn of_protocol(protocol: AgentProtocol) -> &'static Agent {
    match protocol {
        AgentProtocol::Acp => &acp::AGENT,
        AgentProtocol::Ir => &ir::AGENT,
    }
}
