//! One prompt, from finding a process for it to ending or parking that process.

use std::time::Duration;

use agentabi_ir::{ErrorKind, Event, Failure, Status, Task};
use futures::StreamExt;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::crash::Crash;
use super::pool::Purpose;
use super::{Cli, failure};
use crate::{Control, Events, Inbox};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(90);
/// How long an agent gets to obey an interrupt before SIGTERM.
const INTERRUPT_LIMIT: Duration = Duration::from_secs(1);
/// A warm process that ends this soon, without a word, was dying before it was given the prompt.
const DYING_LIMIT: Duration = Duration::from_secs(1);

/// The turn has a task of its own, so that controls reach the agent while nobody reads its events.
pub(super) fn spawn(cli: Cli, task: Task, inbox: Inbox) -> Events {
    let (batches, mut receiver) = mpsc::channel(1);
    let turn = Turn { cli, inbox, batches };
    let owner = AbortOnDropHandle::new(tokio::spawn(turn.run(task)));
    futures::stream::poll_fn(move |context| {
        let _owner = &owner;
        receiver.poll_recv(context)
    })
    .boxed()
}

struct Turn {
    cli: Cli,
    inbox: Inbox,
    batches: mpsc::Sender<Vec<Event>>,
}

enum Stop {
    /// The protocol ended the turn.
    Over,
    Cancelled,
    /// The process has no more to say.
    Silent,
    HandshakeTimedOut,
}

impl Turn {
    async fn run(mut self, mut task: Task) {
        self.cli.installed.apply(&mut task);
        let mut events = self.serve(&task).await.unwrap_or_else(|failure| {
            if failure.kind == Some(ErrorKind::Unsupported) {
                self.inbox.report_undelivered();
            }
            vec![failure.into(), Event::end(Status::Error)]
        });
        for event in &mut events {
            if let Event::Error(error) = event {
                let installed = &self.cli.installed;
                failure::add_remedy(error, &installed.name.title, installed.agent);
            }
        }
        _ = self.batches.send(events).await;
    }

    /// Sends events as they come and returns the last ones. Fails if no process could be started.
    async fn serve(&mut self, task: &Task) -> Result<Vec<Event>, Failure> {
        let warning = self.cli.installed.distrust(task)?;
        let purpose = self.cli.purpose(task);
        let mut warm = self.take_warm(&purpose).await;
        let mut warning = warning.filter(|_| task.session_id.is_none());
        let (mut connection, prompt, stop) = loop {
            let (was_warm, start) = (warm.is_some(), Instant::now());
            let mut connection = match warm.take() {
                Some(connection) => connection,
                None => self.cli.start(task, watch::Sender::default()).await?,
            };
            warning.take().into_iter().for_each(|text| connection.exchange.out.notice(text));
            let mut prompt = Some(task);
            let stop = self.converse(&mut connection, &mut prompt).await;
            let did_nothing = !connection.exchange.has_spoken && start.elapsed() < DYING_LIMIT;
            if !(was_warm && matches!(stop, Stop::Silent) && did_nothing) {
                break (connection, prompt, stop);
            }
        };
        let is_delivered = prompt.is_none();
        let mut events = std::mem::take(&mut connection.exchange.out.events);
        match stop {
            Stop::Over => {
                if !is_delivered && events.iter().any(may_be_this_providers_fault) {
                    self.inbox.report_undelivered();
                }
                // The text need not wait for the process to exit.
                let end = events
                    .iter()
                    .position(|it| matches!(it, Event::Error(_) | Event::SessionEnd(_)));
                let last = events.split_off(end.unwrap_or(0));
                if !events.is_empty() {
                    _ = self.batches.send(events).await;
                }
                self.release(connection, purpose, &last).await;
                Ok(last)
            }
            Stop::Cancelled => {
                connection.end_all().await;
                Ok(events)
            }
            Stop::Silent | Stop::HandshakeTimedOut => {
                let has_exited = matches!(stop, Stop::Silent) && connection.wind_down().await;
                let (mut exchange, mut exit) = connection.end().await;
                exit.status.take_if(|_| !has_exited);
                if is_delivered {
                    let code = exit.status.and_then(|status| status.code());
                    exchange.protocol.exited(code, &exit.stderr, &mut exchange.out);
                }
                if !exchange.is_over() {
                    let crash = Crash { exit, is_delivered, has_spoken: exchange.has_spoken };
                    if crash.is_before_prompt() {
                        self.inbox.report_undelivered();
                    }
                    let failure = crash.explain(&self.cli.installed, task).await;
                    exchange.out.fail(failure);
                }
                events.append(&mut exchange.out.events);
                Ok(events)
            }
        }
    }

    async fn take_warm(&self, purpose: &Purpose) -> Option<Connection> {
        let pool = self.cli.pool.as_ref()?;
        if self.cli.is_two_way() {
            return pool.take(purpose).await;
        }
        pool.forget_session(purpose).await;
        None
    }

    async fn converse(&mut self, connection: &mut Connection, prompt: &mut Option<&Task>) -> Stop {
        let mut deadline = Instant::now() + HANDSHAKE_LIMIT;
        let mut is_cancelled = false;
        // A cancel that came first keeps the prompt from being sent at all.
        while let Ok(control) = self.inbox.controls.try_recv() {
            if let Control::Cancel = control {
                return Stop::Cancelled;
            }
        }
        connection.exchange.deliver(prompt);
        connection.flush();
        while !connection.exchange.is_over() {
            let has_unsent = !connection.exchange.out.events.is_empty();
            let is_delivered = prompt.is_none();
            tokio::select! {
                biased;
                control = self.inbox.next(), if !is_cancelled => {
                    let (protocol, out) = (&mut connection.exchange.protocol, &mut connection.exchange.out);
                    is_cancelled = matches!(control, Control::Cancel);
                    match control {
                        Control::Answer(answer) => protocol.answer(&answer, out),
                        _ if !is_delivered => {}
                        Control::Steer { steer_id, prompt } => protocol.steer(steer_id, &prompt, out),
                        Control::Cancel => protocol.interrupt(out),
                    }
                    if !connection.flush() && is_cancelled {
                        break;
                    }
                    if is_cancelled {
                        deadline = Instant::now() + INTERRUPT_LIMIT;
                    }
                }
                () = sleep_until(deadline), if is_cancelled || !is_delivered => {
                    return if is_cancelled { Stop::Cancelled } else { Stop::HandshakeTimedOut };
                }
                Ok(permit) = self.batches.reserve(), if has_unsent => {
                    permit.send(std::mem::take(&mut connection.exchange.out.events));
                }
                has_more = connection.read(prompt), if !has_unsent => if !has_more {
                    return if is_cancelled { Stop::Cancelled } else { Stop::Silent };
                },
            }
        }
        if is_cancelled { Stop::Cancelled } else { Stop::Over }
    }

    /// Keeps a two-way process whose turn succeeded, and ends any other.
    async fn release(&self, mut connection: Connection, purpose: Purpose, last: &[Event]) {
        let out = &connection.exchange.out;
        let succeeded = out.outcome == Some(true);
        let is_reusable = succeeded && self.cli.is_two_way() && !out.is_retired;
        if let Some(pool) = self.cli.pool.as_ref().filter(|_| is_reusable)
            && let Some(Event::SessionEnd(end)) = last.last()
            && let session_id @ Some(_) = (end.session_id.clone())
                .or_else(|| out.session.as_ref().map(|start| start.session_id.clone()))
        {
            let reported_model = out.session.as_ref().and_then(|start| start.model.clone());
            return pool.park(Purpose { session_id, reported_model, ..purpose }, connection);
        }
        let is_at_work = !succeeded || out.is_retired;
        if is_at_work {
            connection.end_all().await;
        } else {
            connection.wind_down().await;
        }
    }
}

/// A bad login, a spent limit or a lost session would fail the next provider too.
fn may_be_this_providers_fault(event: &Event) -> bool {
    matches!(event, Event::Error(error) if matches!(error.kind, None | Some(ErrorKind::Unsupported)))
}
