//! Stored conversations.

use super::{Node, RunView};
use crate::{Choice, Event, RunResult, Status, is_false};

crate::wire! {
    #[derive(Default)]
    pub struct ConversationsParams {
        /// A literal substring of any text in the conversation, in any letter case.
        pub query: Option<String>,
        /// 100 if absent.
        pub limit: Option<u32>,
        /// Every project's conversations, not only this one's.
        #[serde(default, skip_serializing_if = "is_false")]
        pub all: bool,
    }

    pub struct ConversationsResult {
        pub conversations: Vec<ConversationSummary>,
    }

    pub struct ConversationSummary {
        pub conversation: String,
        pub title: String,
        pub agent: String,
        /// Milliseconds since 1970.
        pub updated: u64,
        pub working_dir: String,
        /// Of its last run. Absent while that is running.
        pub status: Option<Status>,
        /// Agent, time, state and unreviewed changes, on one line.
        pub description: String,
    }

    pub struct ConversationRef {
        pub conversation: String,
    }

    pub struct ConversationParams {
        pub conversation: String,
        /// Send only what an editor draws: `events` holds just the answer's text, and there is no
        /// `result`.
        #[serde(default, skip_serializing_if = "is_false")]
        pub drawn_only: bool,
    }

    pub struct ConversationResult {
        pub conversation: String,
        pub title: String,
        /// Oldest first.
        pub runs: Vec<StoredRun>,
    }

    pub struct StoredRun {
        pub run: String,
        pub prompt: String,
        pub events: Vec<Event>,
        pub nodes: Vec<Node>,
        pub view: RunView,
        /// Absent while the run is still going.
        pub result: Option<RunResult>,
    }

    pub struct RenameParams {
        pub conversation: String,
        pub title: String,
    }

    pub struct ExportParams {
        pub conversation: String,
        #[serde(default)]
        pub format: ExportFormat,
    }

    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ExportFormat {
        #[default]
        Markdown,
        Jsonl,
    }

    pub struct UsageResult {
        /// Newest day first.
        pub rows: Vec<UsageRow>,
        /// The same as a Markdown table.
        pub text: String,
    }

    pub struct UsageRow {
        /// In local time, as 2027-01-31.
        pub day: String,
        pub agent: String,
        pub runs: u64,
        pub input_tokens: u64,
        pub output_tokens: u64,
        /// Absent if the agent reported none.
        pub cost_usd: Option<f64>,
    }

    pub struct HandoffResult {
        /// Goal, what was said, files changed and work left, for the user to edit and send.
        pub brief: String,
        /// The other installed agents, each with its sign-in state and who pays.
        pub agents: Vec<Choice>,
    }
}
