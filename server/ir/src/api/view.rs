//! A run as it is drawn: the panel's frame around the answer, and the side tree.
//!
//! Every string here is literal text, never markup.

use crate::{Decision, Level, Question, Status, is_false};

crate::wire! {
    /// All that the panel and the status item show of a run, besides its `message_delta` text.
    #[derive(Default)]
    pub struct RunView {
        pub agent: String,
        /// As in "Codex · gpt-5.5 · read-only".
        pub heading: String,
        /// The prompt, cut if it is huge.
        pub prompt: String,
        /// One label for each thing sent with the prompt.
        pub attachments: Vec<String>,
        pub working_dir: String,
        pub level: Level,
        pub phase: Phase,
        /// For the status item, as in "Codex: starting", "Codex: 2 waiting" or "Codex: cancelled".
        pub status_text: String,
        /// The current step, as in "running make test" or "retrying".
        pub activity: Option<String>,
        /// Milliseconds since 1970, from which a client counts the elapsed time.
        pub started: u64,
        /// Likewise for `activity`.
        pub activity_started: u64,
        /// Approvals and questions that wait for an answer, oldest first.
        pub asks: Vec<Ask>,
        /// A steering prompt joins the running turn. If not, offer to queue it or to stop and resend.
        pub can_steer: bool,
        /// Time, tokens, cost, context used, who pays, and the files changed.
        pub footer: String,
        /// Once the phase is `done`.
        pub status: Option<Status>,
        /// What went wrong and what to do.
        pub problem: Option<String>,
        /// What the user can do next.
        pub offers: Vec<Offer>,
        /// Shown above the prompt, as in "Handed off from Claude to Codex".
        pub divider: Option<String>,
        /// The round that the run belongs to.
        pub round: Option<String>,
    }

    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Phase {
        /// Not sent yet: it follows the conversation's running run.
        Queued,
        /// Not sent, and waiting to be released.
        Paused,
        #[default]
        Starting,
        Working,
        /// `asks` is not empty.
        Waiting,
        Stopping,
        Done,
        /// Taken off the queue before it was sent: draw nothing of it.
        Removed,
    }

    pub struct Offer {
        pub action: OfferAction,
        pub label: String,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum OfferAction {
        /// Put the prompt back in the prompt box.
        Retry,
        /// `agentabi/handoff`, pick an agent, edit the brief, run it as `briefed`.
        Handoff,
        /// The same, with the conversation's own agent.
        Transcript,
        /// Open the run's changes.
        Review,
    }

    /// An approval or a question, whole.
    #[derive(Default)]
    pub struct Ask {
        pub request_id: String,
        /// As in "Codex wants to run a command".
        pub title: String,
        pub folder: String,
        /// The agent's own reason.
        pub description: Option<String>,
        /// The whole command, a unified diff, a plan or the tool's input. Empty for a question.
        pub text: String,
        /// `sh`, `diff`, `markdown` or `json`.
        pub language: String,
        pub choices: Vec<AskChoice>,
        /// If there are any, answer with `answers`, or deny.
        pub questions: Vec<Question>,
    }

    pub struct AskChoice {
        pub choice: Decision,
        pub label: String,
    }

    /// One row of the side tree. A row with a known `id` replaces that one, in place.
    #[derive(Default)]
    pub struct Node {
        /// Unique in its run. The run's own row has the id `run`; every other row is below it.
        pub id: String,
        pub parent: Option<String>,
        pub kind: NodeKind,
        pub state: NodeState,
        /// One line.
        pub label: String,
        /// One line, drawn dimmed after the label.
        pub description: Option<String>,
        /// What the row opens to, before any rows below it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub sections: Vec<Section>,
        /// Where the row jumps to.
        pub location: Option<Location>,
        /// Of an `ask` row: its entry in the view's `asks`, while it waits.
        pub request_id: Option<String>,
        /// Of a `file` row: the `path` for `agentabi/diff` and `agentabi/undo`.
        pub path: Option<String>,
        /// Starts expanded. All other rows start collapsed.
        #[serde(default, skip_serializing_if = "is_false")]
        pub expanded: bool,
    }

    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum NodeKind {
        Run,
        Thinking,
        Command,
        Edit,
        Read,
        Search,
        Fetch,
        Subagent,
        #[default]
        Tool,
        Plan,
        PlanEntry,
        /// Quiet, never red.
        Notice,
        Ask,
        Steer,
        /// The files that the run changed.
        Changes,
        File,
    }

    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum NodeState {
        Pending,
        Running,
        /// On the user.
        Waiting,
        #[default]
        Done,
        Failed,
        Denied,
        Cancelled,
    }

    /// A short preview of a row's input, output or diff.
    pub struct Section {
        pub title: String,
        pub lines: Vec<String>,
        pub language: Option<String>,
        /// There is more: `agentabi/step` has it all.
        #[serde(default, skip_serializing_if = "is_false")]
        pub cut: bool,
    }

    pub struct Location {
        /// Absolute.
        pub path: String,
        /// From 1.
        pub line: Option<u32>,
        /// From 1.
        pub column: Option<u32>,
    }

    pub struct StepParams {
        pub run: String,
        pub node: String,
    }

    /// Text to open in a read-only buffer.
    #[derive(Default)]
    pub struct Document {
        pub title: String,
        pub text: String,
        /// `markdown`, `diff`, `json`, `jsonl` or `text`.
        pub language: String,
        /// The whole text is too large to send, and is in this file: open that instead.
        pub path: Option<String>,
    }
}
