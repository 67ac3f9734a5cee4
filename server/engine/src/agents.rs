//! Which agents there are, and the state of each.

use crate::{Engine, wording};
use agentabi_ir::{
    Account, AgentReport, Failure, Task,
    api::{AgentsResult, Empty},
};
use futures::future::join_all;

/// As in "signed in · subscription".
pub fn describe_account(account: &Account) -> String {
    match (account.signed_in, &account.sign_in_command) {
        (Some(false), Some(command)) => format!("not signed in: run `{command}`"),
        (Some(false), None) => "not signed in".to_owned(),
        (Some(true), _) => wording::dotted([Some("signed in"), Some(account.payer.label())]),
        (None, _) => wording::dotted([Some("sign-in unknown"), Some(account.payer.label())]),
    }
}

impl Engine {
    pub async fn agents(&self, _: Empty) -> Result<AgentsResult, Failure> {
        let settings = self.refresh_settings();
        let names = self.registry.agents();
        let agents = join_all(names.iter().map(|name| self.registry.report(&name.id))).await;
        let default = self.registry.choose(None).await;
        let default_agent = default.as_ref().ok().map(|name| name.id.clone());
        let report = agents.iter().find(|agent| Some(&agent.id) == default_agent.as_ref());
        let (status, problem) = match (settings, report) {
            (Err(failure), _) => ("Agent: bad settings".into(), Some(failure.message)),
            (_, Some(agent)) if agent.available => (agent.title.clone(), None),
            (_, Some(agent)) => (format!("{}: not available", agent.title), agent.problem.clone()),
            (_, None) => ("No agent".into(), default.err().map(|failure| failure.message)),
        };
        Ok(AgentsResult { agents, default_agent, status, problem })
    }

    /// Every name that selects an agent: its id, and its title where that is accepted too.
    pub fn agent_names(&self) -> Vec<String> {
        let names = self
            .registry
            .agents()
            .into_iter()
            .flat_map(|agent| [agent.title.to_lowercase(), agent.id]);
        let mut names: Vec<_> =
            names.filter(|name| self.registry.find(Some(name)).is_ok()).collect();
        names.dedup();
        names
    }

    /// Every agent with its account, probed side by side. No model is asked.
    pub async fn examine(&self) -> Result<Vec<(AgentReport, Account)>, Failure> {
        self.refresh_settings()?;
        let examine = async |id: String| {
            let task = Task {
                agent: Some(id.clone()),
                working_dir: self.roots().pop(),
                ..Task::default()
            };
            tokio::join!(self.registry.report(&id), self.account(&task))
        };
        Ok(join_all(self.registry.agents().into_iter().map(|agent| examine(agent.id))).await)
    }
}
