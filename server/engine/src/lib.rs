//! Runs, approvals, history, review and rounds: all that the language server and the command line
//! share. Each request of [`agentabi_ir::api`] is a method of [`Engine`].
//!
//! Invariant: no LSP type is imported here. What an editor must do is asked through [`Editor`].

mod agents;
mod documents;
mod editor;
mod history;
mod opening;
mod prompt;
mod review;
mod rounds;
mod run;
mod unattended;
mod view;
pub mod wording;

pub use agentabi_providers::{config, trust};
pub use agents::describe_account;
pub use documents::{ConflictFix, Documents, Encoding, path_of};
pub use editor::Editor;
pub use prompt::Action;
pub use review::conflict_diff;
pub use rounds::{RoundHandle, TaskStep};
pub use run::RunHandle;
pub use view::outline;

use agentabi_ir::{Failure, RunResult, Settings, api::Range};
use agentabi_providers::Registry;
use parking_lot::Mutex;
use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio_util::task::TaskTracker;

/// An editor that does not answer must not hold a run open.
const EDITOR_PATIENCE: Duration = Duration::from_secs(3);

pub struct Engine {
    pub documents: Documents,
    registry: Arc<Registry>,
    history: history::History,
    checkpoints: review::Checkpoints,
    rounds: rounds::Rounds,
    runs: run::Runs,
    consents: run::Consents,
    file_lists: prompt::FileLists,
    editor: OnceLock<Arc<dyn Editor>>,
    roots: Mutex<Vec<PathBuf>>,
    overlay: Mutex<Result<Settings, Failure>>,
    tasks: TaskTracker,
}

impl Engine {
    /// For one command: no agent process outlives its run.
    pub fn new() -> Arc<Self> {
        Self::on(Registry::new(Settings::default()))
    }

    /// For a server: agents stay for follow-ups and can be prepared.
    pub fn warm() -> Arc<Self> {
        Self::on(Registry::new(Settings::default()).keep_warm())
    }

    fn on(registry: Registry) -> Arc<Self> {
        Arc::new(Self {
            documents: Documents::default(),
            registry: Arc::new(registry),
            history: history::History::default(),
            checkpoints: review::Checkpoints::default(),
            rounds: rounds::Rounds::default(),
            runs: run::Runs::default(),
            consents: run::Consents::default(),
            file_lists: prompt::FileLists::default(),
            editor: OnceLock::new(),
            roots: Mutex::default(),
            overlay: Mutex::new(Ok(Settings::default())),
            tasks: TaskTracker::new(),
        })
    }

    /// Sets what the editor lays over the config file.
    pub fn set_overlay(&self, overlay: Result<Settings, Failure>) {
        *self.overlay.lock() = overlay;
        // A fault is reported by whatever next needs the settings.
        let _ = self.refresh_settings();
    }

    /// Reads the config file again, so that an edit needs no restart. While the settings are
    /// faulty nothing runs, as the fault may hide the choice of a model or of who pays.
    pub fn refresh_settings(&self) -> Result<(), Failure> {
        let settings = config::load()?.overlaid(self.overlay.lock().clone()?);
        if *self.registry.settings() != settings {
            self.registry.configure(settings);
            self.consents.forget_accounts();
        }
        Ok(())
    }

    pub fn attach_editor(&self, editor: Arc<dyn Editor>) {
        self.editor.get_or_init(|| editor);
    }

    fn editor(&self) -> Option<Arc<dyn Editor>> {
        self.editor.get().cloned()
    }

    /// The workspace folders, the first of which is where runs work by default.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.roots.lock().clone()
    }

    pub fn set_roots(&self, roots: Vec<PathBuf>) {
        *self.roots.lock() = roots.iter().map(|root| agentabi_workspace::resolve(root)).collect();
    }

    /// Applies edits in order; one without a range replaces all. Says whether the buffer has conflicts.
    pub fn document_changed(
        &self,
        uri: &str,
        version: i32,
        edits: impl IntoIterator<Item = (Option<Range>, String)>,
    ) -> bool {
        let has_conflicts = self.documents.change(uri, version, edits);
        self.credit_saves();
        has_conflicts
    }

    pub fn document_saved(&self, uri: &str) {
        self.documents.saved(uri);
        self.credit_saves();
    }

    fn credit_saves(&self) {
        self.documents.take_saves().into_iter().for_each(|save| self.note_save(save));
    }

    /// Brings open buffers up to their files, after an agent or an undo has written them.
    async fn follow_files(self: &Arc<Self>) {
        let Some(editor) = self.editor().filter(|editor| editor.can_sync_buffers()) else { return };
        let engine = Arc::clone(self);
        // Never dropped halfway: an edit that the editor has taken must be noted as taken.
        let following = tokio::spawn(async move { engine.documents.follow_files(&*editor).await });
        let _ = tokio::time::timeout(EDITOR_PATIENCE, following).await;
        self.credit_saves();
    }

    /// Ends every run as interrupted, without waiting.
    pub fn interrupt_runs(&self) {
        for run in self.runs.all_live() {
            run.update(|state| state.is_interrupted = true);
            run.abandon();
        }
    }

    /// Returns when every run is recorded and no agent is left.
    pub async fn shutdown(&self) {
        self.interrupt_runs();
        self.tasks.close();
        self.tasks.wait().await;
        self.registry.shutdown().await;
    }
}

/// A result as the last line of a stream of events.
pub fn result_line(result: &RunResult) -> serde_json::Value {
    let mut line = serde_json::json!(result);
    line["type"] = "result".into();
    line
}

/// Unique across servers, and in order of time.
fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// Runs `work` off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is closing, and will drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
