//! The formatters, linters and type checkers of every language in the project.

use anyhow::Result;

use crate::shell::{Run, command, path};
use crate::tools;

const OTHER_SYSTEMS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

pub fn rust() -> Result<()> {
    command("cargo fmt --all --check").run()?;
    command("cargo clippy --locked --workspace --all-targets -- -D warnings").run()
}

/// The server for macOS and Windows, which no test here can run. Its libraries' C is left unbuilt.
pub fn other_systems() -> Result<()> {
    let toolchain = tools::cross_toolchain()?;
    command("cargo check --locked --package agentabi --target-dir target/cross")
        .args(OTHER_SYSTEMS.map(|target| format!("--target={target}")))
        .env("RUSTC", toolchain.join("bin/rustc"))
        .envs([("TARGET_CC", "true"), ("TARGET_CC_MASM_ASM", "true")])
        .env("TARGET_AR", path("tests/tools/empty-archive.sh"))
        .env("RUSTFLAGS", "-D warnings")
        .run()
}

pub fn typescript() -> Result<()> {
    tools::editors()?;
    tools::extension_packages()?;
    tools::npm("run lint", &path("editors/vscode"))?;
    tools::npm("run check", &path("editors/vscode"))
}

pub fn lua() -> Result<()> {
    tools::editors()?;
    command("stylua --check editors/nvim tests/editors/nvim").run()?;
    command("selene editors/nvim tests/editors/nvim").run()?;
    command("lua-language-server --check editors/nvim --checklevel Warning --logpath")
        .arg(path("target/lua-language-server"))
        .env("VIMRUNTIME", path("target/tools/conda/share/nvim/runtime"))
        .run()
}

pub fn workflows() -> Result<()> {
    tools::editors()?;
    command("actionlint .github/workflows/release.yml").run()
}
