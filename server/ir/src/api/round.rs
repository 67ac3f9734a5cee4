//! Several agents at once. A follow-up to one of them is an `agentabi/run` on its conversation.

use super::{MergeReport, RunParams, Tokens};
use crate::{RunResult, is_false};

crate::wire! {
    #[derive(Default)]
    pub struct RoundParams {
        pub tasks: Vec<RunParams>,
        /// A shell command to run in each copy before its task.
        pub setup: Option<String>,
        /// A shell command to run in each copy after its task.
        pub check: Option<String>,
        /// In seconds, for each task.
        pub timeout: Option<f64>,
        #[serde(flatten)]
        pub tokens: Tokens,
    }

    pub struct RoundResult {
        pub round: String,
        /// In task order.
        pub results: Vec<RunResult>,
    }

    #[derive(Default)]
    pub struct ComparisonsParams {
        /// Only this one.
        pub round: Option<String>,
    }

    pub struct ComparisonsResult {
        pub comparisons: Vec<Comparison>,
    }

    pub struct Comparison {
        pub round: String,
        pub title: String,
        /// The shared starting point, and what was left out of it.
        pub start: String,
        pub columns: Vec<String>,
        pub rows: Vec<ComparisonRow>,
    }

    pub struct ComparisonRow {
        /// The task's latest run, whose changes are all that its copy holds.
        pub run: String,
        pub conversation: String,
        /// One line for each column. The first names the task.
        pub cells: Vec<String>,
        pub check_output: Option<String>,
    }

    pub struct AdoptResult {
        pub applied: Vec<String>,
        #[serde(flatten)]
        pub merge: MergeReport,
    }

    pub struct DiscardParams {
        pub round: String,
        #[serde(default, skip_serializing_if = "is_false")]
        pub force: bool,
    }

    pub struct DiscardResult {
        pub discarded: bool,
        /// If not: the work that would be lost, to be confirmed before sending `force`.
        pub warning: Option<String>,
    }
}
