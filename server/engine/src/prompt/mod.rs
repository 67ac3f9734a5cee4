//! Everything that goes into a prompt, and the help given while it is written.

mod actions;
mod complete;
mod context;
mod locate;
mod mentions;
mod preview;
mod recheck;

pub use actions::Action;
pub(crate) use complete::FileLists;
pub(crate) use context::{attachments, first_path, within_limit};
