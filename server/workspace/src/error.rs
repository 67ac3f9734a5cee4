use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the checkpoint store: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("cannot use `{}`: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the checkpoint store is damaged")]
    Damaged,
    #[error("`{}` was written by a newer agentabi; upgrade this one to use it", .0.display())]
    NewerFormat(PathBuf),
    #[error("no changes are stored for run `{0}`: it had no checkpoint, or that has been pruned")]
    UnknownRun(String),
    #[error("there is no round `{0}`; it may have been discarded")]
    UnknownRound(String),
    #[error("the run did not change `{0}`; paths are relative to its working directory")]
    UnknownPath(String),
    #[error("there is no hunk `{0}` in that run or file; list its changes to see their ids")]
    UnknownHunk(String),
    #[error("the run is still going; cancel it or wait for it to end")]
    StillRunning,
    #[error("the run worked in a private copy, so your files are unchanged; adopt or discard it")]
    InCopy,
    #[error("the run worked in your own files, so there is nothing to adopt")]
    NotInCopy,
    #[error("`{}` is too large to copy; start the round in a project's folder", .0.display())]
    TooLargeToCopy(PathBuf),
    #[error("git could not set up the private copy: {0}")]
    Git(String),
}

impl From<postcard::Error> for Error {
    fn from(_: postcard::Error) -> Self {
        Self::Damaged
    }
}

pub(crate) trait At<T> {
    /// Names the path that an operation failed on.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}
