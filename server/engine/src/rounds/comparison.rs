//! A round as a table.

use super::description::{Round, Task};
use crate::{Engine, wording};
use agentabi_ir::{Failure, Status, api::*, text::printable};

const COLUMNS: [&str; 7] = ["Agent", "State", "Changes", "Check", "Time", "Cost", "Answer"];
const NOTHING: &str = "–";

impl Engine {
    pub async fn comparisons(
        &self,
        ComparisonsParams { round }: ComparisonsParams,
    ) -> Result<ComparisonsResult, Failure> {
        let roots = self.roots();
        let mut comparisons = Vec::new();
        for stored in self.checkpoints.if_used(|store| store.rounds()).await? {
            let is_here = || {
                roots.is_empty()
                    || roots.iter().any(|root| {
                        stored.folder.starts_with(root) || root.starts_with(&stored.folder)
                    })
            };
            if !round.as_ref().map_or_else(is_here, |id| *id == stored.id) {
                continue;
            }
            let Round { title, start, tasks, .. } = Round::parse(&stored.description);
            let mut rows = Vec::new();
            for task in tasks {
                rows.push(self.row(task).await?);
            }
            comparisons.push(Comparison {
                round: stored.id,
                title,
                start,
                columns: COLUMNS.map(str::to_owned).into(),
                rows,
            });
        }
        Ok(ComparisonsResult { comparisons })
    }

    async fn row(&self, task: Task) -> Result<ComparisonRow, Failure> {
        let is_going = self.is_going(&task.conversation).await;
        let ending = task.ending.as_ref().filter(|_| !is_going);
        let state = match ending {
            None if is_going => "working",
            None => wording::status(Status::Interrupted),
            Some(ending) => wording::status(ending.status),
        };
        let changes = self.tally(&task).await?.filter(|_| !is_going).map(|tally| {
            let adopted = match (tally.adopted, tally.unadopted) {
                (0, _) => None,
                (_, 0) => Some("adopted"),
                _ => Some("partly adopted"),
            };
            wording::dotted([Some(&*tally.to_string()), adopted])
        });
        let check = task.check.as_ref().map(|check| {
            let verdict = if check.passed { "passed" } else { "failed" };
            if task.is_check_stale { format!("{verdict} (stale)") } else { verdict.to_owned() }
        });
        let cells = [
            Some(task.name.clone()),
            Some(state.to_owned()),
            changes,
            check,
            ending.map(|_| wording::duration(task.duration_ms)),
            ending.map(|_| task.cost_usd.map_or("unknown".to_owned(), wording::cost)),
            ending.map(|ending| ending.answer.clone()).filter(|answer| !answer.is_empty()),
        ];
        let live = || Some(self.runs.running_in(&task.conversation)?.id.clone());
        let run = task.runs.last().cloned().or_else(live).or(task.ending.map(|ending| ending.run));
        Ok(ComparisonRow {
            run: run.unwrap_or_default(),
            conversation: task.conversation,
            cells: cells.map(|cell| cell.unwrap_or_else(|| NOTHING.to_owned())).into(),
            check_output: task.check.map(|check| printable(&check.output).into_owned()),
        })
    }
}
