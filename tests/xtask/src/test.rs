//! The lints and the four tiers of tests. A step that fails does not stop the others.

use std::process::Command;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::shell::{Run, built, command, metadata, path, search_path};
use crate::{lint, package, tools};

/// A real agent takes up to 600 MB, so more cores must not mean many more at once.
const MOST_AGENTS_AT_ONCE: usize = 4;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Tier {
    /// Formatters, linters and type checkers.
    Lint,
    /// Each crate's own tests, with recorded output of the real CLIs.
    Protocol,
    /// The binary over stdio, with a replaying agent.
    Server,
    /// The pinned agent CLIs against the scripted model.
    Agents,
    /// Neovim, Helix and VS Code, down to a real CLI.
    Editors,
}

type Step = (Tier, &'static str, fn() -> Result<()>);

const STEPS: [Step; 10] = [
    (Tier::Lint, "Rust lints", lint::rust),
    (Tier::Lint, "macOS and Windows check", lint::other_systems),
    (Tier::Lint, "TypeScript lints", lint::typescript),
    (Tier::Lint, "Lua lints", lint::lua),
    (Tier::Lint, "Workflow lints", lint::workflows),
    (Tier::Protocol, "Protocol tests", protocol),
    (Tier::Server, "Server tests", server),
    (Tier::Agents, "Agent tests", agents),
    (Tier::Editors, "Neovim tests", neovim),
    (Tier::Editors, "VS Code tests", vscode),
];

pub fn run(tiers: &[Tier]) -> Result<()> {
    let mut summary = String::new();
    let mut passed = true;
    for (_, name, step) in STEPS.iter().filter(|step| tiers.is_empty() || tiers.contains(&step.0)) {
        eprintln!("\n== {name}");
        let start = Instant::now();
        let outcome = step().map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        passed &= outcome == "ok";
        summary += &format!("{name:<24} {:>4} s  {outcome}\n", start.elapsed().as_secs());
    }
    eprintln!("\n{summary}");
    ensure!(passed, "some steps failed; their output is above");
    Ok(())
}

/// Every cargo command of the tiers selects the whole workspace with its tests, so that all
/// resolve to the same features and each crate is compiled once.
fn build() -> Result<()> {
    command("cargo build --locked --workspace --all-targets").run()
}

/// The `cargo test` command for the integration tests of a tier.
fn cargo_test(tier: Tier) -> Result<Command> {
    build()?;
    let mut tests = command("cargo test --locked --workspace --no-fail-fast");
    for package in metadata()?["packages"].as_array().into_iter().flatten() {
        let targets = package["targets"].as_array().into_iter().flatten();
        let targets = targets.filter(|target| target["kind"][0] == "test");
        for name in targets.filter_map(|target| target["name"].as_str()) {
            let belongs_to = match (package["name"] == "agentabi-e2e", name) {
                (false, _) => Tier::Protocol,
                (true, "server" | "install") => Tier::Server,
                (true, _) => Tier::Agents,
            };
            if belongs_to == tier {
                tests.args(["--test", name]);
            }
        }
    }
    Ok(tests)
}

fn protocol() -> Result<()> {
    cargo_test(Tier::Protocol)?.args(["--lib", "--bins"]).run()?;
    command("cargo test --locked --workspace --doc").run()
}

fn server() -> Result<()> {
    cargo_test(Tier::Server)?.run()
}

fn agents() -> Result<()> {
    tools::agents()?;
    let threads = thread::available_parallelism()?.get().min(MOST_AGENTS_AT_ONCE);
    cargo_test(Tier::Agents)?.env("RUST_TEST_THREADS", threads.to_string()).run()
}

fn neovim() -> Result<()> {
    tools::agents()?;
    build()?;
    in_editor(&mut command("nvim --clean -n -l tests/editors/nvim/run.lua"), "debug")?.run()
}

fn vscode() -> Result<()> {
    tools::agents()?;
    tools::chromium()?;
    build()?;
    package::pack("debug", &path(TEST_VSIX))?;
    let entries = std::fs::read_dir(path("tests/editors/vscode"))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.to_string_lossy().ends_with(".test.mjs"));
    files.sort();
    ensure!(!files.is_empty(), "no VS Code tests were found");
    files.iter().try_for_each(|file| {
        let run = || in_editor(command("node --test").arg(file), "debug")?.run();
        // VS Code moves the focus on timers of its own, which can close what a test has opened.
        run().inspect_err(|error| eprintln!("{error}; trying once more")).or_else(|_| run())
    })
}

pub const TEST_VSIX: &str = "target/agentabi-test.vsix";

/// Sets the variables by which editor tests find the tools and the programs of `profile`.
pub fn in_editor<'a>(command: &'a mut Command, profile: &str) -> Result<&'a mut Command> {
    let screenshots = path("target/screenshots");
    std::fs::create_dir_all(&screenshots)?;
    Ok(command.env("PATH", search_path()).envs([
        ("AGENTABI_BIN_DIR", built(profile)?),
        ("AGENTABI_VSIX", path(TEST_VSIX)),
        ("AGENTABI_TOOLS", path("target/tools")),
        ("AGENTABI_SCREENSHOTS", screenshots),
    ]))
}
