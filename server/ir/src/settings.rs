//! One shape for the config file and for what an editor lays over it.

use crate::{Level, ProviderKind};
use std::{collections::BTreeMap, path::PathBuf};

crate::wire! {
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct Settings {
        /// If absent: the first agent that is installed.
        pub default_agent: Option<String>,
        /// Folders, with all below them, whose hooks, plugins and MCP servers agents may run.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub trusted: Vec<PathBuf>,
        /// Folders that the editor itself trusts. Set by the editor, not by the user.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub editor_trusted: Vec<PathBuf>,
        /// Overrides of built-in agents, and agents of the user's own.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        pub agents: BTreeMap<String, AgentSettings>,
        /// Code actions of the user's own.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub actions: Vec<ActionSettings>,
    }

    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct AgentSettings {
        /// The program and any leading arguments.
        pub command: Option<Vec<String>>,
        /// Added to the server's environment.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        pub env: BTreeMap<String, String>,
        pub prefer: Option<ProviderKind>,
        pub model: Option<String>,
        /// How an agent of the user's own is driven.
        pub protocol: Option<AgentProtocol>,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum AgentProtocol {
        /// The Agent Client Protocol.
        Acp,
        /// The task as one JSON line in; events out, ending with `session_end`.
        Ir,
    }

    #[serde(deny_unknown_fields)]
    pub struct ActionSettings {
        pub title: String,
        /// Sent with the selection.
        pub prompt: String,
        pub agent: Option<String>,
        /// If absent: `plan`, which changes nothing.
        pub level: Option<Level>,
    }
}

impl Settings {
    /// These settings with `overlay` laid over them: its values win and its lists are added.
    pub fn overlaid(mut self, overlay: Self) -> Self {
        self.default_agent = overlay.default_agent.or(self.default_agent);
        self.trusted.extend(overlay.trusted);
        self.editor_trusted.extend(overlay.editor_trusted);
        self.actions.extend(overlay.actions);
        for (id, over) in overlay.agents {
            let agent = self.agents.entry(id).or_default();
            agent.command = over.command.or(agent.command.take());
            agent.env.extend(over.env);
            agent.prefer = over.prefer.or(agent.prefer);
            agent.model = over.model.or(agent.model.take());
            agent.protocol = over.protocol.or(agent.protocol);
        }
        self
    }
}
