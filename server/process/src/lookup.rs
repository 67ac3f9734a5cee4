//! Finds a program as the user's terminal would.
//!
//! An editor started from the desktop lacks what shell start-up files add to `PATH`, which is where
//! version managers put both the agents and `node`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tokio::sync::OnceCell;

const LOGIN_SHELL_LIMIT: Duration = Duration::from_secs(4);

static LOGIN_PATH: OnceCell<Option<OsString>> = OnceCell::const_new();

/// A program that was found, with the `PATH` that it needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub path: PathBuf,
    search_path: OsString,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("`{0}` was not found")]
    Program(String),
    #[error("`{}` needs `{interpreter}`, which was not found", script.display())]
    Interpreter { script: PathBuf, interpreter: String },
}

impl Program {
    /// Looks in `search_path`, which defaults to our own `PATH`, and after a miss in the login
    /// shell's. On Windows `name` also matches `name.cmd` and the rest of `PATHEXT`.
    pub async fn find(name: &str, search_path: Option<&OsStr>) -> Result<Self, LookupError> {
        if let Ok(program) = Self::find_now(name, search_path) {
            return Ok(program);
        }
        LOGIN_PATH.get_or_init(login_path).await;
        Self::find_now(name, search_path)
    }

    /// Like [`Self::find`], but uses the login shell's `PATH` only if it is already known.
    pub fn find_now(name: &str, search_path: Option<&OsStr>) -> Result<Self, LookupError> {
        let own = search_path.map(OsStr::to_owned).or_else(|| env::var_os("PATH"));
        let own = own.unwrap_or_default();
        Self::find_in(name, &[&own]).or_else(|miss| match LOGIN_PATH.get() {
            Some(Some(login)) => Self::find_in(name, &[login, &own]),
            _ => Err(miss),
        })
    }

    fn find_in(name: &str, search_paths: &[&OsStr]) -> Result<Self, LookupError> {
        // A relative entry would let the folder being worked on supply the program, or its `node`.
        let folders = search_paths.iter().flat_map(env::split_paths).filter(|it| it.is_absolute());
        // An empty `PATH` would mean that folder too.
        let search_path = env::join_paths(folders).ok().filter(|joined| !joined.is_empty());
        let search_path = search_path.unwrap_or_else(|| "/usr/bin:/bin".into());
        let cwd = env::current_dir().unwrap_or_default();
        let which = |name: &str| which::which_in(name, Some(&search_path), &cwd).ok();
        let path = which(name).ok_or_else(|| LookupError::Program(name.to_owned()))?;
        match interpreter(&path).filter(|interpreter| which(interpreter).is_none()) {
            Some(interpreter) => Err(LookupError::Interpreter { script: path, interpreter }),
            None => Ok(Self { path, search_path }),
        }
    }

    /// A command that runs the program with `env` added to our environment.
    pub fn command<K, V>(&self, env: impl IntoIterator<Item = (K, V)>) -> Command
    where
        K: AsRef<OsStr>,
        V: AsRef<OsStr>,
    {
        let mut command = Command::new(&self.path);
        command.envs(env).env("PATH", &self.search_path);
        command
    }
}

/// The program that a script's `#!/usr/bin/env` line looks up.
fn interpreter(script: &Path) -> Option<String> {
    let mut head = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let mut words = head.strip_prefix("#!")?.lines().next()?.split_whitespace();
    words.next().filter(|launcher| cfg!(unix) && launcher.ends_with("/env"))?;
    words.find(|word| !word.starts_with('-') && !word.contains('=')).map(str::to_owned)
}

async fn login_path() -> Option<OsString> {
    let mut shell = Command::new(env::var_os("SHELL").filter(|_| cfg!(unix))?);
    // Interactive too, as version managers install themselves in `.bashrc` and `.zshrc`. Those may
    // print anything, and may act on the current folder.
    shell.args(["-l", "-i", "-c", "echo; /usr/bin/env"]).current_dir("/");
    let output = crate::capture(shell, LOGIN_SHELL_LIMIT).await.ok()?;
    output.stdout.lines().rev().find_map(|line| line.strip_prefix("PATH=")).map(OsString::from)
}
