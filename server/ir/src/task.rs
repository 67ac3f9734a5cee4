//! What an agent is asked to do, and how its questions are answered.

use crate::{ProviderKind, is_false};
use serde_json::Value;
use std::{collections::BTreeMap, path::PathBuf};

crate::wire! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Task {
        pub prompt: String,
        pub agent: Option<String>,
        pub model: Option<String>,
        pub working_dir: Option<PathBuf>,
        /// Added to the agent's environment. Never stored or logged.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        pub env: BTreeMap<String, String>,
        /// The agent's own session, to be resumed.
        pub session_id: Option<String>,
        pub resume: Option<bool>,
        pub system_prompt: Option<String>,
        pub append_system_prompt: Option<String>,
        pub max_turns: Option<u32>,
        /// In seconds. There is no default.
        pub timeout: Option<f64>,
        pub thinking_level: Option<ThinkingLevel>,
        pub permissions: Permissions,
        /// `{"mcpServers": {…}}`, or the path of a file that holds it.
        pub mcp_config: Option<Value>,
        /// A JSON Schema that the answer must follow.
        pub output_schema: Option<Value>,
        /// Neither the agent nor the history keeps the run.
        #[serde(skip_serializing_if = "is_false")]
        pub ephemeral: bool,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub additional_dirs: Vec<PathBuf>,
        /// Text files and images to send with the prompt.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub files: Vec<PathBuf>,
        /// Options that only one agent knows.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        pub agent_extensions: BTreeMap<String, Value>,
        pub prefer: Option<ProviderKind>,
        /// The caller answers approvals and questions. Otherwise they are denied, with a notice.
        #[serde(skip_serializing_if = "is_false")]
        pub interactive: bool,
        /// What `context` and `files` hold, ready for the model.
        #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
        #[schemars(skip)]
        pub attachments: Vec<Attachment>,
        /// What earlier runs of the conversation allowed for all of it.
        #[serde(skip)]
        pub grants: Vec<String>,
        /// The `carry` of the session's last `session_end`.
        #[serde(skip)]
        pub carry: Option<Value>,
        /// The folder that `working_dir` is a private copy of, whose trust applies.
        #[serde(skip)]
        pub origin: Option<PathBuf>,
    }

    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Attachment {
        /// Already quoted by [`crate::text::quote`]; to be delivered literally.
        Text { label: String, text: String },
        /// `data` is base64.
        Image { label: String, mime: String, data: String },
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ThinkingLevel {
        Off,
        Low,
        Medium,
        High,
        Max,
    }

    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct Permissions {
        /// If absent: the conversation's level, else `default`.
        pub level: Option<Level>,
        /// Pre-approves and never restricts. Does not loosen `plan`.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub allowed_tools: Vec<String>,
        /// Wins over `allowed_tools`.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub disallowed_tools: Vec<String>,
        /// `false` lets `full_auto` leave the agent's sandbox; `true` requires one.
        pub sandbox: Option<bool>,
    }

    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum Level {
        /// Asks before any change.
        #[default]
        Default,
        AcceptEdits,
        /// Changes nothing.
        Plan,
        Auto,
        /// Denies whatever would ask.
        DontAsk,
        FullAuto,
    }

    /// The reply to a `permission_request` or a `question`.
    #[derive(Default)]
    pub struct Answer {
        pub request_id: String,
        /// If absent: `allow` when there are `answers`, else `deny`.
        pub choice: Option<Decision>,
        /// The reason for a denial, passed to the agent.
        pub message: Option<String>,
        /// By question id: the chosen labels, or free text.
        pub answers: Option<BTreeMap<String, Reply>>,
    }

    #[serde(untagged)]
    pub enum Reply {
        One(String),
        Many(Vec<String>),
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Decision {
        Allow,
        /// Lasts for the conversation and is never saved.
        AllowAlways,
        Deny,
    }
}

impl Task {
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }

    pub fn level(&self) -> Level {
        self.permissions.level.unwrap_or_default()
    }

    /// The prompt followed by its text attachments: exactly what the model is sent.
    pub fn full_text(&self) -> String {
        let quoted = self.attachments.iter().filter_map(|attachment| match attachment {
            Attachment::Text { text, .. } => Some(text.as_str()),
            Attachment::Image { .. } => None,
        });
        std::iter::once(self.prompt.as_str()).chain(quoted).collect::<Vec<_>>().join("\n\n")
    }
}

impl Attachment {
    pub fn quoted(label: String, content: &str) -> Self {
        Self::Text { text: crate::text::quote(&label, content), label }
    }

    pub fn label(&self) -> &str {
        let (Self::Text { label, .. } | Self::Image { label, .. }) = self;
        label
    }
}

impl Level {
    pub const ALL: [Self; 6] =
        [Self::Plan, Self::Default, Self::AcceptEdits, Self::Auto, Self::DontAsk, Self::FullAuto];
}

impl ThinkingLevel {
    pub const ALL: [Self; 5] = [Self::Off, Self::Low, Self::Medium, Self::High, Self::Max];
}

impl Answer {
    pub fn decision(&self) -> Decision {
        self.choice.unwrap_or(if self.answers.is_some() { Decision::Allow } else { Decision::Deny })
    }
}

impl Reply {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(reply) => std::slice::from_ref(reply),
            Self::Many(replies) => replies,
        }
    }
}
