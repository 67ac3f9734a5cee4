//! Lets one editor's idle process give up its session to a run in another.
//!
//! Otherwise the idle one would later go on without the turns it missed, and Codex would not let
//! the other resume at all. A claim is a locked file: removing it asks the holder to let go.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::config;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const HAND_OVER_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Claim {
    path: PathBuf,
    is_contested: bool,
    _lock: File,
}

fn path(session_id: &str) -> Option<PathBuf> {
    let name = session_id.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    Some(config::state_path().ok()?.join("idle-sessions").join(name))
}

impl Claim {
    /// Absent if the state folder cannot be written to.
    pub(super) fn stake(session_id: &str) -> Option<Self> {
        config::state_dir().ok()?;
        let path = path(session_id)?;
        fs::create_dir_all(path.parent()?).ok()?;
        let lock = File::create(&path).ok()?;
        lock.try_lock().ok()?;
        Some(Self { path, is_contested: false, _lock: lock })
    }

    pub(super) fn is_contested(&mut self) -> bool {
        self.is_contested |= !self.path.exists();
        self.is_contested
    }

    /// Returns once another run wants the session. Drop the claim when the process has ended.
    pub(super) async fn contested(&mut self) {
        while !self.is_contested() {
            sleep(POLL_INTERVAL).await;
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.is_contested {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// Waits until no idle process, anywhere, holds the session.
pub(super) async fn contest(session_id: &str) {
    let Some((path, Ok(file))) = path(session_id).map(|path| (path.clone(), File::open(path)))
    else {
        return;
    };
    _ = fs::remove_file(path);
    let released = async {
        while file.try_lock().is_err() {
            sleep(POLL_INTERVAL / 10).await;
        }
    };
    _ = timeout(HAND_OVER_LIMIT, released).await;
}
