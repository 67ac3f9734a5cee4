//! Follows one run: checkpoints before it, notes the files that its edit tools name, compares after.

use super::{NOTE_LABEL, explain, log_failure};
use crate::{Engine, rounds::Seat, run::LiveRun, view::ChangeDigest};
use agentabi_ir::{Event, Failure, FileAction, Level, Task};
use agentabi_providers::tools::{ToolKind, summarize};
use agentabi_workspace::{Author, HEARTBEAT, Recording, Undone};
use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

/// A checkpoint that takes longer than this shows how far it is.
const PROGRESS_EVERY: Duration = Duration::from_millis(150);

pub(crate) struct Tracker {
    engine: Arc<Engine>,
    run: Arc<LiveRun>,
    /// Absent if the run may not write, or its checkpoint failed.
    recording: Option<(Arc<Recording>, AbortOnDropHandle<()>)>,
    /// What the prompt tells the agent, until the agent has answered it.
    undone: Option<Undone>,
    /// The files named by each edit that has yet to end.
    edits: HashMap<String, Vec<Named>>,
    has_used_tools: bool,
}

struct Named {
    path: PathBuf,
    is_new: bool,
}

impl Tracker {
    /// Returns once the agent may be given the task, or the run is cancelled.
    pub async fn begin(
        engine: &Arc<Engine>,
        run: &Arc<LiveRun>,
        task: &Task,
        seat: Option<&Seat>,
    ) -> Result<Self, Failure> {
        let mut tracker = Self {
            engine: Arc::clone(engine),
            run: Arc::clone(run),
            recording: None,
            undone: None,
            edits: HashMap::new(),
            has_used_tools: false,
        };
        if task.attachments.iter().any(|attachment| attachment.label() == NOTE_LABEL) {
            tracker.undone = engine.undone(&run.conversation, &task.prompt).await;
        }
        let name = run.agent_title();
        let author = Author { run: run.id.clone(), conversation: run.conversation.clone(), name };
        let recording = match (seat, &task.working_dir) {
            (Some(seat), _) => Some(seat.begin(engine, author).await?),
            (None, Some(folder)) if task.level() != Level::Plan => {
                // The agent starts meanwhile, and waits for its prompt.
                engine.registry.prepare(task.clone());
                tracker.checkpoint(author, folder.clone()).await
            }
            _ => None,
        };
        run.emit(
            recording.iter().filter_map(|recording| recording.warning.clone()).map(Event::notice),
        );
        tracker.recording = recording.map(Arc::new).map(|recording| {
            let beating = Arc::clone(&recording);
            let heartbeat = tokio::spawn(async move {
                loop {
                    tokio::time::sleep(HEARTBEAT).await;
                    beating.heartbeat();
                }
            });
            (recording, AbortOnDropHandle::new(heartbeat))
        });
        Ok(tracker)
    }

    async fn checkpoint(&self, author: Author, folder: PathBuf) -> Option<Recording> {
        let (sender, mut receiver) = oneshot::channel();
        let (checkpoints, root) = (self.engine.checkpoints.clone(), folder.clone());
        // A thread of its own, so that neither a cancel nor an exit waits for a first checkpoint.
        std::thread::spawn(move || {
            if let Err(Ok(unwanted)) =
                sender.send(checkpoints.open().and_then(|store| store.begin(author, &root)))
            {
                log_failure(unwanted.abandon());
            }
        });
        let mut is_slow = false;
        let outcome = loop {
            match self
                .run
                .stop
                .run_until_cancelled(tokio::time::timeout(PROGRESS_EVERY, &mut receiver))
                .await
            {
                None => return None,
                Some(Ok(outcome)) => break outcome,
                Some(Err(_)) => {
                    let folder = folder.clone();
                    let progress = self
                        .engine
                        .checkpoints
                        .with(move |store| Ok(store.progress(&folder)))
                        .await;
                    let counts = progress.ok().flatten().filter(|(_, total)| *total > 0);
                    let counts = counts.map_or(String::new(), |(done, total)| {
                        format!(": {done} of {total} files")
                    });
                    self.run.set_activity(Some(&format!("saving a checkpoint{counts}")));
                    is_slow = true;
                }
            }
        };
        if is_slow {
            self.run.set_activity(None);
        }
        let outcome = outcome.map_or_else(
            |_| Err(Failure::other("The log has the cause.")),
            |outcome| outcome.map_err(explain),
        );
        let warn = |failure: &Failure| {
            self.run.emit([Event::notice(format!(
                "No checkpoint was saved, so this run cannot be undone. {failure}"
            ))]);
        };
        outcome.inspect_err(warn).ok()
    }

    /// Call this before the events are passed on: a file must be kept before its edit is allowed.
    pub async fn observe(&mut self, events: &[Event]) {
        let is_answer =
            |event: &Event| matches!(event, Event::MessageDelta { .. } | Event::ToolUse(_));
        if let Some(undone) = self.undone.take_if(|_| events.iter().any(is_answer)) {
            let checkpoints = self.engine.checkpoints.clone();
            self.engine.tasks.spawn(async move {
                log_failure(checkpoints.with(move |store| store.mark_told(&undone)).await)
            });
        }
        let Some(recording) = self.recording.as_ref().map(|(recording, _)| Arc::clone(recording))
        else {
            return;
        };
        let (mut named, mut written) = (Vec::new(), Vec::new());
        for event in events {
            let (id, files) = match event {
                Event::ToolUse(tool) => {
                    (Some(&tool.tool_use_id), edited_by(&tool.tool_name, &tool.tool_input))
                }
                Event::PermissionRequest(ask) => {
                    (ask.tool_use_id.as_ref(), edited_by(&ask.tool_name, &ask.tool_input))
                }
                Event::FileDiff(diff) => {
                    let file = Named {
                        path: diff.file_path.clone().into(),
                        is_new: diff.action == FileAction::Create,
                    };
                    match diff.tool_use_id.as_ref().filter(|id| self.edits.contains_key(*id)) {
                        Some(id) => (Some(id), vec![file]),
                        None => {
                            written.push(file);
                            continue;
                        }
                    }
                }
                Event::ToolResult(result) => {
                    let files = self.edits.remove(&result.tool_use_id).unwrap_or_default();
                    written.extend(files.into_iter().filter(|_| result.is_error != Some(true)));
                    continue;
                }
                _ => continue,
            };
            self.has_used_tools = true;
            named.extend(files.iter().map(|file| file.path.clone()));
            if let Some(id) = id {
                self.edits.entry(id.clone()).or_default().extend(files);
            }
        }
        if named.is_empty() && written.is_empty() {
            return;
        }
        let noted = self.engine.checkpoints.with(move |_| {
            named.iter().try_for_each(|path| recording.protect(path))?;
            written.iter().try_for_each(|file| recording.wrote(&file.path, file.is_new))
        });
        log_failure(noted.await);
    }

    /// Compares, once the agent has stopped for whatever reason, and shows the changes in the tree.
    pub async fn finish(self, seat: Option<&Seat>) {
        let Some((recording, _heartbeat)) = self.recording else { return };
        let _turn = match seat {
            Some(_) => Some(self.engine.rounds.turn_at_disk().await),
            None => None,
        };
        let run = self.run.id.clone();
        let compared = self.engine.checkpoints.with(move |store| {
            recording.finish()?;
            store.changes(&run, None)
        });
        match compared.await {
            Ok(mut changes) => {
                // What is not tracked is no news to someone who only had an answer.
                if !self.has_used_tools && changes.files.is_empty() {
                    changes.uncovered.clear();
                }
                self.run
                    .update(|state| state.projection.show_changes(ChangeDigest::from(&changes)));
            }
            Err(failure) => self.run.emit([Event::notice(format!(
                "This run's changes could not be listed. {failure}"
            ))]),
        }
        self.engine.in_background(|store| store.prune_if_due());
    }
}

fn edited_by(tool_name: &str, tool_input: &serde_json::Value) -> Vec<Named> {
    let tool = summarize(tool_name, tool_input);
    let paths = tool.paths.into_iter().filter(|_| tool.kind == ToolKind::Edit);
    paths.map(|path| Named { path: path.into(), is_new: false }).collect()
}
