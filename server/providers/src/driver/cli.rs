//! The provider that starts an agent's program.

use std::sync::Arc;
use std::time::Duration;

use agentabi_ir::{Account, Capabilities, ErrorKind, Failure, ProviderKind, Task};
use agentabi_process::Child;
use futures::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::timeout;

use super::connection::Connection;
use super::exchange::Exchange;
use super::pool::{Pool, Purpose};
use super::protocol::Facts;
use super::{Installed, Launch, Mode, claim, turn};
use crate::{AgentName, Events, Inbox, Provider, Support};

const FACTS_LIMIT: Duration = Duration::from_secs(20);
const LATE_FACTS_LIMIT: Duration = Duration::from_secs(1);

/// The provider for one mode of an installed agent.
#[derive(Clone)]
pub(crate) struct Cli {
    pub(crate) installed: Arc<Installed>,
    pub(crate) mode: &'static Mode,
    /// Absent if processes are not kept.
    pub(crate) pool: Option<Arc<Pool>>,
}

impl Cli {
    pub(crate) fn is_two_way(&self) -> bool {
        self.mode.support.kind == ProviderKind::Sdk
    }

    pub(super) fn purpose(&self, task: &Task) -> Purpose {
        Purpose::new(&self.installed.command, task, self.installed.is_trusted(task))
    }

    pub(super) async fn start(
        &self,
        task: &Task,
        facts: watch::Sender<Facts>,
    ) -> Result<Connection, Failure> {
        let installed = &self.installed;
        let warning = installed.distrust(task)?;
        let program = installed.program(task).await?;
        if let Some(session_id) = &task.session_id {
            claim::contest(session_id).await;
        }
        let mut launch = Launch::new(task, installed.is_trusted(task));
        launch.has_untrusted_code = warning.is_some();
        launch.env("PWD", launch.cwd());
        let protocol = (self.mode.launch)(&mut launch)?;
        let mut command = installed.command(&program, &launch);
        command.current_dir(launch.cwd());
        let child = Child::spawn(command).map_err(|error| {
            let (AgentName { id, title }, path) = (&installed.name, program.path.display());
            let message =
                format!("{title} cannot start: `{path}`: {error}. Check `agents.{id}.command`.");
            Failure::new(ErrorKind::NotInstalled, message)
        })?;
        tracing::debug!(agent = installed.name.id, program = ?program.path, "started");
        let exchange = Exchange::open(protocol);
        let mut connection = Connection {
            exchange,
            child,
            facts,
            claim: None,
            litter: launch.litter,
            _scratch: launch.scratch,
        };
        connection.flush();
        Ok(connection)
    }

    pub(crate) fn warm_up(&self, pool: &Pool, task: Task) -> watch::Receiver<Facts> {
        let cli = Self { pool: None, ..self.clone() };
        pool.keep(self.purpose(&task), async move |facts| cli.start(&task, facts).await.ok())
    }

    /// What a two-way process says of itself. It stays warm if `is_wanted`.
    pub(crate) async fn facts(&self, task: &Task, is_wanted: bool) -> Facts {
        let purpose = self.purpose(task);
        if let Some(facts) = self.pool.as_ref().and_then(|pool| pool.known_facts(&purpose)) {
            return facts;
        }
        let passing = Pool::default();
        let pool = self.pool.as_deref().filter(|_| is_wanted).unwrap_or(&passing);
        let mut task = task.clone();
        // A passing look must not take the session from a process that holds it.
        task.session_id.take_if(|_| std::ptr::eq(pool, &passing));
        let mut receiver = self.warm_up(pool, task);
        _ = timeout(FACTS_LIMIT, receiver.wait_for(|facts| facts.is_ready)).await;
        _ = timeout(LATE_FACTS_LIMIT, receiver.wait_for(|facts| facts.is_complete)).await;
        let facts = receiver.borrow().clone();
        if let Some(pool) = self.pool.as_ref().filter(|_| facts.is_ready) {
            pool.remember_facts(purpose, facts.clone());
        }
        facts
    }

    pub(crate) async fn account(&self, task: &Task, is_wanted: bool) -> Account {
        let agent = self.installed.agent;
        let account = match agent.account {
            Some(judge) => judge(&Launch::new(task, false)),
            None if self.is_two_way() => self.facts(task, is_wanted).await.account,
            None => Account::default(),
        };
        let sign_in_command = Some(agent.sign_in.to_owned()).filter(|it| !it.is_empty());
        Account { sign_in_command, ..account }
    }
}

impl Provider for Cli {
    fn stream(&self, task: Task, inbox: Inbox) -> Events {
        turn::spawn(self.clone(), task, inbox)
    }

    fn support(&self) -> Support {
        self.mode.support
    }

    fn capabilities(&self) -> Capabilities {
        self.mode.support.capabilities(&self.installed.name.id)
    }

    fn is_available(&self) -> BoxFuture<'_, bool> {
        Box::pin(async { self.installed.program(&Task::default()).await.is_ok() })
    }

    fn check<'a>(&'a self, task: &'a Task) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async { self.installed.program(task).await.map(drop) })
    }
}
