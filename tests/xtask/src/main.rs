//! `cargo xtask`: the commands that need more than cargo.

mod bench;
mod demo;
mod lint;
mod package;
mod shell;
mod test;
mod tools;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run a task with the real Codex CLI and a scripted model. No account is needed.
    Demo,
    /// Install the pinned tools, then run the lints and the tests.
    Test {
        /// All of them, if none is named.
        tiers: Vec<test::Tier>,
    },
    /// Measure agentabi beside its peers, and print a Markdown table.
    Bench {
        /// All of them, if none is named: start, warm, cpu, decoders, neovim, vscode, history,
        /// checkpoints, rounds, large.
        groups: Vec<String>,
    },
    /// Put a .vsix that carries the server into target/dist.
    Package,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo => demo::run(),
        Task::Test { tiers } => test::run(&tiers),
        Task::Bench { groups } => bench::run(&groups),
        Task::Package => package::run(),
    }
}
