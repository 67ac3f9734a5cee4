use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agentabi_ir::{Answer, Capabilities, ErrorKind, Event, Failure, RunResult, Task};
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use tokio::sync::mpsc;

use crate::Support;
use crate::run::Supervisor;

/// Batches of events. Dropping the stream must end whatever produces it.
pub type Events = BoxStream<'static, Vec<Event>>;

/// One way to run one agent. Only [`stream`](Self::stream) has to be written: time-outs,
/// cancelling, the permission policy and the order of events are seen to above it.
pub trait Provider: Send + Sync + 'static {
    /// Runs one prompt at the task's permission level. Success needs a last `session_end`.
    fn stream(&self, task: Task, inbox: Inbox) -> Events;

    /// What `stream` does with a task beyond its prompt and level.
    fn support(&self) -> Support {
        Support::default()
    }

    fn capabilities(&self) -> Capabilities {
        self.support().capabilities("custom")
    }

    fn is_available(&self) -> BoxFuture<'_, bool> {
        async { true }.boxed()
    }

    /// Why this provider cannot run `task`, which then moves along the chain.
    fn check<'a>(&'a self, _task: &'a Task) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async {
            if self.is_available().await {
                return Ok(());
            }
            let message = format!("The {} provider is not available.", self.capabilities().name);
            Err(Failure::new(ErrorKind::NotInstalled, message))
        })
    }

    /// Folds the stream into a result. Nobody is there to answer, so every ask is denied.
    fn run(&self, task: Task) -> BoxFuture<'_, RunResult> {
        Box::pin(async move {
            let (supervisor, run) = Supervisor::new();
            let agent = self.capabilities().agent_type;
            let task = Task { interactive: false, ..task };
            tokio::join!(supervisor.run(agent, vec![self], task), run.result()).1
        })
    }
}

/// What reaches a provider while it runs.
#[derive(Clone, Debug)]
pub enum Control {
    /// Stop soon. The stream is dropped after a few seconds.
    Cancel,
    /// The reply to a `permission_request` or a `question`. It is never `allow_always`.
    Answer(Answer),
    /// Sent only with [`Feature::Steering`](crate::Feature::Steering). Unless the provider reports
    /// it delivered with a `steer` event, it becomes the next turn.
    Steer { steer_id: String, prompt: String },
}

/// A provider that has no use for controls just drops this.
pub struct Inbox {
    pub(crate) controls: mpsc::UnboundedReceiver<Control>,
    pub(crate) is_undelivered: Arc<AtomicBool>,
}

impl Inbox {
    /// The next control. Once the run is over, that is always `Cancel`.
    pub async fn next(&mut self) -> Control {
        self.controls.recv().await.unwrap_or(Control::Cancel)
    }

    /// Vouches that the agent never got the prompt, so a failure may move along the chain.
    pub fn report_undelivered(&self) {
        self.is_undelivered.store(true, Ordering::Release);
    }
}
