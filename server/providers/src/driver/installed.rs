//! An agent under the user's settings: where its program is, and whether it may run in a folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use agentabi_ir::{AgentSettings, ErrorKind, Failure, Settings, Task};
use agentabi_process::{LookupError, Program};

use super::{Agent, Launch, version};
use crate::{AgentName, config, trust};

/// A row as the settings have it.
pub(crate) struct Installed {
    pub(crate) name: AgentName,
    pub(crate) agent: &'static Agent,
    pub(crate) own: AgentSettings,
    /// Never empty.
    pub(super) command: Vec<String>,
    settings: Arc<Settings>,
}

impl Installed {
    pub(crate) fn new(
        name: AgentName,
        agent: &'static Agent,
        own: AgentSettings,
        settings: Arc<Settings>,
    ) -> Self {
        let fallback = if agent.program.is_empty() { &name.id } else { agent.program };
        let mut command =
            own.command.clone().filter(|it| !it.is_empty()).unwrap_or(vec![fallback.to_owned()]);
        command[0] = config::expand_home(Path::new(&command[0])).to_string_lossy().into_owned();
        Self { name, agent, own, command, settings }
    }

    /// Fills in what the task leaves to the settings.
    pub(crate) fn apply(&self, task: &mut Task) {
        task.agent = Some(self.name.id.clone());
        task.prefer = task.prefer.or(self.own.prefer);
        task.model = task.model.take().or_else(|| self.own.model.clone());
        for (name, value) in &self.own.env {
            task.env.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }

    fn search_path<'a>(&'a self, task: &'a Task) -> Option<&'a OsStr> {
        task.env.get("PATH").or_else(|| self.own.env.get("PATH")).map(OsStr::new)
    }

    /// Like [`Self::program`], but without waiting for the login shell.
    pub(crate) fn is_known_to_exist(&self) -> bool {
        Program::find_now(&self.command[0], self.search_path(&Task::default())).is_ok()
    }

    pub(crate) async fn program(&self, task: &Task) -> Result<Program, Failure> {
        Program::find(&self.command[0], self.search_path(task)).await.map_err(|error| {
            let AgentName { id, title } = &self.name;
            let remedy = match (&error, self.agent.install) {
                (LookupError::Interpreter { .. }, _) => {
                    format!("Install that, or set PATH in `agents.{id}.env`")
                }
                (_, "") => format!("Correct `agents.{id}.command`"),
                (_, install) => {
                    format!("Install it with `{install}`, or set `agents.{id}.command`")
                }
            };
            let file = config::config_file();
            let message = format!("{title} cannot start: {error}. {remedy} in {}.", file.display());
            Failure::new(ErrorKind::NotInstalled, message)
        })
    }

    pub(super) fn command(&self, program: &Program, launch: &Launch<'_>) -> Command {
        let mut command = program.command(&launch.env);
        for (name, _) in launch.env.iter().filter(|(_, value)| value.is_empty()) {
            command.env_remove(name);
        }
        command.args(&self.command[1..]).args(&launch.args);
        command
    }

    /// An agent of the user's own is not asked: it could take `--version` for work to do.
    pub(crate) async fn version(&self, task: &Task) -> Option<String> {
        let program = self.program(task).await.ok().filter(|_| !self.agent.id.is_empty())?;
        version::probe(self.command(&program, &Launch::new(task, false))).await
    }

    /// What to do about `version`, if it is too old.
    pub(crate) fn outdated(&self, version: &str) -> Option<String> {
        let Agent { oldest_version, install, .. } = self.agent;
        version::is_older(version, oldest_version).then(|| {
            let title = &self.name.title;
            format!("{title} {version} is too old: {oldest_version} or later is needed. Update it with `{install}`.")
        })
    }

    pub(super) fn is_trusted(&self, task: &Task) -> bool {
        let folder = task.origin.as_ref().or(task.working_dir.as_ref());
        folder.is_some_and(|folder| trust::is_trusted(&self.settings, folder))
    }

    /// Agents look upwards as far as the repository's root. The home folder's files are the user's.
    pub(crate) fn untrusted_files(&self, task: &Task) -> Vec<PathBuf> {
        if self.is_trusted(task) {
            return Vec::new();
        }
        let launch = Launch::new(task, false);
        let home = launch.home().and_then(|home| dunce::canonicalize(home).ok());
        let mut files = Vec::new();
        for folder in launch.cwd().ancestors().take_while(|folder| Some(*folder) != home.as_deref())
        {
            files.extend((self.agent.project_code)(folder));
            if folder.join(".git").exists() {
                break;
            }
        }
        files
    }

    /// What the user should know about the folder's own code, if it has any that is not trusted.
    pub(super) fn distrust(&self, task: &Task) -> Result<Option<String>, Failure> {
        let files = self.untrusted_files(task);
        let Some(folder) =
            task.origin.as_ref().or(task.working_dir.as_ref()).filter(|_| !files.is_empty())
        else {
            return Ok(None);
        };
        let names: Vec<_> = files.iter().map(|file| format!("`{}`", file.display())).collect();
        let (title, names) = (&self.name.title, names.join(", "));
        let remedy = format!("run `agentabi trust` in `{}`", folder.display());
        if self.agent.can_skip_project_code {
            return Ok(Some(format!(
                "This folder is not trusted, so {title} runs without {names}. To change that, {remedy}."
            )));
        }
        let message = format!(
            "This folder is not trusted, and {title} would run code from {names}. If you trust it, {remedy}."
        );
        Err(Failure::new(ErrorKind::Untrusted, message))
    }
}
