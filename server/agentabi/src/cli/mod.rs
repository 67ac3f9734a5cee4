//! The command line. Answers go to stdout and activity to stderr, with no escape sequence of an agent's.

mod approvals;
mod doctor;
mod history;
mod round;
mod run;
mod task_options;
mod trust;
mod undo;

use agentabi_engine::Engine;
use agentabi_ir::{Status, text::printable};
use clap::{CommandFactory, Parser, Subcommand};
use std::{
    fmt::Display,
    io::{self, Write},
    sync::Arc,
};

pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
const TIMED_OUT: u8 = 124;
const CANCELLED: u8 = 130;

/// One language server and one command for every coding agent.
#[derive(Parser)]
#[command(name = "agentabi", version)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve an editor on stdin and stdout
    Lsp {
        /// Accepted for the editors that always pass it
        #[arg(long)]
        stdio: bool,
    },
    /// Give an agent a task
    Run(Box<run::Arguments>),
    /// Revert a run's changes, keeping later edits
    Undo(undo::Arguments),
    /// Run a plan: rounds of agents that work side by side
    Round(round::Arguments),
    /// Show each agent's path, version, sign-in state and payer
    Doctor(doctor::Arguments),
    /// Let agents run a folder's hooks, plugins and MCP servers
    Trust(trust::Arguments),
    /// List, search, show and export conversations
    History(history::Arguments),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Arguments {
    /// Returns the exit code.
    pub async fn execute(self) -> u8 {
        let outcome = match self.command {
            Command::Lsp { .. } => {
                crate::lsp::serve().await;
                Ok(0)
            }
            Command::Run(arguments) => arguments.execute().await,
            Command::Undo(arguments) => arguments.execute().await,
            Command::Round(arguments) => arguments.execute().await,
            Command::Doctor(arguments) => arguments.execute().await,
            Command::Trust(arguments) => arguments.execute(),
            Command::History(arguments) => arguments.execute().await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "agentabi", &mut script);
                io::stdout().write_all(&script).map(|()| 0).map_err(Into::into)
            }
        };
        outcome.unwrap_or_else(|error| match error.downcast_ref::<io::Error>() {
            // The reader has what it wanted, as with `| head`.
            Some(error) if error.kind() == io::ErrorKind::BrokenPipe => FAILED,
            _ => fail(format_args!("{error:#}")),
        })
    }
}

/// An engine whose project is the current folder.
fn engine() -> anyhow::Result<Arc<Engine>> {
    let engine = Engine::new();
    engine.set_roots(vec![std::env::current_dir()?]);
    Ok(engine)
}

fn exit_code(status: Status) -> u8 {
    match status {
        Status::Success => 0,
        Status::ErrorTimeout => TIMED_OUT,
        Status::Cancelled | Status::Interrupted => CANCELLED,
        Status::Error | Status::ErrorMaxTurns | Status::ErrorMaxBudget => FAILED,
    }
}

/// Prints a line on stdout.
fn say(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text.to_string().trim_end()))
}

/// Prints a line on stderr.
fn tell(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

pub fn fail(cause: impl Display) -> u8 {
    tell(format_args!("agentabi: {cause}"));
    FAILED
}

/// Resolves on Ctrl-C, or when the system asks the program to end.
pub async fn interrupted() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let signals =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
        let mut signals: Vec<_> = signals.into_iter().flatten().collect();
        futures::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
    #[cfg(not(unix))]
    let _ = tokio::signal::ctrl_c().await;
}
