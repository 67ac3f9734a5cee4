//! Requests about a run that is about to start, going, or just over.

use crate::Engine;
use agentabi_ir::{ErrorKind, Failure, api::*};
use std::sync::Arc;

fn not_running(run: &str) -> Failure {
    Failure::invalid(format!("The run `{run}` is not running here. It may have just ended."))
}

impl Engine {
    /// Starts the agent for a prompt that is being typed. Whatever is wrong is told when it is sent.
    pub async fn prepare(self: &Arc<Self>, params: RunParams) -> Result<Empty, Failure> {
        let engine = Arc::clone(self);
        tokio::spawn(async move {
            let is_busy = params
                .conversation
                .as_deref()
                .is_some_and(|id| engine.runs.running_in(id).is_some());
            if !is_busy && let Ok(plan) = engine.plan(params).await {
                engine.registry.prepare(plan.task.clone());
                engine.prepare_checkpoint(&plan.task);
                if engine.editor().is_some_and(|editor| editor.features().is_some()) {
                    engine.learn_account(&plan.task).await;
                }
            }
        });
        Ok(Empty {})
    }

    /// Cancelling a run that is over does nothing.
    pub async fn cancel(&self, RunRef { run }: RunRef) -> Result<Empty, Failure> {
        if let Some(run) = self.runs.live(&run) {
            run.cancel();
        }
        Ok(Empty {})
    }

    pub async fn answer(
        &self,
        AnswerParams { run, answer }: AnswerParams,
    ) -> Result<Empty, Failure> {
        let live = self.runs.live(&run).ok_or_else(|| not_running(&run))?;
        let controls = live.read(|state| {
            state.controls.clone().filter(|_| state.projection.is_asking(&answer.request_id))
        });
        let gone = || {
            Failure::invalid(format!(
                "The request `{}` is not waiting: it was answered or withdrawn.",
                answer.request_id
            ))
        };
        controls.ok_or_else(gone)?.answer(answer);
        Ok(Empty {})
    }

    pub async fn steer(&self, SteerParams { run, prompt }: SteerParams) -> Result<Empty, Failure> {
        if prompt.trim().is_empty() {
            return Err(Failure::invalid("The prompt is empty. Say what the agent should do."));
        }
        crate::prompt::within_limit(prompt.len())?;
        self.runs.live(&run).ok_or_else(|| not_running(&run))?.update(|state| {
            match (&state.controls, state.projection.phase) {
                _ if state.is_one_way => {
                    let message = "This run takes no prompt while it is going. Queue the prompt, or stop the run and send it.";
                    return Err(Failure::new(ErrorKind::Unsupported, message));
                }
                (Some(controls), Phase::Starting | Phase::Working) => controls.steer(crate::new_id(), prompt),
                (None, Phase::Starting) => state.early_steers.push((crate::new_id(), prompt)),
                _ => return Err(not_running(&run)),
            }
            Ok(Empty {})
        })
    }

    pub async fn queue(
        &self,
        QueueParams { run, prompt, release }: QueueParams,
    ) -> Result<Empty, Failure> {
        let sent =
            || Failure::invalid("That prompt is no longer queued: it has been sent or removed.");
        let run = self.runs.live(&run).ok_or_else(sent)?;
        if let Some(prompt) = prompt {
            run.update(|state| {
                let is_queued = matches!(state.projection.phase, Phase::Queued | Phase::Paused);
                is_queued.then(|| state.projection.opening.prompt = prompt).ok_or_else(sent)
            })?;
        }
        if release {
            self.runs.release(&run.conversation);
        }
        Ok(Empty {})
    }

    pub async fn step(&self, StepParams { run, node }: StepParams) -> Result<Document, Failure> {
        let missing =
            Failure::invalid("That row has no text of its own, or its run is no longer stored.");
        let document = match self.runs.known(&run) {
            Some(run) => run.read(|state| {
                let path = state.spills.get(&node).map(|path| path.display().to_string());
                state.projection.step(&node).map(|document| Document { path, ..document })
            }),
            None => {
                self.history
                    .with(move |store| {
                        Ok(store.run(&run)?.and_then(|run| run.projection().step(&node)))
                    })
                    .await?
            }
        };
        document.ok_or(missing)
    }
}
