//! What is stored about a round, beside its copies' changes, so that any server can go on with it.

use crate::Engine;
use agentabi_ir::{Check, Failure, Status};
use agentabi_workspace::{Error, Store, Tally};
use serde::{Deserialize, Serialize};

pub(super) const UNTITLED: &str = "Round";

/// Holds no environment. A new field needs a default.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Round {
    pub title: String,
    pub start: String,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub tasks: Vec<Task>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Task {
    pub name: String,
    pub conversation: String,
    /// In seconds. It also limits the set-up and the check.
    pub timeout: Option<f64>,
    /// The runs that worked in the copy. The last one's changes are all that it holds.
    pub runs: Vec<String>,
    /// Absent until a run ends, and again while a follow-up is going.
    pub ending: Option<Ending>,
    /// Of all its runs.
    pub duration_ms: u64,
    pub cost_usd: Option<f64>,
    pub check: Option<Check>,
    /// The agent has worked in the copy since the check.
    pub is_check_stale: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ending {
    pub run: String,
    pub status: Status,
    /// The start of the answer, or of the error.
    pub answer: String,
}

impl Round {
    pub fn parse(description: &str) -> Self {
        serde_json::from_str(description).unwrap_or_default()
    }

    fn text(&self) -> String {
        serde_json::to_string(self).expect("a round is plain data")
    }

    pub fn store(&self, store: &Store, id: &str) -> Result<(), Error> {
        store.describe_round(id, |_| self.text())
    }

    pub fn forget(store: &Store, conversation: &str) -> Result<(), Error> {
        for stored in
            store.rounds()?.into_iter().filter(|stored| stored.description.contains(conversation))
        {
            store.describe_round(&stored.id, |description| {
                let mut round = Self { title: UNTITLED.to_owned(), ..Self::parse(description) };
                let tasks = round.tasks.iter_mut().filter(|task| task.conversation == conversation);
                tasks
                    .filter_map(|task| task.ending.as_mut())
                    .for_each(|ending| ending.answer.clear());
                round.text()
            })?;
        }
        Ok(())
    }

    pub fn update_task(
        store: &Store,
        id: &str,
        task: usize,
        change: impl FnOnce(&mut Task),
    ) -> Result<(), Error> {
        store.describe_round(id, |description| {
            let mut round = Self::parse(description);
            round.tasks.get_mut(task).map(change);
            round.text()
        })
    }
}

impl Engine {
    pub(super) async fn round(&self, id: &str) -> Result<Round, Failure> {
        let id = id.to_owned();
        self.checkpoints.with(move |store| Ok(Round::parse(&store.round(&id)?.description))).await
    }

    /// What a task's copy holds, if an agent has worked in it.
    pub(super) async fn tally(&self, task: &Task) -> Result<Option<Tally>, Failure> {
        let run = task.runs.last().cloned();
        self.checkpoints.with(move |store| run.map(|run| store.tally(&run)).transpose()).await
    }
}
