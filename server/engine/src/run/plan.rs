//! From a request to the task that an agent is given: its folder, its session and its attachments.

use crate::{
    Engine,
    documents::Buffers,
    history::{Latest, brief, unknown_conversation},
    opening::{AgentSession, Carried, Opening},
    prompt,
};
use agentabi_ir::{
    Attachment, Failure, Task,
    api::{ContextItem, RunParams},
};
use agentabi_workspace::resolve;
use std::path::PathBuf;

pub(crate) struct Plan {
    pub task: Task,
    /// Complete but for the run's ids and time.
    pub opening: Opening,
    /// The session that is resumed.
    pub session: AgentSession,
    pub context: Vec<ContextItem>,
    pub conversation: Option<String>,
    /// The agent has no session of the conversation so far.
    pub needs_brief: bool,
    pub is_running_elsewhere: bool,
}

impl Engine {
    pub(crate) async fn plan(&self, params: RunParams) -> Result<Plan, Failure> {
        self.refresh_settings()?;
        let latest = self.latest(params.conversation.as_deref()).await?;
        let working_dir = self.working_dir(&params, latest.as_ref())?;
        let RunParams { mut task, conversation, briefed, context, .. } = params;
        let last = latest.as_ref().map(|latest| &latest.opening);
        let name = task
            .agent
            .as_deref()
            .or(last.map(|last| last.agent.as_str()))
            .filter(|name| !name.is_empty());
        let agent = self.registry.choose(name).await?;
        let is_same_agent = last.is_some_and(|last| last.agent == agent.id);

        let resumed =
            latest.as_ref().filter(|_| is_same_agent && !briefed && task.session_id.is_none());
        let session = resumed.map(|latest| latest.session.clone()).unwrap_or_default();
        if let Some(last) = last {
            carry_over(&mut task, last.options.clone(), is_same_agent);
        }
        if session.id.is_some() {
            (task.session_id, task.resume) = (session.id.clone(), Some(true));
            task.carry.clone_from(&session.carry);
        }
        // Since an earlier server ran it, the agent's default model may have become another.
        if task.model.is_none() && conversation.as_deref().is_some_and(|id| !self.has_run_here(id))
        {
            task.model.clone_from(&session.model);
        }
        task.model =
            task.model.or_else(|| self.registry.settings().agents.get(&agent.id)?.model.clone());
        task.agent = Some(agent.id.clone());
        task.working_dir = Some(working_dir.clone());
        task.origin = last.and_then(|last| last.origin.clone());
        if let Some(conversation) = conversation.as_deref().filter(|_| is_same_agent) {
            task.grants = self.consents.grants(conversation);
        }
        self.apply_payer_choice(&mut task).await;

        let divider = match last {
            Some(last) if !is_same_agent => {
                Some(format!("Handed off from {} to {}", last.agent_title, agent.title))
            }
            Some(_) if briefed => Some("Continued from the transcript".to_owned()),
            _ => None,
        };
        let opening = Opening {
            agent: agent.id,
            agent_title: agent.title,
            prompt: task.prompt.clone(),
            working_dir,
            origin: task.origin.clone(),
            round: last.and_then(|last| last.round.clone()),
            divider,
            options: carried(&task),
            ..Opening::default()
        };
        Ok(Plan {
            needs_brief: last.is_some() && !briefed && task.session_id.is_none(),
            is_running_elsewhere: latest.is_some_and(|latest| latest.is_running_elsewhere),
            task,
            opening,
            session,
            context,
            conversation,
        })
    }

    /// Reads what goes with the prompt, from `buffers` where they have it.
    pub(crate) async fn attach(&self, plan: &mut Plan, buffers: Buffers) -> Result<(), Failure> {
        let task = &mut plan.task;
        let files = std::mem::take(&mut task.files);
        if !(plan.context.is_empty() && files.is_empty() && !task.prompt.contains('@')) {
            let (naming, context) =
                (Task { files, ..Task::new(task.prompt.clone()) }, plan.context.clone());
            let folder = plan.opening.folder().to_owned();
            task.attachments =
                crate::blocking(move || prompt::attachments(&naming, &context, &folder, &buffers))
                    .await?;
        }
        prompt::within_limit(task.prompt.len())?;
        if let Some(conversation) = plan.conversation.as_deref().filter(|_| plan.needs_brief)
            && let Ok((_, records)) = self.records(conversation).await
            && records.iter().any(|record| record.has_substance())
        {
            task.attachments.push(Attachment::quoted(
                "brief of the conversation so far".into(),
                &brief(&records),
            ));
        }
        task.attachments.extend(self.undone_note(plan.conversation.as_deref(), &task.prompt).await);
        plan.opening.attachment_labels =
            task.attachments.iter().map(|a| a.label().to_owned()).collect();
        Ok(())
    }

    /// The folder that a run with these params would work in.
    pub(crate) async fn folder_of(&self, params: &RunParams) -> Result<PathBuf, Failure> {
        self.working_dir(params, self.latest(params.conversation.as_deref()).await?.as_ref())
    }

    fn working_dir(&self, params: &RunParams, latest: Option<&Latest>) -> Result<PathBuf, Failure> {
        let (roots, last) = (self.roots(), latest.map(|latest| &latest.opening));
        let file = prompt::first_path(&params.context);
        let of_file = || {
            roots
                .iter()
                .filter(|root| file.as_ref().is_some_and(|file| file.starts_with(root)))
                .max()
        };
        let given = || {
            Some(roots.first().cloned().unwrap_or_default().join(params.task.working_dir.as_ref()?))
        };
        // A conversation in a private copy stays there, whatever folder the editor names.
        let folder =
            (last.filter(|last| last.origin.is_some()).map(|last| last.working_dir.clone()))
                .or_else(given)
                .or_else(|| last.map(|last| last.working_dir.clone()))
                .or_else(|| of_file().or(roots.first()).cloned())
                .or_else(|| Some(file.as_ref()?.parent()?.to_owned()))
                .or_else(|| std::env::current_dir().ok())
                .unwrap_or_default();
        // A copy that has been cleaned up is made again for the run.
        match folder.is_dir() || last.is_some_and(|last| last.origin.is_some()) {
            true => Ok(resolve(&folder)),
            false => Err(Failure::invalid(format!(
                "The working directory {} is not a folder. Start a new conversation in one that exists.",
                folder.display()
            ))),
        }
    }

    fn has_run_here(&self, conversation: &str) -> bool {
        self.runs.last_of(conversation).is_some()
    }

    /// The newest of the conversation's runs, whether it is stored or only in memory.
    async fn latest(&self, conversation: Option<&str>) -> Result<Option<Latest>, Failure> {
        let Some(conversation) = conversation else { return Ok(None) };
        let running =
            self.runs.running_in(conversation).filter(|run| run.read(|state| state.is_planned));
        let here = running.or_else(|| self.runs.last_of(conversation)).map(|run| {
            run.read(|state| Latest {
                opening: state.projection.opening.clone(),
                session: state.session.clone(),
                is_running_elsewhere: false,
            })
        });
        let id = conversation.to_owned();
        match (here, self.history.with(move |store| store.latest(&id)).await) {
            (Some(here), Ok(Some(stored))) if stored.opening.started > here.opening.started => {
                Ok(Some(stored))
            }
            (Some(here), _) => Ok(Some(here)),
            (None, stored) => stored?.map(Some).ok_or_else(|| unknown_conversation(conversation)),
        }
    }
}

/// Fills in what the task leaves out. Another agent has other models, so those are not carried to it.
fn carry_over(task: &mut Task, last: Carried, is_same_agent: bool) {
    fn or_list<T>(given: &mut Vec<T>, last: Vec<T>) {
        if given.is_empty() {
            *given = last;
        }
    }
    let permissions = &mut task.permissions;
    permissions.level = permissions.level.or(last.permissions.level);
    permissions.sandbox = permissions.sandbox.or(last.permissions.sandbox);
    or_list(&mut permissions.allowed_tools, last.permissions.allowed_tools);
    or_list(&mut permissions.disallowed_tools, last.permissions.disallowed_tools);
    or_list(&mut task.additional_dirs, last.additional_dirs);
    task.system_prompt = task.system_prompt.take().or(last.system_prompt);
    task.append_system_prompt = task.append_system_prompt.take().or(last.append_system_prompt);
    task.ephemeral |= last.ephemeral;
    if is_same_agent {
        task.model = task.model.take().or(last.model);
        task.thinking_level = task.thinking_level.or(last.thinking_level);
        task.prefer = task.prefer.or(last.prefer);
    }
}

fn carried(task: &Task) -> Carried {
    Carried {
        model: task.model.clone(),
        thinking_level: task.thinking_level,
        prefer: task.prefer,
        permissions: task.permissions.clone(),
        system_prompt: task.system_prompt.clone(),
        append_system_prompt: task.append_system_prompt.clone(),
        additional_dirs: task.additional_dirs.clone(),
        ephemeral: task.ephemeral,
    }
}
