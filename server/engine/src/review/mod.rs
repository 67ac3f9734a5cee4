//! Checkpoints around runs, and the requests that review and undo what they changed.

mod requests;
mod tracker;

pub(crate) use tracker::Tracker;

use crate::{Engine, documents::Save};
use agentabi_ir::{Attachment, ErrorKind, Failure, Level, Task, api::DiffResult};
use agentabi_providers::config;
use agentabi_workspace::{Error, Limits, Store, Undone, line_changes};
use parking_lot::Mutex;
use std::{io, path::PathBuf, sync::Arc};

const NOTE_LABEL: &str = "undone changes";

/// Opens on first use, and again after a failure.
#[derive(Clone, Default)]
pub(crate) struct Checkpoints(Arc<Shared>);

#[derive(Default)]
struct Shared {
    store: Mutex<Option<Arc<Store>>>,
    /// In order. The store learns of them before it does anything else.
    saves: Mutex<Vec<Save>>,
}

fn folder() -> io::Result<PathBuf> {
    Ok(config::state_dir()?.join("checkpoints"))
}

impl Checkpoints {
    /// Runs `work` off the async threads.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Store>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Failure> {
        let checkpoints = self.clone();
        crate::blocking(move || work(&checkpoints.open()?)).await.map_err(explain)
    }

    /// As [`Self::with`], for work that is moot if nothing was ever checkpointed.
    pub async fn if_used<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Store>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Failure> {
        match folder().is_ok_and(|folder| folder.exists()) {
            true => self.with(work).await,
            false => Ok(T::default()),
        }
    }

    fn open(&self) -> Result<Arc<Store>, Error> {
        let mut slot = self.0.store.lock();
        let store = match slot.clone() {
            Some(store) => store,
            None => {
                let folder = folder()
                    .map_err(|cause| Error::Io { path: "the state folder".into(), cause })?;
                Arc::clone(slot.insert(Store::open(&folder, Limits::default())?))
            }
        };
        let saves = std::mem::take(&mut *self.0.saves.lock());
        for Save { path, before, after } in saves {
            log_failure(store.user_saved(&path, Some(&before), &after));
        }
        Ok(store)
    }
}

pub(crate) fn explain(error: Error) -> Failure {
    let kind = match error {
        Error::Database(_)
        | Error::Io { .. }
        | Error::Damaged
        | Error::NewerFormat(_)
        | Error::Git(_) => None,
        Error::StillRunning => Some(ErrorKind::Busy),
        Error::TooLargeToCopy(_) => Some(ErrorKind::Limit),
        _ => Some(ErrorKind::Invalid),
    };
    let mut message = format!("{error}.");
    message[..1].make_ascii_uppercase();
    if let (Error::Database(_) | Error::Damaged, Ok(folder)) = (error, folder()) {
        let folder = folder.display();
        message +=
            &format!(" Check that the disk has space, or move {folder} away to start a new store.");
    }
    Failure { kind, ..Failure::other(message) }
}

/// The lines in which the two sides of a conflict differ, for a terminal.
pub fn conflict_diff(DiffResult { before, after }: &DiffResult) -> String {
    let [old, new] = [before, after].map(|side| side.text.lines().collect::<Vec<_>>());
    let mut lines = vec![format!("--- {}", before.label), format!("+++ {}", after.label)];
    for (removed, added) in line_changes(before.text.as_bytes(), after.text.as_bytes()) {
        lines.push(format!("@@ line {} @@", removed.start + 1));
        lines.extend(old[removed].iter().map(|line| format!("-{line}")));
        lines.extend(new[added].iter().map(|line| format!("+{line}")));
    }
    lines.join("\n")
}

/// For upkeep whose failure costs nothing now, or will be reported by what needs it.
pub(crate) fn log_failure<T>(outcome: Result<T, impl std::fmt::Display>) -> Option<T> {
    outcome.inspect_err(|error| tracing::warn!(%error, "the checkpoint store failed")).ok()
}

impl Engine {
    /// Credits the save to the user, in the runs of every server.
    pub(crate) fn note_save(&self, save: Save) {
        if folder().is_ok_and(|folder| folder.exists()) {
            let checkpoints = self.checkpoints.clone();
            checkpoints.0.saves.lock().push(save);
            self.tasks.spawn(async move { log_failure(checkpoints.with(|_| Ok(())).await) });
        }
    }

    /// Reads the folder while the user types, so that sending the prompt only refreshes that.
    pub(crate) fn prepare_checkpoint(&self, task: &Task) {
        let may_write = task.level() != Level::Plan && task.origin.is_none();
        if let Some(folder) = task.working_dir.clone().filter(|_| may_write) {
            self.in_background(move |store| match store.progress(&folder) {
                Some(_) => Ok(()),
                None => store.prepare(&folder),
            });
        }
    }

    /// Removes the private copies that ended servers left behind.
    pub fn sweep_copies(&self) {
        let has_copies = || Some(folder().ok()?.join("copies").read_dir().ok()?.next().is_some());
        if has_copies() == Some(true) {
            self.in_background(|store| store.sweep_copies());
        }
    }

    /// The process does not wait for `work` when it exits: the store is safe to abandon at any point.
    fn in_background(&self, work: impl FnOnce(&Store) -> Result<(), Error> + Send + 'static) {
        let checkpoints = self.checkpoints.clone();
        std::thread::spawn(move || log_failure(checkpoints.open().and_then(|store| work(&store))));
    }

    /// The note that tells the agent what was undone since its last turn.
    pub(crate) async fn undone_note(
        &self,
        conversation: Option<&str>,
        prompt: &str,
    ) -> Option<Attachment> {
        let undone = self.undone(conversation?, prompt).await?;
        Some(Attachment::quoted(NOTE_LABEL.to_owned(), &undone.note))
    }

    async fn undone(&self, conversation: &str, prompt: &str) -> Option<Undone> {
        // What follows a slash command is its arguments, which the model may never see.
        if prompt.starts_with('/') {
            return None;
        }
        let conversation = conversation.to_owned();
        log_failure(self.checkpoints.if_used(move |store| store.undone_in(&conversation)).await)?
    }
}
