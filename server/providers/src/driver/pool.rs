//! Two-way processes that wait for a prompt: prepared ones, and those whose turn is over.

use std::time::{Duration, Instant};

use agentabi_ir::{Event, Task};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::claim::Claim;
use super::connection::Connection;
use super::protocol::Facts;

/// An idle agent holds 100 to 430 MB.
const CAPACITY: usize = 3;
const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);
const SAVE_LIMIT: Duration = Duration::from_secs(2);
const SHUTDOWN_LIMIT: Duration = Duration::from_millis(500);
const FACTS_LIFE: Duration = Duration::from_secs(30);

/// What a process was started for. It serves no task that differs in any of it.
#[derive(Clone, PartialEq)]
pub(super) struct Purpose {
    /// The command, the folder, its trust and every option but the model.
    pub(super) launch: String,
    pub(super) model: Option<String>,
    /// The agent's own name for that model, by which a follow-up may ask for it.
    pub(super) reported_model: Option<String>,
    pub(super) session_id: Option<String>,
}

impl Purpose {
    pub(super) fn new(command: &[String], task: &Task, is_trusted: bool) -> Self {
        let options = serde_json::json!([
            [&task.agent, &task.system_prompt, &task.append_system_prompt],
            [&task.mcp_config, &task.output_schema],
            (task.level(), &task.permissions.allowed_tools, &task.permissions.disallowed_tools),
            (task.permissions.sandbox, task.max_turns, task.thinking_level, task.ephemeral),
            (command, &task.env, &task.agent_extensions, is_trusted),
        ]);
        Self {
            launch: format!("{options}{:?}{:?}", task.working_dir, task.additional_dirs),
            model: task.model.clone(),
            reported_model: None,
            session_id: task.session_id.clone(),
        }
    }

    fn serves(&self, wanted: &Self) -> bool {
        self.launch == wanted.launch
            && (self.model == wanted.model
                || (wanted.model.is_some() && self.reported_model == wanted.model))
            && self.session_id == wanted.session_id
    }
}

struct Warm {
    purpose: Purpose,
    facts: watch::Receiver<Facts>,
    wanted: CancellationToken,
    keeper: AbortOnDropHandle<Option<Connection>>,
}

#[derive(Default)]
pub(crate) struct Pool {
    /// Oldest first.
    warm: Mutex<Vec<Warm>>,
    known: Mutex<Vec<(String, Instant, Facts)>>,
}

impl Pool {
    /// Keeps the process that `start` gives, unless one for the same purpose is already waiting.
    pub(super) fn keep<F>(
        &self,
        purpose: Purpose,
        start: impl FnOnce(watch::Sender<Facts>) -> F,
    ) -> watch::Receiver<Facts>
    where
        F: Future<Output = Option<Connection>> + Send + 'static,
    {
        let mut warm = self.warm.lock();
        warm.retain(|process| !process.keeper.is_finished());
        if let Some(process) = warm.iter().find(|process| process.purpose.serves(&purpose)) {
            return process.facts.clone();
        }
        if warm.len() >= CAPACITY {
            warm.remove(0);
        }
        let (sender, facts) = watch::channel(Facts::default());
        let wanted = CancellationToken::new();
        let keeper = idle(start(sender), purpose.session_id.clone(), wanted.clone());
        let keeper = AbortOnDropHandle::new(tokio::spawn(keeper));
        warm.push(Warm { purpose, facts: facts.clone(), wanted, keeper });
        facts
    }

    /// Keeps a process whose turn succeeded, for a follow-up.
    pub(super) fn park(&self, purpose: Purpose, mut connection: Connection) {
        drop(self.holders(&purpose));
        connection.exchange.out.outcome = None;
        // Staked now, before anyone can hear that the turn is over.
        connection.claim = purpose.session_id.as_deref().and_then(Claim::stake);
        self.keep(purpose, |facts| {
            facts.send_replace(connection.exchange.out.facts.clone());
            connection.facts = facts;
            async { Some(connection) }
        });
    }

    /// Takes over a living process for `purpose`, even one that is still starting.
    pub(super) async fn take(&self, purpose: &Purpose) -> Option<Connection> {
        let process = self.warm.lock().extract_if(.., |it| it.purpose.serves(purpose)).next();
        self.forget_session(purpose).await;
        let process = process?;
        process.wanted.cancel();
        process.keeper.await.ok()?.filter(|connection| !connection.child.has_exited())
    }

    /// Ends the processes that hold this session, as they will not know what happens in it next.
    pub(super) async fn forget_session(&self, purpose: &Purpose) {
        end_all(self.holders(purpose), SAVE_LIMIT).await;
    }

    fn holders(&self, Purpose { session_id, .. }: &Purpose) -> Vec<Warm> {
        let holds =
            |process: &mut Warm| session_id.is_some() && process.purpose.session_id == *session_id;
        self.warm.lock().extract_if(.., holds).collect()
    }

    pub(super) fn known_facts(&self, purpose: &Purpose) -> Option<Facts> {
        let mut known = self.known.lock();
        known.retain(|(_, since, _)| since.elapsed() < FACTS_LIFE);
        known.iter().find(|(launch, ..)| *launch == purpose.launch).map(|(.., facts)| facts.clone())
    }

    pub(super) fn remember_facts(&self, purpose: Purpose, facts: Facts) {
        self.known.lock().push((purpose.launch, Instant::now(), facts));
    }

    /// Ends every process, without waiting.
    pub(crate) fn clear(&self) {
        self.warm.lock().clear();
        self.known.lock().clear();
    }

    /// Ends every process, giving each a moment to save its session.
    pub(crate) async fn shutdown(&self) {
        let warm = std::mem::take(&mut *self.warm.lock());
        end_all(warm, SHUTDOWN_LIMIT).await;
    }
}

/// Waits for the processes to exit, as they may have the end of a session still to save.
async fn end_all(processes: Vec<Warm>, limit: Duration) {
    let endings = processes.into_iter().map(async |process| {
        process.wanted.cancel();
        if let Ok(Some(connection)) = process.keeper.await {
            connection.end().await;
        }
    });
    _ = timeout(limit, futures::future::join_all(endings)).await;
}

/// Carries the handshake on and holds the process until it is wanted.
async fn idle(
    start: impl Future<Output = Option<Connection>>,
    session_id: Option<String>,
    wanted: CancellationToken,
) -> Option<Connection> {
    let mut connection = start.await?;
    let mut claim = connection.claim.take().or_else(|| Claim::stake(&session_id?));
    let contested = async {
        match &mut claim {
            Some(claim) => claim.contested().await,
            None => std::future::pending().await,
        }
    };
    let listen = async {
        while connection.read(&mut None).await && !connection.exchange.is_over() {
            let events = &mut connection.exchange.out.events;
            // An agent that goes to work by itself would do so with nobody watching.
            let is_at_work = |event: &Event| {
                matches!(
                    event,
                    Event::MessageStart { .. } | Event::ToolUse(_) | Event::PermissionRequest(_)
                )
            };
            if events.iter().any(is_at_work) {
                return;
            }
            events.retain(|event| matches!(event, Event::Notice { .. }));
            events.truncate(8);
        }
    };
    let is_wanted = tokio::select! {
        biased;
        () = wanted.cancelled() => true,
        () = contested => false,
        _ = timeout(IDLE_LIMIT, listen) => false,
    };
    if is_wanted && !claim.as_mut().is_some_and(Claim::is_contested) {
        return Some(connection);
    }
    connection.end_all().await;
    None
}
