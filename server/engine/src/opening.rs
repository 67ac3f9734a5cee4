//! What is known of a run before its first event.

use agentabi_ir::{Level, Permissions, ProviderKind, RunResult, ThinkingLevel};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Stored with the run, so it holds no environment and no MCP config. A new field needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Opening {
    pub run: String,
    pub conversation: String,
    pub agent: String,
    pub agent_title: String,
    pub prompt: String,
    pub attachment_labels: Vec<String>,
    pub working_dir: PathBuf,
    /// The folder that `working_dir` is a private copy of.
    pub origin: Option<PathBuf>,
    pub round: Option<String>,
    /// Milliseconds since 1970.
    pub started: u64,
    pub divider: Option<String>,
    pub options: Carried,
}

/// The options that a conversation's next run keeps unless it is given others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Carried {
    pub model: Option<String>,
    pub thinking_level: Option<ThinkingLevel>,
    pub prefer: Option<ProviderKind>,
    pub permissions: Permissions,
    pub system_prompt: Option<String>,
    pub append_system_prompt: Option<String>,
    pub additional_dirs: Vec<PathBuf>,
    pub ephemeral: bool,
}

/// The agent's own session, as far as it takes to resume it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AgentSession {
    pub id: Option<String>,
    /// The model that the agent said it used.
    pub model: Option<String>,
    pub carry: Option<serde_json::Value>,
}

impl Opening {
    pub fn level(&self) -> Level {
        self.options.permissions.level.unwrap_or_default()
    }

    /// The user's own folder, also for a run in a private copy.
    pub fn folder(&self) -> &Path {
        self.origin.as_deref().unwrap_or(&self.working_dir)
    }

    /// The result before any event has been folded into it.
    pub fn blank_result(&self) -> RunResult {
        RunResult {
            run: self.run.clone(),
            conversation: self.conversation.clone(),
            agent: self.agent.clone(),
            provider: self.options.prefer.unwrap_or_default(),
            ..RunResult::default()
        }
    }
}

impl AgentSession {
    pub fn observe(&mut self, event: &agentabi_ir::Event) {
        use agentabi_ir::Event::{SessionEnd, SessionStart};
        match event {
            SessionStart(start) => {
                self.id = Some(start.session_id.clone()).filter(|id| !id.is_empty());
                self.model = start.model.clone().or(self.model.take());
            }
            SessionEnd(end) => {
                self.id = end.session_id.clone().or(self.id.take());
                self.carry = end.carry.clone().or(self.carry.take());
            }
            _ => {}
        }
    }
}
