//! The state of a run that is going, and the handle through which its caller follows it.

use crate::{
    opening::{AgentSession, Opening},
    view::Projection,
};
use agentabi_ir::{
    Event, Fold, RunResult,
    api::{Phase, Progress, RunView},
    push_merged,
};
use agentabi_providers::Controls;
use parking_lot::Mutex;
use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};
use tokio::{
    sync::Notify,
    task::JoinHandle,
    time::{Instant, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// While text streams, an editor is sent no more than a batch in this time.
const BATCH_EVERY: Duration = Duration::from_millis(25);
/// A batch this large is sent at once, and the agent waits until it has been taken.
const FULL_BATCH_BYTES: usize = 64 << 10;

pub(crate) struct LiveRun {
    pub id: String,
    pub conversation: String,
    pub stop: CancellationToken,
    /// Its conversation's earlier runs are over.
    pub turn: CancellationToken,
    state: Mutex<State>,
    changed: Notify,
    urgent: Notify,
    taken: Notify,
}

#[derive(Default)]
pub(crate) struct State {
    pub projection: Projection,
    pub fold: Fold,
    pub session: AgentSession,
    /// Present while the agent runs.
    pub controls: Option<Controls>,
    /// Steering prompts that came before the agent had started.
    pub early_steers: Vec<(String, String)>,
    /// Where the whole of each cut tool result is, by its row.
    pub spills: HashMap<String, PathBuf>,
    /// The server is closing: the run is interrupted, not cancelled.
    pub is_interrupted: bool,
    /// Its opening is final, so a later run of the conversation can go on from it.
    pub is_planned: bool,
    /// Its provider takes no input after the prompt.
    pub is_one_way: bool,
    /// The history has all of it.
    pub is_stored: bool,
    unsent: Vec<Event>,
    unsent_bytes: usize,
    /// Events of the engine's own, and the agent's, that the history has yet to be given.
    unrecorded: Vec<Event>,
    is_abandoned: bool,
}

impl LiveRun {
    pub fn new(opening: Opening) -> Self {
        Self {
            id: opening.run.clone(),
            conversation: opening.conversation.clone(),
            stop: CancellationToken::new(),
            turn: CancellationToken::new(),
            state: Mutex::new(State {
                fold: Fold::new(opening.blank_result()),
                projection: Projection::new(opening),
                ..State::default()
            }),
            changed: Notify::new(),
            urgent: Notify::new(),
            taken: Notify::new(),
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.state.lock())
    }

    pub fn agent_title(&self) -> String {
        self.read(|state| state.projection.opening.agent_title.clone())
    }

    /// Changes the state, and has the editor told at once.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.changed.notify_one();
        self.urgent.notify_one();
        outcome
    }

    /// Shows what is being done while the agent is not running, as in "saving a checkpoint".
    pub fn set_activity(&self, activity: Option<&str>) {
        self.update(|state| state.projection.set_activity(activity));
    }

    pub fn emit(&self, events: impl IntoIterator<Item = Event>) {
        let mut state = self.state.lock();
        let had_text = !state.fold.so_far().result_text.is_empty();
        for event in events {
            state.fold.push(&event);
            state.projection.apply(&event);
            state.session.observe(&event);
            if !state.is_abandoned {
                state.unsent_bytes += weight(&event);
                push_merged(&mut state.unsent, event.clone());
            }
            state.unrecorded.push(event);
        }
        let is_first_text = !had_text && !state.fold.so_far().result_text.is_empty();
        if is_first_text || state.unsent_bytes >= FULL_BATCH_BYTES {
            self.urgent.notify_one();
        }
        self.changed.notify_one();
    }

    pub fn take_unrecorded(&self) -> Vec<Event> {
        std::mem::take(&mut self.state.lock().unrecorded)
    }

    /// Waits until the caller has room for more, so that a slow editor slows the agent.
    pub async fn room(&self) {
        while self.read(|state| state.unsent_bytes >= FULL_BATCH_BYTES) {
            self.taken.notified().await;
        }
    }

    /// Never waits, whatever the editor or the agent is doing.
    pub fn cancel(&self) {
        self.stop.cancel();
        self.update(|state| {
            if matches!(state.projection.phase, Phase::Starting | Phase::Working) {
                state.projection.phase = Phase::Stopping;
            }
            state.controls.as_ref().map(Controls::cancel);
        });
    }

    /// Nobody will take its events any more.
    pub fn abandon(&self) {
        self.update(|state| {
            (state.is_abandoned, state.unsent, state.unsent_bytes) = (true, Vec::new(), 0)
        });
        self.taken.notify_one();
        self.cancel();
    }
}

/// Roughly what an event costs an editor.
fn weight(event: &Event) -> usize {
    match event {
        Event::MessageDelta { text }
        | Event::ReasoningDelta { reasoning: text }
        | Event::ToolOutput { text, .. } => text.len(),
        Event::ToolResult(result) => 256 + result.content.len(),
        _ => 256,
    }
}

/// Call [`next`](Self::next) until it returns `None`, then [`result`](Self::result).
/// Dropping the handle before that cancels the run.
pub struct RunHandle {
    run: Arc<LiveRun>,
    task: JoinHandle<RunResult>,
    seq: u64,
    sent_view: Option<RunView>,
    quiet_until: Option<Instant>,
    is_over: bool,
}

impl RunHandle {
    pub(super) fn new(run: Arc<LiveRun>, task: JoinHandle<RunResult>) -> Self {
        Self { run, task, seq: 0, sent_view: None, quiet_until: None, is_over: false }
    }

    pub fn id(&self) -> &str {
        &self.run.id
    }

    pub fn cancel(&self) {
        self.run.cancel();
    }

    /// Cancels the run when `stop` fires, even while the caller is blocked on its editor.
    pub fn cancel_on(&self, stop: CancellationToken) -> AbortOnDropHandle<()> {
        let run = Arc::clone(&self.run);
        AbortOnDropHandle::new(tokio::spawn(async move {
            stop.cancelled().await;
            run.cancel();
        }))
    }

    /// All that has happened since the last call. The first call returns at once. Cancel-safe.
    pub async fn next(&mut self) -> Option<Progress> {
        if let Some(deadline) = self.quiet_until {
            let _ = timeout_at(deadline, self.run.urgent.notified()).await;
            self.quiet_until = None;
        }
        while !self.is_over {
            if let Some(progress) = self.take() {
                return Some(progress);
            }
            self.run.changed.notified().await;
        }
        None
    }

    fn take(&mut self) -> Option<Progress> {
        let mut state = self.run.state.lock();
        let events = std::mem::take(&mut state.unsent);
        state.unsent_bytes = 0;
        let (nodes, removed) = state.projection.take_nodes();
        let view = state.projection.view();
        drop(state);
        self.run.taken.notify_one();
        self.is_over = matches!(view.phase, Phase::Done | Phase::Removed);
        let view = (self.sent_view.as_ref() != Some(&view)).then_some(view);
        if events.is_empty() && nodes.is_empty() && removed.is_empty() && view.is_none() {
            return None;
        }
        if view.is_some() {
            self.sent_view.clone_from(&view);
        }
        let is_streaming = events.iter().any(|event| {
            matches!(
                event,
                Event::MessageDelta { .. }
                    | Event::ReasoningDelta { .. }
                    | Event::ToolOutput { .. }
            )
        });
        self.quiet_until = (is_streaming && !self.is_over).then(|| Instant::now() + BATCH_EVERY);
        let (run, conversation) = (self.run.id.clone(), self.run.conversation.clone());
        self.seq += 1;
        Some(Progress { run, conversation, seq: self.seq - 1, events, nodes, removed, view })
    }

    /// Passes over any progress that is left.
    pub async fn result(mut self) -> RunResult {
        while self.next().await.is_some() {}
        (&mut self.task).await.expect("a run's task catches its own panics")
    }
}

impl Drop for RunHandle {
    fn drop(&mut self) {
        if !self.is_over {
            self.run.abandon();
        }
    }
}
