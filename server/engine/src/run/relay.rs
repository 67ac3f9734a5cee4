//! Passes a running agent's events on to the tracker, the editor and the history.

use super::execute::Execution;
use agentabi_ir::{Event, Level, Task, ToolResult, limits};
use agentabi_providers::Session;
use futures::StreamExt;
use std::{sync::Arc, time::Duration};

/// How often open buffers are compared with their files, for edits that no event reports.
const FOLLOW_EVERY: Duration = Duration::from_millis(200);

impl Execution {
    pub(super) async fn stream(&mut self, task: Task) {
        if self.run.stop.is_cancelled() {
            return;
        }
        let may_write = task.level() != Level::Plan && task.origin.is_none();
        let (engine, files_changed) = (Arc::clone(&self.engine), Arc::clone(&self.files_changed));
        let _following = may_write.then(|| {
            tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    let _ = tokio::time::timeout(FOLLOW_EVERY, files_changed.notified()).await;
                    engine.follow_files().await;
                }
            }))
        });
        let mut events = Session::on(Arc::clone(&self.engine.registry)).stream(task);
        let controls = events.controls();
        self.run.update(|state| {
            state.early_steers.drain(..).for_each(|(id, prompt)| controls.steer(id, prompt));
            state.controls = Some(controls.clone());
        });
        if self.run.stop.is_cancelled() {
            controls.cancel();
        }
        while let Some(batch) = events.next().await {
            self.take_in(batch).await;
            self.run.room().await;
        }
        self.run.update(|state| state.controls = None);
        if may_write {
            self.engine.follow_files().await;
        }
    }

    async fn take_in(&mut self, mut batch: Vec<Event>) {
        if let Some(tracker) = &mut self.tracker {
            tracker.observe(&batch).await;
        }
        for event in &mut batch {
            match event {
                Event::ToolResult(result) => self.take_result(result).await,
                Event::FileDiff(_) => self.files_changed.notify_one(),
                Event::PermissionResponse(response) => self.note_response(response),
                _ => {}
            }
        }
        if let Some(Event::SessionEnd(end)) =
            batch.pop_if(|event| matches!(event, Event::SessionEnd(_)))
        {
            self.end = Some(end);
        }
        self.run.emit(batch);
        if let Some(recorder) = &self.recorder {
            recorder.record(self.run.take_unrecorded()).await;
        } else {
            self.run.take_unrecorded();
        }
    }

    fn note_response(&mut self, response: &agentabi_ir::PermissionResponse) {
        if let Some(grant) = &response.grant {
            let (consents, conversation) = (&self.engine.consents, &self.run.conversation);
            consents.set_grants(
                conversation,
                [consents.grants(conversation), vec![grant.clone()]].concat(),
            );
        }
    }

    /// Cuts a tool's result to the limit, and keeps the whole for the editor to open.
    async fn take_result(&mut self, result: &mut ToolResult) {
        self.files_changed.notify_one();
        if result.content.len() <= limits::TOOL_RESULT_BYTES {
            return;
        }
        let whole = std::mem::take(&mut result.content);
        let mark = format!(
            "\n[… cut at {} KiB, of {} KiB]",
            limits::TOOL_RESULT_BYTES >> 10,
            whole.len() >> 10
        );
        result.content = whole[..whole.floor_char_boundary(limits::TOOL_RESULT_BYTES - mark.len())]
            .to_owned()
            + &mark;
        if self.recorder.is_some()
            && self.engine.editor().is_some()
            && let Ok(path) = self.engine.history.with(move |store| store.spill(&whole)).await
        {
            self.run.update(|state| {
                state.spills.insert(crate::view::tool_row(&result.tool_use_id), path)
            });
        }
    }
}
