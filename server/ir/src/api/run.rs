//! Starting a run, following it and speaking to it.

use super::{Node, RunView};
use crate::{AgentReport, Answer, Event, Task, is_false};

crate::wire! {
    #[derive(Default)]
    pub struct RunParams {
        /// In a `conversation`, the agent, model, thinking level, permissions and folder that are
        /// left out are those of its last run.
        #[serde(flatten)]
        pub task: Task,
        /// The conversation to continue. Another `agent` than its last gets a brief of it first.
        pub conversation: Option<String>,
        /// The prompt is itself the brief from `agentabi/handoff`: the agent starts a new session.
        #[serde(default, skip_serializing_if = "is_false")]
        pub briefed: bool,
        /// If absent, a run on a busy conversation is refused.
        pub when_busy: Option<WhenBusy>,
        /// Files that the prompt names as `@path` or `@"a path"` are attached as well.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub context: Vec<ContextItem>,
        #[serde(flatten)]
        pub tokens: Tokens,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum WhenBusy {
        /// Waits its turn, in phase `queued`, or `paused` once a run before it has not succeeded.
        Queue,
        /// Cancels the running run and goes next.
        Replace,
    }

    #[derive(Default)]
    #[serde(rename_all = "camelCase")]
    pub struct Tokens {
        pub partial_result_token: Option<Token>,
        pub work_done_token: Option<Token>,
    }

    #[serde(untagged)]
    pub enum Token {
        Number(i64),
        Text(String),
    }

    /// Text comes from the open buffer where there is one, saved or not.
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum ContextItem {
        Selection {
            uri: String,
            range: Range,
            /// For a block or several cursors: the parts of `range` that are selected, in order.
            parts: Option<Vec<Range>>,
        },
        File { uri: String },
        /// Sent with the lines around each.
        Diagnostics { uri: String, diagnostics: Vec<Diagnostic> },
        /// A `uri`, or base64 `data` with its `mime` type.
        Image { uri: Option<String>, data: Option<String>, mime: Option<String> },
        Text { label: String, text: String },
    }

    /// As in LSP, in the position encoding agreed at `initialize`.
    #[derive(Copy, Default, Eq, PartialOrd, Ord)]
    pub struct Position {
        pub line: u32,
        pub character: u32,
    }

    #[derive(Copy, Default, Eq)]
    pub struct Range {
        pub start: Position,
        pub end: Position,
    }

    /// As in LSP.
    pub struct Diagnostic {
        pub range: Range,
        pub message: String,
        pub severity: Option<u8>,
        pub source: Option<String>,
        pub code: Option<Token>,
    }

    /// The value of `$/progress` on a `partialResultToken`.
    #[derive(Default)]
    pub struct Progress {
        pub run: String,
        pub conversation: String,
        /// Counts from 0 for each run, with no gaps.
        pub seq: u64,
        pub events: Vec<Event>,
        /// Rows of the side tree that are new or changed, parents first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub nodes: Vec<Node>,
        /// The ids of rows that are gone, with all below them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub removed: Vec<String>,
        /// In the first and last values, and whenever it has changed.
        pub view: Option<RunView>,
    }

    pub struct RunRef {
        pub run: String,
    }

    pub struct AnswerParams {
        pub run: String,
        #[serde(flatten)]
        pub answer: Answer,
    }

    pub struct SteerParams {
        pub run: String,
        pub prompt: String,
    }

    pub struct QueueParams {
        pub run: String,
        /// Replaces the queued prompt.
        pub prompt: Option<String>,
        /// Lets the conversation's paused queue go on.
        #[serde(default, skip_serializing_if = "is_false")]
        pub release: bool,
    }

    pub struct AgentsResult {
        pub agents: Vec<AgentReport>,
        /// The agent that a run gets when it names none.
        pub default_agent: Option<String>,
        /// For an idle status item: the default agent's title, or what is missing.
        pub status: String,
        /// How to fix what is missing, or a fault in the settings.
        pub problem: Option<String>,
    }
}
