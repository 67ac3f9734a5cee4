//! Runs a short-lived command to its end.

use std::io;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use crate::Child;
use crate::tail::Tail;

const STDOUT_TAIL: usize = 256 << 10;

#[derive(Debug)]
pub struct Captured {
    /// Absent if the time ran out.
    pub status: Option<ExitStatus>,
    /// The last 256 KiB, after an ellipsis if there was more.
    pub stdout: String,
    pub stderr: String,
}

impl Captured {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// Runs `command` with no input. When this returns, nothing that it started is left; dropping the
/// future ends it too. [`Duration::MAX`] means no limit.
pub async fn capture(command: Command, limit: Duration) -> io::Result<Captured> {
    let mut child = Child::spawn(command)?;
    child.close_input();
    let mut stdout = Tail::new(STDOUT_TAIL);
    let run = async {
        child.read_into(&mut stdout).await;
        child.exited().await;
    };
    let in_time = tokio::time::timeout(limit, run).await.is_ok();
    let exit = child.end_all().await;
    let status = exit.status.filter(|_| in_time);
    Ok(Captured { status, stdout: stdout.text(), stderr: exit.stderr })
}

/// A command that runs `script` in the system's shell, with stderr merged into stdout.
pub fn shell(script: &str) -> Command {
    crate::platform::shell(script)
}
