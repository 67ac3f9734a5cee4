//! The row that describes an agent.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use agentabi_ir::{Account, Failure, Task};
use tempfile::TempDir;

use super::Protocol;
use crate::Support;

pub(crate) struct Agent {
    pub id: &'static str,
    /// As in "Ask Claude".
    pub title: &'static str,
    pub aliases: &'static [&'static str],
    pub program: &'static str,
    /// Shell commands that messages recommend. Empty if there is none.
    pub install: &'static str,
    pub sign_in: &'static str,
    /// The oldest version that is supported. Empty if any is.
    pub oldest_version: &'static str,
    /// The files directly under a folder that make the agent run code when it starts there.
    pub project_code: fn(&Path) -> Vec<PathBuf>,
    /// Whether `launch` switches those off in an untrusted folder. If not, the run is refused.
    pub can_skip_project_code: bool,
    /// Who pays, judged from files and the environment. If absent, the two-way process is asked.
    pub account: Option<fn(&Launch<'_>) -> Account>,
    /// Its chain of providers.
    pub modes: &'static [Mode],
}

impl Agent {
    /// An agent of which nothing is known, to fill in the fields that a row leaves out.
    pub(crate) const UNKNOWN: Self = Self {
        id: "",
        title: "",
        aliases: &[],
        program: "",
        install: "",
        sign_in: "",
        oldest_version: "",
        project_code: |_| Vec::new(),
        can_skip_project_code: false,
        account: None,
        modes: &[],
    };
}

/// One way to drive an agent.
pub(crate) struct Mode {
    pub support: Support,
    /// Fills in the command line and makes the state machine that will talk to the process.
    /// Failing with `ErrorKind::Unsupported` moves the task along the chain.
    pub launch: fn(&mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure>,
}

/// A process that is about to be started.
pub(crate) struct Launch<'a> {
    /// An `sdk` process may start before the prompt and serve several, so its launch must not
    /// depend on `prompt`, `attachments`, `interactive`, `grants` or `timeout`.
    pub task: &'a Task,
    pub is_trusted: bool,
    /// The folder is not trusted, and has files that would make the agent run code.
    pub has_untrusted_code: bool,
    pub(super) args: Vec<OsString>,
    pub(super) env: BTreeMap<OsString, OsString>,
    pub(super) scratch: Option<TempDir>,
    /// Folders that the agent may leave behind when it is stopped. They are removed if empty.
    pub litter: Vec<PathBuf>,
}

impl<'a> Launch<'a> {
    pub(crate) fn new(task: &'a Task, is_trusted: bool) -> Self {
        let env = task.env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self {
            task,
            is_trusted,
            has_untrusted_code: false,
            args: Vec::new(),
            env,
            scratch: None,
            litter: Vec::new(),
        }
    }

    pub(crate) fn cwd(&self) -> &'a Path {
        self.task.working_dir.as_deref().unwrap_or(Path::new("."))
    }

    /// Any user can read a command line: prompts and secrets go in a [`file`](Self::file).
    pub(crate) fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
    }

    /// Adds `--flag=value`, the form in which no value can be taken for another flag.
    pub(crate) fn option(&mut self, flag: &str, value: impl AsRef<OsStr>) {
        let mut arg = OsString::from(format!("{flag}="));
        arg.push(value);
        self.args.push(arg);
    }

    /// An empty value removes the variable, here as in the task.
    pub(crate) fn env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.into(), value.as_ref().to_owned());
    }

    /// A variable as the agent will see it, unless it is empty.
    pub(crate) fn var(&self, name: &str) -> Option<String> {
        let value = self.env.get(OsStr::new(name)).cloned().or_else(|| std::env::var_os(name));
        value?.into_string().ok().filter(|value| !value.is_empty())
    }

    /// The home folder as the agent will see it.
    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.var(if cfg!(windows) { "USERPROFILE" } else { "HOME" })
            .map(PathBuf::from)
            .or_else(std::env::home_dir)
    }

    /// Writes a private file that lasts as long as the process.
    pub(crate) fn file(
        &mut self,
        name: &str,
        content: impl AsRef<[u8]>,
    ) -> Result<PathBuf, Failure> {
        let mut write = || {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let folder = match &self.scratch {
                Some(folder) => folder,
                None => self.scratch.insert(builder.prefix("agentabi-").tempdir()?),
            };
            let path = folder.path().join(name);
            std::fs::write(&path, &content).map(|()| path)
        };
        write().map_err(|error| {
            Failure::other(format!("Cannot write a temporary file for the agent: {error}."))
        })
    }
}
