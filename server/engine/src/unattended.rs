//! Runs for an editor that has no panel: the answer becomes a Markdown file.

use crate::{Engine, RunHandle, config, history};
use agentabi_ir::{
    Failure, Level, RunResult,
    api::{Node, RunParams, StoredRun},
};
use std::{fs, io, path::PathBuf, sync::Arc, time::Duration};

/// The history keeps the conversation; the file is only its view.
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const CANNOT_ASK: &str =
    "\n\nNobody can approve an edit here. If one is refused, give the change in your answer.";

impl Engine {
    pub fn start_action(self: &Arc<Self>, mut params: RunParams, can_ask: bool) -> RunHandle {
        params.task.interactive = can_ask;
        if !can_ask && params.task.level() == Level::Default {
            params.task.prompt.push_str(CANNOT_ASK);
        }
        self.start(params)
    }

    /// The whole tree of a run that is going or has just ended.
    pub fn tree(&self, run: &str) -> Vec<Node> {
        self.runs
            .known(run)
            .map(|run| run.read(|state| state.projection.all_nodes()))
            .unwrap_or_default()
    }

    /// Fails with the run's own error if it never began.
    pub async fn write_answer(&self, result: RunResult) -> Result<PathBuf, Failure> {
        let Some(run) = self.runs.known(&result.run) else {
            return Err(Failure::other(
                result.error.unwrap_or_else(|| "The run was cancelled.".into()),
            ));
        };
        let (view, nodes) =
            run.read(|state| (state.projection.view(), state.projection.all_nodes()));
        let (run, prompt) = (result.run.clone(), view.prompt.clone());
        let name = format!("answer-{}.md", &run[run.len() - 8..]);
        let text = history::run_markdown(&StoredRun {
            run,
            prompt,
            events: Vec::new(),
            nodes,
            view,
            result: Some(result),
        });
        crate::blocking(move || write(&name, &text)).await.map_err(|error| {
            Failure::other(format!("The answer could not be written to a file: {error}. Check that the state folder's disk has space."))
        })
    }
}

fn write(name: &str, text: &str) -> io::Result<PathBuf> {
    let folder = config::state_dir()?.join("answers");
    fs::create_dir_all(&folder)?;
    for file in fs::read_dir(&folder)?.flatten() {
        let age = file
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            let _ = fs::remove_file(file.path());
        }
    }
    fs::write(folder.join(name), text).map(|()| folder.join(name))
}
