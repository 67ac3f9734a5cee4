//! What a plan did, as a table or as JSON.

use super::super::{FAILED, exit_code};
use agentabi_engine::wording;
use agentabi_ir::{RunResult, Status};
use serde::Serialize;

#[derive(Serialize)]
pub struct Summary {
    pub success: bool,
    /// Why the plan stopped, and how to go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Those that were reached.
    pub rounds: Vec<RoundSummary>,
}

#[derive(Serialize)]
pub struct RoundSummary {
    pub name: String,
    pub results: Vec<TaskSummary>,
}

#[derive(Serialize)]
pub struct TaskSummary {
    pub name: String,
    #[serde(flatten)]
    pub result: RunResult,
    /// As in "2 files changed (+10 −3)".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<String>,
    pub merged: bool,
    /// The runs that merged it. Undoing them takes it out again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub merges: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
}

pub fn has_passed(result: &RunResult) -> bool {
    result.status == Status::Success && result.check.as_ref().is_none_or(|check| check.passed)
}

/// As in "done" or "check failed".
pub fn outcome(result: &RunResult) -> &'static str {
    match result.status {
        Status::Success if !has_passed(result) => "check failed",
        status => wording::status(status),
    }
}

impl Summary {
    /// A time-out has its own code only if nothing else went wrong.
    pub fn exit_code(&self) -> u8 {
        let results = self.rounds.iter().flat_map(|round| &round.results).map(|task| &task.result);
        let codes = results
            .filter(|result| !has_passed(result))
            .map(|result| exit_code(result.status).max(FAILED));
        if self.success { 0 } else { codes.min().unwrap_or(FAILED) }
    }

    pub fn table(&self) -> String {
        let mut rows = vec![
            ["Round", "Task", "State", "Changes", "Check", "Merged", "Time", "Cost"]
                .map(str::to_owned),
        ];
        for (round, task) in
            self.rounds.iter().flat_map(|round| round.results.iter().map(move |task| (round, task)))
        {
            let result = &task.result;
            let merged = match task.merged {
                true => "yes",
                false if task.conflicts.is_empty() => "no",
                false => "conflict",
            };
            let cells = [
                round.name.as_str(),
                &task.name,
                wording::status(result.status),
                task.changes.as_deref().unwrap_or("–"),
                result
                    .check
                    .as_ref()
                    .map_or("–", |check| if check.passed { "passed" } else { "failed" }),
                merged,
                &wording::duration(result.duration_ms),
                &result.cost_usd.map_or("unknown".to_owned(), wording::cost),
            ];
            rows.push(cells.map(str::to_owned));
        }
        let widths: [usize; 8] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        let line = |row: &[String; 8]| {
            let cells: Vec<_> =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            cells.join("  ").trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}
