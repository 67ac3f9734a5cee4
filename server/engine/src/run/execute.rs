//! Drives one run: its turn, its plan, its checkpoint and its one ending.

use super::{LiveRun, RunHandle, plan::Plan, table::busy};
use crate::{
    Engine, documents::Buffers, history::Recorder, opening::Opening, review::Tracker, rounds::Seat,
    wording,
};
use agentabi_ir::{
    Check, ErrorKind, Event, Failure, RunResult, SessionEnd, Status, Task,
    api::{Phase, RunParams},
};
use futures::FutureExt;
use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};
use tokio::sync::Notify;

pub(crate) struct Execution {
    pub engine: Arc<Engine>,
    pub run: Arc<LiveRun>,
    pub check: Option<Check>,
    pub(super) recorder: Option<Recorder>,
    pub(super) tracker: Option<Tracker>,
    /// For a run in a round, once that has been looked up.
    seat: Option<Seat>,
    /// The agent's `session_end`, held back so that it stays the last event.
    pub(super) end: Option<SessionEnd>,
    pub(super) files_changed: Arc<Notify>,
}

impl Engine {
    /// Starts a run, with the buffers as they are now. One that cannot start ends in a failed result.
    pub fn start(self: &Arc<Self>, params: RunParams) -> RunHandle {
        let conversation = params.conversation.clone().unwrap_or_else(crate::new_id);
        self.start_in(conversation, None, params)
    }

    /// `round` is given for the first run of a round's task. Its follow-ups inherit it.
    pub(crate) fn start_in(
        self: &Arc<Self>,
        conversation: String,
        round: Option<String>,
        params: RunParams,
    ) -> RunHandle {
        let earlier =
            self.runs.running_in(&conversation).or_else(|| self.runs.last_of(&conversation));
        let mut opening = earlier
            .map(|run| run.read(|state| state.projection.opening.clone()))
            .unwrap_or_default();
        if (params.task.agent.is_some() || params.conversation.is_none())
            && let Ok(agent) = self.registry.find(params.task.agent.as_deref())
        {
            (opening.agent, opening.agent_title) = (agent.id, agent.title);
        }
        opening.round = round.or(opening.round);
        opening.options.permissions.level =
            params.task.permissions.level.or(opening.options.permissions.level);
        let run = Arc::new(LiveRun::new(Opening {
            run: crate::new_id(),
            conversation,
            prompt: params.task.prompt.clone(),
            attachment_labels: Vec::new(),
            started: wording::now_ms(),
            divider: None,
            ..opening
        }));
        let admission = self.runs.admit(&run, params.when_busy);
        let execution = Execution {
            engine: Arc::clone(self),
            run: Arc::clone(&run),
            check: None,
            recorder: None,
            tracker: None,
            seat: None,
            end: None,
            files_changed: Arc::default(),
        };
        let task =
            self.tasks.spawn(execution.complete(params, self.documents.snapshot(), admission));
        RunHandle::new(run, task)
    }
}

impl Execution {
    async fn complete(
        mut self,
        params: RunParams,
        buffers: Buffers,
        admission: Result<(), Failure>,
    ) -> RunResult {
        let run = Arc::clone(&self.run);
        let is_removed = admission.is_ok()
            && run.stop.run_until_cancelled(run.turn.cancelled()).await.is_none()
            && !run.turn.is_cancelled();
        let started = Instant::now();
        let outcome = match admission {
            Ok(()) if is_removed => Ok(()),
            Ok(()) => AssertUnwindSafe(self.perform(params, buffers)).catch_unwind().await.unwrap_or_else(|_| {
                Err(Failure::new(ErrorKind::Crashed, "agentabi failed inside this run. Its log has the details; please report them."))
            }),
            Err(refusal) => Err(refusal),
        };
        self.conclude(outcome, started, is_removed).await
    }

    async fn perform(&mut self, mut params: RunParams, buffers: Buffers) -> Result<(), Failure> {
        let (engine, run) = (Arc::clone(&self.engine), Arc::clone(&self.run));
        // A queued prompt may have been rewritten.
        params.task.prompt = run.read(|state| state.projection.opening.prompt.clone());
        let planned = engine.plan(params).await;
        let inherited = planned.as_ref().ok().and_then(|plan| plan.opening.round.clone());
        if let Some(round) = inherited.or(run.read(|state| state.projection.opening.round.clone()))
        {
            self.seat = Some(Seat::of_conversation(&engine, &round, &run.conversation).await?);
        }
        let mut plan = planned?;
        if plan.is_running_elsewhere {
            self.seat = None;
            return Err(busy(" in another editor or terminal"));
        }
        if let Some(seat) = &self.seat {
            seat.redirect(&mut plan.task, &mut plan.opening);
        }
        let attached = engine.attach(&mut plan, buffers).await;
        if plan.task.prompt.trim().is_empty() && plan.task.attachments.is_empty() {
            return attached
                .and(Err(Failure::invalid("The prompt is empty. Say what the agent should do.")));
        }
        let is_worth_storing =
            attached.as_ref().err().is_none_or(|failure| failure.kind != Some(ErrorKind::Limit));
        let mut task = self.open(plan, is_worth_storing);
        attached?;
        if let Some(seat) = &mut self.seat {
            let furnishing =
                seat.furnish(&engine, &task.env, |activity| run.set_activity(activity));
            let Some(furnished) = run.stop.run_until_cancelled(furnishing).await else {
                return Ok(());
            };
            furnished?;
        }
        let Some(consent) =
            run.stop.run_until_cancelled(engine.obtain_consent(&mut task, &run)).await
        else {
            return Ok(());
        };
        consent?;
        // A run that will be refused is refused by the session, with the same words for all callers.
        let provider = engine.registry.resolve_provider(&task).await;
        if let Ok(provider) = &provider {
            let capabilities = provider.capabilities();
            run.update(|state| {
                state.projection.can_steer = capabilities.supports_steering;
                state.projection.payer = engine.known_payer(&task);
                state.is_one_way = !capabilities.supports_multi_turn;
            });
        }
        if provider.is_ok() || self.seat.is_some() {
            self.tracker = Some(Tracker::begin(&engine, &run, &task, self.seat.as_ref()).await?);
        }
        let env = task.env.clone();
        self.stream(task).await;
        if let Some(tracker) = self.tracker.take() {
            tracker.finish(self.seat.as_ref()).await;
        }
        if let (Some(seat), Some(end)) = (&self.seat, &mut self.end) {
            self.check = seat.check_after(&engine, &run, &env, end).await?;
        }
        Ok(())
    }

    /// Makes the plan the run's own, and begins its record.
    fn open(&mut self, Plan { task, opening, session, .. }: Plan, is_worth_storing: bool) -> Task {
        let run = &self.run;
        let opening = Opening {
            run: run.id.clone(),
            conversation: run.conversation.clone(),
            started: wording::now_ms(),
            ..opening
        };
        self.engine.consents.set_grants(&run.conversation, task.grants.clone());
        let is_stored = is_worth_storing && !task.ephemeral;
        run.update(|state| {
            state.fold = agentabi_ir::Fold::new(opening.blank_result());
            state.projection.opening = opening.clone();
            state.session = session.clone();
            (state.is_planned, state.is_stored) = (true, is_stored);
        });
        if is_stored {
            let run = Arc::clone(run);
            let on_failure = move |failure| {
                run.update(|state| state.is_stored = false);
                run.emit([Event::notice(format!("This run is not being saved. {failure}"))]);
            };
            let history = self.engine.history.clone();
            self.recorder = Some(Recorder::start(
                history,
                opening,
                task.attachments.clone(),
                session,
                on_failure,
            ));
        }
        task
    }

    async fn conclude(
        mut self,
        outcome: Result<(), Failure>,
        started: Instant,
        is_removed: bool,
    ) -> RunResult {
        let run = Arc::clone(&self.run);
        let mut end = self
            .end
            .take()
            .unwrap_or(SessionEnd { status: Some(Status::Cancelled), ..SessionEnd::default() });
        if let Err(failure) = outcome {
            run.emit([failure.into()]);
            end.status = Some(Status::Error);
        }
        if end.status == Some(Status::Cancelled) && run.read(|state| state.is_interrupted) {
            end.status = Some(Status::Interrupted);
        }
        let (succeeded, end) = (end.status == Some(Status::Success), Event::SessionEnd(end));
        let duration_ms = started.elapsed().as_millis() as u64;
        if let Some(recorder) = self.recorder.take() {
            recorder.record([run.take_unrecorded(), vec![end.clone()]].concat()).await;
            recorder
                .finish(
                    duration_ms,
                    self.check.clone(),
                    run.read(|state| state.projection.changes().cloned()),
                )
                .await;
        }
        run.emit([end]);
        run.take_unrecorded();
        if let Some(seat) = self.seat.take() {
            seat.leave(&self.engine, &run, duration_ms).await;
        }
        if run.read(|state| state.is_planned) {
            self.engine.runs.remember(&run);
        }
        self.engine.runs.leave(&run, succeeded);
        let fold = run.update(|state| {
            state.projection.finish(duration_ms);
            if is_removed {
                state.projection.phase = Phase::Removed;
            }
            std::mem::take(&mut state.fold)
        });
        let result = RunResult { check: self.check, ..fold.finish(duration_ms) };
        tracing::info!(run = result.run, agent = result.agent, status = ?result.status, duration_ms, "run ended");
        result
    }
}
