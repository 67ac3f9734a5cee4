use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use agentabi_ir::{Answer, Event, Failure, Fold, ProviderKind, RunResult, Task};
use futures::{Stream, StreamExt};
use tokio::sync::mpsc;

use crate::run::Supervisor;
use crate::{Control, Registry, config};

/// Runs tasks. Needs a Tokio runtime.
#[derive(Clone)]
pub struct Session {
    registry: Result<Arc<Registry>, Failure>,
    agent: Option<String>,
    prefer: Option<ProviderKind>,
}

impl Session {
    /// Uses the user's config file. A fault in it is reported by each run.
    pub fn new(agent: impl Into<String>) -> Self {
        let registry = config::load().map(|settings| Arc::new(Registry::new(settings)));
        Self { registry, agent: Some(agent.into()), prefer: None }
    }

    /// Takes the agent from each task.
    pub fn on(registry: Arc<Registry>) -> Self {
        Self { registry: Ok(registry), agent: None, prefer: None }
    }

    pub fn prefer(self, kind: ProviderKind) -> Self {
        Self { prefer: Some(kind), ..self }
    }

    /// Never fails: a refusal is an `error` event and a `session_end`.
    pub fn stream(&self, mut task: Task) -> Run {
        task.agent = task.agent.or_else(|| self.agent.clone());
        task.prefer = task.prefer.or(self.prefer);
        let (mut supervisor, run) = Supervisor::new();
        if let Some(warning) = self.registry.as_ref().ok().and_then(|registry| registry.warning()) {
            supervisor.warn(warning);
        }
        let registry = self.registry.clone();
        tokio::spawn(async move {
            match async { registry?.chain(&mut task).await }.await {
                Ok((agent, chain)) => {
                    supervisor.run(agent.id, chain.iter().map(Arc::as_ref).collect(), task).await;
                }
                Err(failure) => supervisor.refuse(failure).await,
            }
        });
        run
    }

    /// Runs to the end. Nobody is there to answer, so every ask is denied.
    pub async fn run(&self, task: Task) -> RunResult {
        self.stream(Task { interactive: false, ..task }).result().await
    }
}

/// The events of one run, in batches that are never empty. The last is always one `session_end`.
///
/// Dropping it ends the agent and all that the agent started.
pub struct Run {
    pub(crate) batches: mpsc::Receiver<Vec<Event>>,
    pub(crate) controls: Controls,
}

impl Run {
    pub fn controls(&self) -> Controls {
        self.controls.clone()
    }

    pub(crate) async fn result(mut self) -> RunResult {
        let (mut fold, start) = (Fold::default(), Instant::now());
        while let Some(batch) = self.next().await {
            batch.iter().for_each(|event| fold.push(event));
        }
        fold.finish(start.elapsed().as_millis() as u64)
    }
}

impl Stream for Run {
    type Item = Vec<Event>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Vec<Event>>> {
        self.batches.poll_recv(context)
    }
}

/// Never blocks, and gets through while nobody polls the [`Run`]. After the run it does nothing.
#[derive(Clone)]
pub struct Controls(pub(crate) mpsc::UnboundedSender<Control>);

impl Controls {
    pub fn cancel(&self) {
        _ = self.0.send(Control::Cancel);
    }

    pub fn answer(&self, answer: Answer) {
        _ = self.0.send(Control::Answer(answer));
    }

    /// Joins the running turn where the agent can, and otherwise follows it in the same run.
    pub fn steer(&self, steer_id: String, prompt: String) {
        _ = self.0.send(Control::Steer { steer_id, prompt });
    }
}
