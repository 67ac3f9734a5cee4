//! Running other programs, and finding what cargo builds.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// A path in the checkout.
pub fn path(relative: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.expect("xtask is in tests/xtask").join(relative)
}

/// Where cargo puts the programs of a profile, wherever its target folder is.
pub fn built(profile: &str) -> Result<PathBuf> {
    let running = env::current_exe()?;
    Ok(running.ancestors().nth(2).context("xtask is not in a target folder")?.join(profile))
}

/// PATH, with the pinned tools first.
pub fn search_path() -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = [path("target/tools/conda/bin")].into_iter().chain(env::split_paths(&inherited));
    env::join_paths(folders).expect("the checkout's path may be part of PATH")
}

/// A command that runs in the checkout. `line` is split at spaces.
pub fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let name = words.next().unwrap_or_default();
    // On Windows this also finds npm.cmd, which `Command` would not.
    let program = which::which_in(name, Some(search_path()), ".").unwrap_or_else(|_| name.into());
    let mut command = Command::new(program);
    command.args(words).current_dir(path("")).env("PATH", search_path());
    command
}

pub fn metadata() -> Result<Value> {
    Ok(serde_json::from_str(&command("cargo metadata --no-deps --format-version 1").read()?)?)
}

pub trait Run {
    /// Fails unless the command succeeds.
    fn run(&mut self) -> Result<()>;
    /// Likewise, and returns what it printed.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let program = Path::new(self.get_program()).file_name().unwrap_or_default();
        let line: Vec<_> = [program].into_iter().chain(self.get_args()).collect();
        let line = line.join(" ".as_ref()).display().to_string();
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start `{line}`"))?;
        ensure!(output.status.success(), "`{line}` failed ({})", output.status);
        Ok(String::from_utf8(output.stdout)?)
    }
}
