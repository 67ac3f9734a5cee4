//! One row for each agent, each an ordered chain of providers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use agentabi_ir::text::nearest;
use agentabi_ir::{
    Account, AgentOptions, AgentReport, AgentSettings, Capabilities, ErrorKind, Failure,
    ProviderKind, ProviderReport, Settings, Task, ThinkingLevel,
};
use parking_lot::RwLock;

use crate::driver::{Agent, Cli, Installed, Pool};
use crate::{Feature, Provider, agents, run};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentName {
    /// As in `claude_code`.
    pub id: String,
    /// As in "Ask Claude".
    pub title: String,
}

impl AgentName {
    fn own(id: &str) -> Self {
        Self { id: id.to_owned(), title: id.to_owned() }
    }
}

type Chain = Vec<Arc<dyn Provider>>;

pub struct Registry {
    rows: RwLock<Rows>,
    registered: RwLock<BTreeMap<String, Chain>>,
    pool: Option<Arc<Pool>>,
}

struct Rows {
    settings: Arc<Settings>,
    installed: Vec<Arc<Installed>>,
    /// A section under `agents` that names no agent: its settings would silently not apply.
    stray: Option<String>,
}

impl Rows {
    fn new(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        let mut sections = settings.agents.clone();
        let mut installed = Vec::new();
        let mut add = |name, agent, own| {
            installed.push(Arc::new(Installed::new(name, agent, own, settings.clone())));
        };
        for &built_in in agents::BUILT_IN {
            // Every spelling of the name counts, as the file and the editor may differ in theirs.
            let merged = (sections.extract_if(.., |key, _| is_called(built_in, key)))
                .map(|(_, own)| Settings {
                    agents: [(String::new(), own)].into(),
                    ..Default::default()
                })
                .fold(Settings::default(), Settings::overlaid);
            let own: AgentSettings = merged.agents.into_values().next().unwrap_or_default();
            let name = AgentName { id: built_in.id.to_owned(), title: built_in.title.to_owned() };
            add(name, own.protocol.map_or(built_in, agents::of_protocol), own);
        }
        let mut stray = None;
        for (id, own) in sections {
            match own.protocol {
                Some(protocol) => add(AgentName::own(&id), agents::of_protocol(protocol), own),
                None => stray = Some(id),
            }
        }
        Self { settings, installed, stray }
    }
}

fn spelling(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', ' '], "_")
}

fn is_called(agent: &Agent, name: &str) -> bool {
    let name = spelling(name);
    agent.id == name || agent.aliases.contains(&name.as_str())
}

impl Registry {
    /// The built-in agents and the user's own. Starts nothing.
    pub fn new(settings: Settings) -> Self {
        Self { rows: RwLock::new(Rows::new(settings)), registered: RwLock::default(), pool: None }
    }

    /// Keeps two-way processes for follow-ups and for [`Self::prepare`].
    pub fn keep_warm(self) -> Self {
        Self { pool: Some(Arc::default()), ..self }
    }

    pub fn configure(&self, settings: Settings) {
        if *self.settings() != settings {
            *self.rows.write() = Rows::new(settings);
            self.pool.iter().for_each(|pool| pool.clear());
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.rows.read().settings.clone()
    }

    /// Puts `provider` at the head of the chain of agent `id`, which need not exist yet.
    pub fn register(&self, id: &str, provider: Arc<dyn Provider>) {
        self.registered.write().entry(id.to_owned()).or_default().insert(0, provider);
    }

    pub fn agents(&self) -> Vec<AgentName> {
        let mut names: Vec<_> =
            self.rows.read().installed.iter().map(|it| it.name.clone()).collect();
        for id in self.registered.read().keys() {
            if names.iter().all(|name| name.id != *id) {
                names.push(AgentName::own(id));
            }
        }
        names
    }

    /// The agent that `name` means. With none: `default_agent`, else the first that is installed.
    pub fn find(&self, name: Option<&str>) -> Result<AgentName, Failure> {
        let (settings, agents) = (self.settings(), self.agents());
        let given = name.or(settings.default_agent.as_deref());
        let found = agents.iter().find(|agent| {
            let row = self.row(&agent.id);
            match given {
                Some(given) => {
                    spelling(given) == spelling(&agent.id)
                        || row.is_some_and(|row| is_called(row.agent, given) && !given.is_empty())
                }
                None => row.is_none_or(|row| row.is_known_to_exist()),
            }
        });
        match (found, given) {
            (Some(agent), _) => Ok(agent.clone()),
            (None, Some(given)) => Err(self.unknown(given)),
            // Running it says what to install.
            (None, None) => agents.into_iter().next().ok_or_else(|| self.unknown("")),
        }
    }

    /// Like [`Self::find`], but also sees agents that only the login shell's `PATH` has.
    pub async fn choose(&self, name: Option<&str>) -> Result<AgentName, Failure> {
        let first = self.find(name)?;
        match self.row(&first.id).filter(|row| name.is_none() && !row.is_known_to_exist()) {
            Some(row) => {
                _ = row.program(&Task::default()).await;
                self.find(name)
            }
            None => Ok(first),
        }
    }

    fn unknown(&self, given: &str) -> Failure {
        let agents = self.agents();
        let ids: Vec<_> = agents.iter().map(|agent| agent.id.as_str()).collect();
        let aliases = agents::BUILT_IN.iter().flat_map(|agent| agent.aliases.iter().copied());
        let hint = match nearest(given, ids.iter().copied().chain(aliases)) {
            Some(name) => format!("Did you mean `{name}`?"),
            None => format!("The agents are {}.", ids.join(", ")),
        };
        let own = if self.settings().agents.contains_key(given) {
            format!(" An agent of your own needs `agents.{given}.protocol`: \"acp\" or \"ir\".")
        } else {
            String::new()
        };
        Failure::invalid(format!("There is no agent `{given}`. {hint}{own}"))
    }

    fn row(&self, id: &str) -> Option<Arc<Installed>> {
        self.rows.read().installed.iter().find(|row| row.name.id == id).cloned()
    }

    fn clis(&self, row: Option<Arc<Installed>>) -> Vec<Cli> {
        let Some(row) = row else { return Vec::new() };
        let cli = |mode| Cli { installed: row.clone(), mode, pool: self.pool.clone() };
        row.agent.modes.iter().map(cli).collect()
    }

    fn providers(&self, id: &str) -> Chain {
        let mut chain = self.registered.read().get(id).cloned().unwrap_or_default();
        chain.extend(
            self.clis(self.row(id)).into_iter().map(|cli| Arc::new(cli) as Arc<dyn Provider>),
        );
        chain
    }

    /// The task's agent and its chain, with the agent's settings applied to the task.
    pub(crate) async fn chain(&self, task: &mut Task) -> Result<(AgentName, Chain), Failure> {
        let agent = self.choose(task.agent.as_deref()).await?;
        self.row(&agent.id).inspect(|row| row.apply(task));
        let chain = self.providers(&agent.id);
        Ok((agent, chain))
    }

    /// What is wrong with the settings, if a section of them names no agent.
    pub(crate) fn warning(&self) -> Option<String> {
        let stray = self.rows.read().stray.clone()?;
        let is_stray = !self.registered.read().contains_key(&stray);
        is_stray.then(|| {
            format!("Ignored the settings under `agents.{stray}`. {}", self.unknown(&stray))
        })
    }

    /// The first available provider that can do what `task` needs.
    pub async fn resolve_provider(&self, task: &Task) -> Result<Arc<dyn Provider>, Failure> {
        let mut task = task.clone();
        let (agent, mut chain) = self.chain(&mut task).await?;
        chain.sort_by_key(|provider| provider.support().rank(&task));
        let mut refusal = None;
        for provider in chain {
            match provider.check(&task).await.and(provider.support().admit(&agent.id, &task)) {
                Ok(()) => return Ok(provider),
                Err(failure) => _ = refusal.get_or_insert(failure),
            }
        }
        Err(refusal
            .unwrap_or_else(|| Failure::new(ErrorKind::Unsupported, "The agent has no provider.")))
    }

    pub async fn get_provider(
        &self,
        agent: &str,
        prefer: Option<ProviderKind>,
    ) -> Result<Arc<dyn Provider>, Failure> {
        self.resolve_provider(&Task { agent: Some(agent.to_owned()), prefer, ..Task::default() })
            .await
    }

    pub async fn report(&self, id: &str) -> AgentReport {
        let name = self.find(Some(id)).unwrap_or_else(|_| AgentName::own(id));
        let mut report = AgentReport { id: name.id, title: name.title, ..Default::default() };
        let mut task = Task { agent: Some(report.id.clone()), ..Task::default() };
        if let Some(row) = self.row(&report.id) {
            row.apply(&mut task);
            report.path = row.program(&task).await.ok().map(|it| it.path.display().to_string());
            report.version = row.version(&task).await;
            report.problem = report.version.as_ref().and_then(|version| row.outdated(version));
        }
        match self.resolve_provider(&task).await {
            Ok(_) => report.available = true,
            Err(failure) => report.problem = Some(failure.message),
        }
        report.providers = (self.providers(&report.id).iter())
            .map(|provider| ProviderReport {
                kind: provider.support().kind,
                capabilities: Capabilities {
                    version: report.version.clone(),
                    ..provider.capabilities()
                },
            })
            .collect();
        report
    }

    /// The two-way provider for `task` if there is one, the task as that would see it, and whether
    /// a run would use it.
    fn two_way(&self, mut task: Task) -> Option<(Cli, Task, bool)> {
        let row = self.row(&self.find(task.agent.as_deref()).ok()?.id)?;
        row.apply(&mut task);
        run::complete(&mut task).ok()?;
        let clis = self.clis(Some(row));
        let fitting = clis.iter().filter(|cli| cli.support().admit("", &task).is_ok());
        let is_used =
            fitting.min_by_key(|cli| cli.support().rank(&task)).is_some_and(Cli::is_two_way);
        Some((clis.into_iter().max_by_key(Cli::is_two_way)?, task, is_used))
    }

    /// Who would pay for `task`. Time-limited, and makes no model request.
    pub async fn account(&self, task: &Task) -> Account {
        match self.two_way(task.clone()) {
            Some((cli, task, is_used)) => cli.account(&task, is_used).await,
            None => Account::default(),
        }
    }

    /// What the agent offers. Time-limited, and makes no model request.
    pub async fn describe(&self, task: &Task) -> AgentOptions {
        let mut options = match self.two_way(task.clone()).filter(|(cli, ..)| cli.is_two_way()) {
            Some((cli, task, is_used)) => cli.facts(&task, is_used).await.options,
            None => AgentOptions::default(),
        };
        if let Ok(provider) = self.resolve_provider(task).await {
            let support = provider.support();
            options.levels = support.levels.to_vec();
            if options.thinking_levels.is_empty() && support.has(Feature::ThinkingLevel) {
                options.thinking_levels = ThinkingLevel::ALL.to_vec();
            }
        }
        options
    }

    /// Starts the process that a run of `task` would use, if that one can wait for its prompt.
    pub fn prepare(&self, task: Task) {
        if let Some(pool) = &self.pool
            && let Some((cli, task, true)) = self.two_way(task)
        {
            cli.warm_up(pool, task);
        }
    }

    /// The repository's files that would run code for this agent. Empty if the folder is trusted.
    pub fn untrusted_files(&self, task: &Task) -> Vec<PathBuf> {
        let found = self.two_way(task.clone());
        found.map(|(cli, task, _)| cli.installed.untrusted_files(&task)).unwrap_or_default()
    }

    /// Ends the processes that are kept warm.
    pub async fn shutdown(&self) {
        if let Some(pool) = &self.pool {
            pool.shutdown().await;
        }
    }
}
