//! The VS Code extension, with the server inside.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::shell::{Run, built, command, path};
use crate::tools;

pub fn run() -> Result<()> {
    command("cargo build --locked --release --package agentabi").run()?;
    let name = format!("agentabi-{}-{}.vsix", env!("CARGO_PKG_VERSION"), platform());
    let vsix = path("target/dist").join(name);
    fs::create_dir_all(path("target/dist"))?;
    pack("release", &vsix)?;
    println!("Install it with: code --install-extension {}", vsix.display());
    Ok(())
}

/// Packs the server that has been built with `profile`.
pub fn pack(profile: &str, vsix: &Path) -> Result<()> {
    let extension = path("editors/vscode");
    let server = format!("agentabi{EXE_SUFFIX}");
    tools::extension_packages()?;
    fs::create_dir_all(extension.join("bin"))?;
    fs::copy(built(profile)?.join(&server), extension.join("bin").join(server))?;
    tools::npm("run build", &extension)?;
    command("npm run package -- --target")
        .args([&platform(), "--out"])
        .arg(vsix)
        .current_dir(extension)
        .run()
}

/// This machine, as VS Code names it.
fn platform() -> String {
    let system = match OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    };
    format!("{system}-{}", if ARCH == "aarch64" { "arm64" } else { "x64" })
}
