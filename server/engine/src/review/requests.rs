//! The engine's requests about what a run changed.

use super::log_failure;
use crate::{Engine, view::ChangeDigest};
use agentabi_ir::{ErrorKind, Failure, api::*};
use agentabi_workspace::{Error, Store, Tally, Unsaved};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

impl Engine {
    pub async fn changes(
        &self,
        ChangesParams { run, against }: ChangesParams,
    ) -> Result<ChangesResult, Failure> {
        let id = run.clone();
        match self.checkpoints.with(move |store| store.changes(&id, against.as_deref())).await {
            Err(failure) => {
                let working_dir =
                    self.folder_if_untouched(&run).await.ok_or(failure)?.display().to_string();
                Ok(ChangesResult {
                    working_dir,
                    summary: Tally::default().to_string(),
                    ..ChangesResult::default()
                })
            }
            changes => changes,
        }
    }

    pub async fn diff(
        &self,
        DiffParams { run, path, against }: DiffParams,
    ) -> Result<DiffResult, Failure> {
        self.checkpoints.with(move |store| store.diff(&run, &path, against.as_deref())).await
    }

    pub async fn keep(&self, selection: ChangeSelection) -> Result<Empty, Failure> {
        let run = selection.run.clone();
        self.checkpoints.with(move |store| store.keep(&selection)).await?;
        self.refresh_digests(run).await;
        Ok(Empty {})
    }

    pub async fn undo(self: &Arc<Self>, selection: ChangeSelection) -> Result<UndoResult, Failure> {
        let run = selection.run.clone();
        match self.merge_into_files(selection, Store::undo).await {
            Err(failure)
                if failure.kind == Some(ErrorKind::Invalid)
                    && self.folder_if_untouched(&run).await.is_some() =>
            {
                let summary = "Nothing to undo: the run was read-only.".to_owned();
                Ok(UndoResult {
                    reverted: Vec::new(),
                    merge: MergeReport { run, summary, ..MergeReport::default() },
                })
            }
            outcome => outcome,
        }
    }

    pub async fn adopt(
        self: &Arc<Self>,
        selection: ChangeSelection,
    ) -> Result<AdoptResult, Failure> {
        self.merge_into_files(selection, Store::adopt).await
    }

    /// The newest run that changed files in `folder`, or in a folder above it, and is not wholly
    /// undone. Undos themselves are passed over, so that repeated undos go further back.
    pub async fn last_undoable(&self, folder: PathBuf) -> Result<Option<String>, Failure> {
        self.checkpoints.if_used(move |store| store.last_undoable(&folder)).await
    }

    async fn merge_into_files<T: Send + 'static>(
        self: &Arc<Self>,
        selection: ChangeSelection,
        merge: fn(&Store, &ChangeSelection, &Unsaved) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let engine = Arc::clone(self);
        // A task of its own: once files are written, buffers must follow even if the caller left.
        let merging = self.tasks.spawn(async move {
            let (run, unsaved) = (selection.run.clone(), engine.unsaved_files().await);
            let outcome =
                engine.checkpoints.with(move |store| merge(store, &selection, &unsaved)).await?;
            engine.follow_files().await;
            engine.refresh_digests(run).await;
            Ok(outcome)
        });
        merging.await.unwrap_or_else(|_| {
            Err(Failure::new(
                ErrorKind::Crashed,
                "agentabi failed while merging. Its log has the details.",
            ))
        })
    }

    /// What saving each modified buffer would write.
    pub(crate) async fn unsaved_files(self: &Arc<Self>) -> Unsaved {
        self.follow_files().await;
        let buffers = self.documents.snapshot();
        crate::blocking(move || {
            let unsaved = buffers.unsaved(Path::new("")).into_iter();
            unsaved.map(|(path, buffer)| (path.to_owned(), buffer.as_saved())).collect()
        })
        .await
    }

    /// Brings what the tree and the history list show of `run`, and of the runs that it undid or
    /// adopted, up to the store.
    pub(crate) async fn refresh_digests(&self, run: String) {
        let digests = self.checkpoints.if_used(move |store| {
            let digest =
                |run: String| Some((ChangeDigest::from(&store.changes(&run, None).ok()?), run));
            Ok(store.lineage(&run).into_iter().filter_map(digest).collect::<Vec<_>>())
        });
        for (digest, run) in log_failure(digests.await).unwrap_or_default() {
            if let Some(known) = self.runs.known(&run) {
                known.update(|state| state.projection.show_changes(digest.clone()));
            }
            log_failure(self.history.with(move |store| store.set_changes(&run, &digest)).await);
        }
    }

    /// The folder of a run that had no checkpoint because it could not write.
    async fn folder_if_untouched(&self, run: &str) -> Option<PathBuf> {
        let id = run.to_owned();
        let opening = match self.runs.known(run) {
            Some(run) => run.read(|state| state.projection.opening.clone()),
            None => self.history.with(move |store| store.run(&id)).await.ok()??.opening,
        };
        (opening.level() == agentabi_ir::Level::Plan && opening.origin.is_none())
            .then_some(opening.working_dir)
    }
}
