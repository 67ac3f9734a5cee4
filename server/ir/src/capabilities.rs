//! What an agent and its providers can do.

use crate::{Level, ThinkingLevel};

crate::wire! {
    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum ProviderKind {
        /// One process per run, output only.
        #[default]
        Native,
        /// The two-way protocol of the agent's SDK.
        Sdk,
    }

    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Transport {
        #[default]
        Subprocess,
        Sdk,
    }

    #[derive(Default)]
    pub struct Capabilities {
        pub name: String,
        pub agent_type: String,
        pub transport: Transport,
        pub version: Option<String>,
        pub supports_streaming: bool,
        pub supports_mcp: bool,
        pub supports_session_resume: bool,
        pub supports_system_prompt: bool,
        pub supports_tool_filtering: bool,
        pub supports_file_diffs: bool,
        /// Can ask for approval.
        pub supports_permissions: bool,
        pub supports_multi_turn: bool,
        pub supports_thinking: bool,
        pub supports_structured_output: bool,
        pub supports_ephemeral: bool,
        pub supports_additional_dirs: bool,
        pub supports_file_attachments: bool,
        /// A prompt can join the running turn.
        pub supports_steering: bool,
    }

    #[derive(Default)]
    pub struct AgentReport {
        pub id: String,
        /// The name that people see, as in "Ask Claude".
        pub title: String,
        pub available: bool,
        pub path: Option<String>,
        pub version: Option<String>,
        /// What is wrong and how to fix it.
        pub problem: Option<String>,
        pub providers: Vec<ProviderReport>,
    }

    pub struct ProviderReport {
        pub kind: ProviderKind,
        pub capabilities: Capabilities,
    }

    /// Which account a run is billed to.
    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Payer {
        Subscription,
        ApiKey,
        #[default]
        Unknown,
    }

    #[derive(Default)]
    pub struct Account {
        /// Absent if it cannot be told without a model request.
        pub signed_in: Option<bool>,
        pub payer: Payer,
        pub sign_in_command: Option<String>,
        /// The environment variable whose key the agent would use in place of a subscription.
        pub overriding_key: Option<String>,
    }

    /// What an agent offers for its next run.
    #[derive(Default)]
    pub struct AgentOptions {
        pub models: Vec<Choice>,
        pub thinking_levels: Vec<ThinkingLevel>,
        pub levels: Vec<Level>,
        /// Slash commands; the `id` has no slash.
        pub commands: Vec<Choice>,
    }

    /// One entry of a picker.
    #[derive(Default)]
    pub struct Choice {
        pub id: String,
        pub label: String,
        pub description: Option<String>,
    }
}

impl Payer {
    pub fn label(self) -> &'static str {
        match self {
            Self::Subscription => "subscription",
            Self::ApiKey => "API key",
            Self::Unknown => "payer unknown",
        }
    }
}
