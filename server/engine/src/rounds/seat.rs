//! One run's place in a round: its copy, the commands around it, and its row.

use super::description::{Ending, Round, Task};
use crate::{Engine, opening::Opening, review::log_failure, run::LiveRun, wording};
use agentabi_ir::{
    Check, ErrorKind, Failure, SessionEnd, Status,
    text::{fence, one_line},
};
use agentabi_workspace::{Author, PrivateCopy, Recording};
use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

/// The end of a command's output that is kept.
const OUTPUT_BYTES: usize = 64 << 10;
const SETUP_OUTPUT_BYTES: usize = 2 << 10;

type Env = BTreeMap<String, String>;

pub(crate) struct Seat {
    id: String,
    index: usize,
    task: Task,
    setup: Option<String>,
    check: Option<String>,
    folder: PathBuf,
    copy: Option<Arc<PrivateCopy>>,
}

impl Seat {
    pub async fn of_conversation(
        engine: &Engine,
        id: &str,
        conversation: &str,
    ) -> Result<Self, Failure> {
        let round = engine.round(id).await.map_err(|failure| match failure.kind {
            Some(ErrorKind::Invalid) => Failure::invalid(
                "This conversation's private copy has been discarded. Start a new conversation.",
            ),
            _ => failure,
        })?;
        let index = round.tasks.iter().position(|task| task.conversation == conversation);
        Self::at(engine, id, round, index).await
    }

    pub(super) async fn of_run(engine: &Engine, run: &str) -> Result<Self, Failure> {
        let rounds = engine.checkpoints.with(|store| store.rounds()).await?.into_iter();
        let mut rounds = rounds.map(|stored| (stored.id, Round::parse(&stored.description)));
        let position = |round: &Round| {
            round.tasks.iter().position(|task| task.runs.iter().any(|id| id == run))
        };
        let (id, round) = rounds.find(|(_, round)| position(round).is_some()).unwrap_or_default();
        let index = position(&round);
        Self::at(engine, &id, round, index).await
    }

    async fn at(
        engine: &Engine,
        id: &str,
        mut round: Round,
        index: Option<usize>,
    ) -> Result<Self, Failure> {
        let index = index.ok_or_else(|| Failure::invalid("That run has no private copy: it is not part of a round, or the round was discarded."))?;
        let stored_id = id.to_owned();
        let folder =
            engine.checkpoints.with(move |store| store.working_dir_of(&stored_id, index)).await?;
        let task = round.tasks.swap_remove(index);
        Ok(Self {
            id: id.to_owned(),
            index,
            task,
            setup: round.setup,
            check: round.check,
            folder,
            copy: None,
        })
    }

    pub(super) fn conversation(&self) -> &str {
        &self.task.conversation
    }

    /// Points a task that was planned in the user's folder, or in the copy, at the copy.
    pub fn redirect(&self, task: &mut agentabi_ir::Task, opening: &mut Opening) {
        opening.origin = Some(opening.folder().to_owned());
        opening.working_dir.clone_from(&self.folder);
        opening.round = Some(self.id.clone());
        (task.origin, task.working_dir) = (opening.origin.clone(), Some(self.folder.clone()));
    }

    /// Makes the copy and sets it up, unless that has been done.
    pub async fn furnish(
        &mut self,
        engine: &Engine,
        env: &Env,
        show: impl Fn(Option<&str>),
    ) -> Result<(), Failure> {
        show(Some("making a private copy"));
        let (id, index, latest) = (self.id.clone(), self.index, self.task.runs.last().cloned());
        let copy = {
            let _turn = engine.rounds.turn_at_disk().await;
            Arc::new(
                engine
                    .checkpoints
                    .with(move |store| store.private_copy(&id, index, latest.as_deref()))
                    .await?,
            )
        };
        engine.rounds.held.lock().insert(self.id.clone(), Arc::clone(&copy));
        if let Some(setup) = self.setup.as_ref().filter(|_| copy.is_new) {
            show(Some("setting up"));
            let Check { passed, output } = self.run_command(setup, env).await;
            if !passed {
                let output = fence("", tail(&output, SETUP_OUTPUT_BYTES));
                return Err(Failure::other(format!(
                    "The set-up command `{}` failed, so the agent was not started.\n{output}",
                    one_line(setup, 200)
                )));
            }
        }
        show(None);
        self.copy.insert(copy).mark_ready().map_err(crate::review::explain)
    }

    pub async fn begin(&self, engine: &Engine, author: Author) -> Result<Recording, Failure> {
        let copy = self.copy.clone().expect("a copy is furnished before its run begins");
        let (id, index, previous) = (self.id.clone(), self.index, self.task.runs.last().cloned());
        let author = Author { name: self.task.name.clone(), ..author };
        let _turn = engine.rounds.turn_at_disk().await;
        let begun = engine.checkpoints.with(move |store| {
            let run = author.run.clone();
            let recording = copy.begin(author, previous.as_deref())?;
            Round::update_task(store, &id, index, |task| {
                task.runs.push(run);
                (task.ending, task.is_check_stale) = (None, true);
            })?;
            Ok(recording)
        });
        begun.await
    }

    /// Checks a task's first run, if it succeeded. One that is cancelled meanwhile ends as cancelled.
    pub async fn check_after(
        &self,
        engine: &Engine,
        run: &LiveRun,
        env: &Env,
        end: &mut SessionEnd,
    ) -> Result<Option<Check>, Failure> {
        if self.check.is_none() || !self.task.runs.is_empty() || end.status != Some(Status::Success)
        {
            return Ok(None);
        }
        run.set_activity(Some("checking"));
        run.stop.run_until_cancelled(self.check(engine, env)).await.unwrap_or_else(|| {
            end.status = Some(Status::Cancelled);
            Ok(None)
        })
    }

    pub(super) async fn check(&self, engine: &Engine, env: &Env) -> Result<Option<Check>, Failure> {
        let Some(command) = &self.check else { return Ok(None) };
        let check = self.run_command(command, env).await;
        let (checked, latest) = (check.clone(), self.task.runs.len().max(1));
        self.update(engine, move |task| {
            (task.check, task.is_check_stale) = (Some(checked), task.runs.len() != latest)
        })
        .await?;
        Ok(Some(check))
    }

    /// Fills in the task's row.
    pub async fn leave(self, engine: &Engine, run: &LiveRun, duration_ms: u64) {
        let (ending, cost_usd) = run.read(|state| {
            let (result, is_ephemeral) =
                (state.fold.so_far(), state.projection.opening.options.ephemeral);
            let answer =
                result.error.as_deref().unwrap_or_else(|| last_paragraph(&result.result_text));
            let answer = one_line(if is_ephemeral { "" } else { answer }, 100);
            (Ending { run: run.id.clone(), status: result.status, answer }, result.cost_usd)
        });
        let left = self.update(engine, move |task| {
            task.ending = Some(ending);
            task.duration_ms += duration_ms;
            task.cost_usd =
                [task.cost_usd, cost_usd].into_iter().flatten().reduce(|sum, cost| sum + cost);
        });
        log_failure(left.await);
    }

    async fn update(
        &self,
        engine: &Engine,
        change: impl FnOnce(&mut Task) + Send + 'static,
    ) -> Result<(), Failure> {
        let (id, index) = (self.id.clone(), self.index);
        let _turn = engine.rounds.turn_at_disk().await;
        engine.checkpoints.with(move |store| Round::update_task(store, &id, index, change)).await
    }

    async fn run_command(&self, script: &str, env: &Env) -> Check {
        let limit = self.task.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let mut command = agentabi_process::shell(script);
        command.current_dir(&self.folder).envs(env);
        match agentabi_process::capture(command, limit.unwrap_or(Duration::MAX)).await {
            Ok(captured) => {
                let mut output = tail(&captured.stdout, OUTPUT_BYTES).to_owned() + &captured.stderr;
                if let (None, Some(limit)) = (captured.status, limit) {
                    output += &format!(
                        "\n[stopped after {}]",
                        wording::duration(limit.as_millis() as u64)
                    );
                }
                Check { passed: captured.succeeded(), output }
            }
            Err(error) => {
                Check { passed: false, output: format!("The shell could not be started: {error}.") }
            }
        }
    }
}

fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// An agent narrates as it works, and concludes at the end.
fn last_paragraph(answer: &str) -> &str {
    answer.trim().rsplit("\n\n").find(|paragraph| !paragraph.contains("```")).unwrap_or(answer)
}
