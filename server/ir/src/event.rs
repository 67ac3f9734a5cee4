//! What happens during a run, in the same words for every agent.

use crate::{ErrorKind, Failure, Payer, ProviderKind, Status, is_false};
use serde_json::Value;

crate::wire! {
    /// One step of a run.
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Event {
        SessionStart(SessionStart),
        SessionEnd(SessionEnd),
        MessageStart {
            role: String,
            message_id: Option<String>,
        },
        /// Answer text. All of it arrives this way, exactly once.
        MessageDelta { text: String },
        MessageEnd {
            text: Option<String>,
            stop_reason: Option<String>,
        },
        ReasoningDelta { reasoning: String },
        ToolUse(ToolUse),
        ToolResult(ToolResult),
        /// Live output of a running tool, to be appended.
        ToolOutput { tool_use_id: String, text: String },
        FileDiff(FileDiff),
        PermissionRequest(PermissionRequest),
        /// Closes a `permission_request` or a `question`.
        PermissionResponse(PermissionResponse),
        Question {
            request_id: String,
            questions: Vec<Question>,
        },
        Usage(UsageReport),
        Error(ErrorReport),
        /// A retry, a warning or a fall-back. Never a failure.
        Notice { text: String },
        /// The agent's whole to-do list, replacing the one before.
        Plan { entries: Vec<PlanEntry> },
        /// A prompt sent while the run was going: once when accepted, again when the agent has it.
        Steer {
            steer_id: String,
            prompt: String,
            delivered: bool,
        },
    }

    #[derive(Default)]
    pub struct SessionStart {
        /// The agent's own session.
        pub session_id: String,
        pub agent: String,
        pub model: Option<String>,
        pub tools: Option<Vec<String>>,
        pub working_dir: Option<String>,
        pub provider: Option<ProviderKind>,
        pub payer: Option<Payer>,
    }

    /// The last event of every run.
    #[derive(Default)]
    pub struct SessionEnd {
        pub session_id: Option<String>,
        /// If absent: `error` after a fatal error, else `success`.
        pub status: Option<Status>,
        pub num_turns: Option<u32>,
        /// The answer to a task with an `output_schema`.
        pub structured_output: Option<Value>,
        /// What the provider needs to know when this session is resumed, such as usage so far.
        pub carry: Option<Value>,
    }

    #[derive(Default)]
    pub struct ToolUse {
        pub tool_use_id: String,
        pub tool_name: String,
        pub tool_input: Value,
        /// The tool call of the subagent that made this one.
        pub parent_id: Option<String>,
    }

    #[derive(Default)]
    pub struct ToolResult {
        pub tool_use_id: String,
        pub content: String,
        pub is_error: Option<bool>,
        pub duration_ms: Option<u64>,
        pub exit_code: Option<i32>,
    }

    pub struct FileDiff {
        pub file_path: String,
        pub action: FileAction,
        /// A unified diff.
        pub diff: Option<String>,
        pub tool_use_id: Option<String>,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum FileAction {
        Create,
        Modify,
        Delete,
    }

    #[derive(Default)]
    pub struct PermissionRequest {
        pub request_id: String,
        pub tool_name: String,
        pub tool_use_id: Option<String>,
        pub tool_input: Value,
        pub description: Option<String>,
        /// A unified diff of the proposed edit.
        pub diff: Option<String>,
        /// All that `allow_always` would allow, as in "every file edit". Absent if it is not offered.
        pub always: Option<String>,
        /// The agent's own rules ask for this one, so no level, allowed tool or grant answers it.
        #[serde(default, skip_serializing_if = "is_false")]
        pub needs_user: bool,
    }

    #[derive(Default)]
    pub struct PermissionResponse {
        pub request_id: String,
        pub tool_use_id: Option<String>,
        pub granted: bool,
        /// After `allow_always`: what later runs of the conversation pass in `grants`.
        pub grant: Option<String>,
    }

    #[derive(Default)]
    pub struct Question {
        /// The key of this question in `answers`.
        pub id: String,
        pub question: String,
        pub header: Option<String>,
        /// Suggestions. Any other text is an answer too.
        #[serde(default)]
        pub options: Vec<QuestionOption>,
        #[serde(default, skip_serializing_if = "is_false")]
        pub multi_select: bool,
    }

    #[derive(Default)]
    pub struct QuestionOption {
        pub label: String,
        pub description: Option<String>,
    }

    /// This run's totals so far: a later report replaces an earlier one.
    #[derive(Default)]
    pub struct UsageReport {
        pub usage: Usage,
        pub cost_usd: Option<f64>,
        pub model: Option<String>,
        /// Tokens now in the model's context.
        pub context_tokens: Option<u64>,
        pub context_window: Option<u64>,
    }

    #[derive(Copy, Default, Eq)]
    pub struct Usage {
        /// Excludes cached tokens.
        #[serde(default)]
        pub input_tokens: u64,
        #[serde(default)]
        pub output_tokens: u64,
        pub cache_read_tokens: Option<u64>,
        pub cache_creation_tokens: Option<u64>,
        pub reasoning_tokens: Option<u64>,
        pub total_tokens: Option<u64>,
    }

    #[derive(Default)]
    pub struct ErrorReport {
        pub error: String,
        #[serde(default)]
        pub is_fatal: bool,
        pub kind: Option<ErrorKind>,
        /// When a usage limit ends, in seconds since 1970.
        pub resets_at: Option<i64>,
    }

    pub struct PlanEntry {
        pub text: String,
        pub status: PlanStatus,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum PlanStatus {
        Pending,
        InProgress,
        Completed,
    }
}

impl Event {
    pub fn notice(text: impl Into<String>) -> Self {
        Self::Notice { text: text.into() }
    }

    /// The last event of a run that ends with `status`.
    pub fn end(status: Status) -> Self {
        Self::SessionEnd(SessionEnd { status: Some(status), ..SessionEnd::default() })
    }
}

impl From<Failure> for Event {
    fn from(Failure { message, kind, resets_at }: Failure) -> Self {
        Self::Error(ErrorReport { error: message, is_fatal: true, kind, resets_at })
    }
}

/// Appends `event`, joining it to the last one if both are pieces of the same text.
pub fn push_merged(events: &mut Vec<Event>, event: Event) {
    use Event::{MessageDelta, ReasoningDelta, ToolOutput};
    match (events.last_mut(), event) {
        (Some(MessageDelta { text: last }), MessageDelta { text })
        | (Some(ReasoningDelta { reasoning: last }), ReasoningDelta { reasoning: text }) => {
            last.push_str(&text);
        }
        (Some(ToolOutput { tool_use_id: id, text: last }), ToolOutput { tool_use_id, text })
            if *id == tool_use_id =>
        {
            last.push_str(&text);
        }
        (_, event) => events.push(event),
    }
}

impl Usage {
    /// Every token that was read or written, cached or not.
    pub fn all_tokens(&self) -> u64 {
        [self.cache_read_tokens, self.cache_creation_tokens, Some(self.output_tokens)]
            .into_iter()
            .flatten()
            .fold(self.input_tokens, u64::saturating_add)
    }
}
