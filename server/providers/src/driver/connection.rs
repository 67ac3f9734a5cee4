//! A live process joined to its protocol.

use std::path::PathBuf;
use std::time::Duration;

use agentabi_ir::Task;
use agentabi_process::{Child, Exit};
use tempfile::TempDir;
use tokio::sync::watch;
use tokio::time::timeout;

use super::claim::Claim;
use super::exchange::Exchange;
use super::protocol::Facts;

/// How long a process that has finished gets to save its session and exit by itself.
const EXIT_LIMIT: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    pub(super) exchange: Exchange,
    pub(super) child: Child,
    pub(super) facts: watch::Sender<Facts>,
    pub(super) claim: Option<Claim>,
    pub(super) litter: Vec<PathBuf>,
    pub(super) _scratch: Option<TempDir>,
}

impl Connection {
    /// Writes what the protocol has to send. Returns whether there was anything.
    pub(super) fn flush(&mut self) -> bool {
        let out = &mut self.exchange.out;
        let has_input = !out.input.is_empty();
        if has_input {
            self.child.write(std::mem::take(&mut out.input));
        }
        if out.closes_input {
            self.child.close_input();
        }
        if std::mem::take(&mut out.has_new_facts) {
            self.facts.send_replace(out.facts.clone());
        }
        has_input
    }

    /// Handles one read, or returns false if the process has no more to say. Cancel-safe.
    pub(super) async fn read(&mut self, prompt: &mut Option<&Task>) -> bool {
        let Some(lines) = self.child.lines().await else { return false };
        self.exchange.read(lines, prompt);
        self.flush();
        true
    }

    /// Closes stdin and gives the process a moment to exit. Returns whether it did.
    pub(super) async fn wind_down(&mut self) -> bool {
        self.child.close_input();
        let drain = async {
            while self.child.lines().await.is_some() {}
            self.child.exited().await;
        };
        timeout(EXIT_LIMIT, drain).await.is_ok()
    }

    /// Returns when nothing that the process started is left.
    pub(super) async fn end_all(self) {
        self.child.end_all().await;
        self.litter.iter().for_each(|folder| _ = std::fs::remove_dir(folder));
    }

    pub(super) async fn end(self) -> (Exchange, Exit) {
        (self.exchange, self.child.end().await)
    }
}
