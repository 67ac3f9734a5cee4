//! How a run ended.

use crate::{ErrorKind, FileDiff, Payer, ProviderKind, Usage};
use serde_json::Value;

crate::wire! {
    #[derive(Default)]
    pub struct RunResult {
        pub run: String,
        pub conversation: String,
        pub status: Status,
        pub agent: String,
        pub provider: ProviderKind,
        pub model: Option<String>,
        pub session_id: Option<String>,
        /// Every `message_delta`, joined.
        pub result_text: String,
        pub reasoning_text: Option<String>,
        pub structured_output: Option<Value>,
        pub file_diffs: Option<Vec<FileDiff>>,
        pub usage: Option<Usage>,
        pub cost_usd: Option<f64>,
        pub payer: Option<Payer>,
        pub duration_ms: u64,
        pub num_turns: Option<u32>,
        pub error: Option<String>,
        pub error_kind: Option<ErrorKind>,
        /// When a usage limit ends, in seconds since 1970.
        pub resets_at: Option<i64>,
        /// In a round with a `check` command.
        pub check: Option<Check>,
    }

    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Status {
        Success,
        #[default]
        Error,
        ErrorMaxTurns,
        ErrorMaxBudget,
        ErrorTimeout,
        Cancelled,
        /// A stored run whose server died.
        Interrupted,
    }

    pub struct Check {
        pub passed: bool,
        pub output: String,
    }
}
