//! Gets all that tests/bench needs, then runs it.

use std::fs;

use anyhow::{Context, Result};

use crate::shell::{Run, built, command, path};
use crate::test::{TEST_VSIX, in_editor};
use crate::{package, tools};

pub fn run(groups: &[String]) -> Result<()> {
    tools::agents()?;
    install_peers()?;
    command("cargo build --locked --release --workspace --bins --examples").run()?;
    if groups.is_empty() || groups.iter().any(|group| group == "vscode") {
        tools::chromium()?;
        package::pack("release", &path(TEST_VSIX))?;
    }
    let mut bench = std::process::Command::new(built("release")?.join("agentabi-bench"));
    in_editor(bench.args(groups), "release")?.run()
}

fn install_peers() -> Result<()> {
    let (source, peers) = (path("tests/bench/peers"), path("target/tools/peers"));
    tools::npm_project(&source, &peers)?;
    // Node resolves a script's imports from the script's own folder.
    for script in ["stream.mjs", "stream.py"] {
        fs::copy(source.join(script), peers.join(script))?;
    }
    let (python, requirements) = (peers.join("python"), source.join("requirements.txt"));
    tools::once(&python, &fs::read_to_string(&requirements)?, || {
        let created = command("python3 -m venv --clear").arg(&python).run();
        created.context("the Python peer needs Python 3 with venv (Debian: python3-venv)")?;
        let mut pip = std::process::Command::new(python.join("bin/pip"));
        pip.args(["install", "--quiet", "--requirement"]).arg(&requirements).run()
    })
}
