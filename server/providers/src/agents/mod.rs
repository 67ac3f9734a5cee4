//! An agent is a row, and a protocol is a module.

mod claude;
mod codex;
mod ir;

use agentabi_ir::AgentProtocol;

use crate::driver::Agent;

/// In the order in which one is chosen as the default.
pub(crate) static BUILT_IN: &[&Agent] = &[&claude::AGENT, &codex::AGENT];

/// The row for an agent of the user's own.
pub(crate) fn of_protocol(protocol: AgentProtocol) -> &'static Agent {
    match protocol {
        AgentProtocol::Acp => &Agent::UNKNOWN,
        AgentProtocol::Ir => &ir::AGENT,
    }
}
