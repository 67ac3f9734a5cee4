//! What is stored about a run. An undo and an adoption are runs too.

use std::path::{Path, PathBuf};

use agentabi_ir::api::HunkState;
use serde::{Deserialize, Serialize};

use crate::content::Version;
use crate::disk::{self, Name};
use crate::error::{Error, Result};
use crate::hunk::Hunk;
use crate::store::{Store, Time, blob, decoded, now};
use crate::tree::{FolderChange, State, Tree};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) id: String,
    /// Who made the changes, as in "Codex".
    pub(crate) author: String,
    /// Absent for an undo or an adoption.
    pub(crate) conversation: Option<String>,
    /// Where it ran.
    pub(crate) folder: Name,
    pub(crate) copy: Option<CopyOf>,
    pub(crate) started: Time,
    pub(crate) ended: Option<Time>,
    /// Dropped when the run ends, unless a follow-up in its copy may need it.
    pub(crate) checkpoint: Option<Tree>,
    /// Tells whether the repository got another commit or branch meanwhile.
    pub(crate) git_stamp: Option<u64>,
    /// Sorted by path.
    pub(crate) files: Vec<FileChange>,
    pub(crate) folders: Vec<FolderChange>,
    pub(crate) uncovered: Vec<String>,
    /// It wrote files that are not ignored, and whose content the store does not hold.
    pub(crate) has_unstored_work: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CopyOf {
    pub(crate) round: String,
    /// The user's own folder.
    pub(crate) folder: Name,
    /// The run before this one in the same copy.
    pub(crate) previous: Option<String>,
    /// The copy as this run left it.
    pub(crate) end: Option<Tree>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileChange {
    pub(crate) path: Name,
    pub(crate) before: Option<Version>,
    pub(crate) after: Option<Version>,
    pub(crate) hunks: Vec<Hunk>,
    pub(crate) credit: Credit,
    pub(crate) origin: Option<Origin>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Credit {
    Run,
    /// An ignored file that no edit tool named. It is left out unless it is asked for by path.
    Ignored,
    /// Another run was going in the same folder.
    Overlap,
    /// Changed after the run's server died.
    AfterCrash,
}

/// The hunks of another run that this change undid or adopted.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) run: String,
    /// Each with the state that it had.
    pub(crate) hunks: Vec<(String, HunkState)>,
    pub(crate) state: HunkState,
}

/// Something that became known while a run was going.
#[derive(Serialize, Deserialize)]
pub(crate) enum Note {
    /// An edit tool is about to write the file, or has.
    Named { path: Name, before: State },
    /// An edit tool reported success.
    Wrote { path: Name, after: State, is_new: bool },
    /// The user wrote the file: by saving it, undoing or adopting.
    Foreign { path: Name, before: Option<Version>, after: Option<Version> },
    /// An edit tool named a file that no checkpoint of the folder reaches.
    Outside { path: Name },
}

impl Credit {
    /// Why the change may not be the run's.
    pub(crate) fn doubt(self) -> Option<&'static str> {
        match self {
            Self::Run | Self::Ignored => None,
            Self::Overlap => Some("another run was going in this folder"),
            Self::AfterCrash => Some("it changed after the run was interrupted"),
        }
    }
}

impl Record {
    pub(crate) fn new(id: String, author: String, folder: &Path) -> Self {
        Self {
            id,
            author,
            folder: disk::name_of(folder),
            conversation: None,
            copy: None,
            started: now(),
            ended: None,
            checkpoint: None,
            git_stamp: None,
            files: Vec::new(),
            folders: Vec::new(),
            uncovered: Vec::new(),
            has_unstored_work: false,
        }
    }

    /// A run that is made of given changes, and so needs no checkpoint.
    pub(crate) fn instant(author: String, folder: &Path, files: Vec<FileChange>) -> Self {
        let record = Self::new(uuid::Uuid::now_v7().to_string(), author, folder);
        Self { ended: Some(record.started), files, ..record }
    }

    pub(crate) fn root(&self) -> PathBuf {
        disk::path_of(&self.folder)
    }

    pub(crate) fn users_folder(&self) -> PathBuf {
        disk::path_of(self.copy.as_ref().map_or(&self.folder, |copy| &copy.folder))
    }

    pub(crate) fn position(&self, path: &Name) -> Option<usize> {
        self.files.binary_search_by(|file| file.path.cmp(path)).ok()
    }

    pub(crate) fn listed_files(&self) -> impl Iterator<Item = &FileChange> + Clone {
        self.files.iter().filter(|file| file.credit != Credit::Ignored)
    }
}

/// A run as the index of runs describes it.
pub(crate) struct Neighbour {
    pub(crate) id: String,
    pub(crate) folder: PathBuf,
}

impl Store {
    pub(crate) fn save(&self, record: &Record) -> Result<()> {
        let upsert = "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                      ON CONFLICT (id) DO UPDATE SET ended = ?5, untold = ?6, record = ?7";
        let Record { id, conversation, folder, copy, started, ended, files, .. } = record;
        let round = copy.as_ref().map(|copy| &copy.round);
        let untold = conversation
            .as_ref()
            .filter(|_| files.iter().flat_map(|file| &file.hunks).any(Hunk::is_news));
        let params =
            (id, folder.as_slice(), round, started, ended, untold, postcard::to_stdvec(record)?);
        self.database.lock().prepare_cached(upsert)?.execute(params)?;
        Ok(())
    }

    pub(crate) fn load(&self, run: &str) -> Result<Record> {
        let mut found =
            self.rows("SELECT record FROM runs WHERE id = ?1", [run], |row| decoded(row, 0))?;
        found.pop().ok_or_else(|| Error::UnknownRun(run.to_owned()))
    }

    /// The runs that have not ended, or that ended after `time`.
    pub(crate) fn runs_going_after(&self, time: Time) -> Result<Vec<Neighbour>> {
        self.rows("SELECT id, folder FROM runs WHERE ended IS NULL OR ended > ?1", [time], |row| {
            Ok(Neighbour { id: row.get(0)?, folder: disk::path_of(blob(row, 1)?) })
        })
    }

    pub(crate) fn note(&self, run: &str, note: &Note) -> Result<()> {
        let params = (run, postcard::to_stdvec(note)?);
        self.database
            .lock()
            .prepare_cached("INSERT INTO notes VALUES (?1, ?2)")?
            .execute(params)?;
        Ok(())
    }

    pub(crate) fn notes(&self, run: &str) -> Result<Vec<Note>> {
        self.rows("SELECT note FROM notes WHERE run = ?1 ORDER BY rowid", [run], |row| {
            decoded(row, 0)
        })
    }
}
