//! Installs the tools that tests/tools pins. Each function does nothing if its pins are installed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::shell::{Run, command, path};

/// Node, the editors and the linters.
pub fn editors() -> Result<()> {
    conda(&path("target/tools/conda"), &pins("conda.txt")?, &[])
}

/// The agent CLIs and the browser driver.
pub fn agents() -> Result<()> {
    editors()?;
    npm_project(&path("tests/tools"), &path("target/tools/npm"))
}

/// A Rust toolchain with the libraries of macOS and Windows. A library serves only the exact
/// compiler that built it, so the pins hold a compiler too.
pub fn cross_toolchain() -> Result<PathBuf> {
    let prefix = path("target/tools/cross");
    conda(&prefix, &pins("cross.txt")?, &["--no-deps"])?;
    Ok(prefix)
}

pub fn extension_packages() -> Result<()> {
    npm_ci(&path("editors/vscode"))
}

pub fn chromium() -> Result<()> {
    if which::which("chromium").is_ok() {
        return Ok(());
    }
    let is_root = command("id -u").read().is_ok_and(|id| id.trim() == "0");
    if !is_root || which::which("apt-get").is_err() {
        bail!(
            "the VS Code tests need `chromium` on PATH, and only root can install it. \
             On Debian, run `sudo apt-get install chromium`."
        );
    }
    command("apt-get update -qq").run()?;
    command("apt-get install -qq --no-install-recommends chromium fonts-dejavu-core")
        .env("DEBIAN_FRONTEND", "noninteractive")
        .run()
}

pub fn pins(file: &str) -> Result<String> {
    Ok(fs::read_to_string(path("tests/tools").join(file))?)
}

/// Installs conda-forge packages, given as `name=version` lines.
pub fn conda(prefix: &Path, pins: &str, flags: &[&str]) -> Result<()> {
    once(prefix, pins, || {
        let packages: Vec<&str> = pins.lines().collect();
        ensure!(
            which::which("micromamba").is_ok(),
            "cannot install {} without `micromamba` on PATH. It is one file and needs no root: \
             see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html",
            packages.join(", ")
        );
        remove_folder(prefix)?;
        command(
            "micromamba create --quiet --yes --override-channels --channel conda-forge --prefix",
        )
        .arg(prefix)
        .args(flags)
        .args(packages)
        .run()
    })
}

/// Installs the packages that `source` locks, in `folder`.
pub fn npm_project(source: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for file in ["package.json", "package-lock.json"] {
        fs::copy(source.join(file), folder.join(file))?;
    }
    npm_ci(folder)
}

fn npm_ci(folder: &Path) -> Result<()> {
    let lock = fs::read_to_string(folder.join("package-lock.json"))?;
    once(&folder.join("node_modules"), &lock, || npm("ci", folder))
}

pub fn npm(arguments: &str, folder: &Path) -> Result<()> {
    let found = which::which_in("npm", Some(crate::shell::search_path()), ".");
    found.context("`npm` is not on PATH; install Node.js 22, from https://nodejs.org")?;
    command(&format!("npm {arguments}"))
        .envs([("npm_config_audit", "false"), ("npm_config_fund", "false")])
        .current_dir(folder)
        .run()
}

/// Runs `install` unless `folder` holds a finished install of the same `pins`.
pub fn once(folder: &Path, pins: &str, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let stamp = folder.join(".pins");
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == pins) {
        return Ok(());
    }
    eprintln!("Installing into {}", folder.display());
    install()?;
    Ok(fs::write(stamp, pins)?)
}

pub fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
