//! The CPU that a long stream of deltas costs, through LSP and into the history.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use agentabi_testkit::process::peak_memory_mib;
use agentabi_testkit::{Client, Home, paths};
use serde_json::json;

use crate::fixtures::{peer, succeeded};
use crate::measure::{cpu, cpu_and_output, median, medians, settle};
use crate::row::Row;
use crate::streams::{self, DELTA_LENGTH, Stream};

const DELTAS: usize = 200_000;

pub fn against_peers() -> Vec<Row> {
    let [claude, python, sdk, acp, acpx, tenfold, memory] = medians(3, || {
        let (tenfold, memory) = ours(&streams::claude(), 10 * DELTAS);
        let [claude, acp] = [streams::claude(), streams::acp()].map(|it| ours(&it, DELTAS).0);
        [claude, python(), typescript_sdk(), acp, acpx(), tenfold, memory]
    });
    let row = |name: &str, value| Row::new(format!("CPU for {name} deltas"), value, "ms");
    vec![
        row("200,000 Claude", claude).less_than("Python agentabi", python, 5.0),
        row("200,000 Claude", claude).less_than("the TypeScript SDK", sdk, 3.0),
        row("200,000 ACP", acp).less_than("acpx", acpx, 15.0),
        row("2,000,000 Claude", tenfold).within_times("200,000", claude, 12.0),
        Row::new("Peak memory for 2,000,000 Claude deltas", memory, "MiB").at_most(100.0),
    ]
}

pub fn of_each_decoder() -> Vec<Row> {
    let rows = streams::others().map(|stream| {
        let name = format!("CPU for 200,000 deltas, `{}` {}", stream.agent, stream.provider);
        Row::new(name, median(3, || ours(&stream, DELTAS).0), "ms")
    });
    rows.into()
}

/// The server's CPU time since it started, and its peak memory.
fn ours(stream: &Stream, deltas: usize) -> (f64, f64) {
    let home = Home::without_model();
    home.replay(stream.agent, stream.steps(deltas));
    if stream.agent == "acp" {
        home.configure(json!({"agents": {"acp": {"protocol": "acp"}}}));
    }
    let mut client = Client::start(&home);
    let params = json!({
        "prompt": "go",
        "agent": stream.agent,
        "prefer": stream.provider,
        "permissions": {"level": "full_auto"},
    });
    let result = succeeded(client.run(params));
    assert_eq!(result["result_text"].as_str().unwrap().len(), deltas * DELTA_LENGTH);
    // Work that follows the response, such as indexing, counts too.
    settle(client.pid());
    (cpu(client.pid()).unwrap(), peak_memory_mib(client.pid()))
}

/// A home with a program called `claude` that plays a stream.
fn stand_in(stream: &Stream) -> (Home, PathBuf) {
    let home = Home::without_model();
    let steps = home.write("steps.json", stream.steps(DELTAS).to_string());
    let replay = paths::binary("replay-agent");
    let script = format!("#!/bin/sh\nexec '{}' '{}' \"$@\"\n", replay.display(), steps.display());
    let program = home.write("bin/claude", script);
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    (home, program)
}

fn counting(peer: &mut Command) -> f64 {
    let (used, length) = cpu_and_output(peer);
    assert_eq!(length.trim().parse(), Ok(DELTAS * DELTA_LENGTH));
    used
}

fn python() -> f64 {
    let (home, program) = stand_in(&streams::claude_native());
    let mut python = home.command(peer("python/bin/python"));
    counting(python.arg(peer("stream.py")).env("PATH", program.parent().unwrap()))
}

fn typescript_sdk() -> f64 {
    let (home, program) = stand_in(&streams::claude());
    counting(home.command("node").arg(peer("stream.mjs")).arg(program))
}

/// `quiet` is the cheapest of its formats: it prints only the answer.
fn acpx() -> f64 {
    let (home, program) = stand_in(&streams::acp());
    let agent = program.with_file_name("agent");
    fs::rename(program, &agent).unwrap();
    let mut acpx = home.command(peer("node_modules/.bin/acpx"));
    acpx.args(["--format", "quiet", "--agent"]).arg(agent).args(["exec", "go"]);
    let (used, answer) = cpu_and_output(&mut acpx);
    assert!(
        answer.len().abs_diff(DELTAS * DELTA_LENGTH) <= 1,
        "acpx printed {} bytes",
        answer.len()
    );
    used
}
