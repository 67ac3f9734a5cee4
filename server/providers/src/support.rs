//! What a provider can do with a task: the one source of capabilities, refusals and notices.

use agentabi_ir::text::wire_name;
use agentabi_ir::{
    Attachment, Capabilities, ErrorKind, Failure, Level, ProviderKind, Task, Transport,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Text arrives as it is written, not only once it is whole.
    Streaming,
    /// It can ask, and waits for the answer.
    Approvals,
    /// A prompt can join the running turn.
    Steering,
    FileDiffs,
    Model,
    Resume,
    SystemPrompt,
    AppendSystemPrompt,
    /// It counts turns itself. Otherwise they are counted from its events.
    MaxTurns,
    ThinkingLevel,
    /// It pre-approves tools itself. With `Approvals`, that is done for it.
    AllowedTools,
    /// A disallowed tool cannot run, even one that would not ask.
    DisallowedTools,
    Sandbox,
    Mcp,
    OutputSchema,
    Ephemeral,
    AdditionalDirs,
    Images,
}

#[derive(Clone, Copy, Debug)]
pub struct Support {
    pub kind: ProviderKind,
    pub features: &'static [Feature],
    /// The permission levels that it honours.
    pub levels: &'static [Level],
    /// The keys of `agent_extensions` that it reads; `*` for any.
    pub extensions: &'static [&'static str],
}

impl Default for Support {
    fn default() -> Self {
        Self { kind: ProviderKind::Native, features: &[], levels: &Level::ALL, extensions: &[] }
    }
}

impl Support {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn capabilities(&self, agent: &str) -> Capabilities {
        Capabilities {
            name: format!("{agent}_{}", wire_name(self.kind)),
            agent_type: agent.to_owned(),
            transport: match self.kind {
                ProviderKind::Native => Transport::Subprocess,
                ProviderKind::Sdk => Transport::Sdk,
            },
            version: None,
            supports_streaming: self.has(Feature::Streaming),
            supports_mcp: self.has(Feature::Mcp),
            supports_session_resume: self.has(Feature::Resume),
            supports_system_prompt: self.has(Feature::SystemPrompt),
            supports_tool_filtering: self.has(Feature::DisallowedTools),
            supports_file_diffs: self.has(Feature::FileDiffs),
            supports_permissions: self.has(Feature::Approvals),
            supports_multi_turn: self.has(Feature::Resume),
            supports_thinking: self.has(Feature::ThinkingLevel),
            supports_structured_output: self.has(Feature::OutputSchema),
            supports_ephemeral: self.has(Feature::Ephemeral),
            supports_additional_dirs: self.has(Feature::AdditionalDirs),
            supports_file_attachments: self.has(Feature::Images),
            supports_steering: self.has(Feature::Steering),
        }
    }

    /// Refuses a task with a restriction that would not be honoured.
    pub(crate) fn admit(&self, agent: &str, task: &Task) -> Result<(), Failure> {
        let permissions = &task.permissions;
        let restriction = if !self.levels.contains(&task.level()) {
            format!("the `{}` permission level", wire_name(task.level()))
        } else if !permissions.disallowed_tools.is_empty() && !self.has(Feature::DisallowedTools) {
            "`disallowed_tools`".to_owned()
        } else if permissions.sandbox == Some(true) && !self.has(Feature::Sandbox) {
            "`sandbox`".to_owned()
        } else {
            return Ok(());
        };
        let message = format!(
            "The {} provider of {agent} cannot honour {restriction}. Change it, or use another agent.",
            wire_name(self.kind)
        );
        Err(Failure::new(ErrorKind::Unsupported, message))
    }

    /// The options of `task` that would have no effect.
    pub(crate) fn ignored(&self, task: &Task) -> Vec<String> {
        let is_image = |attachment| matches!(attachment, &Attachment::Image { .. });
        let needs_preapproval =
            !task.permissions.allowed_tools.is_empty() && !self.has(Feature::Approvals);
        let options = [
            ("model", task.model.is_some(), Feature::Model),
            ("session_id", task.session_id.is_some(), Feature::Resume),
            ("system_prompt", task.system_prompt.is_some(), Feature::SystemPrompt),
            (
                "append_system_prompt",
                task.append_system_prompt.is_some(),
                Feature::AppendSystemPrompt,
            ),
            ("thinking_level", task.thinking_level.is_some(), Feature::ThinkingLevel),
            ("allowed_tools", needs_preapproval, Feature::AllowedTools),
            ("mcp_config", task.mcp_config.is_some(), Feature::Mcp),
            ("output_schema", task.output_schema.is_some(), Feature::OutputSchema),
            ("ephemeral", task.ephemeral, Feature::Ephemeral),
            ("additional_dirs", !task.additional_dirs.is_empty(), Feature::AdditionalDirs),
            ("images", task.attachments.iter().any(is_image), Feature::Images),
        ];
        let options = options
            .into_iter()
            .filter(|&(_, is_set, feature)| is_set && !self.has(feature))
            .map(|(name, ..)| name.to_owned());
        let extensions = (task.agent_extensions.keys())
            .filter(|key| !self.extensions.iter().any(|known| known == key || *known == "*"))
            .map(|key| format!("agent_extensions.{key}"));
        options.chain(extensions).collect()
    }

    /// Providers that sort lower suit the task better. Ties keep the order of the chain.
    pub(crate) fn rank(&self, task: &Task) -> (bool, usize) {
        match task.prefer {
            Some(kind) => (self.kind != kind, 0),
            None => (task.interactive && !self.has(Feature::Approvals), self.ignored(task).len()),
        }
    }
}
