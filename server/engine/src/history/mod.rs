//! Every conversation, in one SQLite database that several servers share.
//!
//! A run is written as it goes. One whose server died reads as interrupted.

mod brief;
mod export;
mod list;
mod owner;
mod read;
mod recorder;
mod requests;
mod schema;
mod search;
mod write;

pub(crate) use brief::brief;
pub(crate) use export::run_markdown;
pub(crate) use read::{Latest, Record};
pub(crate) use recorder::Recorder;
pub(crate) use requests::unknown_conversation;

use agentabi_ir::Failure;
use agentabi_providers::config;
use owner::Owner;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};
use schema::StoreError;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

const FILE_NAME: &str = "history.sqlite3";

/// Opens on first use, and again after a failure, so that a mended disk needs no restart.
#[derive(Clone, Default)]
pub(crate) struct History(Arc<Mutex<Option<Store>>>);

pub(crate) struct Store {
    db: Connection,
    owner: Owner,
}

impl History {
    /// Runs `work` off the async threads.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Failure> {
        let slot = Arc::clone(&self.0);
        crate::blocking(move || {
            let mut slot = slot.lock();
            let store = match slot.take() {
                Some(store) => store,
                None => Store::open(&config::state_dir()?)?,
            };
            work(slot.insert(store))
        })
        .await
        .map_err(explain)
    }
}

fn explain(error: StoreError) -> Failure {
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
    let remedy = match &error {
        StoreError::Newer(_) => "Upgrade agentabi.",
        StoreError::Sqlite(error)
            if matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase)) =>
        {
            "Move that file away to start a new history."
        }
        _ => "Check that the disk has space and that the folder can be written.",
    };
    let place =
        config::state_dir().map_or(PathBuf::from("the state folder"), |dir| dir.join(FILE_NAME));
    Failure::other(format!("The history in {} cannot be used: {error}. {remedy}", place.display()))
}

impl Store {
    fn open(state: &Path) -> Result<Self, StoreError> {
        Ok(Self {
            db: schema::open(&state.join(FILE_NAME))?,
            owner: Owner::claim(&state.join("live"))?,
        })
    }

    /// Keeps `text` in a private file for as long as this server lives.
    pub fn spill(&self, text: &str) -> Result<PathBuf, StoreError> {
        Ok(self.owner.spill(text)?)
    }

    pub fn choice(&self, question: &str) -> Result<Option<String>, StoreError> {
        let mut query = self.db.prepare_cached("SELECT answer FROM choices WHERE question = ?")?;
        Ok(query.query_row([question], |row| row.get(0)).optional()?)
    }

    pub fn choose(&self, question: &str, answer: &str) -> Result<(), StoreError> {
        self.db.execute("REPLACE INTO choices VALUES (?, ?)", [question, answer])?;
        Ok(())
    }

    pub fn forget_choices(&self) -> Result<(), StoreError> {
        self.db.execute("DELETE FROM choices", [])?;
        Ok(())
    }
}

/// The project that `folder` belongs to: its repository, or itself outside one.
fn project_of(folder: &Path) -> PathBuf {
    let folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    // A repository of dotfiles does not make one project of all that a user has.
    let home = std::env::home_dir();
    let mut below_home = folder.ancestors().take_while(|dir| Some(*dir) != home.as_deref());
    below_home.find(|dir| dir.join(".git").exists()).unwrap_or(&folder).to_owned()
}

#[cfg(test)]
mod tests;
