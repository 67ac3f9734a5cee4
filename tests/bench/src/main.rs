//! The benchmarks. `cargo xtask bench` installs the peers, builds in release mode and runs this.

mod bare;
mod cpu;
mod fixtures;
mod history;
mod large;
mod measure;
mod others;
mod rounds;
mod row;
mod start;
mod streams;
mod warm;

use std::panic;
use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use row::Row;

type Group = (&'static str, fn() -> Vec<Row>);

const GROUPS: [Group; 10] = [
    ("start", start::rows),
    ("warm", warm::rows),
    ("cpu", cpu::against_peers),
    ("decoders", cpu::of_each_decoder),
    ("neovim", others::neovim),
    ("vscode", others::vscode),
    ("history", history::rows),
    ("checkpoints", others::checkpoints),
    ("rounds", rounds::rows),
    ("large", large::rows),
];

/// Prints a Markdown table. A missed target is a figure to report, not a failure.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// All of them, if none is named.
    #[arg(value_parser = PossibleValuesParser::new(GROUPS.map(|(name, _)| name)))]
    groups: Vec<String>,
}

fn main() -> ExitCode {
    let Arguments { groups } = Arguments::parse();
    let mut code = ExitCode::SUCCESS;
    println!("{}\n\n{}", measure::machine(), row::HEADER);
    for (name, rows) in GROUPS {
        if groups.is_empty() || groups.iter().any(|group| group == name) {
            // SAFETY: `sync` takes no arguments. It keeps one group's writes out of the next's times.
            unsafe { libc::sync() };
            match panic::catch_unwind(rows) {
                Ok(rows) => rows.iter().for_each(|row| println!("{row}")),
                Err(_) => code = ExitCode::FAILURE,
            }
        }
    }
    code
}
