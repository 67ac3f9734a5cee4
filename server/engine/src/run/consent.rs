//! What the user is asked once: whether to trust a folder, which account pays, what is allowed.

use super::LiveRun;
use crate::{Editor, Engine, wording};
use agentabi_ir::{Account, Failure, Payer, Task, text::one_line};
use agentabi_providers::trust;
use dashmap::{DashMap, DashSet};
use std::{path::PathBuf, sync::Arc};

const SUBSCRIPTION: &str = "subscription";

/// Kept for the life of the server.
#[derive(Default)]
pub(crate) struct Consents {
    /// By conversation: what `allow_always` has allowed its present agent.
    grants: DashMap<String, Vec<String>>,
    distrusted: DashSet<PathBuf>,
    /// By agent, as the agent itself sees it.
    accounts: DashMap<String, Account>,
    /// By agent: the variable to hide so that the subscription pays, or empty if the key is to.
    payer_choices: DashMap<String, Option<String>>,
    /// Runs that start together ask one after the other, so that none asks what another just has.
    asking: tokio::sync::Mutex<()>,
}

impl Consents {
    pub fn grants(&self, conversation: &str) -> Vec<String> {
        self.grants.get(conversation).map(|grants| grants.clone()).unwrap_or_default()
    }

    pub fn set_grants(&self, conversation: &str, grants: Vec<String>) {
        match grants.is_empty() {
            true => drop(self.grants.remove(conversation)),
            false => drop(self.grants.insert(conversation.to_owned(), grants)),
        }
    }

    pub fn forget_accounts(&self) {
        self.accounts.clear();
    }
}

fn agent_of(task: &Task) -> String {
    task.agent.clone().unwrap_or_default()
}

fn payer_question(agent: &str) -> String {
    format!("{SUBSCRIPTION} of {agent}")
}

fn trust_folder(task: &Task) -> PathBuf {
    task.origin.clone().or(task.working_dir.clone()).unwrap_or_default()
}

async fn ask(
    editor: &dyn Editor,
    run: &LiveRun,
    question: String,
    choices: Vec<String>,
) -> Option<usize> {
    run.set_activity(Some(wording::AWAITING_ANSWER));
    let chosen = editor.choose(question, choices).await;
    run.set_activity(None);
    chosen
}

impl Engine {
    /// Only a client of ours is asked; any other caller gets the safe default.
    fn asker(&self) -> Option<Arc<dyn Editor>> {
        self.editor().filter(|editor| editor.features().is_some())
    }

    pub(crate) fn would_ask_trust(&self, task: &Task) -> bool {
        self.editor()
            .and_then(|editor| editor.features())
            .is_some_and(|features| features.asks_trust)
            && !self.consents.distrusted.contains(&trust_folder(task))
            && !self.registry.untrusted_files(task).is_empty()
    }

    pub(super) async fn obtain_consent(
        &self,
        task: &mut Task,
        run: &LiveRun,
    ) -> Result<(), Failure> {
        let Some(editor) = self.asker().filter(|_| task.interactive) else { return Ok(()) };
        self.learn_account(task).await;
        let _one_at_a_time = self.consents.asking.lock().await;
        if self.would_ask_trust(task) {
            self.ask_trust(task, run, &*editor).await?;
        }
        self.ask_payer(task, run, &*editor).await?;
        self.apply_payer_choice(task).await;
        Ok(())
    }

    async fn ask_trust(
        &self,
        task: &Task,
        run: &LiveRun,
        editor: &dyn Editor,
    ) -> Result<(), Failure> {
        let folder = trust_folder(task);
        let (files, title) = (self.registry.untrusted_files(task), run.agent_title());
        let names: Vec<_> = files.iter().map(|file| wording::relative(file, &folder)).collect();
        let question = format!(
            "Do you trust {}? It has {}, which can make {title} run programs without asking.",
            folder.display(),
            names.join(", ")
        );
        let choices = vec!["Do not trust".to_owned(), "Trust this folder".to_owned()];
        match ask(editor, run, one_line(&question, 600), choices).await {
            Some(1) => trust::grant(&folder).map_err(|error| {
                Failure::other(format!("The trust could not be saved: {error}. Add the folder to `trusted` in the config."))
            }),
            _ => {
                self.consents.distrusted.insert(folder);
                Ok(())
            }
        }
    }

    async fn ask_payer(
        &self,
        task: &Task,
        run: &LiveRun,
        editor: &dyn Editor,
    ) -> Result<(), Failure> {
        let agent = agent_of(task);
        let key =
            self.consents.accounts.get(&agent).and_then(|account| account.overriding_key.clone());
        let Some(key) = key.filter(|key| !task.env.contains_key(key)) else { return Ok(()) };
        if self.payer_choice(&agent).await.is_some() {
            return Ok(());
        }
        let title = run.agent_title();
        let question = format!(
            "{title} has a subscription, but {key} is set and would be billed instead. Which should pay?"
        );
        let choices = vec!["The subscription".to_owned(), "The API key".to_owned()];
        let hidden = match ask(editor, run, question, choices).await {
            Some(0) => key,
            Some(_) => String::new(),
            None => {
                return Err(Failure::other(
                    "Nothing was sent, as no account was chosen to pay. Send the prompt again to choose.",
                ));
            }
        };
        self.consents.payer_choices.insert(agent.clone(), Some(hidden.clone()));
        // If it cannot be stored, the question is merely asked again by the next server.
        let _ =
            self.history.with(move |store| store.choose(&payer_question(&agent), &hidden)).await;
        Ok(())
    }

    async fn payer_choice(&self, agent: &str) -> Option<String> {
        if let Some(choice) = self.consents.payer_choices.get(agent) {
            return choice.clone();
        }
        let question = payer_question(agent);
        let stored =
            self.history.with(move |store| store.choice(&question)).await.unwrap_or_default();
        self.consents.payer_choices.entry(agent.to_owned()).or_insert(stored).clone()
    }

    pub(super) async fn apply_payer_choice(&self, task: &mut Task) {
        if let Some(key) = self.payer_choice(&agent_of(task)).await.filter(|key| !key.is_empty()) {
            task.env.entry(key).or_default();
        }
    }

    /// Makes the editors ask again which account pays.
    pub async fn forget_payer_choices(&self) -> Result<(), Failure> {
        self.consents.payer_choices.clear();
        self.history.with(|store| store.forget_choices()).await
    }

    pub(super) async fn learn_account(&self, task: &Task) {
        if !self.consents.accounts.contains_key(&agent_of(task)) {
            self.account(task).await;
        }
    }

    /// The agent's account, with the user's choice of payer applied.
    pub(crate) async fn account(&self, task: &Task) -> Account {
        let mut task = task.clone();
        self.apply_payer_choice(&mut task).await;
        let account = self.registry.account(&task).await;
        self.consents.accounts.insert(agent_of(&task), account.clone());
        account
    }

    /// Who would pay, if that is known without asking the agent or the user.
    pub(crate) fn known_payer(&self, task: &Task) -> Option<Payer> {
        let account = self.consents.accounts.get(&agent_of(task))?;
        match &account.overriding_key {
            Some(key) if task.env.get(key).is_some_and(String::is_empty) => {
                Some(Payer::Subscription)
            }
            _ => Some(account.payer).filter(|payer| *payer != Payer::Unknown),
        }
    }
}
