//! Benchmarks that live beside what they measure. Each prints a JSON list as its last line.

use std::process::{Command, Stdio};

use agentabi_testkit::paths;
use serde::Deserialize;

use crate::row::Row;

#[derive(Deserialize)]
struct Figure {
    name: String,
    value: f64,
    unit: String,
    /// An upper bound.
    target: Option<f64>,
}

pub fn neovim() -> Vec<Row> {
    rows_of(Command::new("nvim").args(["--clean", "-n", "-l", "tests/editors/nvim/bench.lua"]))
}

pub fn vscode() -> Vec<Row> {
    rows_of(Command::new("node").arg("tests/editors/vscode/bench.mjs"))
}

pub fn checkpoints() -> Vec<Row> {
    rows_of(&mut Command::new(paths::binary("examples/bench")))
}

fn rows_of(command: &mut Command) -> Vec<Row> {
    let output =
        command.current_dir(paths::repository()).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    let output = String::from_utf8(output.stdout).unwrap();
    let figures: Vec<Figure> = serde_json::from_str(output.lines().last().unwrap()).unwrap();
    let rows = figures.into_iter().map(|Figure { name, value, unit, target }| {
        target.into_iter().fold(Row::new(name, value, &unit), Row::at_most)
    });
    rows.collect()
}
