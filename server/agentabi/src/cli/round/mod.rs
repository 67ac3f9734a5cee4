//! `agentabi round`: runs a plan's rounds in order, and merges each into the folder.

mod board;
mod journal;
mod notify;
mod plan;
mod summary;

use super::{
    CANCELLED, USAGE, approvals::Approvals, engine, fail, interrupted, say,
    task_options::PermissionOptions, tell,
};
use agentabi_engine::{Engine, TaskStep, conflict_diff};
use agentabi_ir::{
    RunResult, Task,
    api::{ChangeSelection, ChangesParams, DiscardParams, RoundParams, RunParams},
};
use board::Board;
use journal::{Finished, Journal};
use notify::Notifier;
use std::{
    collections::HashMap,
    io::{IsTerminal, stderr, stdin},
    path::PathBuf,
    sync::Arc,
};
use summary::{RoundSummary, Summary, TaskSummary, has_passed, outcome};
use tokio_util::sync::CancellationToken;

/// The end of a failed check's output that is shown.
const CHECK_LINES: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The plan, in TOML. If it stopped before, it goes on from there
    file: PathBuf,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Begin again, and repeat the tasks that had finished
    #[arg(long)]
    restart: bool,
    /// Repeat this finished task on the files as they are now, as after a conflict
    #[arg(long, value_name = "TASK")]
    redo: Vec<String>,
    /// Send no desktop notifications
    #[arg(long)]
    no_notify: bool,
    #[command(flatten)]
    permissions: PermissionOptions,
}

impl Arguments {
    pub async fn execute(self) -> anyhow::Result<u8> {
        let (engine, folder) = (engine()?, std::env::current_dir()?);
        let rounds = match plan::read(&engine, &self.file, &folder) {
            Ok(rounds) => rounds,
            Err(fault) => {
                fail(format_args!("{fault:#}"));
                return Ok(USAGE);
            }
        };
        let mut journal = Journal::open(&self.file, &folder)?;
        if !self.restart {
            journal.load()?;
        }
        for name in &self.redo {
            let named = rounds
                .iter()
                .flat_map(|round| &round.tasks)
                .filter(|task| task.name.eq_ignore_ascii_case(name));
            let mut unmerged = named
                .filter(|task| journal.tasks.get(&task.key).is_some_and(|task| !task.is_merged));
            let Some(task) = unmerged.next() else {
                fail(format_args!(
                    "no task named `{name}` is waiting to be merged. Leave out --redo to go on."
                ));
                return Ok(USAGE);
            };
            journal.tasks.remove(&task.key);
        }
        journal.save()?;

        let stop = CancellationToken::new();
        tokio::spawn({
            let stop = stop.clone();
            async move {
                interrupted().await;
                stop.cancel();
            }
        });
        let interactive = !self.json && stdin().is_terminal() && stderr().is_terminal();
        let template = Task { interactive, ..self.permissions.task() };
        let mut runner =
            Runner { engine, journal, template, stop, notifier: Notifier::new(!self.no_notify) };
        let summary = runner.run(&rounds).await;
        runner.engine.shutdown().await;
        runner.engine.leave_copies().await;
        runner.notifier.finish().await;

        let summary = summary?;
        say(if self.json { serde_json::to_string(&summary)? } else { summary.table() })?;
        summary.problem.iter().for_each(|problem| _ = fail(problem));
        Ok(if !summary.success && runner.stop.is_cancelled() {
            CANCELLED
        } else {
            summary.exit_code()
        })
    }
}

struct Runner {
    engine: Arc<Engine>,
    journal: Journal,
    /// What the command line gives every task.
    template: Task,
    stop: CancellationToken,
    notifier: Notifier,
}

/// The tasks of a round that did not pass, by key.
type Failed = HashMap<String, RunResult>;

impl Runner {
    async fn run(&mut self, rounds: &[plan::Round]) -> anyhow::Result<Summary> {
        let mut summary = Summary { success: false, problem: None, rounds: Vec::new() };
        for round in rounds {
            if self.stop.is_cancelled() {
                summary.problem =
                    Some("the plan was interrupted. Run it again to go on.".to_owned());
                return Ok(summary);
            }
            let is_merged = |task: &plan::Task| {
                self.journal.tasks.get(&task.key).is_some_and(|task| task.is_merged)
            };
            let was_over = round.tasks.iter().all(is_merged);
            tell(&round.name);
            let failed = self.run_tasks(round).await?;
            let mut results = self.results(round, &failed).await;
            summary.problem = match failed.is_empty() {
                true => self.merge(round, &mut results).await?,
                false => Some(failure(round, &results)),
            };
            summary.rounds.push(RoundSummary { name: round.name.clone(), results });
            if !was_over {
                self.notifier.send(&format!(
                    "{}: {}",
                    round.name,
                    if summary.problem.is_some() { "stopped" } else { "merged" }
                ));
            }
            if summary.problem.is_some() {
                return Ok(summary);
            }
        }
        self.journal.remove();
        Ok(Summary { success: true, ..summary })
    }

    /// Runs the tasks that have not finished before.
    async fn run_tasks(&mut self, round: &plan::Round) -> anyhow::Result<Failed> {
        let (done, due): (Vec<_>, Vec<_>) =
            round.tasks.iter().partition(|task| self.journal.tasks.contains_key(&task.key));
        done.iter().for_each(|task| tell(format_args!("  {}: finished earlier", task.name)));
        let mut failed = Failed::new();
        if due.is_empty() {
            return Ok(failed);
        }
        let params = |task: &&plan::Task| {
            let (prompt, agent, model) =
                (task.prompt.clone(), task.agent.clone(), task.model.clone());
            RunParams {
                task: Task { prompt, agent, model, timeout: task.timeout, ..self.template.clone() },
                ..RunParams::default()
            }
        };
        let (tasks, setup, check) =
            (due.iter().map(params).collect(), round.setup.clone(), round.check.clone());
        let mut handle = self
            .engine
            .start_round(RoundParams { tasks, setup, check, ..RoundParams::default() }, &self.stop)
            .await?;
        let mut board = Board::new(&due.iter().map(|task| task.name.as_str()).collect::<Vec<_>>());
        let mut approvals = Approvals::new(Arc::clone(&self.engine));
        while let Some((index, step)) = handle.next().await {
            let (task, result) = match step {
                TaskStep::Progress(progress) => {
                    board.show(index, &progress);
                    approvals.follow(&progress);
                    continue;
                }
                TaskStep::Result(result) => (due[index], *result),
            };
            let outcome = outcome(&result);
            if has_passed(&result) {
                let finished = Finished {
                    round: handle.round.clone(),
                    result,
                    is_merged: false,
                    merges: Vec::new(),
                };
                self.journal.tasks.insert(task.key.clone(), finished);
                self.journal.save()?;
            } else {
                failed.insert(task.key.clone(), result);
            }
            board.finish(index, outcome);
            self.notifier.send(&format!("{}, {}: {outcome}", round.name, task.name));
        }
        if failed.len() == due.len() {
            self.discard_if_spent(handle.round).await;
        }
        Ok(failed)
    }

    async fn results(&self, round: &plan::Round, failed: &Failed) -> Vec<TaskSummary> {
        let mut results = Vec::new();
        for task in &round.tasks {
            let finished = self.journal.tasks.get(&task.key);
            let result =
                finished.map_or_else(|| &failed[&task.key], |finished| &finished.result).clone();
            let changes =
                self.engine.changes(ChangesParams { run: result.run.clone(), against: None }).await;
            results.push(TaskSummary {
                name: task.name.clone(),
                result,
                changes: changes.ok().map(|changes| changes.summary),
                merged: finished.is_some_and(|finished| finished.is_merged),
                merges: finished.map(|finished| finished.merges.clone()).unwrap_or_default(),
                conflicts: Vec::new(),
            });
        }
        results
    }

    /// Merges the tasks in order, each whole or not at all. Returns why it stopped, if it did.
    async fn merge(
        &mut self,
        round: &plan::Round,
        results: &mut [TaskSummary],
    ) -> anyhow::Result<Option<String>> {
        let whole =
            |run: &str| ChangeSelection { run: run.to_owned(), ..ChangeSelection::default() };
        for (task, summary) in
            round.tasks.iter().zip(results).filter(|(_, summary)| !summary.merged)
        {
            let adoption = self.engine.adopt(whole(&summary.result.run)).await?;
            let report = adoption.merge;
            if !(report.conflicts.is_empty() && report.failed.is_empty()) {
                self.engine.undo(whole(&report.run)).await?;
                report.conflict_sides.iter().for_each(|sides| tell(conflict_diff(sides)));
                let cause = match report.conflicts.is_empty() {
                    true => format!("files could not be written: {}", report.failed.join("; ")),
                    false => format!(
                        "it conflicts with other changes to {}",
                        report.conflicts.join(", ")
                    ),
                };
                summary.conflicts = report.conflicts;
                return Ok(Some(format!(
                    "{} was not merged, as {cause}. Put that right and run the plan again, or add \
                     --redo {:?} to repeat the task on the merged files.",
                    task.name, task.name
                )));
            }
            summary.merged = true;
            summary.merges.extend((!adoption.applied.is_empty()).then_some(report.run));
            let Some(finished) = self.journal.tasks.get_mut(&task.key) else { continue };
            (finished.is_merged, finished.merges) = (true, summary.merges.clone());
            let id = finished.round.clone();
            self.journal.save()?;
            self.discard_if_spent(id).await;
        }
        Ok(None)
    }

    /// A round that holds work which was not merged stays, as a comparison for the editors.
    async fn discard_if_spent(&self, round: String) {
        _ = self.engine.discard(DiscardParams { round, force: false }).await;
    }
}

fn failure(round: &plan::Round, results: &[TaskSummary]) -> String {
    let mut lines = vec![format!("{} was not merged.", round.name)];
    for TaskSummary { name, result, .. } in results.iter().filter(|task| !has_passed(&task.result))
    {
        lines.push(
            format!("{name}: {}. {}", outcome(result), result.error.as_deref().unwrap_or_default())
                .trim_end()
                .to_owned(),
        );
        let output: Vec<_> = result.check.iter().flat_map(|check| check.output.lines()).collect();
        lines.extend(
            output[output.len().saturating_sub(CHECK_LINES)..]
                .iter()
                .map(|line| format!("  {line}")),
        );
    }
    lines.push("Run the plan again to go on: tasks that finished are not repeated.".to_owned());
    lines.join("\n")
}
