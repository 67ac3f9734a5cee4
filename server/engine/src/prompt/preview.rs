//! What a run would send, and the choices that go with it.

use crate::{Engine, documents::Buffers, wording};
use agentabi_ir::{
    Choice, Failure, Level, Task,
    api::{Options, Preview, RunParams, Unsaved},
    text::{count, one_line, wire_name},
};
use std::path::Path;

const ROUND_START: &str = "Each agent gets a private copy of your present files, with uncommitted and unsaved work. Files that git ignores are left out.";

impl Engine {
    pub async fn preview(&self, params: RunParams) -> Result<Preview, Failure> {
        let buffers = self.documents.snapshot();
        let mut plan = match self.plan(params).await {
            Ok(plan) => plan,
            Err(failure) => {
                return Ok(Preview {
                    title: "Ask an agent".into(),
                    problem: Some(failure.message),
                    ..Preview::default()
                });
            }
        };
        let mut problem = self.attach(&mut plan, buffers.clone()).await.err();
        if problem.is_none() && !self.would_ask_trust(&plan.task) {
            problem = self.registry.resolve_provider(&plan.task).await.err();
        }
        let (task, opening) = (plan.task, plan.opening);
        let payer = self.known_payer(&task).map(|payer| payer.label());
        let ask = format!("Ask {}", opening.agent_title);
        let title = wording::dotted([
            Some(&*ask),
            task.model.as_deref(),
            Some(wording::level(task.level()).0),
            payer,
        ]);
        // A question reads the buffer through its context, and a round's copy takes it in.
        let reads_the_disk = task.level() != Level::Plan && opening.origin.is_none();
        let folder = opening.working_dir;
        Ok(Preview {
            agent: opening.agent,
            title: one_line(&title, 120),
            attachments: opening
                .attachment_labels
                .iter()
                .map(|label| one_line(label, 120))
                .collect(),
            round_start: ROUND_START.into(),
            text: task.full_text(),
            problem: problem.map(|failure| failure.message),
            unsaved: crate::blocking(move || unsaved(&buffers, &folder).filter(|_| reads_the_disk))
                .await,
        })
    }

    pub async fn options(&self, params: RunParams) -> Result<Options, Failure> {
        let folder = self.folder_of(&params).await.ok();
        // The picker of agents is how the user gets away from one that cannot be planned for.
        let task = self.plan(params).await.map(|plan| plan.task).ok();
        let described = async {
            match &task {
                Some(task) => self.registry.describe(task).await,
                None => Default::default(),
            }
        };
        let (agents, offered) = tokio::join!(self.agent_choices(folder), described);
        let task = task.unwrap_or_default();
        let thinking_level =
            |level| Choice { id: wire_name(level), label: wire_name(level), description: None };
        let level = |level| {
            let (label, description) = wording::level(level);
            Choice {
                id: wire_name(level),
                label: label.into(),
                description: Some(description.into()),
            }
        };
        Ok(Options {
            levels: marked(offered.levels.into_iter().map(level), Some(wire_name(task.level()))),
            thinking_levels: marked(
                offered.thinking_levels.into_iter().map(thinking_level),
                task.thinking_level.map(wire_name),
            ),
            agents: marked(agents, task.agent),
            models: marked(offered.models, task.model),
        })
    }

    /// The installed agents, each with its sign-in state and who pays.
    pub(crate) async fn agent_choices(
        &self,
        working_dir: Option<std::path::PathBuf>,
    ) -> Vec<Choice> {
        let choice = async |id: String| {
            let task = Task {
                agent: Some(id.clone()),
                working_dir: working_dir.clone(),
                ..Task::default()
            };
            let (report, account) = tokio::join!(self.registry.report(&id), self.account(&task));
            let description = Some(crate::agents::describe_account(&account));
            report.available.then_some(Choice { id, label: report.title, description })
        };
        let choices = self.registry.agents().into_iter().map(|agent| choice(agent.id));
        futures::future::join_all(choices).await.into_iter().flatten().collect()
    }
}

fn marked(choices: impl IntoIterator<Item = Choice>, current: Option<String>) -> Vec<Choice> {
    let mark = |mut choice: Choice| {
        if current.as_ref() == Some(&choice.id) {
            choice.description =
                Some(wording::dotted([Some("current"), choice.description.as_deref()]));
        }
        choice
    };
    choices.into_iter().map(mark).collect()
}

fn unsaved(buffers: &Buffers, folder: &Path) -> Option<Unsaved> {
    let unsaved = buffers.unsaved(folder);
    let what = match unsaved.as_slice() {
        [] => return None,
        [(path, _)] => one_line(&wording::relative(path, folder), 80),
        several => count(several.len(), "file"),
    };
    let message = format!("The agent cannot read your unsaved changes in {what}.");
    Some(Unsaved {
        message,
        uris: unsaved.into_iter().map(|(_, buffer)| buffer.uri.clone()).collect(),
    })
}
