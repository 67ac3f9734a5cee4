//! Several agents at once, each in a private copy of the user's present files.
//!
//! A task is a conversation like any other, with a [`Seat`] that gives each of its runs the copy.

mod comparison;
mod description;
mod seat;

pub(crate) use seat::Seat;

use crate::{Engine, RunHandle, review::log_failure};
use agentabi_ir::{Check, ErrorKind, Failure, RunResult, api::*, limits, text::one_line};
use agentabi_workspace::PrivateCopy;
use description::{Round, Task, UNTITLED};
use futures::{
    StreamExt,
    stream::{self, BoxStream, SelectAll},
};
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

/// Copies that are made or compared at once. More would only cost memory.
const AT_DISK: usize = 4;

pub(crate) struct Rounds {
    /// By round. While one is held here, no server sweeps the round's copies away.
    held: Mutex<HashMap<String, Arc<PrivateCopy>>>,
    disk: Semaphore,
}

impl Default for Rounds {
    fn default() -> Self {
        Self { held: Mutex::default(), disk: Semaphore::new(AT_DISK) }
    }
}

impl Rounds {
    pub async fn turn_at_disk(&self) -> SemaphorePermit<'_> {
        self.disk.acquire().await.expect("the semaphore is never closed")
    }
}

/// Dropping it cancels the tasks that are still going.
pub struct RoundHandle {
    pub round: String,
    steps: SelectAll<BoxStream<'static, (usize, TaskStep)>>,
}

pub enum TaskStep {
    Progress(Box<Progress>),
    Result(Box<RunResult>),
}

impl RoundHandle {
    fn new(round: String, runs: impl Iterator<Item = RunHandle>, stop: &CancellationToken) -> Self {
        let steps = runs.enumerate().map(|(task, run)| {
            let cancelling = run.cancel_on(stop.clone());
            let step = move |going: Option<(RunHandle, _)>| async move {
                let (mut run, cancelling) = going?;
                Some(match run.next().await {
                    Some(progress) => {
                        ((task, TaskStep::Progress(progress.into())), Some((run, cancelling)))
                    }
                    None => ((task, TaskStep::Result(run.result().await.into())), None),
                })
            };
            stream::unfold(Some((run, cancelling)), step).boxed()
        });
        Self { round, steps: stream::select_all(steps) }
    }

    /// A task's position, and its progress or, after the last of that, its result.
    pub async fn next(&mut self) -> Option<(usize, TaskStep)> {
        self.steps.next().await
    }
}

impl Engine {
    /// Whether a file in `folder` may name commands to run.
    pub fn trusts(&self, folder: &std::path::Path) -> bool {
        agentabi_providers::trust::is_trusted(&self.registry.settings(), folder)
    }

    /// The title of the agent that `name` stands for, or why there is none.
    pub fn agent_title(&self, name: Option<&str>) -> Result<String, Failure> {
        Ok(self.registry.find(name)?.title)
    }

    /// Checkpoints the present files and starts every task. A task that cannot run is a failed result.
    pub async fn start_round(
        self: &Arc<Self>,
        params: RoundParams,
        stop: &CancellationToken,
    ) -> Result<RoundHandle, Failure> {
        let RoundParams { mut tasks, setup, check, timeout, .. } = params;
        self.refresh_settings()?;
        let folder = self.folder_of_round(&tasks).await?;
        if timeout
            .is_some_and(|seconds| Duration::try_from_secs_f64(seconds).is_err() || seconds == 0.0)
        {
            return Err(Failure::invalid("`timeout` must be a number of seconds above zero."));
        }
        tasks.iter_mut().for_each(|params| params.task.timeout = params.task.timeout.or(timeout));

        let (id, unsaved) = (crate::new_id(), self.unsaved_files().await);
        let is_command = |command: &String| !command.trim().is_empty();
        let is_private = tasks.iter().any(|params| params.task.ephemeral);
        let mut round = Round {
            title: if is_private {
                UNTITLED.to_owned()
            } else {
                one_line(&tasks[0].task.prompt, 80)
            },
            start: String::new(),
            setup: setup.filter(is_command),
            check: check.filter(is_command),
            tasks: self.name_tasks(&tasks),
        };
        let (stored_id, conversations): (_, Vec<_>) =
            (id.clone(), round.tasks.iter().map(|task| task.conversation.clone()).collect());
        let started = self.checkpoints.with(move |store| {
            round.start = store.start_round(&stored_id, &folder, &unsaved)?;
            round.store(store, &stored_id)
        });
        started.await?;
        let start = |(params, conversation)| self.start_in(conversation, Some(id.clone()), params);
        Ok(RoundHandle::new(id.clone(), tasks.into_iter().zip(conversations).map(start), stop))
    }

    async fn folder_of_round(&self, tasks: &[RunParams]) -> Result<std::path::PathBuf, Failure> {
        let Some((first, others)) = tasks.split_first() else {
            return Err(Failure::invalid("The round has no tasks. Give it at least one."));
        };
        if tasks.len() > limits::RUNS {
            let message = format!(
                "The round has {} tasks, and the limit is {} runs at once. Split it.",
                tasks.len(),
                limits::RUNS
            );
            return Err(Failure::new(ErrorKind::Limit, message));
        }
        if tasks.iter().any(|params| params.conversation.is_some()) {
            return Err(Failure::invalid(
                "Each task of a round starts a new conversation. Leave `conversation` out.",
            ));
        }
        let folder = self.folder_of(first).await?;
        for params in others {
            if self.folder_of(params).await? != folder {
                return Err(Failure::invalid(
                    "The tasks of a round start from one folder. Give them the same `working_dir`.",
                ));
            }
        }
        Ok(folder)
    }

    /// Each is named after its agent, with a number if the agent has several.
    fn name_tasks(&self, tasks: &[RunParams]) -> Vec<Task> {
        let title = |params: &RunParams| {
            let name = params.task.agent.as_deref();
            self.agent_title(name).unwrap_or_else(|_| one_line(name.unwrap_or("Agent"), 40))
        };
        let titles: Vec<_> = tasks.iter().map(title).collect();
        let name = |(index, (title, params)): (usize, (&String, &RunParams))| {
            let count = |titles: &[String]| titles.iter().filter(|other| *other == title).count();
            let name = if count(&titles) > 1 {
                format!("{title} {}", count(&titles[..=index]))
            } else {
                title.clone()
            };
            Task {
                name,
                conversation: crate::new_id(),
                timeout: params.task.timeout,
                ..Task::default()
            }
        };
        titles.iter().zip(tasks).enumerate().map(name).collect()
    }

    pub async fn check(self: &Arc<Self>, RunRef { run }: RunRef) -> Result<Check, Failure> {
        let mut seat = Seat::of_run(self, &run).await?;
        if self.is_going(seat.conversation()).await {
            return Err(Failure::new(
                ErrorKind::Busy,
                "The agent is still working in that copy. Check it when the run has ended.",
            ));
        }
        seat.furnish(self, &Default::default(), |_| {}).await?;
        let check = seat.check(self, &Default::default()).await?;
        check.ok_or_else(|| {
            Failure::invalid(
                "The round was started with no check command, so there is none to run again.",
            )
        })
    }

    pub async fn discard(
        &self,
        DiscardParams { round: id, force }: DiscardParams,
    ) -> Result<DiscardResult, Failure> {
        let round = self.round(&id).await?;
        if !force && let Some(warning) = self.work_at_stake(&round).await? {
            return Ok(DiscardResult { discarded: false, warning: Some(warning) });
        }
        let is_ours = |run: &Arc<crate::run::LiveRun>| {
            round.tasks.iter().any(|task| task.conversation == run.conversation)
        };
        self.runs.all_live().into_iter().filter(is_ours).for_each(|run| run.cancel());
        while self.runs.all_live().iter().any(is_ours) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        // An agent that is kept warm for a follow-up is still in its copy.
        self.registry.shutdown().await;
        self.rounds.held.lock().remove(&id);
        self.checkpoints.with(move |store| store.discard_round(&id)).await?;
        Ok(DiscardResult { discarded: true, warning: None })
    }

    async fn work_at_stake(&self, round: &Round) -> Result<Option<String>, Failure> {
        let mut stakes = Vec::new();
        for task in &round.tasks {
            if self.is_going(&task.conversation).await {
                stakes.push(format!("{} (still working)", task.name));
            } else if let Some(tally) = self
                .tally(task)
                .await?
                .filter(|tally| tally.unadopted > 0 || tally.has_unstored_work)
            {
                stakes.push(format!("{} ({tally})", task.name));
            }
        }
        Ok((!stakes.is_empty()).then(|| {
            format!("This discards work that has not been adopted: {}.", stakes.join(", "))
        }))
    }

    /// Whether the conversation has a run, in this server or another.
    async fn is_going(&self, conversation: &str) -> bool {
        let id = conversation.to_owned();
        self.runs.is_busy(conversation)
            || self
                .history
                .with(move |store| store.latest(&id))
                .await
                .is_ok_and(|latest| latest.is_some_and(|latest| latest.is_running_elsewhere))
    }

    /// Drops the words of a conversation that is being deleted. Its changes stay until discarded.
    pub(crate) async fn forget_in_rounds(&self, conversation: String) {
        let forgotten = self.checkpoints.if_used(move |store| Round::forget(store, &conversation));
        log_failure(forgotten.await);
    }

    /// Removes this process's private copies. Their results stay until they are discarded.
    pub async fn leave_copies(&self) {
        self.rounds.held.lock().clear();
        log_failure(self.checkpoints.if_used(|store| store.sweep_copies()).await);
    }
}
