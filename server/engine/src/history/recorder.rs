//! Writes one run as it goes, beside the run and never in its way.

use super::{History, write::Ending};
use crate::{
    opening::{AgentSession, Opening},
    view::ChangeDigest,
};
use agentabi_ir::{Attachment, Check, Event, Failure, limits, push_merged};
use std::{collections::HashMap, time::Duration};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, timeout_at},
};

/// With the write itself, well inside the quarter second that a crash may lose.
const WRITE_EVERY: Duration = Duration::from_millis(150);
const BATCHES_AHEAD: usize = 256;
const BATCHES_PER_WRITE: usize = 1024;

enum Message {
    Events(Vec<Event>),
    End(Ending),
}

pub(crate) struct Recorder {
    sender: mpsc::Sender<Message>,
    writer: JoinHandle<()>,
}

impl Recorder {
    /// After a failed write, `on_failure` is called and the run goes on unrecorded.
    pub fn start(
        history: History,
        opening: Opening,
        attachments: Vec<Attachment>,
        session: AgentSession,
        on_failure: impl FnOnce(Failure) + Send + 'static,
    ) -> Self {
        let (sender, receiver) = mpsc::channel(BATCHES_AHEAD);
        let writer = tokio::spawn(async move {
            if let Err(failure) = write(history, opening, attachments, session, receiver).await {
                on_failure(failure);
            }
        });
        Self { sender, writer }
    }

    pub async fn record(&self, events: Vec<Event>) {
        let _ = self.sender.send(Message::Events(events)).await;
    }

    /// Returns once the whole run is stored, so that any other server can read it.
    pub async fn finish(
        self,
        duration_ms: u64,
        check: Option<Check>,
        changes: Option<ChangeDigest>,
    ) {
        let _ = self.sender.send(Message::End(Ending { duration_ms, check, changes })).await;
        let _ = self.writer.await;
    }
}

async fn write(
    history: History,
    opening: Opening,
    attachments: Vec<Attachment>,
    session: AgentSession,
    mut receiver: mpsc::Receiver<Message>,
) -> Result<(), Failure> {
    let mut entry = history.with(move |store| store.begin(&opening, &attachments, session)).await?;
    let mut live_output = HashMap::new();
    while let Some(first) = receiver.recv().await {
        let deadline = Instant::now() + WRITE_EVERY;
        let (mut events, mut ending, mut next) = (Vec::new(), None, Some(first));
        for taken in 1.. {
            match next {
                Some(Message::Events(batch)) => {
                    let kept =
                        batch.into_iter().filter_map(|event| storable(event, &mut live_output));
                    kept.for_each(|event| push_merged(&mut events, event));
                }
                Some(Message::End(end)) => ending = Some(end),
                None => break,
            }
            if ending.is_some() || taken == BATCHES_PER_WRITE {
                break;
            }
            next = timeout_at(deadline, receiver.recv()).await.ok().flatten();
        }
        let is_last = ending.is_some();
        entry = history
            .with(move |store| store.append(&mut entry, &events, ending.as_ref()).map(|()| entry))
            .await?;
        if is_last {
            break;
        }
    }
    Ok(())
}

/// A grant is never saved, and a tool's live output only up to the limit on its result.
fn storable(mut event: Event, live_output: &mut HashMap<String, usize>) -> Option<Event> {
    match &mut event {
        Event::PermissionResponse(response) => response.grant = None,
        Event::ToolOutput { tool_use_id, text } => {
            let total = live_output.entry(tool_use_id.clone()).or_default();
            *total += text.len();
            if *total > limits::TOOL_RESULT_BYTES {
                return None;
            }
        }
        _ => {}
    }
    Some(event)
}
